import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime import Forecast, InputError, ModelError, Predictor, Trip
from runtime.engine.demand import HOURS, Demand
from runtime.predictor import model_of
from runtime.zones import Zones

from ... import city
from ...helpers import TINY_MODEL
from .test_forecast import collection

NOON = city.FIRST_START + 12 * 3600
MIDNIGHT = NOON + 12 * 3600
OFFICE, BAR, LANE, FIELD = (0, 0), (3, 0), (-2, 1), (0, -3)


def point(km):
    return tuple(city.PLANE.to_degrees(np.array(km, float)).tolist())


STANDS = {"Office": point(OFFICE), "Bar": point(BAR), "Lane": point(LANE), "Field": point(FIELD)}


def with_demand(demand):
    predictor = Predictor(TINY_MODEL)
    model = model_of(predictor)
    model.spec = replace(model.spec, demand=demand)
    return predictor


@pytest.fixture(scope="module")
def town(tiny):
    """The office has 12 pickups an hour by day, the bar 12 by night, and the lane always 1."""
    places_km = model_of(tiny).plane.to_km(np.array([point(OFFICE), point(BAR), point(LANE)]))
    by_day = [float(6 <= hour % 24 < 18) for hour in range(HOURS)]
    rhythms = [by_day, [1 - is_day for is_day in by_day]]
    return with_demand(Demand(places_km.tolist(), [[12, 0], [0, 12], [1, 1]], rhythms, 30))


def forecast(town, idle_km, now=NOON, busy=(), seen=(), watched_s=0):
    """`seen` has the age and the place of each recent pickup."""
    model = model_of(town)
    return Forecast(
        model,
        *model.distribution(busy),
        now_s=now,
        idle_ids=np.array(list(map(str, range(len(idle_km)))), object),
        idle_points=np.reshape(list(map(point, idle_km)), (-1, 2)),
        recent_pickups=lambda: np.reshape([(now - age, *point(km)) for age, km in seen], (-1, 3)),
        watched_s=watched_s,
    )


def waiting_at(*cabs, **options):
    return Counter(advice.stand for advice in forecast(*cabs, **options).advise(stands=STANDS))


def zones_around(**places_km):
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]) / 2
    rings = {name: list(map(point, corners + km)) for name, km in places_km.items()}
    return Zones(collection(**{name: ("Polygon", [ring]) for name, ring in rings.items()}))


def test_a_cab_goes_where_the_hour_has_fares_and_then_stays(town):
    for now, name in (NOON, "Office"), (MIDNIGHT, "Bar"):
        (advice,) = town.forecast([], now=now, idle={7: point((1.5, 0))}).advise(stands=STANDS)
        assert (advice.taxi_id, advice.action, advice.stand) == ("7", "move", name)
        assert (advice.longitude, advice.latitude) == STANDS[name]
        assert advice.drive_s > 60
        assert f"to {name} where 6.0 pickups" in advice.reason
    (advice,) = forecast(town, [(0.2, 0)]).advise(stands=STANDS)
    assert (advice.action, advice.stand, advice.drive_s) == ("stay", "Office", 0)
    assert (advice.longitude, advice.latitude) == STANDS["Office"]


def test_cabs_count_each_other_and_the_nearest_fills_a_gap(town):
    assert waiting_at(town, [LANE]) == {"Office": 1}
    assert waiting_at(town, [LANE] + [OFFICE] * 20)["Lane"] >= 1
    far, near = forecast(town, [(0, -3), (0, -1), *[OFFICE] * 5]).advise(stands=STANDS)[:2]
    assert (far.stand, near.stand) == ("Field", "Office")


def test_busy_cabs_that_are_about_to_come_free_count_too(town):
    trace = [point((0.1 * step, 0)) for step in (4, 3, 2, 1)]
    arriving = Trip(trace, start_time=NOON - 45, destination=point(OFFICE))
    assert waiting_at(town, [LANE], busy=[arriving] * 25) == {"Lane": 1}


def test_with_no_stands_a_cab_moves_only_for_a_real_gain(town):
    (near,), (far,), (stranded,) = (
        forecast(town, [km]).advise(empty_weight=weight)
        for km, weight in (((0.3, 0), 1000), ((0, -2.5), 1.5), ((0, -60), 1000))
    )
    assert (near.action, (near.longitude, near.latitude)) == ("stay", point((0.3, 0)))
    assert (far.action, far.stand, stranded.action) == ("move", None, "move")
    assert (far.longitude, far.latitude) == pytest.approx(point(OFFICE))


