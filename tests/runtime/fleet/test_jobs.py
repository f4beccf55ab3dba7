"""A job's life: sent, on the way, released or met."""

from itertools import permutations

import numpy as np
import pytest

from runtime import Fleet, InputError, Job
from runtime.dispatch.forecast import expected_pickups
from runtime.osrm import OffTheMapError, OsrmError

from .driving import HERE, START, drive, east, offered, send

PICKUP = east(3)


@pytest.fixture
def fleet(tiny):
    return Fleet(tiny)


def event(second, words):
    method, *job = words.split()
    arguments = {"job_id": job[0]} if job else {}
    return START + second, method, 7, arguments | (PICKUP if method == "sent" else {})


@pytest.mark.parametrize(
    ("events", "state", "job_id"),
    [
        ({"sent a": 1}, "en_route", "a"),
        ({"sent a": 1, "released a": 1}, "idle", None),
        ({"sent a": 1, "released a": 5}, "idle", None),
        ({"sent a": 5, "released a": 1}, "en_route", "a"),
        ({"sent a": 1, "released b": 5}, "en_route", "a"),
        ({"sent a": 1, "sent b": 2, "released a": 3}, "en_route", "b"),
        ({"sent a": 1, "sent b": 2, "released b": 2}, "idle", None),
        ({"sent a": 1, "released a": 1, "sent b": 1}, "en_route", "b"),
        ({"sent b": 1, "released b": 1, "sent a": 1}, "en_route", "a"),
        ({"sent a": 1, "trip_started": 5}, "busy", None),
        ({"sent a": 1, "trip_started": 1}, "busy", None),
        ({"sent a": 1, "trip_started": 2, "released a": 5}, "busy", None),
        ({"sent a": 1, "available": 5}, "idle", None),
        ({"sent a": 1, "available": 1}, "en_route", "a"),
        ({"sent a": 1, "trip_ended": 5}, "en_route", "a"),
        ({"sent a": 1, "off_duty": 1}, "off_duty", None),
        ({"sent a": 5, "off_duty": 1}, "off_duty", None),
        ({"sent a": 1, "unavailable": 2, "released a": 3}, "unavailable", None),
        ({"trip_started": 0, "sent a": 1}, "busy", "a"),
        ({"trip_started": 0, "sent a": 1, "trip_ended": 5}, "en_route", "a"),
        ({"trip_started": 0, "sent a": 5, "trip_ended": 5}, "en_route", "a"),
        ({"trip_started": 0, "off_duty": 1, "trip_ended": 5}, "off_duty", None),
        ({"off_duty": 1, "trip_started": 2, "trip_ended": 5}, "off_duty", None),
        ({"off_duty": 1, "available": 1}, "off_duty", None),
        ({"off_duty": 1, "available": 2}, "idle", None),
    ],
)
def test_events_in_any_order_lead_to_one_state(tiny, events, state, job_id):
    for order in permutations(events):
        fleet = send(Fleet(tiny), [event(events[words], words) for words in order])
        fleet.trip_ended(7, time=START - 1)
        fleet.fix(7, time=START + 10, **HERE)
        cab = fleet.cab(7, now=START + 10)
        assert (cab.state, cab.job_id, cab.arrival_s is None) == (state, job_id, job_id is None)
        assert [cab] == fleet.cabs(now=START + 10)
        is_offered = state in ("idle", "busy") and not job_id
        assert offered(fleet, START + 10) == ["7"] * is_offered


def test_a_last_fare_ends_in_no_job_whatever_the_meter_does(fleet):
    fleet.off_duty(7, time=START + 20)
    now = drive(fleet, 7, "111000111000", step_s=100)
    assert (fleet.states(now=now), offered(fleet, now)) == ({"7": "off_duty"}, [])
    assert fleet.states(now=now + 1800) == {"7": "off_duty"}


def test_the_arrival_is_the_plans_and_falls_as_the_cab_drives(fleet):
    now = drive(fleet, 7, "0")
    (step,) = fleet.forecast(now=now).assign([Job("a", **PICKUP)])
    fleet.sent(7, time=now, job_id="a", **PICKUP)
    drive(fleet, 7, "0" * 11, step_s=30, step_km=0.3)
    cabs = [fleet.cab(7, now=START + 30 * fix) for fix in range(11)]
    bands_s = np.array([(cab.arrival_low_s, cab.arrival_s, cab.arrival_high_s) for cab in cabs])
    assert bands_s[0] == pytest.approx(
        [step.arrival_low_s, step.arrival_s, step.arrival_high_s], 0.01
    )
    assert (np.diff(bands_s, axis=0) < 0).all()
    assert (np.diff(bands_s[:-1], axis=1) > 0).all()
    assert {(cab.message, cab.pickup) for cab in cabs} == {(None, (*PICKUP.values(),))}


