import json
import math
import signal
import subprocess
import sys
import time
from dataclasses import replace
from itertools import cycle

import pytest
import torch

from runtime import ModelError, Predictor, Trip
from training.fitting.checkpoint import FILE_NAME, Checkpoint
from training.recipes import OPTIMISERS, RECIPES, SCHEDULES

from ... import city
from ...helpers import ROOT, assert_same, command, errors_km

SHORT = ("--prefixes", 20_000)


def weights(run):
    return {
        name: values.tolist() for name, values in Checkpoint.load(run).network.state_dict().items()
    }


def evaluated(model, file):
    return json.loads(command("training.evaluate", model, file, "--json").out)


def test_the_default_learns_the_city_and_knows_how_sure_it_is(workshop):
    figures = evaluated(workshop.model(), workshop.test_file)
    assert figures["mean_km"] < 0.15 * figures["last_position_mean_km"]
    assert 0.7 < figures["radius_coverage"] < 0.9
    assert 0.7 < figures["time_coverage"] < 0.9
    assert figures["time_error_s"] < 45


def test_caller_stand_and_call_type_are_learnt_and_optional(workshop):
    predictor = Predictor(workshop.model())

    def error_km(places, **ids):
        trips = [
            Trip([(10, 50)], **{name: of(place) for name, of in ids.items()}) for place in places
        ]
        return errors_km(predictor.predict_batch(trips), city.PLACES[places]).mean()

    everywhere = list(range(12))
    assert error_km(everywhere, caller_id=lambda place: 2000 + place) < 0.25 * error_km(everywhere)
    assert error_km(everywhere, stand_id=lambda place: 1 + place) < 0.25 * error_km(everywhere)
    hail, call = (
        predictor.forecast(Trip([(10, 50)], call_type=kind) for kind in "CA")
        .likely_areas(2)
        .probability.sum(1)
    )
    assert hail > 0.8 > 0.5 > call


@pytest.mark.parametrize("recipe", [name for name in RECIPES if name != "default"])
def test_every_recipe_trains_exports_and_is_served(workshop, recipe):
    figures = evaluated(workshop.model(recipe), workshop.test_file)
    assert figures["mean_km"] < 0.9 * figures["last_position_mean_km"]


def test_a_model_without_times_or_probabilities_leaves_them_empty(workshop):
    forecast = Predictor(workshop.model("paper")).forecast([Trip([(10, 50)])])
    (answer,) = forecast.predictions
    assert (answer.ok, answer.radius_m, answer.remaining_s) == (True, None, None)
    with pytest.raises(ModelError, match="no probabilities"):
        forecast.likely_areas()
    with pytest.raises(ModelError, match="no times"):
        forecast.probability_free(within_s=60)


def test_the_centroid_layer_is_frozen_unless_the_recipe_learns_it(workshop, tmp_path):
    workshop.train(tmp_path, "--recipe", "paper", "--prefixes", 1)
    at_first, trained = weights(tmp_path), weights(workshop.run("paper"))
    assert at_first["output.weight"] != trained["output.weight"]
    assert at_first["centres_km"] == trained["centres_km"]
    assert at_first["centres_km"] != weights(workshop.run("learnt-centres"))["centres_km"]


@pytest.mark.parametrize(("optimiser", "schedule"), [*zip(OPTIMISERS, cycle(SCHEDULES))])
def test_each_optimiser_and_schedule_reduces_the_loss(workshop, tmp_path, optimiser, schedule):
    workshop.train(tmp_path, "--optimiser", optimiser, "--schedule", schedule, "--prefixes", 40_000)
    curve = Checkpoint.load(tmp_path).spec.learning_curve
    assert curve[-1][1] < curve[0][1]


