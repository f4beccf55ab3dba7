import json
from dataclasses import replace

import numpy as np
import pytest

from runtime import ModelError
from runtime.engine.spec import Spec
from runtime.predictor import model_of
from training.fitting.demand import learn_demand

from ... import city

MONDAY_S = city.FIRST_START  # Its midnight.
OFFICE_KM, BAR_KM, HOME_KM = (1.1, 1.1), (-2.1, 0.6), (30.03, -20.03)


@pytest.fixture
def spec(tiny):
    return replace(model_of(tiny).spec, demand=None)


def learnt(spec, *crowds):
    """A crowd is a place, and the times of its pickups."""
    places_km = np.concatenate([np.tile(place, (len(times), 1)) for place, times in crowds])
    times_s = np.concatenate([times for _, times in crowds])
    return learn_demand(spec.plane.to_degrees(places_km), times_s, spec)


def daily(hour, count, days):
    hours = 24 * np.array(days)[:, None] + hour + np.arange(count) / count
    return MONDAY_S + 3600 * hours.ravel()


def rates(demand, place_km):
    places_km, weights, rhythms = demand.tables
    return weights[np.linalg.norm(places_km - place_km, axis=1).argmin()] @ rhythms


def test_each_place_has_its_own_hours_and_missing_days_are_not_quiet_ones(spec):
    days = [day for day in range(56) if day % 5]
    crowds = [(OFFICE_KM, daily(hour, 30, days)) for hour in (1, 9, 17)]
    demand = learnt(spec, *crowds, (BAR_KM, daily(22, 12, days)))
    office, bar = (rates(demand, place).reshape(7, 24) for place in (OFFICE_KM, BAR_KM))
    assert office[:, 9] == pytest.approx(30, rel=0.1)
    assert bar[:, 22] == pytest.approx(12, rel=0.15)
    assert max(office[:, 22].max(), bar[:, 9].max()) < 2


@pytest.mark.parametrize(("pickups", "places"), [(4, 1), (5, 2)])
def test_no_place_is_stored_for_under_five_pickups_and_none_to_the_door(spec, pickups, places):
    demand = learnt(spec, (OFFICE_KM, daily(9, 9, [0, 1])), (HOME_KM, daily(8, 1, range(pickups))))
    assert len(demand.places_km) == places
    assert list(HOME_KM) not in demand.places_km
    assert learnt(spec, (HOME_KM, daily(8, 4, [0]))) is None


def test_a_refresh_on_a_few_days_keeps_the_weeks_that_were_learnt(spec):
    old = replace(spec, demand=learnt(spec, (OFFICE_KM, daily(9, 9, range(30)))))
    assert learnt(old, (BAR_KM, daily(22, 9, range(2)))) == old.demand
    hours = [(BAR_KM, daily(hour, 9, range(20))) for hour in (4, 12, 20)]
    assert learnt(old, *hours).places_km == [list(BAR_KM)]


def test_the_demand_is_stored_whole_and_refused_if_damaged(spec):
    spec = replace(spec, demand=learnt(spec, (OFFICE_KM, daily(9, 9, range(3)))))
    assert Spec.from_json(spec.to_json()) == spec
    for damage in {"weights": []}, {"rhythms": [[1.0]]}, {"places_km": [["here", 0]]}:
        stored = json.loads(spec.to_json())
        stored["demand"] |= damage
        with pytest.raises(ModelError, match="damaged"):
            Spec.from_json(json.dumps(stored))
