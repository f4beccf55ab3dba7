from datetime import datetime

import pytest

from runtime import Fleet, InputError, Predictor

from ... import city
from ...helpers import FORMAT_1_MODEL, TINY_MODEL, errors_km
from .driving import HERE, NULL_ISLAND, START, Clock, drive, east, send, shift

STATES = ["busy", "idle", "en_route", "unavailable", "off_duty", "stale", "unknown"]


def test_a_new_fleet_has_nothing_to_report(tiny):
    stats = Fleet(tiny).stats(now=START)
    assert stats.cabs == dict.fromkeys(STATES, 0)
    assert (stats.trips_scored, stats.mean_error_m, stats.unknown_id_share) == (0, None, {})


def test_cabs_events_and_unknown_ids_are_counted(tiny):
    fleet = Fleet(tiny)
    fleet.trip_started(100, time=START, stand_id=3)
    fleet.trip_started(101, time=START, stand_id="a new stand")
    fleet.trip_ended(102, time=START)
    fleet.unavailable("a new cab", time=START)
    for bad in (lambda: fleet.available(None, time=START), lambda: fleet.fix(1, time=-1, **HERE)):
        with pytest.raises(InputError):
            bad()
    stats = fleet.stats(now=START)
    assert stats.cabs == dict.fromkeys(STATES, 0) | {"busy": 2, "idle": 1, "unavailable": 1}
    assert (stats.events_taken, stats.events_refused) == (4, 2)
    assert stats.unknown_id_share == {"taxi_id": 0.25, "stand_id": 0.5}


def test_the_models_age_counts_from_its_last_day(porto):
    noon = datetime.fromisoformat(f"{porto.info.last_date}T12:00+01:00").timestamp()
    assert Fleet(porto).stats(now=noon + 86_400).model_age_s == pytest.approx(43_200, abs=3600)


def test_ended_trips_score_as_validation_did_until_the_city_changes(tiny, monkeypatch):
    def stats():
        events = shift(10, 40)
        return send(Fleet(tiny), events).stats(now=events[-1][0])

    usual = stats()
    assert (usual.trips_scored, usual.model_state) == (400, "fine")
    staying_m = 1000 * tiny.info.validation["last_position_mean_km"]
    assert usual.last_position_error_m == pytest.approx(staying_m, rel=0.15)
    assert usual.mean_error_m == pytest.approx(1000 * tiny.info.validation["mean_km"], rel=0.25)
    assert (usual.radius_coverage, usual.band_coverage) == pytest.approx((0.8, 0.8), abs=0.08)

    monkeypatch.setitem(city.simulate.__kwdefaults__, "places_km", -city.PLACES_KM)
    moved = stats()
    assert moved.mean_error_m > 2 * usual.mean_error_m
    assert moved.radius_coverage < 0.5
    assert moved.model_state == "retrain"


def test_a_small_fleets_scores_outlast_its_trips_and_stay_with_their_model():
    clock, predictor, events = Clock(), Predictor(TINY_MODEL), shift(1, 310)
    fleet = Fleet(predictor, clock=clock)
    for clock.now, *event in events:
        send(fleet, [(clock.now, *event)])
    clock.now += 86_400
    fleet = Fleet.restore(fleet.snapshot(), predictor, clock=clock)
    assert b"caller_id" not in fleet.snapshot()
    stats, whole = (f.stats(now=clock.now) for f in (fleet, send(Fleet(predictor), events)))
    assert (stats.trips_scored, stats.model_state) == (310, "fine")
    assert stats.mean_error_m == pytest.approx(whole.mean_error_m, abs=0.1)
    assert fleet.stats(now=clock.now + 28 * 86_400).trips_scored == 0
    predictor.reload(FORMAT_1_MODEL)
    assert fleet.stats(now=clock.now).model_state == "too_few_trips"


def test_a_wild_fix_is_not_the_last_position(tiny):
    fleet = Fleet(tiny)
    for cab in range(10):
        fleet.trip_started(cab, time=START)
        for step, place in enumerate([HERE, HERE, NULL_ISLAND, HERE, east(0.5)]):
            fleet.fix(cab, time=START + 60 * step, **place)
        fleet.trip_ended(cab, time=START + 240)
    assert fleet.stats(now=START + 240).last_position_error_m == pytest.approx(500, abs=5)


def test_the_error_is_the_distance_to_where_the_trip_ended(tiny):
    fleet = Fleet(tiny)
    fleet.trip_started(7, time=START)
    now = drive(fleet, 7, "--", step_km=1)
    (answer,) = fleet.predict(now=START)
    fleet.trip_ended(7, time=now)
    error_km = errors_km(fleet.predict(now=START), [[*east(1).values()]])[0]
    stats = fleet.stats(now=now)
    assert (stats.mean_error_m, stats.median_error_m) == pytest.approx([1000 * error_km] * 2, abs=1)
    assert stats.radius_coverage == (1000 * error_km <= answer.radius_m)
    assert fleet.stats(now=now - 1).trips_scored == 0


def test_a_trip_whose_end_came_long_after_its_last_fix_is_not_scored(tiny):
    fleet = Fleet(tiny)
    now = drive(fleet, 7, "1111") + 1000
    fleet.trip_ended(7, time=now)
    assert fleet.stats(now=now).trips_scored == 0