@given(st.integers(0, 10**6), st.integers(1, 40), st.booleans())
def test_cabs_that_follow_the_advice_settle_down(town, seed, count, has_stands):
    cabs_km = np.random.default_rng(seed).uniform(-5, 5, (count, 2))
    stands = STANDS if has_stands else None
    for _ in range(4):
        advice = forecast(town, cabs_km).advise(stands=stands)
        assert [one.taxi_id for one in advice] == list(map(str, range(count)))
        places_km = city.PLANE.to_km(np.array([(one.longitude, one.latitude) for one in advice]))
        is_there = np.linalg.norm(places_km - cabs_km, axis=1) <= 0.251
        assert [one.action == "stay" for one in advice] == is_there.tolist()
        assert all((one.stand in STANDS) == has_stands for one in advice)
        cabs_km = places_km
    assert is_there.all()


def test_a_cab_under_way_keeps_its_goal_unless_another_is_far_better(town):
    stands = {"West": point((-0.5, 0)), "East": point((0.5, 0)), "Bar": point(BAR)}
    seen = [(age, (side, 0)) for age in range(0, 900, 30) for side in (-0.5, 0.5)]

    def told(km, previous=(), now=NOON, seen=seen):
        cab = forecast(town, [km], now, seen=seen, watched_s=900 if seen else 0)
        return cab.advise(stands=stands, previous=previous)

    first = told((-0.4, 2))
    assert [first[0].stand, told((0.2, 1.5))[0].stand] == ["West", "East"]
    assert told((0.2, 1.5), first)[0].stand == "West"
    assert told((2, 1), first, MIDNIGHT, seen=[])[0].stand == "Bar"
    with pytest.raises(InputError, match="previous"):
        told((0, 2), ["West"])


def test_the_fleets_own_pickups_set_the_level(town):
    zones = zones_around(office=OFFICE, bar=BAR)
    assert forecast(town, []).supply(zones, within_s=1800).pickups == pytest.approx([6, 0])
    evening = forecast(town, [], now=NOON + 5 * 3600).supply(zones, within_s=3 * 3600)
    assert evening.pickups == pytest.approx([12, 24])
    assert np.isfinite(forecast(town, []).supply(zones, within_s=math.inf).pickups).all()
    seen = [(age, OFFICE) for age in range(0, 3600, 60)] + [(9, (0, 5000)), (-9, BAR)] * 9
    busier = forecast(town, [], seen=seen, watched_s=3600).supply(zones, within_s=1800)
    assert busier.pickups == pytest.approx([30, 0], rel=0.2)


def test_a_crowd_that_was_never_learnt_draws_cabs_within_ten_minutes(town):
    usual = [(age, OFFICE) for age in range(0, 3600, 300)]
    seen = usual + [(age, FIELD) for age in range(0, 600, 30)]
    cabs = [OFFICE] * 8
    assert waiting_at(town, cabs, seen=usual, watched_s=3600)["Field"] == 0
    assert waiting_at(town, cabs, seen=seen, watched_s=3600)["Field"] >= 2
    crowded = forecast(town, cabs, seen=seen, watched_s=3600)
    drawn = [one for one in crowded.advise() if "far more than usual" in one.reason]
    assert len(drawn) >= 2
    assert (drawn[0].longitude, drawn[0].latitude) == pytest.approx(point(FIELD))
    office, field = crowded.supply(zones_around(office=OFFICE, field=FIELD), within_s=900).pickups
    assert (office, field > 10) == (pytest.approx(3, rel=0.2), True)


def test_a_router_is_asked_once_and_no_cab_is_sent_where_there_is_no_way(town):
    asked = []

    def roads(origins, stands):
        asked.append((len(origins), len(stands)))
        return [[math.inf, 77, math.inf, math.inf], [math.nan] * 4]

    cabs = forecast(town, [(1, 0), (1, 1)])
    for weight in 0, 1.5:
        one, cut_off = cabs.advise(stands=STANDS, travel_times=roads, empty_weight=weight)
        assert (one.stand, one.drive_s, cut_off.action, cut_off.stand) == ("Bar", 77, "stay", None)
        assert "no way" in cut_off.reason
    assert asked == [(2, 4)] * 2


@pytest.mark.parametrize(
    ("stands", "complaint"),
    [
        ({}, "1 to 1,000 names"),
        ([point(BAR)], "1 to 1,000 names"),
        (dict.fromkeys(range(1001), point(BAR)), "1 to 1,000 names"),
        ({"Bar": "here"}, "longitudes"),
        ({"Bar": point(BAR)[::-1]}, "'Bar' is outside.*swapping"),
    ],
)
def test_bad_stands_are_refused_even_with_no_cab(town, stands, complaint):
    with pytest.raises(InputError, match=complaint):
        town.forecast([]).advise(stands=stands)


def test_a_model_with_no_demand_says_how_to_get_one(format_1):
    older = with_demand(None)
    assert np.isnan(older.forecast([]).supply(zones_around(bar=BAR), within_s=60).pickups).all()
    for predictor in older, format_1:
        with pytest.raises(ModelError, match="dropoff export MODEL --refit"):
            predictor.forecast([]).advise()