def constant(seconds):
    return lambda origins, pickups: np.full((len(origins), len(pickups)), seconds)


def test_the_arrival_goes_by_the_given_times_and_counts_the_rest_of_a_fare(tiny):
    fleet = Fleet(tiny, travel_times=constant(1000))
    for cab, flags in [("free", "000"), ("hired", "111")]:
        now = drive(fleet, cab, flags)
        fleet.sent(cab, time=now, job_id=cab, **PICKUP)
    restored = Fleet.restore(fleet.snapshot(), tiny, travel_times=constant(1000))
    free, hired = restored.cabs(now=now)
    assert free.arrival_s == pytest.approx(1000)
    assert hired.arrival_s == pytest.approx(1000 + hired.prediction.remaining_s, rel=0.15)
    assert hired.arrival_s > 1000 + hired.prediction.remaining_low_s


def test_a_router_that_fails_or_finds_no_way_says_so(tiny):
    def down(origins, pickups):
        raise OsrmError("OSRM is down")

    found = []
    for times in (None, down, constant(np.inf)):
        fleet = Fleet(tiny, travel_times=times)
        fleet.sent(7, time=START, job_id="a", **PICKUP)
        found.append(fleet.cab(7, now=drive(fleet, 7, "00")))
    assert [cab.arrival_s for cab in found] == [found[0].arrival_s] * 2 + [None]
    assert "OSRM is down" in found[1].message
    assert "no way" in found[2].message


def test_a_silent_cab_keeps_its_job_and_has_no_arrival(fleet):
    fleet.sent(7, time=START, job_id="a", **PICKUP)
    assert fleet.cab(7, now=START).message == "no usable fix"
    cab = fleet.cab(7, now=drive(fleet, 7, "00") + 301)
    assert (cab.state, cab.job_id, cab.arrival_s) == ("en_route", "a", None)
    assert cab.message == "no usable fix for 301 s"
    fleet.fix(7, time=START + 7200, occupied=False, **HERE)
    assert fleet.states(now=START + 7200) == {"7": "idle"}


def test_a_cab_that_stays_far_past_its_band_says_so(fleet):
    fleet.sent(7, time=START, job_id="a", **PICKUP)
    drive(fleet, 7, "0" * 200, step_km=0)
    fleet.sent(7, time=START + 900, job_id="a", **PICKUP)  # Saying it again wins it no time.
    high_s = fleet.cab(7, now=START).arrival_high_s
    assert fleet.cab(7, now=START + high_s + 60).message is None
    late = fleet.cab(7, now=START + 1.5 * high_s + 330)
    assert (late.state, late.troubles) == ("en_route", ("overdue",))
    assert "overdue" in late.message


def test_a_cab_that_drives_away_from_its_pickup_says_so(fleet):
    fleet.sent(7, time=START, job_id="a", **PICKUP)
    now = drive(fleet, 7, "0" * 15, step_km=-0.2)
    assert fleet.cab(7, now=START + 60).message is None
    assert fleet.cab(7, now=now).message == "it has driven 2.8 km away from its pickup"
    assert fleet.stats(now=now).troubles["off_course"] == 1


@pytest.mark.parametrize("released", [False, True])
def test_a_destination_goes_with_the_job_that_it_was_told_for(fleet, released):
    fleet.sent(7, time=START, job_id="a", **PICKUP)
    fleet.destination_known(7, time=START, **east(1))
    if released:
        fleet.released(7, time=START + 5, job_id="a")
    now = drive(fleet, 7, "0011")
    assert (fleet.trip(7, now=now).destination is None) == released


