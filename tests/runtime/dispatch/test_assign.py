import math
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime import InputError, Job, Trip
from runtime.core.geo import haversine_km
from runtime.dispatch.pairing import best_pairs

from ... import city

NOW = city.FIRST_START + 3600
HOME = city.PLACES_KM[3]


def place(east_km=0.0, north_km=0.0):
    return city.PLANE.to_degrees(HOME + np.array([east_km, north_km])).tolist()


def job(name="a", east_km=0.0, north_km=0.0, **fields):
    longitude, latitude = place(east_km, north_km)
    return Job(name, latitude=latitude, longitude=longitude, **fields)


def arriving(taxi_id="busy", short_km=0.5):
    """Its caller always goes to HOME, and it is nearly there."""
    points = [place(0, -short_km - city.STEP_KM * step) for step in range(8, -1, -1)]
    return Trip(points, start_time=NOW - 120, taxi_id=taxi_id, call_type="A", caller_id=2003)


def roads(origins, pickups):
    return 200 * haversine_km(origins[:, None], pickups)


def moves(steps):
    return [(step.job_id, step.action, step.taxi_id) for step in steps]


@pytest.fixture(scope="module", params=["format_1", "tiny"])
def forecast(request):
    predictor = request.getfixturevalue(request.param)
    return lambda *busy, **idle: predictor.forecast(busy, now=NOW, idle=idle)


def test_jobs_are_paired_together_and_not_one_at_a_time(forecast):
    cabs = forecast(west=place(-1), middle=place(0.4))
    steps = cabs.assign([job("a"), job("b", 1)], travel_times=roads)
    assert moves(steps) == [("a", "send", "west"), ("b", "send", "middle")]
    assert [step.arrival_s for step in steps] == pytest.approx([200, 120], rel=0.01)
    assert all(step.arrival_low_s < step.arrival_s < step.arrival_high_s for step in steps)


def test_a_job_is_held_for_a_cab_about_to_come_free_there(forecast):
    (step,) = forecast(arriving(), far=place(3)).assign([job()], travel_times=roads)
    assert (step.action, step.taxi_id, step.message) == ("hold", "busy", None)
    assert 0 <= step.arrival_low_s < step.arrival_s < step.arrival_high_s < 600
    assert moves(forecast(arriving(), near=place(0.1)).assign([job()])) == [("a", "send", "near")]


def test_one_busy_cab_holds_up_only_one_job(forecast):
    cabs = forecast(arriving(), far=place(2), farther=place(2.1))
    steps = cabs.assign([job("a"), job("b", 0.05), job("c", 0, 0.05)], travel_times=roads)
    assert sorted(step.action for step in steps) == ["hold", "send", "send"]


def test_with_nothing_to_wait_for_a_distant_cab_is_sent(forecast):
    assert moves(forecast(far=place(30)).assign([job()])) == [("a", "send", "far")]


def test_empty_weight_trades_waiting_for_driving(forecast):
    cabs = forecast(arriving(short_km=4), idle=place(0.9))
    plans = [cabs.assign([job()], travel_times=roads, empty_weight=w) for w in (0, 20)]
    assert [step.action for (step,) in plans] == ["send", "hold"]


def test_no_job_waits_for_ever(forecast):
    def plan(cabs, waited_s, *others):
        jobs = [job("old", requested_at=NOW - waited_s), *others]
        return cabs.assign(jobs, travel_times=roads)[0].action

    behind_a_hold = forecast(arriving(), far=place(4))
    assert [plan(behind_a_hold, s) for s in (0, 1800)] == ["hold", "send"]
    one_cab, nearer = forecast(far=place(4)), job("new", 4, requested_at=NOW)
    assert [plan(one_cab, s, nearer) for s in (0, 1800, 10**9)] == ["wait", "send", "send"]


def test_a_booking_is_sent_just_in_time(forecast):
    def plan(due_in_s, *others):
        jobs = [job("booked", pickup_at=NOW + due_in_s, requested_at=NOW - 86_400), *others]
        return forecast(near=place(1), far=place(-5)).assign(jobs, travel_times=roads)

    (early,) = plan(900)
    assert (early.action, early.taxi_id, "booked" in early.message) == ("wait", None, True)
    assert [plan(s)[0].taxi_id for s in (260, 0, -600)] == ["near"] * 3
    # Once the near cab is wanted elsewhere, the far one has to leave now.
    rival = job("b", 1.5, requested_at=NOW - 600)
    assert moves(plan(900, rival)) == [("booked", "send", "far"), ("b", "send", "near")]