def test_a_seed_repeats_a_run(workshop, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        workshop.train(tmp_path / name, "--seed", seed, *SHORT)
    assert weights(tmp_path / "a") == weights(tmp_path / "b") != weights(tmp_path / "c")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_stopped_run_resumes_to_the_same_weights(workshop, tmp_path):
    options = ["--out", tmp_path, "--timezone", city.ZONE, "--device", "cpu", "--resume"]
    options += ["--with-callers"]
    for stop, trial in ((signal.SIGINT, "trial-2"), (signal.SIGKILL, "trial-3")):
        with subprocess.Popen(
            [sys.executable, "-m", "training.train", workshop.trips_file, *options],
            cwd=ROOT,
            stderr=subprocess.PIPE,
            text=True,
            # A shell's background jobs, and so their children, ignore SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            while not (tmp_path / trial / FILE_NAME).exists() and process.poll() is None:
                time.sleep(0.02)
            process.send_signal(stop)
            assert "Traceback" not in process.stderr.read()
        assert Checkpoint.load(tmp_path / trial).step > 0
    command("export", tmp_path, "-o", tmp_path / "early.onnx").assert_refused("unfinished")
    workshop.train(tmp_path, "--resume", "--rate", 0.5).assert_refused("--rate", "cannot change")
    workshop.train(tmp_path, "--resume", files=[workshop.test_file]).assert_refused("other trips")
    assert (
        command(
            "training.train", workshop.trips_file, "--out", tmp_path, "--resume", "--device", "cpu"
        ).code
        == 0
    )
    assert weights(tmp_path) == weights(workshop.run())
    assert [path.name for path in tmp_path.glob("[!.]*")] == [FILE_NAME]


def test_a_run_folder_is_never_overwritten(workshop):
    before = (workshop.run() / FILE_NAME).read_bytes()
    workshop.train(workshop.run()).assert_refused("not empty", "--resume")
    assert (workshop.run() / FILE_NAME).read_bytes() == before


def test_too_little_data_and_a_diverging_loss_stop_with_advice(workshop, tmp_path):
    few = city.write_rows(tmp_path / "few.csv", city.trip_rows(city.simulate(30)))
    workshop.train(tmp_path / "a", files=[few]).assert_refused("too few", "--dry-run")
    workshop.train(tmp_path / "b", "--optimiser", "sgd", "--rate", 1e12, *SHORT).assert_refused(
        "NaN", "--rate"
    )


def test_a_model_that_has_learnt_nothing_says_so(workshop, tmp_path):
    result = workshop.train(tmp_path, "--recipe", "logistic", "--prefixes", 1, "--rate", 1e-9)
    assert "staying at the last position" in result.out
    assert "no better than" in result.err


def test_a_dry_run_accounts_for_every_trip(tmp_path):
    trips = [
        replace(t, start_time=city.FIRST_START + 3600 * n) for n, t in enumerate(city.simulate(200))
    ]
    a, b = ([10.0, 50.0], [10.001, 50.0])
    traces = (
        [],
        [a],
        [a, b, [0, 0]],
        [a, b, [10.5, 50]],
        [a] * 1000,
        [[-74, 40.7]] * 2,
        [a, [math.nan, 50]],
    )
    faulty = [
        Trip(trace, start_time=city.FIRST_START - 1 - row) for row, trace in enumerate(traces)
    ]
    rows = city.trip_rows([*faulty, *trips, trips[0], trips[1]])
    rows[-1][6] = "TRUE"
    result = command("training.train", city.write_rows(tmp_path / "trips.csv", rows), "--dry-run")
    mapping, _, zone, *counts = result.out.splitlines()
    assert "polyline = 'POLYLINE'" in mapping
    assert zone == "the time zone is Europe/Berlin"
    assert {" ".join(line.split()) for line in counts} == {
        "179 trips kept for training",
        "21 held out for validation, uncleaned",
        "2 dropped: ending on a GPS jump",
        *(
            f"1 dropped: {why}"
            for why in (
                "empty trace",
                "a single fix",
                "over 4 hours long",
                "outside area",
                "not finite",
                "repeated",
                "flagged as missing data",
            )
        ),
    }


def test_a_log_of_fixes_trains_a_model_at_its_own_interval(workshop, tmp_path):
    trips = [
        replace(trip, start_time=city.FIRST_START + 1000 * row)
        for row, trip in enumerate(city.simulate(1000))
    ]
    log = city.write_rows(tmp_path / "log.csv", city.fix_rows(trips, interval_s=40))
    workshop.train(tmp_path / "run", "--prefixes", 60_000, files=[log])
    info = Checkpoint.load(tmp_path / "run").spec.info
    assert (info.interval_s, info.inputs) == (40, ("taxi_id", "weekday", "quarter_hour"))
    assert info.validation["mean_km"] < 0.7 * info.validation["last_position_mean_km"]


def test_a_checkpoint_of_format_1_still_opens_and_a_damaged_one_is_refused(workshop, tmp_path):
    stored = ROOT / "reference" / "format-1"
    workshop.train(tmp_path / "run", "--init", stored, *SHORT)
    assert Checkpoint.load(tmp_path / "run" / "refresh").finished
    assert command("export", stored, "-o", tmp_path / "model.onnx").code == 0
    trips = city.simulate(50)
    assert_same(
        *(Predictor(folder / "model.onnx").predict_batch(trips) for folder in (tmp_path, stored))
    )
    (tmp_path / FILE_NAME).write_bytes((stored / FILE_NAME).read_bytes()[:5000])
    command("export", tmp_path, "-o", tmp_path / "model.onnx").assert_refused("damaged")


def test_the_sweep_names_the_best_rate_and_draws_the_curves(workshop, tmp_path):
    result = command(
        "training.sweep",
        workshop.test_file,
        "--recipe",
        "small",
        *SHORT,
        "--plot",
        tmp_path / "sweep.png",
    )
    *tried, best = [line.split() for line in result.out.splitlines()]
    errors = {words[1]: float(words[2]) for words in tried if words[2] != "diverged"}
    assert [words[1] for words in tried] == ["0.001", "0.003", "0.01", "0.03", "0.1", "0.3"]
    assert best[2] == f"{min(errors, key=errors.get)};"
    assert (tmp_path / "sweep.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU")
@pytest.mark.parametrize("options", [(), ("--compile", "--prefixes", 200_000)])
def test_a_gpu_learns_the_city(workshop, tmp_path, options):
    assert workshop.train(tmp_path, "--device", "cuda", *options).code == 0
    figures = Checkpoint.load(tmp_path).spec.info.validation
    assert figures["mean_km"] < 0.15 * figures["last_position_mean_km"]


def test_a_file_of_bare_traces_is_enough(workshop, tmp_path):
    rows = [row[-1:] for row in city.trip_rows(city.simulate(300))]
    workshop.train(tmp_path / "run", *SHORT, files=[city.write_rows(tmp_path / "bare.csv", rows)])
    command("export", tmp_path / "run", "-o", tmp_path / "model.onnx")
    predictor = Predictor(tmp_path / "model.onnx")
    assert (predictor.info.inputs, predictor.info.first_date) == ((), None)
    assert_same(
        predictor.predict_batch(city.simulate(300)), map(predictor.predict, city.simulate(300))
    )
