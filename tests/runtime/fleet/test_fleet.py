from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime import Fleet, InputError, Trip

from ... import city
from ...helpers import assert_same

START = city.FIRST_START
NOW = START + 400
HERE = {"longitude": 10.0, "latitude": 50.0}


def under_way(count):
    """Trips whose fixes come at uneven times up to NOW."""
    trips = []
    for row, trip in enumerate(city.simulate(count, 2)):
        points = trip.points[:12]
        times = [NOW - 17 * ago - ago % 3 for ago in reversed(range(len(points)))]
        trips.append(
            replace(trip, points=points, times=times, start_time=times[0] - 2, taxi_id=100 + row)
        )
    return trips


def events(fleet, trip):
    """An earlier trip, an idle spell, then `trip`."""
    taxi, began = trip.taxi_id, trip.start_time
    labels = {
        name: getattr(trip, name) for name in ("trip_id", "call_type", "caller_id", "stand_id")
    }
    return [
        partial(fleet.trip_started, taxi, time=began - 90, trip_id="earlier", caller_id=2001),
        partial(fleet.fix, taxi, time=began - 80, **HERE),
        partial(fleet.trip_ended, taxi, time=began - 60),
        partial(fleet.fix, taxi, time=began - 30, **HERE),
        partial(fleet.trip_started, taxi, time=began, **labels),
        *(
            partial(fleet.fix, taxi, time=time, longitude=x, latitude=y)
            for time, (x, y) in zip(trip.times, trip.points, strict=True)
        ),
    ]


@given(st.randoms())
def test_events_in_any_order_and_repeated_give_the_predictors_answer(tiny, random):
    fleet, trips = Fleet(tiny), under_way(3)
    stream = [event for trip in trips for event in events(fleet, trip)]
    stream += random.sample(stream, 10)
    random.shuffle(stream)
    for event in stream:
        event()
    assert_same(fleet.predict(now=NOW), map(tiny.predict, trips))


def test_eight_threads_share_a_fleet(tiny):
    fleet, trips = Fleet(tiny), under_way(40)

    def feed(trip):
        for event in events(fleet, trip):
            event()
            fleet.forecast(now=NOW).rank(**HERE)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(feed, trips))
    assert_same(fleet.predict(now=NOW), map(tiny.predict, trips))


def test_a_query_never_looks_past_now(tiny):
    fleet, (trip,) = Fleet(tiny), under_way(1)
    for event in events(fleet, trip):
        event()
    earlier = replace(trip, points=trip.points[:3], times=trip.times[:3])
    assert_same(fleet.predict(now=trip.times[2] + 1), [tiny.predict(earlier)])


def test_a_silent_cab_goes_stale_and_then_expires(tiny):
    fleet = Fleet(tiny, stale_after_s=100, expire_after_s=1000)
    fleet.trip_started("busy", time=START)
    fleet.trip_ended("idle", time=START)
    for cab in ("busy", "idle"):
        fleet.fix(cab, time=START, **HERE)
    assert fleet.states(now=START + 100) == {"busy": "busy", "idle": "idle"}
    assert fleet.forecast(now=START + 100).rank(**HERE).taxi_id.tolist() == ["idle", "busy"]

    assert fleet.states(now=START + 101) == {"busy": "stale", "idle": "stale"}
    (answer,) = fleet.predict(now=START + 101)
    assert (answer.ok, answer.status, answer.message) == (True, "stale", "no fix for 101 s")
    assert len(fleet.forecast(now=START + 101).rank(**HERE).taxi_id) == 0

    assert len(fleet.predict(now=START + 1001)) == len(fleet) == 0


def test_a_cab_first_seen_by_its_fixes_waits_for_its_trip(tiny):
    fleet = Fleet(tiny)
    fleet.fix(7, time=START + 15, **HERE)
    assert fleet.states(now=START + 20) == {"7": "unknown"}
    assert len(fleet.forecast(now=START + 20).rank(**HERE).taxi_id) == 0
    fleet.trip_started("7", time=START)
    trip = Trip([(10, 50)], times=[START + 15], start_time=START, taxi_id=7)
    assert_same(fleet.predict(now=START + 20), [tiny.predict(trip)])


def test_a_trip_with_no_fix_yet_says_so(tiny):
    fleet = Fleet(tiny)
    fleet.trip_started(7, time=START)
    assert fleet.predict(now=START)[0].status == "empty_trace"


@pytest.mark.parametrize(
    "change",
    [
        {"taxi_id": None},
        {"time": None},
        {"time": START * 1000},
        {"latitude": float("nan")},
        {"longitude": "10"},
    ],
)
def test_a_bad_event_raises_and_changes_nothing(tiny, change):
    fleet = Fleet(tiny)
    with pytest.raises(InputError):
        fleet.fix(**{"taxi_id": 7, "time": START, **HERE} | change)
    assert len(fleet) == 0


def test_an_event_dated_in_the_future_waits_and_blocks_nothing(tiny):
    fleet = Fleet(tiny)
    fleet.trip_ended(7, time=START + 10**8)
    fleet.trip_started(7, time=START)
    fleet.trip_ended(7, time=START + 200)
    assert fleet.states(now=START + 100) == {"7": "busy"}
    assert fleet.states(now=START + 200) == {"7": "idle"}
    assert fleet.states(now=START + 10**4) == {}


def test_an_idle_cab_is_ranked_from_its_last_sound_fix(tiny):
    fleet = Fleet(tiny)
    for cab in ("placed", "never placed"):
        fleet.trip_ended(cab, time=START)
    fleet.fix("placed", time=START - 15, **HERE)
    fleet.fix("placed", time=START, longitude=0, latitude=0)
    ranking = fleet.forecast(now=START).rank(**HERE)
    assert (ranking.taxi_id.tolist(), ranking.arrival_s.tolist()) == (["placed"], [0])
