import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime import InputError, Job, Trip
from runtime.core.geo import haversine_km
from runtime.dispatch.forecast import own_arrivals_s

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


@pytest.mark.parametrize("kind", ["idle", "busy"])
def test_no_cab_is_sent_too_far_unless_it_is_booked(forecast, kind):
    cabs = forecast(cab=place()) if kind == "idle" else forecast(arriving("cab"))

    def plan(km, limit, **fields):
        return cabs.assign([job("a", km, **fields)], travel_times=roads, **limit)[0]

    for refused in plan(19, {}, requested_at=NOW - 9000), plan(3, {"max_drive_s": 500}):
        assert (refused.action, "max_drive_s" in refused.message) == ("wait", True)
    served = plan(17, {}), plan(161, {"max_drive_s": None}), plan(161, {}, pickup_at=NOW)
    assert [step.taxi_id for step in served] == ["cab"] * 3


def test_a_cab_that_is_excluded_is_passed_over(forecast):
    cabs = forecast(arriving(7), near=place(0.1), next=place(0.2), far=place(3))
    choices = [
        ({"excluded": ["near", "unknown"]}, {"7", "next", "far"}),
        ({"excluded": [7.0, "near"], "allowed": ["near", "far"]}, {"far"}),
        ({"excluded": []}, {"7", "near", "next", "far"}),
        ({"allowed": [7]}, {"7"}),
        ({"allowed": []}, set()),
    ]
    pickup = dict(zip(("longitude", "latitude"), place(), strict=True))
    whole = {cab.taxi_id: cab for cab in cabs.rank(**pickup)}
    for choice, names in choices:
        ranking = cabs.rank(**pickup, **choice)
        assert list(ranking) == [cab for name, cab in whole.items() if name in names]
        steps = cabs.assign([job(row, **choice) for row in range(4)])
        assert {step.taxi_id for step in steps} - {None} == names
    with pytest.raises(InputError, match="excluded must be a list"):
        cabs.rank(**pickup, excluded="near")


def test_a_higher_priority_goes_first_however_far_or_new(forecast):
    old, urgent = job("old", requested_at=NOW - 80_000), job("urgent", 12, priority=1)
    steps = forecast(only=place()).assign([old, urgent], travel_times=roads)
    assert moves(steps) == [("old", "wait", None), ("urgent", "send", "only")]
    steps = forecast(only=place()).assign([replace(old, priority=-1), job("plain", 5)])
    assert steps[1].taxi_id == "only"


def test_a_higher_priority_is_held_only_to_be_met_sooner(forecast):
    def plan(cabs, priority):
        jobs = [job(priority=priority), job("other", 1)]
        return cabs.assign(jobs, travel_times=roads, empty_weight=20)[0].action

    slow = forecast(arriving(short_km=4), idle=place(0.9))
    assert [plan(slow, 0), plan(slow, 1)] == ["hold", "send"]
    assert plan(forecast(arriving(), idle=place(3)), 1) == "hold"


def test_a_scarce_cab_is_kept_for_its_booking(forecast):
    def plan(cabs, due_in_s=960, vans=("van",), **fields):
        jobs = [job("chair", 0.5, pickup_at=NOW + due_in_s, allowed=vans), job("b", **fields)]
        return cabs.assign(jobs, travel_times=roads)

    cabs = forecast(van=place(0.1), saloon=place(-2))
    booking, other = plan(cabs)
    assert moves([booking, other]) == [("chair", "wait", None), ("b", "send", "saloon")]
    assert "cab van is kept" in booking.reason
    assert "kept for booking chair" in other.reason
    assert plan(cabs, priority=1)[1].taxi_id == plan(cabs, pickup_at=NOW)[1].taxi_id == "saloon"
    assert [step.taxi_id for step in plan(cabs, due_in_s=0, priority=1)] == ["van", "saloon"]
    assert plan(cabs, due_in_s=7200)[1].taxi_id == "van"
    assert plan(forecast(arriving("van"), saloon=place(-2)))[1].taxi_id == "saloon"

    alone = forecast(van=place(0.1))
    assert plan(alone)[1].action == "wait"
    assert [step.taxi_id for step in plan(alone, due_in_s=0, priority=1)] == [None, "van"]
    assert plan(alone, priority=1)[1].taxi_id == plan(alone, pickup_at=NOW)[1].taxi_id == "van"

    for km, sent in (2.5, "van"), (15, "saloon"):  # Another van will do, if it would be in time.
        cabs = forecast(van=place(0.1), saloon=place(-2), other=place(km))
        assert plan(cabs, vans=["van", "other"])[1].taxi_id == sent


def test_each_booking_keeps_a_cab_of_its_own(forecast):
    jobs = [
        job("either", pickup_at=NOW + 1000, allowed=["v1", "v2"]),
        job("one", pickup_at=NOW + 1200, allowed=["v1"]),
        job("now"),
    ]
    cabs = forecast(v1=place(0.1), v2=place(0.2), saloon=place(3))
    assert [step.taxi_id for step in cabs.assign(jobs)] == [None, None, "saloon"]