def test_two_bookings_do_not_count_on_one_cab(forecast):
    def sent(cabs, *due_in_s):
        jobs = [job(row, pickup_at=NOW + s) for row, s in enumerate(due_in_s)]
        return {step.taxi_id for step in cabs.assign(jobs, travel_times=roads)} - {None}

    cabs = forecast(near=place(0.1), far=place(-3))
    assert sent(cabs, 600, 600) == {"near", "far"}
    assert sent(cabs, 600) == sent(cabs, 600, 1000) == set()
    assert sent(forecast(near=place(0.1), close=place(-0.2)), 600, 600) == set()


def test_of_two_bookings_the_sooner_gets_the_only_cab(forecast):
    jobs = [job("later", 2.9, pickup_at=NOW + 600), job("sooner", 3, pickup_at=NOW + 300)]
    steps = forecast(only=place()).assign(jobs, travel_times=roads)
    assert moves(steps) == [("later", "wait", None), ("sooner", "send", "only")]


@pytest.mark.filterwarnings("error")
def test_the_largest_float_means_no_way(forecast):
    def no_roads(origins, pickups):
        return np.full((len(origins), len(pickups)), np.finfo(float).max)

    (step,) = forecast(arriving(), idle=place(1)).assign([job()], travel_times=no_roads)
    assert (step.action, step.message) == ("wait", "no cab has a way to the pickup")


def test_zones_of_another_type_are_refused(tiny):
    with pytest.raises(InputError, match="Zones, not str"):
        tiny.forecast([arriving()], now=NOW).supply("zones.json", within_s=300)


def test_a_job_takes_only_the_cabs_that_it_allows(forecast):
    cabs = forecast(arriving(7), near=place(0.1), van=place(3))
    jobs = [job("a", allowed={"van"}), job("b", allowed=[7.0]), job("c", allowed=["gone"])]
    steps = cabs.assign(jobs)
    assert moves(steps) == [("a", "send", "van"), ("b", "hold", "7"), ("c", "wait", None)]
    assert "allowed" in steps[2].message
    assert cabs.assign([job(allowed=[])])[0].action == "wait"


@pytest.mark.filterwarnings("error")
def test_road_times_are_asked_for_once_and_may_say_there_is_no_way(forecast):
    calls = []

    def island(origins, pickups):
        calls.append(pickups.shape)
        seconds = roads(origins, pickups)
        seconds[haversine_km(origins, np.array(place())) < 1] = np.nan
        seconds[:, 1] = np.inf
        return seconds

    cabs = forecast(arriving(), marooned=place(0.1), ashore=place(2))
    steps = cabs.assign([job("a"), job("b", 1), job("c", 2.5)], travel_times=island)
    assert moves(steps) == [("a", "wait", None), ("b", "wait", None), ("c", "send", "ashore")]
    assert "no cab has a way" in steps[1].message
    assert calls == [(3, 2)]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (Job("x", latitude=10, longitude=50), "swapping"),
        (Job("x", latitude=0, longitude=0), "600 km"),
        (Job("x", latitude=math.nan, longitude=10), "not a position"),
        (Job("x", latitude="50", longitude=None), "not a position"),
        (job("x", requested_at=NOW * 1000), "milliseconds"),
        (job("x", pickup_at="noon"), "neither"),
        (job("x", allowed="van"), "list of taxi ids"),
        (job("a"), "same id"),
        ({"job_id": "x"}, "expected a Job"),
    ],
)
def test_a_bad_job_says_why_and_the_others_are_planned(forecast, bad, cause):
    cabs, jobs = forecast(one=place(0.1), two=place(1)), [job("a"), bad, job("b", 1)]
    first, refused, last = cabs.assign(jobs)
    assert (refused.action, refused.taxi_id, refused.arrival_s) == ("wait", None, None)
    assert cause in refused.message
    assert (first.taxi_id, last.taxi_id) == ("one", "two")
    assert np.isnan(cabs.arrivals(jobs).arrival_s).all(axis=0).tolist() == [False, True, False]


