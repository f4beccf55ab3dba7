"""What training does when it is given no options: with callers, the time zone and the last days."""

from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from runtime import Predictor
from training.fitting.checkpoint import Checkpoint
from training.recipes import RECIPES

from .. import city
from ..helpers import command

PHONE = "912345"


def train(*arguments, stdin=None):
    return command("training.train", *arguments, stdin=stdin)


def trips_file(folder, trips):
    return city.write_rows(folder / "trips.csv", city.trip_rows(trips))


def with_phone_numbers(trips):
    return [replace(t, caller_id=t.caller_id and f"+351{PHONE}{t.caller_id}") for t in trips]


def files_with_phone_numbers(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path.name for path in files if PHONE.encode() in path.read_bytes())


def test_a_plain_run_stores_no_caller_and_finds_the_zone(tmp_path):
    in_porto = [
        replace(trip, points=np.add(trip.points, (-18.6, -8.85)).tolist())
        for trip in with_phone_numbers(city.simulate(400))
    ]
    run, model = tmp_path / "run", tmp_path / "city.onnx"
    result = train(trips_file(tmp_path, in_porto), "--out", run, "--minutes", 1e-6)
    exported = command("export", run, "-o", model)
    assert "the time zone is Europe/Lisbon\n" in result.err
    assert Predictor(model).info.timezone == "Europe/Lisbon"
    assert files_with_phone_numbers(tmp_path) == ["trips.csv"]
    assert PHONE not in result.out + result.err + exported.out + exported.err


def test_no_recipe_learns_callers():
    assert [name for name, recipe in RECIPES.items() if "caller_id" in recipe.inputs] == []


def test_callers_are_stored_on_request_unless_they_are_rare(tmp_path):
    trips = with_phone_numbers(city.simulate(500))
    trips[0].caller_id = "rare"
    run = tmp_path / "run"
    train(trips_file(tmp_path, trips), "--out", run, "--prefixes", 1, "--with-callers")
    stored = Checkpoint.load(run).spec.vocabularies["caller_id"]
    assert set(stored) == {trip.caller_id for trip in trips[1:]} - {None}
    assert "12 caller ids" in command("export", run, "-o", tmp_path / "city.onnx").err
    assert files_with_phone_numbers(tmp_path) == ["checkpoint.pt", "city.onnx", "trips.csv"]


@pytest.fixture
def local_log(tmp_path):
    """The same trips twice: with Unix times, and with the city's clock and no offset."""
    header, *rows = city.fix_rows(city.simulate(200))
    local = [
        [cab, f"{datetime.fromtimestamp(time, ZoneInfo(city.ZONE)):%F %T}", *rest]
        for cab, time, *rest in rows
    ]
    city.write_rows(tmp_path / "unix.csv", [header, *rows])
    return city.write_rows(tmp_path / "local.csv", [header, *local])


def test_a_log_in_local_time_is_read_in_the_zone_that_was_found(local_log, tmp_path):
    results, prints = [], set()
    for log in (local_log, tmp_path / "unix.csv"):
        results.append(train(log, "--out", tmp_path / log.stem, "--prefixes", 1))
        prints.add(Checkpoint.load(tmp_path / log.stem).fingerprint)
    assert len(prints) == 1
    notes = [line for line in results[0].err.splitlines() if "no offset" in line]
    assert notes == [
        "note: times with no offset are read as Europe/Berlin; --input-timezone changes that"
    ]
    assert train(local_log, "--out", tmp_path / "local", "--resume").out == results[0].out


def test_a_pipe_of_local_times_needs_its_zone(local_log, tmp_path):
    log = local_log.read_text()
    train("-", "--dry-run", stdin=log).assert_refused("--timezone Europe/Berlin")
    assert train("-", "--dry-run", "--timezone", city.ZONE, stdin=log).code == 0
    assert city.ZONE in train("-", "--dry-run", stdin=(tmp_path / "unix.csv").read_text()).out


def test_a_given_zone_stands_and_an_unlikely_one_is_remarked_on(tmp_path):
    trips = city.simulate(20)
    given = train(trips_file(tmp_path, trips), "--dry-run", "--timezone", "Asia/Tokyo")
    assert "is Asia/Tokyo, though that position is in Europe/Berlin" in given.out
    at_sea = [replace(trip, points=np.add(trip.points, (-40, 0)).tolist()) for trip in trips]
    assert "swapped?" in train(trips_file(tmp_path, at_sea), "--dry-run").out


def test_all_days_learns_the_newest_which_otherwise_validate(workshop, tmp_path):
    last_dates = []
    for name, options in (("plain", ()), ("all", ("--all-days",))):
        workshop.train(tmp_path / name, "--prefixes", 1, *options)
        last_dates.append(Checkpoint.load(tmp_path / name).spec.info.last_date)
    assert last_dates == ["2014-06-14", "2014-06-15"]
    assert workshop.train(tmp_path / "all", "--resume").code == 0
    workshop.train(tmp_path / "plain", "--resume", "--all-days").assert_refused("cannot change")


def test_the_help_leads_with_what_an_operator_needs():
    landmarks = ("--out", "--init", "Recipes and optimisers:", "--recipe", "--rate", "--column")
    places = [train("--help").out.index(words) for words in landmarks]
    assert places == sorted(places)
