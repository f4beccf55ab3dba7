import json
from dataclasses import replace

import numpy as np
import pytest

from runtime import ModelError
from runtime.engine.drive_time import drive_time
from runtime.engine.ride_time import ride_time
from runtime.engine.spec import HOURS_IN_WEEK, RIDE_TERMS, Drive, Spec
from runtime.predictor import model_of

A_SUNDAY_AT_23_IN_BERLIN_S = 1_401_656_400
LAW = {"first_km_s": 200, "exponent": 1, "scale": 1, "hourly": [1] * 168}


@pytest.fixture
def spec(tiny):
    hourly = (*[1.0] * (HOURS_IN_WEEK - 1), 0.5)
    return replace(model_of(tiny).spec, drive=Drive(200.0, 0.5, 0.25, hourly))


def test_unknown_keys_are_passed_over_at_every_level(spec):
    stored = json.loads(spec.to_json())
    for record in (stored, stored["info"], stored["info"]["area"], stored["drive"]):
        record["added_by_a_host"] = [1]
    assert Spec.from_json(json.dumps(stored)) == spec


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format_version": 3}, "upgrade Dropoff"),
        ({"drive": {"first_km_s": 200, "exponent": 1, "scale": 1, "hourly": [1]}}, "damaged"),
        ({"drive": {"first_km_s": -1, "exponent": 1, "scale": 1, "hourly": [1] * 168}}, "damaged"),
        ({"drive": "fast"}, "damaged"),
        ({"drive": LAW | {"band": [[100, 0.2]]}}, "damaged"),
        ({"drive": LAW | {"seen_km": 0}}, "damaged"),
        ({"drive": LAW | {"map": {"squares": "AAAAAA==", "terms": "", "hourly": ""}}}, "damaged"),
    ],
)
def test_newer_or_damaged_metadata_are_refused(spec, change, complaint):
    with pytest.raises(ModelError, match=complaint):
        Spec.from_json(json.dumps(json.loads(spec.to_json()) | change))


def test_a_drive_follows_its_length_and_the_local_hour(spec):
    distances_km = np.array([0.0, 4.0])
    assert drive_time(spec, distances_km).median_s.tolist() == [0, 400]
    assert drive_time(spec, distances_km, np.nan).median_s.tolist() == [0, 400]
    assert drive_time(spec, distances_km, A_SUNDAY_AT_23_IN_BERLIN_S).median_s.tolist() == [0, 200]
    one_speed = drive_time(replace(spec, drive=None), distances_km)
    assert one_speed.median_s == pytest.approx([0, 4000 / spec.speed_m_per_s])


def test_a_ride_time_worked_by_hand():
    terms = np.zeros((1, RIDE_TERMS))
    terms[0, :2] = np.log([100, 0.5])
    terms[0, -4:] = 1, 0, 0, 2  # At the reach of 3 km: in step with distance, and slow northwards.
    ride = ride_time(terms, np.array([[1.0, 1.0]]), np.array([[1.0, 1.0], [4.0, 5.0]]))
    assert ride.median_s[0] == pytest.approx([100 * 3, 100 * 8 * np.e])
    assert ride.log_odds(3 * ride.median_s)[0] == pytest.approx([np.log(0.9 / 0.1)] * 2)