def test_a_booking_that_nobody_can_serve_says_so_at_once(forecast):
    def why(cabs, roads=roads, **fields):
        return cabs.assign([job(pickup_at=NOW + 7200, **fields)], travel_times=roads)[0].message

    cabs = forecast(saloon=place(1))
    assert why(cabs, allowed=["van"]) == why(cabs, excluded=["saloon"])
    assert why(cabs, allowed=["van"]) == "no allowed cab is on offer"
    assert why(cabs, lambda *_: [[math.nan]]) == "no cab has a way to the pickup"
    assert why(forecast()) == "no cab is on offer"
    rivals = [job("later", pickup_at=NOW + 1500), job("sooner", pickup_at=NOW + 1400)]
    later, sooner = cabs.assign(rivals)
    assert ("needed for other jobs" in later.message, "booked" in sooner.message) == (True, True)


def test_reasons_give_the_plans_own_numbers(forecast):
    def reasons(cabs, *jobs):
        return [step.reason for step in cabs.assign(jobs, travel_times=roads)]

    assert reasons(forecast(west=place(-1), middle=place(0.4)), job("a"), job("b", 0.7)) == [
        "cab west is 3 min away; the nearest, cab middle, is 2 min nearer but goes to job b",
        "cab middle is the nearest idle cab, 60 s away",
    ]
    assert reasons(forecast(van=place(3)), job(allowed=["van"], pickup_at=NOW + 120)) == [
        "of the cabs allowed, cab van is the nearest idle cab, 10 min away; "
        "it will be about 8 min late for the booking"
    ]
    (step,) = forecast(arriving(), far=place(3)).assign([job()], travel_times=roads)
    assert step.reason.endswith(
        f"{(600 - step.arrival_s) / 60:.0f} min sooner than the nearest idle cab, "
        "with 10 min less empty driving"
    )
    assert reasons(forecast(arriving()), job())[0].endswith("no idle cab can go")


@pytest.mark.parametrize("travel_times", [None, roads])
def test_a_sent_cabs_own_arrival_is_that_of_its_step(forecast, travel_times):
    cabs = forecast(Trip([], taxi_id="lost"), arriving(), idle=place(1))
    jobs = [job("a", 0.3, allowed=["busy"]), job("b", 2, allowed=["idle"])]
    names, nowhere = np.array(["busy", "idle", "lost"], object), [math.nan] * 2
    points, pickups = np.array([nowhere, place(1), nowhere]), np.array([*map(place, (0.3, 2, 0))])
    bands_s = own_arrivals_s(cabs, names, points, pickups, travel_times)
    for step, band_s in zip(cabs.assign(jobs, travel_times=travel_times), bands_s, strict=False):
        told_s = step.arrival_low_s, step.arrival_s, step.arrival_high_s
        assert band_s == pytest.approx(told_s, rel=1e-4)
    assert np.isnan(bands_s[2]).all()
    cut_off = own_arrivals_s(cabs, names, points, pickups, lambda *ends: roads(*ends) * math.nan)
    assert np.isnan(cut_off).all()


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


def test_a_distant_idle_cab_does_not_make_a_booking_early(forecast):
    def plan(cabs, due_in_s, *others):
        return cabs.assign([job(pickup_at=NOW + due_in_s), *others], travel_times=roads)[0].action

    assert plan(forecast(far=place(15)), 1500) == "send"
    assert plan(forecast(arriving(), far=place(15)), 1500) == "wait"
    assert plan(forecast(near=place(), far=place(20)), 3000, job("b")) == "wait"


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
        (job("x", allowed=np.array(7)), "list of taxi ids"),
        (job("x", excluded=7), "list of taxi ids"),
        (job("x", priority="high"), "whole number"),
        (job("x", priority=math.nan), "whole number"),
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
        {"max_drive_s": -1},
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
    st.lists(st.tuples(offsets_km, soon, soon, allowed, allowed, st.integers(0, 1)), max_size=10),
)
def test_any_plan_is_sound_and_repeatable(forecast, busy, idle, wanted):
    cabs = forecast(*UNDER_WAY[:busy], **{f"i{n}": place(*km) for n, km in enumerate(idle)})
    jobs = [
        job(
            n,
            *km,
            requested_at=requested,
            pickup_at=booked,
            allowed=only,
            excluded=barred,
            priority=rank,
        )
        for n, (km, requested, booked, only, barred, rank) in enumerate(wanted)
    ]
    steps = cabs.assign(jobs)
    assert steps == cabs.assign(jobs)
    named = [step.taxi_id for step in steps if step.action != "wait"]
    assert len(named) == len(set(named))
    for each, step in zip(jobs, steps, strict=True):
        assert step.job_id == str(each.job_id)
        assert step.reason
        assert step.taxi_id not in (each.excluded or ())
        if step.action == "wait":
            assert (step.taxi_id, bool(step.message)) == (None, True)
        else:
            assert step.taxi_id[0] == {"send": "i", "hold": "b"}[step.action]
            assert each.allowed is None or step.taxi_id in each.allowed
            assert 0 <= step.arrival_low_s <= step.arrival_s <= step.arrival_high_s < math.inf


@pytest.mark.parametrize("south_km", [1, 2, 3.5])
def test_the_only_cab_for_one_job_is_not_given_to_a_job_that_another_can_take(porto, south_km):
    idle = {"ramp": (-8.61, 41.151), "other": (-8.61, 41.18)}
    jobs = [
        Job("ordinary", latitude=41.15, longitude=-8.61),
        Job("wheelchair", latitude=41.15 - south_km / 111, longitude=-8.61, allowed=["ramp"]),
    ]
    steps = porto.forecast([], idle=idle).assign(jobs)
    assert [step.taxi_id for step in steps] == ["other", "ramp"]
