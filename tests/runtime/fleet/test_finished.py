"""A host takes each finished trip once."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime import Fleet, InputError

from ... import city
from .driving import HERE, START, Clock, drive, east, send, shift


@pytest.fixture
def clock():
    return Clock(START + 10**8)


@pytest.fixture
def fleet(tiny, clock):
    return Fleet(tiny, clock=clock, keep_finished=True)


def take(fleet, **options):
    with fleet.finished_trips(**options) as trips:
        return trips


def traces(trips):
    return sorted(np.asarray(trip.points).tolist() for trip in trips)


@settings(max_examples=10)
@given(st.randoms(use_true_random=True), st.booleans())
def test_each_trip_comes_once_and_whole_through_disorder_and_restarts(tiny, random, is_live):
    events, clock = shift(4, 14, flagged=(100, 101)), Clock(START + 10**8)
    fleet, taken = Fleet(tiny, clock=clock, keep_finished=True), []
    late = [(event[0] + random.uniform(0, 100), event) for event in events + events[::3]]
    often = random.choice([0, 0.002, 0.05])
    for arrival_s, event in sorted(late, key=lambda pair: pair[0]):
        clock.now = arrival_s if is_live else clock.now
        send(fleet, [event])
        if random.random() < often:
            taken += take(fleet)
        if random.random() < 0.003:
            fleet = Fleet.restore(fleet.snapshot(), tiny, clock=clock)
    clock.now += random.choice([300, 86_400])
    assert traces(taken + take(fleet)) == traces(city.simulate(4 * 14))
    assert take(send(fleet, events[-200:]), at_once=True) == []


def test_a_trip_has_its_ids_and_times(fleet):
    fleet.trip_started(7, time=START - 5, trip_id="a", caller_id=351, stand_id=2)
    fleet.trip_ended(7, time=drive(fleet, 7, "---"))
    (trip,) = take(fleet, at_once=True)
    assert (trip.taxi_id, trip.trip_id, trip.caller_id, trip.stand_id) == ("7", "a", "351", "2")
    assert (trip.start_time, *trip.times) == (START - 5, START, START + 15, START + 30)


def test_a_trip_waits_five_minutes_and_so_outlasts_a_flicker(fleet, clock):
    drive(fleet, 7, "1110")
    assert take(fleet) == []
    drive(fleet, 7, "111011" + "0" * 20)
    clock.now += 299
    assert take(fleet) == []
    clock.now += 1
    assert [len(trip.points) for trip in take(fleet)] == [6]


def test_a_trip_waits_for_the_rest_of_an_upload_that_comes_newest_first(fleet):
    for step in reversed(range(60)):
        fleet.fix(7, time=START + 15 * step, occupied=step < 20, **east(0.1 * step))
        assert take(fleet) == []
    fleet.fix(7, time=START + 900, occupied=False, **east(6))
    assert [len(trip.points) for trip in take(fleet)] == [20]


def test_a_late_event_repeats_no_trip_but_may_bring_an_earlier_one(fleet):
    drive(fleet, 7, "011110", start=START + 600)
    assert len(take(fleet, at_once=True)) == 1
    fleet.trip_started(7, time=START + 610, trip_id="said late")
    drive(fleet, 7, "0110")
    assert [trip.start_time for trip in take(fleet, at_once=True)] == [START + 15]


@pytest.mark.parametrize("flags", ["010", "1111", "1" * 200 + "0"], ids=len)
def test_a_trip_with_no_true_end_is_left_out(tiny, flags):
    fleet = Fleet(tiny, keep_finished=True, keep_flickers=True)
    fleet.trip_ended(7, time=drive(fleet, 7, flags, step_km=0) + 1000)
    assert take(fleet, at_once=True) == []


def test_trips_come_again_if_the_host_fails_to_store_them(tiny, fleet):
    drive(fleet, 7, "01110")
    with pytest.raises(OSError, match="full"), fleet.finished_trips(at_once=True):
        raise OSError("full")
    for each in (Fleet.restore(fleet.snapshot(), tiny), fleet):
        assert [len(take(each)), len(take(each))] == [1, 0]


def test_nothing_stays_once_taken_or_if_nobody_asked(tiny, fleet, clock):
    fleet.trip_started(7, time=START, caller_id="Ana")
    fleet.trip_ended(7, time=drive(fleet, 7, "---"))
    clock.now += 86_400
    fleet.fix(8, time=START, **HERE)
    assert b"Ana" in fleet.snapshot()
    unasked = Fleet.restore(fleet.snapshot(), tiny, clock=clock, keep_finished=False)
    assert len(take(fleet)) == 1
    assert b"Ana" not in fleet.snapshot() + unasked.snapshot()
    for each in (unasked, Fleet(tiny)):
        with pytest.raises(InputError, match="keep_finished"):
            take(each)