def test_no_jobs_and_no_cabs_are_ordinary(forecast):
    assert forecast(arriving(), idle=place()).assign([]) == forecast().assign(iter([])) == []
    assert moves(forecast(Trip([])).assign([job()], travel_times=roads)) == [("a", "wait", None)]
    assert forecast().arrivals([job()]).arrival_s.shape == (0, 1)
    assert forecast(arriving()).arrivals([]).arrival_s.shape == (1, 0)


@pytest.mark.parametrize(
    "arguments",
    [
        {"jobs": job()},
        {"jobs": [job()] * 5001},
        {"empty_weight": -1},
        {"empty_weight": math.nan},
        {"travel_times": "http://router"},
        {"travel_times": lambda origins, pickups: roads(pickups, origins)},
        {"travel_times": lambda origins, pickups: -roads(origins, pickups)},
        {"travel_times": lambda *_: [["far"]]},
    ],
)
def test_a_bad_call_raises_our_own_error(forecast, arguments):
    with pytest.raises(InputError):
        forecast(one=place(1), two=place(2)).assign(**{"jobs": [job()]} | arguments)


def test_arrivals_are_those_of_a_ranking_for_each_job(forecast):
    cabs, jobs = forecast(arriving(), Trip([]), idle=place(1)), [job("a"), job("b", 2)]
    arrivals = cabs.arrivals([*jobs, job("c", allowed=["idle"])])
    assert (arrivals.taxi_id.tolist(), arrivals.busy.tolist()) == (["busy", "idle"], [True, False])
    for column, each in zip(arrivals.arrival_s.T, jobs, strict=False):
        ranking = cabs.rank(latitude=each.latitude, longitude=each.longitude)
        assert sorted(column) == pytest.approx(ranking.arrival_s, abs=0.01)
    assert np.isinf(arrivals.arrival_s[:, 2]).tolist() == [True, False]


UNDER_WAY = [
    replace(trip, points=trip.points[: 1 + row % 9], start_time=NOW - 130, taxi_id=f"b{row}")
    for row, trip in enumerate(city.simulate(12, 3))
]
offsets_km = st.tuples(st.floats(-6, 6), st.floats(-6, 6))
soon = st.none() | st.integers(NOW - 2000, NOW + 2000)
allowed = st.none() | st.sets(st.sampled_from(["b0", "b1", "i0", "i1"]))


@pytest.mark.filterwarnings("error")
@given(
    st.integers(0, 12),
    st.lists(offsets_km, max_size=6),
    st.lists(st.tuples(offsets_km, soon, soon, allowed), max_size=10),
)
def test_any_plan_is_sound_and_repeatable(forecast, busy, idle, wanted):
    cabs = forecast(*UNDER_WAY[:busy], **{f"i{n}": place(*km) for n, km in enumerate(idle)})
    jobs = [
        job(n, *km, requested_at=requested, pickup_at=booked, allowed=only)
        for n, (km, requested, booked, only) in enumerate(wanted)
    ]
    steps = cabs.assign(jobs)
    assert steps == cabs.assign(jobs)
    named = [step.taxi_id for step in steps if step.action != "wait"]
    assert len(named) == len(set(named))
    for each, step in zip(jobs, steps, strict=True):
        assert step.job_id == str(each.job_id)
        if step.action == "wait":
            assert (step.taxi_id, bool(step.message)) == (None, True)
        else:
            assert step.taxi_id[0] == {"send": "i", "hold": "b"}[step.action]
            assert each.allowed is None or step.taxi_id in each.allowed
            assert 0 <= step.arrival_low_s <= step.arrival_s <= step.arrival_high_s < math.inf


@pytest.mark.parametrize("seed", range(12))
def test_the_pairing_is_the_best_there_is(seed):
    random = np.random.default_rng(seed)
    # Rows that want the same columns are the hard case for a shortlist.
    gains = (random.normal(size=(5, 200)) * random.random() + random.normal(size=200)) * 10.0**seed
    rows, columns = best_pairs(gains)
    candidates = np.unique(np.argsort(gains)[:, -5:])
    choices = np.array(list(permutations(candidates, 5)))
    assert gains[rows, columns].sum() == pytest.approx(
        gains.clip(0)[range(5), choices].sum(1).max()
    )
    assert sorted(zip(*best_pairs(gains.T)[::-1], strict=True)) == [
        *zip(rows, columns, strict=True)
    ]
