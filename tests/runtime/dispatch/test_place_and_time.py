"""What a model of format 2 adds: the joint chance, and known destinations."""

import math
from dataclasses import replace

import numpy as np
import pytest

from runtime import ModelError, Trip, Trips
from runtime.zones import Zones

from ... import city
from ...helpers import assert_same
from .test_forecast import CABS, START, at, collection, square

ZONES = Zones(collection(third=("Polygon", [square(3, 0.004)]), all=("Polygon", [square(3, 1)])))
FINISHED = city.simulate(400, 9)
HALFWAY = [replace(trip, points=trip.points[: len(trip.points) // 2]) for trip in FINISHED]
LEFT_S = np.array(
    [15 * (len(a.points) - len(b.points)) for a, b in zip(FINISHED, HALFWAY, strict=True)]
)
ENDS = np.array([trip.points[-1] for trip in FINISHED])
TOLD = [replace(trip, destination=end) for trip, end in zip(HALFWAY, ENDS.tolist(), strict=True)]


def test_the_joint_chance_grows_with_time_towards_that_of_the_place(tiny):
    forecast = tiny.forecast([*HALFWAY, Trip([])])
    place = forecast.probability_near(**at(0))
    waits_s = (0, 60, 180, 600, math.inf)
    chances = np.array([forecast.probability_near(**at(0), free_within_s=s) for s in waits_s])
    assert np.isnan(chances[:, -1]).all()
    assert (chances[0, :-1] == 0).all()
    assert (np.diff(chances[:, :-1], axis=0) >= -1e-6).all()
    assert chances[-1, :-1] == pytest.approx(place[:-1], abs=1e-3)
    assert (chances[2] <= forecast.probability_free(within_s=180))[:-1].all()


def test_an_endless_wait_is_no_deadline(tiny):
    forecast = tiny.forecast(HALFWAY + FINISHED)
    endless = forecast.probability_in(ZONES, free_within_s=math.inf)
    assert endless == pytest.approx(forecast.probability_in(ZONES), abs=1e-4)


def test_the_joint_chance_is_nearer_the_truth_than_the_product(tiny):
    early = [replace(trip, points=trip.points[:2]) for trip in FINISHED]
    left_s = np.array([15 * (len(trip.points) - 2) for trip in FINISHED])
    forecast = tiny.forecast(early)
    longitude, latitude = np.array([trip.points[-1] for trip in early]).T
    nearby = {"longitude": longitude, "latitude": latitude, "within_m": 2500}
    gaps_km = np.linalg.norm(
        city.PLANE.to_km(ENDS) - city.PLANE.to_km(np.c_[longitude, latitude]), axis=1
    )
    true = np.mean((gaps_km <= 2.5) & (left_s <= 200))
    said = forecast.probability_near(**nearby, free_within_s=200).mean()
    product = (forecast.probability_near(**nearby) * forecast.probability_free(within_s=200)).mean()
    assert abs(said - true) < min(0.04, abs(product - true))


def test_a_zone_and_a_circle_around_one_place_agree(tiny):
    forecast = tiny.forecast(CABS, now=START + 40)
    in_zone = forecast.probability_in(ZONES, free_within_s=400)[:, 0]
    near = forecast.probability_near(**at(3), within_m=400, free_within_s=400)
    assert in_zone == pytest.approx(near, abs=0.02)


def test_a_known_destination_is_the_answer_and_sharpens_the_time(tiny):
    told, guessed = tiny.predict_batch(TOLD), tiny.predict_batch(HALFWAY)
    assert np.c_[told.longitude, told.latitude].tolist() == ENDS.tolist()
    assert (told.radius_m == 0).all()
    assert np.abs(told.remaining_s - LEFT_S).mean() < np.abs(guessed.remaining_s - LEFT_S).mean()
    assert np.mean((told.remaining_low_s <= LEFT_S) & (told.remaining_high_s >= LEFT_S)) > 0.6


def test_known_and_unknown_destinations_mix_in_every_form(tiny):
    trips = [TOLD[0], HALFWAY[1], TOLD[2]]
    alone = [tiny.predict(trip) for trip in trips]
    assert_same(tiny.predict_batch(trips), alone)
    assert_same(tiny.forecast(trips).predictions, alone)
    columns = Trips([(10, 50)] * 2, [1, 1], destination=[ENDS[0], (np.nan, np.nan)])
    objects = [Trip([(10, 50)], destination=ENDS[0]), Trip([(10, 50)])]
    assert_same(tiny.predict_batch(columns), map(tiny.predict, objects))


def test_every_query_takes_a_known_destination_as_certain(tiny):
    # The caller always goes to place 7, but this time says otherwise.
    forecast = tiny.forecast([CABS[0], replace(CABS[1], destination=city.PLACES[3]), Trip([])])
    soon = forecast.probability_free(within_s=300)[1]
    assert forecast.probability_near(**at(3), within_m=5)[1] == 1
    assert forecast.probability_near(**at(7), within_m=400)[1] == 0
    assert forecast.probability_near(**at(3), free_within_s=300)[1] == pytest.approx(soon)
    assert forecast.probability_in(ZONES)[1].tolist() == [1, 1]
    areas = forecast.likely_areas(2)
    assert areas.probability[1].tolist() == [1, 0]
    assert [areas.longitude[1, 0], areas.latitude[1, 0]] == pytest.approx(city.PLACES[3], abs=1e-6)
    (cab,) = (cab for cab in forecast.rank(**at(3)) if cab.row == 1)
    assert cab.arrival_low_s == pytest.approx(forecast.predictions[1].remaining_low_s, rel=0.03)


@pytest.mark.parametrize(
    ("destination", "hint"),
    [
        ((0, 0), "no place"),
        ((50, 10), "swapping"),
        ((10, math.nan), "pair"),
        ((10, math.inf), "pair"),
        ((10, 50, 3), "pair"),
        ("airport", "pair"),
    ],
)
def test_a_bad_destination_is_a_status(tiny, destination, hint):
    before, bad = tiny.predict_batch([TOLD[0], replace(HALFWAY[0], destination=destination)])
    assert (bad.status, bad.ok, before.ok) == ("bad_destination", False, True)
    assert hint in bad.message


def test_supply_counts_idle_cabs_and_the_chances_of_busy_ones(tiny):
    forecast = tiny.forecast([*CABS, Trip([])], idle={1: city.PLACES[3], 2: city.PLACES[7]})
    assert list(forecast.supply(ZONES, within_s=0)) == [("third", 1, 1), ("all", 2, 2)]
    later = forecast.supply(ZONES, within_s=3600)
    assert later.idle.tolist() == [1, 2]
    assert later.expected == pytest.approx([2, 4], abs=0.3)
    assert tiny.forecast([]).supply(ZONES, within_s=60).expected.tolist() == [0, 0]


@pytest.mark.parametrize(
    "query",
    [
        lambda model: model.predict(TOLD[0]),
        lambda model: model.forecast(CABS).probability_near(**at(3), free_within_s=60),
        lambda model: model.forecast(CABS).probability_in(ZONES, free_within_s=60),
        lambda model: model.forecast(CABS).supply(ZONES, within_s=60),
    ],
)
def test_format_1_says_how_to_upgrade(format_1, query):
    with pytest.raises(ModelError, match=r"format 1.*--init"):
        query(format_1)


def test_a_cab_that_has_arrived_ends_where_it_stands_and_at_once(tiny):
    forecast = tiny.forecast(FINISHED)
    here = {"longitude": ENDS[:, 0], "latitude": ENDS[:, 1], "within_m": 5}
    assert forecast.probability_near(**here, free_within_s=60).mean() > 0.7
    everywhere = forecast.probability_in(ZONES)[:, 1]
    assert everywhere == pytest.approx(1, abs=1e-3)


def leaving_porto(from_km):
    """Ten minutes east at 60 km/h, and then two at a crawl."""
    east_km = from_km + np.r_[0.25 * np.arange(40), 10 + 0.02 * np.arange(8)]
    return Trip([(-8.61 + km / 83.7, 41.16) for km in east_km], start_time=START)


@pytest.mark.parametrize("age_s", [0, 200, 7200])
@pytest.mark.parametrize("within_s", [30, 300, 1200])
def test_all_places_together_are_as_likely_as_being_free(porto, age_s, within_s):
    cabs = [leaving_porto(km) for km in (-12, -8, 10, 50, 120)]
    forecast = porto.forecast(cabs, now=START + 47 * 15 + age_s)
    iberia = Zones({"type": "Polygon", "coordinates": [[(-30, 30), (10, 30), (-8, 60), (-30, 30)]]})
    anywhere = forecast.probability_in(iberia, free_within_s=within_s)[:, 0]
    assert anywhere == pytest.approx(forecast.probability_free(within_s=within_s), abs=0.06)
    assert forecast.probability_in(iberia)[:, 0] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("from_km", [30, 70, 120])
def test_a_cab_out_of_town_that_is_free_soon_is_free_near_by(porto, from_km):
    cab = leaving_porto(from_km)
    forecast, (longitude, latitude) = porto.forecast([cab]), cab.points[-1]
    near = forecast.probability_near(
        longitude=longitude, latitude=latitude, within_m=8000, free_within_s=300
    )
    assert near[0] > 0.85 * forecast.probability_free(within_s=300)[0] > 0
