"""One answer however it is asked, and no input that can do harm."""

import importlib.util
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from random import Random

import numpy as np
import pytest

from runtime import Fleet, InputError, Trip, Trips
from runtime.engine import loop
from runtime.predictor import model_of

from ...helpers import ROOT, as_columns, assert_same
from .odd_trips import ODD_NUMBERS, START, fuzzed, near_limits

HERE = (10.0, 50.0)
FUZZ_ROUNDS = int(os.environ.get("DROPOFF_FUZZ_ROUNDS", "150"))


def in_a_fleet(predictor, trip):
    fleet = Fleet(predictor, stale_after_s=1e6, expire_after_s=1e6)
    fleet.trip_started(trip.taxi_id, time=trip.start_time)
    for time, (longitude, latitude) in zip(trip.times, trip.points, strict=True):
        fleet.fix(trip.taxi_id, time=time, longitude=longitude, latitude=latitude)
    return fleet.predict(now=time)[0]


def test_one_trip_every_batch_size_arrays_and_the_fleet_give_one_answer(tiny):
    random, area = Random(0), tiny.info.area
    trips = [near_limits(random, area, is_timed=row % 4 > 0) for row in range(1100)]
    for row, trip in enumerate(trips):
        trip.taxi_id, trip.destination = 100 + row % 12, HERE if row % 7 == 0 else None
    alone = [tiny.predict(trip) for trip in trips]
    for size in (1, 2, 3, 4, 31, 32, 33, 511, 512, 513, 1100):
        first = random.randint(0, len(trips) - size)
        assert_same(tiny.predict_batch(trips[first : first + size]), alone[first : first + size])
    assert_same(tiny.predict_batch(as_columns(trips)), alone)

    compared = 0
    for trip, answer in zip(trips[:400], alone, strict=False):
        # After half an hour a fleet may also doubt that the trip is still going.
        if trip.times and not trip.destination and trip.times[-1] - START < 1800:
            assert_same([in_a_fleet(tiny, trip)], [answer])
            compared += 1
    dropped = sum(
        t.times is not None and a.as_of != t.times[-1] for t, a in zip(trips, alone, strict=True)
    )
    assert (compared > 150, dropped > 50) == (True, True)


def test_a_step_at_the_limit_is_judged_alike_in_a_short_list_and_a_long_one(porto):
    trip = Trip([(-8.6, 41.55), (-8.5661, 41.55)], times=[START, START + 15])
    answers = [porto.predict_batch([trip] * count)[-1] for count in (32, 33)]
    assert_same(answers, [porto.predict(trip)] * 2)


@pytest.mark.parametrize("field", ["points", "times", "start_time", "destination", "pair", "id"])
def test_an_odd_value_means_the_same_in_a_trip_and_in_arrays(tiny, field):
    plain = Trip([HERE, (10.001, 50.0)], times=[START, START + 15], start_time=START)
    for odd in ODD_NUMBERS:
        changes = {
            "points": {"points": [HERE, (odd, 50.0)]},
            "times": {"times": [START, odd]},
            "start_time": {"start_time": odd},
            "destination": {"destination": odd},
            "pair": {"destination": (odd, odd if odd is None else 50.0)},
            "id": {"taxi_id": odd},
        }
        trips = [plain, replace(plain, **changes[field]), plain]
        columns = Trips(
            [point for trip in trips for point in trip.points],
            [2, 2, 2],
            times=[time for trip in trips for time in trip.times],
            **{n: [getattr(t, n) for t in trips] for n in ("start_time", "destination", "taxi_id")},
        )
        answers = tiny.predict_batch(columns)
        assert_same(answers, map(tiny.predict, trips))
        assert (answers[0].ok, answers[2].ok) == (True, True)


