"""The runs and models that release 0.1.0 stored still export, answer, resume and refresh."""

import random
import shutil

import pytest

from runtime import Predictor, Trip

from .. import city
from ..helpers import FORMAT_1_MODEL, ROOT, assert_same, command, errors_km

STORED = ROOT / "reference" / "release-0.1.0"
PLACES = [(10.02, 50.01), (9.97, 49.98), (10.04, 49.97), (9.96, 50.03)]


def drives(count, seed=0):
    """The trips that the stored runs learnt. A resumed run needs the very same ones."""
    draw = random.Random(seed).random
    for row in range(count):
        place, fixes = int(draw() * len(PLACES)), 12 + int(draw() * 12)
        start = 9.95 + draw() / 10, 49.97 + draw() / 16
        end = [degrees + draw() / 1000 for degrees in PLACES[place]]
        yield Trip(
            [
                [round(a + (b - a) * step / fixes, 6) for a, b in zip(start, end, strict=True)]
                for step in range(fixes + 1)
            ],
            start_time=1_408_039_037 + seed * 10**6 + 600 * row,
            taxi_id=100 + row % 5,
            call_type="AB"[row % 2],
            caller_id=None if row % 2 else 2000 + place,
            stand_id=1 + place if row % 2 else None,
        )


def under_way(count):
    for trip in drives(count, seed=1):
        del trip.points[6:]
        yield trip


def trips_file(folder, trips):
    return city.write_rows(folder / "trips.csv", city.trip_rows(trips))


def exported(run, folder):
    result = command("export", run, "-o", folder / "model.onnx")
    assert result.code == 0, result.err
    return Predictor(folder / "model.onnx")


@pytest.mark.parametrize(
    ("run", "model", "answers_then"),
    [
        (FORMAT_1_MODEL.parent, FORMAT_1_MODEL, [(10.015548, 49.98371), (10.035111, 50.029755)]),
        (STORED / "paper", STORED / "paper.onnx", [(10.01702, 50.009722), (10.039883, 49.971681)]),
        (
            STORED / "map-squares",
            STORED / "map-squares.onnx",
            [(10.018202, 50.011108), (10.040072, 49.970564)],
        ),
    ],
    ids=["format-1", "paper", "map-squares"],
)
def test_a_stored_run_and_its_model_give_the_answers_of_then(run, model, answers_then, tmp_path):
    stored = Predictor(model)
    assert errors_km(stored.predict_batch(under_way(2)), answers_then).max() < 0.001
    assert_same(
        exported(run, tmp_path).predict_batch(under_way(50)), stored.predict_batch(under_way(50))
    )


def test_a_stored_run_keeps_its_map_of_drives(tmp_path):
    run, places = ROOT / "reference" / "drive-map", (city.PLACES, city.PLACES)
    stored_s = Predictor(run / "model.onnx").drive_times(*places)
    assert exported(run, tmp_path).drive_times(*places).tolist() == stored_s.tolist()


def test_a_stored_run_refreshes(tmp_path):
    options = ("--init", STORED / "map-squares", "--prefixes", 2000, "--device", "cpu")
    later = trips_file(tmp_path, drives(200, seed=1))
    result = command("training.train", later, "--out", tmp_path / "run", *options)
    assert "the old model: " in result.out, result.err
    predictor = exported(tmp_path / "run" / "refresh", tmp_path)
    assert (predictor.info.first_date, predictor.info.last_date) == ("2014-08-14", "2014-08-27")
    assert predictor.predict(Trip([(10, 50)], destination=PLACES[0])).ok


def test_a_stored_unfinished_run_resumes(tmp_path):
    run = shutil.copytree(STORED / "unfinished", tmp_path / "run")
    command("export", run, "-o", tmp_path / "early.onnx").assert_refused("--resume")
    options = ("--out", run, "--resume", "--device", "cpu")
    others = trips_file(tmp_path, drives(200, seed=2))
    command("training.train", others, *options).assert_refused("other trips")

    result = command("training.train", trips_file(tmp_path, drives(200)), *options)
    assert result.code == 0, result.err
    predictor = exported(run, tmp_path)
    assert (predictor.info.timezone, predictor.info.last_date) == ("Europe/Berlin", "2014-08-16")
    assert {"taxi_id", "caller_id", "stand_id"} <= set(predictor.info.inputs)
    assert predictor.predict_batch(under_way(50)).ok.all()
