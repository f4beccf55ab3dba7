"""Stored runs open in every later release, and a run that cannot be stored says why."""

import shutil
import sys

import pytest

from runtime import Predictor, Trip
from training.fitting.checkpoint import FILE_NAME, Checkpoint

from ... import city
from ...helpers import ROOT, assert_same, command, python

REFERENCE = ROOT / "reference"


def test_a_checkpoint_of_format_2_still_exports_its_model(tmp_path, tiny):
    assert command("export", REFERENCE / "format-2", "-o", tmp_path / "model.onnx").code == 0
    trips = city.simulate(50)
    trips += [Trip(trip.points[:2], destination=trip.points[-1]) for trip in trips]
    assert_same(Predictor(tmp_path / "model.onnx").predict_batch(trips), tiny.predict_batch(trips))


def test_so_does_one_with_a_tilted_head_a_route_and_gated_blocks(tmp_path):
    run, model = REFERENCE / "format-2" / "tilted", tmp_path / "model.onnx"
    assert command("export", run, "-o", model).code == 0
    trips = [Trip(trip.points[:9], taxi_id=trip.taxi_id) for trip in city.simulate(50)]
    stored = Predictor(run.with_suffix(".onnx"))
    assert_same(Predictor(model).predict_batch(trips), stored.predict_batch(trips))


def test_refreshing_a_run_of_format_1_teaches_it_destinations(workshop, tmp_path):
    workshop.train(tmp_path / "run", "--init", REFERENCE / "format-1", "--prefixes", 20_000)
    assert command("export", tmp_path / "run" / "refresh", "-o", tmp_path / "model.onnx").code == 0
    trips = city.simulate(200, seed=3)
    told = [Trip(trip.points[:1], destination=trip.points[-1]) for trip in trips]
    answers = Predictor(tmp_path / "model.onnx").predict_batch(told)
    truth_s = [15 * (len(trip.points) - 1) for trip in trips]
    assert (
        (answers.remaining_low_s <= truth_s) & (truth_s <= answers.remaining_high_s)
    ).mean() > 0.6
    assert abs(answers.remaining_s - truth_s).mean() < 0.25 * sum(truth_s) / len(trips)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_checkpoint_that_does_not_fit_is_one_line_and_spares_the_last(tmp_path):
    shutil.copy(REFERENCE / "format-2" / FILE_NAME, tmp_path)
    program = f"""
import resource, pathlib
from runtime import DropoffError
from training.fitting.checkpoint import Checkpoint
run = pathlib.Path({str(tmp_path)!r})
state = Checkpoint.load(run)
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
try:
    state.save(run)
except DropoffError as error:
    print(error)
"""
    assert "File too large" in python("-c", program).out
    assert [path.name for path in tmp_path.iterdir()] == [FILE_NAME]
    assert Checkpoint.load(tmp_path).finished
