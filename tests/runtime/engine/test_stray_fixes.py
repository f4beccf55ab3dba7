"""A tracker's faults change no answer, for one trip or for many."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime import Trip

from ... import city
from ...helpers import assert_same

START = city.FIRST_START
DRIVE = [(10.0 + 0.002 * step, 50.0) for step in range(12)]
TIMES = [START + 15 * step for step in range(12)]
FAR = (10.02, 50.45)  # 50 km north.
ABROAD = (10.02, 52.0)
ROLLOVER_S = 1024 * 7 * 86_400
WILD_TIMES = [0, 86_400, START - ROLLOVER_S, START + ROLLOVER_S, 2_000_000_000, START + 86_400]


@pytest.fixture(scope="module")
def answer(tiny):
    def checked(trip):
        neighbour = Trip(DRIVE, start_time=START)
        alone = tiny.predict(trip)
        for batch in ([trip], [neighbour, trip, neighbour], [neighbour, trip, *[neighbour] * 99]):
            expected = [alone if each is trip else tiny.predict(each) for each in batch[:3]]
            assert_same(tiny.predict_batch(batch)[:3], expected)
        return alone

    return checked


def put(values, place, value):
    return [*values[:place], value, *values[place + 1 :]]


def without(place, **fields):
    return Trip(np.delete(DRIVE, place, 0), times=np.delete(TIMES, place), **fields)


@pytest.mark.parametrize("place", [0, 1, 9, 10, 11])
@pytest.mark.parametrize("stray", [(0, 0), FAR, (10.1, 50.0)])
def test_a_stray_position_is_passed_over(answer, stray, place):
    points, clean = put(DRIVE, place, stray), answer(without(place, start_time=START))
    assert_same([answer(Trip(points, start_time=START))], [clean])
    assert_same([answer(Trip(points, times=TIMES, start_time=START))], [clean])
    assert answer(Trip(points)).as_of is None


@pytest.mark.parametrize("place", [0, 5, 11])
@pytest.mark.parametrize("wild", WILD_TIMES)
def test_a_wild_time_is_passed_over(answer, wild, place):
    assert_same([answer(Trip(DRIVE, times=put(TIMES, place, wild)))], [answer(without(place))])


def test_a_receiver_with_no_lock_outvotes_nothing(answer):
    trip = Trip([(0, 0)] * 20 + DRIVE, times=[*range(20), *TIMES])
    assert_same([answer(trip)], [answer(Trip(DRIVE, times=TIMES))])


@pytest.mark.parametrize("wild", WILD_TIMES)
def test_between_two_clocks_only_the_start_time_decides(answer, wild):
    trip = Trip(DRIVE[:2], times=[START, wild])
    assert (answer(trip).status, answer(trip).ok) == ("bad_time", False)
    assert "hours apart" in answer(trip).message
    assert answer(replace(trip, start_time=START - 5)).as_of == START


def test_a_jump_is_believed_once_the_next_fix_bears_it_out(answer):
    assert answer(Trip([*DRIVE, FAR], start_time=START)).as_of == TIMES[-1]
    assert answer(Trip([*DRIVE, FAR, (9.5, 49.5)], start_time=START)).as_of == TIMES[-1]
    assert answer(Trip([*DRIVE, FAR, FAR], start_time=START)).as_of == TIMES[-1] + 30


@pytest.mark.parametrize("north_km", [100, 300])
@pytest.mark.parametrize("rows", [[10, 11], [0, 1], [8, 9], [7, 8, 9, 10, 11]])
def test_a_leap_is_not_believed_though_the_next_fix_repeats_it(answer, north_km, rows):
    points = np.array(DRIVE)
    points[rows, 1] += north_km / 111
    assert_same(
        [answer(Trip(points, times=TIMES, start_time=START))],
        [answer(without(rows, start_time=START))],
    )


def test_no_number_of_fixes_a_leap_outside_the_area_outvotes_the_town(answer):
    assert answer(Trip([*DRIVE[:2], *[(10, 53)] * 20], start_time=START)).as_of == TIMES[1]


def test_of_two_fixes_a_jump_apart_the_first_in_the_area_counts(answer):
    traces = [DRIVE[0], FAR], [DRIVE[0], ABROAD], [ABROAD, DRIVE[0]]
    assert_same([answer(Trip(trace)) for trace in traces], [answer(Trip(DRIVE[:1]))] * 3)


def test_a_cab_may_leave_the_area_at_a_real_speed(answer):
    left = answer(Trip([*DRIVE, ABROAD], times=[*TIMES, TIMES[-1] + 7200]))
    assert (left.status, left.as_of) == ("ok", TIMES[-1] + 7200)


def test_a_trip_may_last_all_day(answer):
    times = [START + 3 * 3600 * step for step in range(12)]
    assert answer(Trip(DRIVE, times=times)).as_of == times[-1]


steps_km = st.sampled_from([0, 0.2, 0.2, 1.9, 2.5, 3.3, 6, 50, 700])
waits_s = st.sampled_from([0, 1, 15, 15, 60, 900, 14_000, 15_000])


@given(
    st.lists(st.tuples(steps_km, st.floats(0, 7), waits_s), min_size=1, max_size=8), st.booleans()
)
def test_one_trip_and_a_batch_pass_over_the_same_fixes(answer, moves, is_timed):
    offsets_km = [(km * math.cos(angle), km * math.sin(angle)) for km, angle, _ in moves]
    points = city.PLANE.to_degrees(np.cumsum([(0, 0), *offsets_km], axis=0)).tolist()
    times = START + np.cumsum([0, *(wait_s for *_, wait_s in moves)])
    assert answer(Trip(points, times=times if is_timed else None, start_time=START)).ok