def test_arrivals_are_scored_against_the_real_pickups(tiny):
    fleet = Fleet(tiny, travel_times=constant(300))
    for cab, fixes in enumerate([10, 11, 12, 40]):
        fleet.sent(cab, time=START, job_id=cab, **PICKUP)
        there = drive(fleet, cab, "0" * (fixes + 1), step_s=30, step_km=3 / fixes)
        fleet.fix(cab, time=there + 200, occupied=True, **PICKUP)  # The passenger is slow.
    fleet.sent("hailed on the way", time=START, job_id="x", **PICKUP)
    drive(fleet, "hailed on the way", "00011")
    for later_s in range(1500, 12_000, 30):  # Long enough for those events to be discarded.
        fleet.fix(0, time=START + later_s, **PICKUP)
    stats = Fleet.restore(fleet.snapshot(), tiny, travel_times=constant(300)).stats(
        now=START + later_s
    )
    told = fleet.cab(3, now=START)
    held = [told.arrival_low_s <= took_s <= told.arrival_high_s for took_s in (300, 330, 360, 1170)]
    assert (stats.pickups_scored, stats.arrival_coverage) == (4, np.mean(held))
    assert 0 < stats.arrival_coverage < 1
    assert stats.arrival_error_s == pytest.approx(45)


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"job_id": None}, "job id"),
        ({"longitude": 50, "latitude": 10}, "swapping"),
        ({"longitude": 0, "latitude": 0}, "from the model's area"),
    ],
)
def test_a_bad_job_is_refused_and_changes_nothing(fleet, change, word):
    with pytest.raises(InputError, match=word):
        fleet.sent(7, time=START, **{"job_id": "a", **PICKUP} | change)
    assert fleet.cab(7, now=START) is None


@pytest.mark.parametrize(("after_s", "is_next"), [(0, True), (30, True), (200, False)])
def test_a_destination_that_comes_with_a_job_is_not_the_current_fares(fleet, after_s, is_next):
    drive(fleet, 7, "1" * 20 + "00" + "11")
    fleet.sent(7, time=START + 30, job_id="a", **PICKUP)
    fleet.destination_known(7, time=START + 30 + after_s, **east(4))
    found = [fleet.trip(7, now=START + second).destination for second in (250, 345)]
    assert [place is not None for place in found] == [not is_next, is_next]


@pytest.mark.parametrize(("pickup", "state"), [(east(0.2), "idle"), (PICKUP, "en_route")])
def test_a_meter_that_is_dated_just_before_its_job_has_met_it(fleet, pickup, state):
    fleet.sent(7, time=START + 45, job_id="a", **pickup)
    assert fleet.states(now=drive(fleet, 7, "0" + "1" * 20 + "00")) == {"7": state}


@pytest.mark.parametrize("event", ["off_duty", "available"])
def test_going_on_or_off_duty_counts_however_late_it_comes(fleet, event):
    if event == "available":
        fleet.off_duty(7, time=START)
    now = drive(fleet, 7, ("1" * 20 + "0" * 20) * 30, step_km=0.01)
    getattr(fleet, event)(7, time=START + 60)
    fleet.off_duty(7, time=START + 30)
    assert offered(fleet, now) == ["7"] * (event == "available")


def test_a_cab_is_not_sent_from_where_it_stood_before_a_fare_with_no_fix(fleet):
    drive(fleet, 7, "0")
    fleet.meter(7, time=START + 10, occupied=True)
    fleet.meter(7, time=START + 250, occupied=False)
    assert (fleet.cab(7, now=START + 250).troubles, offered(fleet, START + 250)) == (
        ("no_position",),
        [],
    )
    assert offered(fleet, drive(fleet, 7, "0", start=START + 260)) == ["7"]


def test_one_pickup_off_the_routers_map_changes_no_other_cabs_time(tiny):
    def times(origins, pickups):
        if pickups[0, 0] < HERE["longitude"]:
            raise OffTheMapError("off its map")
        return constant(300)(origins, pickups)

    fleet = Fleet(tiny, travel_times=times)
    for cab, pickup in enumerate([east(-2), PICKUP]):
        fleet.sent(cab, time=drive(fleet, cab, "0"), job_id=cab, **pickup)
    off, on = fleet.cabs(now=START)
    assert (on.arrival_s, on.message) == (pytest.approx(300), None)
    assert (off.arrival_s > 0, off.message) == (True, "off its map: the time is the model's")


def test_an_outage_of_the_feed_is_not_taken_for_a_lull_in_demand(porto):
    def busy_quarter(fleet, start):
        for second in range(0, 900, 30):
            for cab in range(20):
                is_hired = (second // 30 + cab) % 10 < 6
                place = {"latitude": 41.15, "longitude": -8.61 + 0.001 * (second // 30 % 10)}
                fleet.fix(cab, time=start + second, occupied=is_hired, **place)
        return expected_pickups(fleet.forecast(now=start + second), 900)[:, 2].sum()

    resumed = Fleet(porto)
    busy_quarter(resumed, START)
    fresh = busy_quarter(Fleet(porto), START + 7200)
    assert busy_quarter(resumed, START + 7200) == pytest.approx(fresh, rel=0.05)
    assert fresh > 40
