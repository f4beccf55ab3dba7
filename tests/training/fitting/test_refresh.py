"""A refresh replaces the run that it starts from only if it is better, and its status says so."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
import torch

from runtime import Predictor
from training.fitting.checkpoint import Checkpoint
from training.fitting.loop import Trainer

from ... import city
from ...helpers import TINY_MODEL, assert_same, command

LATER = city.FIRST_START + 10**7
NOT_BETTER = 3


@pytest.fixture
def first(workshop):
    return workshop.run("small")  # Of a fixed length, so that no trial can leave its ids out.


@pytest.fixture
def refresh(workshop, first, tmp_path):
    def run(trips, *options, start=first, out="run"):
        file = city.write_rows(tmp_path / "new.csv", city.trip_rows(trips))
        return workshop.train(tmp_path / out, "--init", start, *options, files=[file])

    return run


def shifted(count):
    """Each caller and stand now leads to another of the places."""
    return city.simulate(count, 7, first_start=LATER, places_km=city.PLACES_KM[::-1])


def exported(run):
    assert command("export", run, "-o", run / "model.onnx").code == 0
    return run / "model.onnx"


def both_figures_km(result):
    return map(float, re.search(r"old model: (\S+) km against (\S+) km", result.out).groups())


def test_a_better_refresh_replaces_the_old_model(refresh, workshop, tmp_path):
    result = refresh(shifted(600), "--prefixes", 150_000)
    new_km, old_km = both_figures_km(result)
    assert (result.code, new_km < old_km) == (0, True)
    assert "next: dropoff export" in result.out
    assert "may have learnt" not in result.out

    unseen = city.write_rows(tmp_path / "unseen.csv", city.trip_rows(shifted(700)[600:]))
    options = ("--against", workshop.model("small"), "--json")
    scored = command("training.evaluate", exported(tmp_path / "run"), unseen, *options)
    against = json.loads(scored.out)["against"]
    assert against["difference_km_interval"][1] < 0
    assert against["mean_km"] == pytest.approx(old_km, rel=0.3)


def test_a_worse_refresh_leaves_the_old_model_and_says_so(refresh, workshop, tmp_path):
    trips, options = city.simulate(150, 7, first_start=LATER), ("--prefixes", 5_000, "--rate", 0.1)
    result = refresh(trips, *options)
    new_km, old_km = both_figures_km(result)
    assert (result.code, new_km > old_km) == (NOT_BETTER, True)
    assert "next:" not in result.out
    kept, old = Predictor(exported(tmp_path / "run")), Predictor(workshop.model("small"))
    assert_same(kept.predict_batch(trips), old.predict_batch(trips))
    again = refresh(trips, *options, "--resume")
    assert (again.code, again.out) == (NOT_BETTER, result.out)


def test_a_stopped_refresh_cannot_be_exported_and_resumes_to_the_same_verdict(
    refresh, workshop, tmp_path, monkeypatch
):
    def stop(_):
        raise KeyboardInterrupt

    trips, run = shifted(300), tmp_path / "run"
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "train_block", stop)
        assert refresh(trips, "--prefixes", 5_000).code == 130
    command("export", run, "-o", tmp_path / "early.onnx").assert_refused("unfinished")
    resumed = workshop.train(run, "--resume", files=[tmp_path / "new.csv"])
    unbroken = refresh(trips, "--prefixes", 5_000, out="unbroken")
    assert (resumed.code, *both_figures_km(resumed)) == (unbroken.code, *both_figures_km(unbroken))


def test_the_two_are_compared_on_days_that_the_old_model_has_not_learnt(refresh, tmp_path):
    learnt = city.simulate(1500)
    result = refresh(learnt + shifted(200), "--prefixes", 1)
    assert " 50 held out for validation" in result.err
    assert "may have learnt" not in result.out
    assert next(both_figures_km(result)) > 1  # On the learnt trips it would be a tenth of that.
    assert "may have learnt" in refresh(learnt[:300], "--prefixes", 1, out="again").out


def test_a_refresh_learns_new_ids_from_the_newest_days(refresh, first, workshop, tmp_path):
    trips = city.simulate(1000, seed=7, first_start=LATER, first_taxi=500)
    for trip in trips[-100:]:
        trip.caller_id = trip.caller_id and "new caller"
    result = refresh(trips, "--prefixes", 10_000, "--with-callers")
    assert "far from every centre" not in result.err
    old, new = Checkpoint.load(first), Checkpoint.load(tmp_path / "run" / "refresh")
    assert new.spec.vocabularies["caller_id"] == [*old.spec.vocabularies["caller_id"], "NEW CALLER"]
    assert new.spec.vocabularies["taxi_id"][10:] == list(map(str, range(500, 510)))
    assert torch.equal(new.network.centres_km, old.network.centres_km)
    assert (new.spec.info.first_date, new.spec.info.last_date) == ("2014-06-02", "2014-10-02")
    afresh = ("--recipe", "small", "--prefixes", 10_000, "--with-callers")
    workshop.train(tmp_path / "fresh", *afresh, files=[tmp_path / "new.csv"])
    fresh = Checkpoint.load(tmp_path / "fresh")
    assert new.spec.info.validation["mean_km"] < 0.7 * fresh.spec.info.validation["mean_km"]


def test_a_refresh_says_which_callers_it_keeps_and_adds_none_unasked(refresh, first, tmp_path):
    trips = [replace(t, caller_id=t.caller_id and "new caller") for t in shifted(200)]
    assert "keeps that run's 12 caller ids" in refresh(trips, "--prefixes", 1).err
    old, new = Checkpoint.load(first), Checkpoint.load(tmp_path / "run" / "refresh")
    assert new.spec.vocabularies["caller_id"] == old.spec.vocabularies["caller_id"]


def test_a_refresh_warns_of_destinations_on_new_ground(refresh):
    trips = city.simulate(300, places_km=city.PLACES_KM + np.array([12, 0]))
    assert "far from every centre" in refresh(trips, "--prefixes", 1).err


def test_a_refresh_refuses_another_city_and_a_model_file(refresh, tmp_path):
    trips = city.simulate(300)
    elsewhere = [replace(trip, points=np.add(trip.points, 20).tolist()) for trip in trips]
    refresh(elsewhere).assert_refused("not in the city")
    refresh(trips, start=TINY_MODEL).assert_refused("train afresh")
    assert not (tmp_path / "run").exists()