@pytest.mark.parametrize(
    ("pair", "status"),
    [((None, None), "ok"), (("10", "50"), "bad_destination"), ((10, None), "bad_destination")],
)
def test_a_destination_of_nulls_is_unknown_and_text_is_no_number(tiny, pair, status):
    answer = tiny.predict(Trip([HERE], destination=pair))
    assert (answer.status, answer.radius_m == 0) == (status, False)


def test_the_wrong_call_names_the_right_one(tiny):
    trip = Trip([HERE])
    for many in ([trip, trip], Trips([HERE], [1])):
        with pytest.raises(InputError, match="predict_batch"):
            tiny.predict(many)
    with pytest.raises(InputError, match="predict takes one"):
        tiny.predict_batch(trip)
    with pytest.raises(InputError, match="not a tuple"):
        tiny.predict_batch([trip, HERE])


@pytest.mark.filterwarnings("error")
def test_no_trip_raises_or_harms_its_neighbours(tiny):
    plain, statuses = Trip([HERE, (10.001, 50.0)], start_time=START), set()
    expected = tiny.predict(plain)
    for seed in range(FUZZ_ROUNDS):
        random = Random(seed)
        answers = tiny.predict_batch([*(fuzzed(random, tiny.info.area) for _ in range(20)), plain])
        assert_same(answers[-1:], [expected])
        assert (answers.ok == (answers.status == "ok")).all()
        assert np.isfinite(answers.remaining_s[answers.ok]).all()
        statuses.update(answers.status)
    assert {"ok", "malformed", "bad_time", "bad_destination", "too_many_fixes"} <= statuses


def test_arrays_that_were_tampered_with_cannot_be_read_out_of_bounds(tiny):
    values = [-1, -(2**62), 2**62, 2**63 - 1, 3, 100_000]
    outcomes = set()
    for seed in range(FUZZ_ROUNDS):
        random = Random(seed)
        trips = Trips([HERE] * 4, [2, 2], times=[START] * 4, destination=[HERE] * 2)
        name = random.choice(["starts", "lengths", "points", "times", "start_time", "destination"])
        if name in ("starts", "lengths"):
            getattr(trips, name)[random.randrange(2)] = random.choice(values)
        else:
            setattr(trips, name, getattr(trips, name)[: random.randint(1, 3)])
        try:
            outcomes.update(tiny.predict_batch(trips).status)
        except (IndexError, OverflowError):
            outcomes.add("raised")
    assert {"raised", "ok"} <= outcomes
    assert tiny.predict(Trip([HERE])).ok


def test_a_list_may_change_while_other_threads_read_it(tiny):
    trip, done = Trip([HERE] * 50, times=[START] * 50), threading.Event()

    def meddle():
        while not done.is_set():
            for values, value in ((trip.points, HERE), (trip.times, START)):
                values[:] = [value] * (650 - len(values))
            done.wait(1e-5)

    def ask(_):
        return {s for _ in range(FUZZ_ROUNDS // 10) for s in tiny.predict_batch([trip] * 5).status}

    with ThreadPoolExecutor(5) as pool:
        meddling = pool.submit(meddle)
        try:
            statuses = set().union(*pool.map(ask, range(4)))
        finally:
            done.set()
        meddling.result()
    assert {"ok"} <= statuses <= {"ok", "malformed", "bad_time"}


def test_the_source_gives_the_very_tensors_of_its_build(tiny):
    found = importlib.util.spec_from_file_location(loop.__name__, ROOT / "runtime/engine/loop.py")
    found.loader.exec_module(source := importlib.util.module_from_spec(found))
    batches = [module.Batch(model_of(tiny).spec, 2000, {}) for module in (loop, source)]
    for batch in batches:
        random = Random(1)
        make = [near_limits, fuzzed] * 1000
        batch.fill([each(random, tiny.info.area) for each in make], 0, 2000)
    built, plain = batches
    assert {row: p.status for row, p in built.problems.items()} == {
        row: p.status for row, p in plain.problems.items()
    }
    for name, tensor in built.tensors.items():
        np.testing.assert_array_equal(tensor, plain.tensors[name])
