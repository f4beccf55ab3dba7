"""The drive times that training fits, as a model file then gives them."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from runtime import Trip
from runtime.core.geo import GLOBE
from runtime.engine.drive_map import square_keys
from runtime.engine.drive_time import (
    between_s,
    drive_time,
    each_drive_s,
    every_drive_s,
    slowness,
)
from runtime.engine.spec import Spec
from training.data import dataset
from training.data.describe import describe, extend
from training.fitting.drive_map import MapTerms, busy_squares
from training.fitting.drives import fit_drive
from training.fitting.stretches import Stretches
from training.recipes import DEFAULT

from ... import city
from ...helpers import as_columns

MONDAY_S = city.FIRST_START  # At midnight in the city's zone.
BRIDGE_S = 400


def fleet_of(trips, validation=None):
    town = dataset.City((10.0, 50.0), GLOBE, 15.0)
    return dataset.Dataset(town, [as_columns(trips)], as_columns(validation or trips), Counter())


def fitted(data, old=None):
    spec = describe(data, DEFAULT, city.ZONE, "")
    spec = extend(old, spec) if old else spec
    return Spec.from_json(replace(spec, drive=fit_drive(data, spec)).to_json())


def by_the_river(count, seed, bridge_s=BRIDGE_S):
    """Going north over the middle of town means a queue for the bridge. Going south is free."""
    random = np.random.default_rng(seed)
    ends_km = random.uniform(-2.4, 2.4, (count, 2, 2))
    seconds = 200 * np.linalg.norm(ends_km[:, 1] - ends_km[:, 0], axis=1) ** 0.7
    seconds += bridge_s * ((ends_km[:, 0, 1] < 0) & (ends_km[:, 1, 1] > 0))
    seconds *= np.exp(random.logistic(0, 0.1, count))
    starts_s = MONDAY_S + 600 * np.arange(count)
    return [
        Trip(city.PLANE.to_degrees(ends), times=[start_s, start_s + taken_s])
        for ends, start_s, taken_s in zip(ends_km, starts_s, seconds, strict=True)
    ]


@pytest.fixture(scope="module")
def river():
    return fitted(fleet_of(by_the_river(5000, 0), by_the_river(1000, 1)))


@pytest.fixture(scope="module")
def later(river):
    return Stretches.of([as_columns(by_the_river(3000, 2))], river, 1)


def test_the_power_law_and_a_rush_hour_are_found_despite_stuck_meters():
    random, trips = np.random.default_rng(0), []
    for row in range(6000):
        hour, left_km = row % 24, random.uniform(0.1, 9) * np.array([1, 0.6, 0.3, 0])
        pace = (2 if hour == 8 else 1) * (30 if row % 49 == 0 else 1)
        left_s = pace * 120 * left_km**0.8
        start_s = MONDAY_S + 3600 * (hour + 24 * (row // 24))
        points = city.PLANE.to_degrees(np.column_stack([left_km, 0 * left_km]))
        trips.append(Trip(points, times=start_s + left_s[0] - left_s))
    spec, distances_km = fitted(fleet_of(trips, trips[:20])), np.array([0, 1, 5.0])
    at_noon, at_eight = (drive_time(spec, distances_km, MONDAY_S + 3600 * h) for h in (12, 8))
    assert at_noon.median_s == pytest.approx(120 * distances_km**0.8, rel=0.02)
    assert at_eight.median_s == pytest.approx(2 * at_noon.median_s, rel=0.15)


def test_the_fit_is_the_same_however_the_reader_divided_the_trips():
    trips = city.simulate(300)
    whole = fleet_of(trips)
    divided = replace(whole, training=[as_columns(trips[:77]), as_columns(trips[77:])])
    assert fitted(divided).drive == fitted(whole).drive


def test_a_fleet_that_goes_nowhere_has_no_drive_time():
    assert fitted(fleet_of([Trip([(10, 50)] * 3)] * 50)).drive is None


def test_a_bridge_is_learnt_in_the_direction_of_its_queue(river):
    banks = city.PLANE.to_degrees(np.array([[0.5, -1], [0.5, 1]]))
    (here_s, north_s), (south_s, _) = every_drive_s(river, banks, banks, None)
    assert here_s < 1
    assert (north_s, south_s) == pytest.approx([325 + BRIDGE_S, 325], rel=0.15)


def test_the_band_misses_a_tenth_on_either_side(river, later):
    usual_s = later.usual_s(river)
    low_s, high_s = usual_s * slowness(river, np.array([[0.1], [0.9]]), usual_s)
    missed = (later.seconds < low_s).mean(), (later.seconds > high_s).mean()
    assert missed == pytest.approx([0.1, 0.1], abs=0.035)


def test_where_places_tell_nothing_a_small_fleet_keeps_the_power_law():
    trips = by_the_river(600, 0, bridge_s=0)
    drive = fitted(fleet_of(trips[:400], trips[400:])).drive
    assert drive.map is None
    assert (drive.first_km_s, drive.exponent) == pytest.approx([200, 0.7], rel=0.1)


def test_a_refresh_keeps_the_old_map_until_the_city_changes(river):
    same = fitted(fleet_of(by_the_river(300, 3), by_the_river(300, 4)), river)
    assert same.drive.map == river.drive.map
    freed = fitted(fleet_of(by_the_river(300, 3, 0), by_the_river(300, 4, 0)), river)
    assert freed.drive.map != river.drive.map


def test_a_square_needs_five_trips_however_many_of_their_fixes_it_holds():
    def squares(trips):
        lane_km = np.linspace([30.01, 30.01], [30.5, 30.01], 40)
        drives = [Trip(city.PLANE.to_degrees(lane_km[[0] * 40 + [*range(40)]]))] * trips
        data = fleet_of(drives)
        return busy_squares(Stretches.of(data.training, fitted(data), 10), city.PLANE).tolist()

    assert squares(4) == []
    assert set(square_keys(np.array([[30.5, 30.01]]))[:, 0]) <= set(squares(20))


def test_beyond_what_it_has_seen_a_drive_grows_at_a_motorways_pace(river):
    away = city.PLANE.to_degrees(np.array([[0, 0], [0, 120.0], [0, 247], [0, 560]]))
    usual_s = every_drive_s(river, away[:1], away[1:], None)[0]
    assert np.diff(usual_s) / np.diff([120, 247, 560]) == pytest.approx(3600 / 85, rel=0.02)
    soonest_s = usual_s * slowness(river, np.array([0.1]), usual_s)
    assert (3600 * np.array([120, 247, 560]) / soonest_s < 130).all()


@pytest.mark.parametrize("hour", [-1, 8, 150])
def test_the_tensors_a_table_and_single_pairs_all_agree(river, hour):
    random = np.random.default_rng(hour + 1)
    origins_km, ends_km = random.uniform(-3, 3, (2, 40, 2))
    terms = MapTerms(np.unique(square_keys(np.vstack([origins_km[:20], ends_km[:20]]))))
    with torch.no_grad():
        for table in terms.ends:
            table[:-1] = torch.from_numpy(random.normal(0, 0.04, table[:-1].shape))
        expected = terms(origins_km, ends_km, np.full(40, hour)).exp().numpy()
    mapped, law = (
        replace(river, drive=replace(river.drive, map=m)) for m in (terms.stored(), None)
    )
    ends = river.plane.to_degrees(origins_km), river.plane.to_degrees(ends_km)
    found_s, law_s = (
        between_s(spec, *ends, None if hour < 0 else hour, is_paired=True) for spec in (mapped, law)
    )
    assert found_s / law_s == pytest.approx(expected, rel=2e-3)
    table_s = every_drive_s(mapped, *ends, MONDAY_S)
    assert table_s.diagonal() == pytest.approx(each_drive_s(mapped, *ends, MONDAY_S), rel=1e-3)
