"""A seeded, simulated city whose rules a model can learn. Cabs drive along one axis at a time."""

import csv
import json

import numpy as np

from runtime import Trip
from runtime.core.geo import Plane

ZONE = "Europe/Berlin"
PLANE = Plane(longitude=10.0, latitude=50.0)
FIRST_START = 1_401_660_000
PLACES_KM = np.random.default_rng(0).uniform(-4, 4, (12, 2))
PLACES = PLANE.to_degrees(PLACES_KM)
STEP_KM = 0.25


def simulate(count, seed=0, *, first_start=FIRST_START, first_taxi=100, places_km=PLACES_KM):
    """A caller always goes to the place of the same number, and so does a fare from a stand.

    Street hails go to one of the first two places.
    """
    random = np.random.default_rng(seed)
    trips = []
    for row in range(count):
        call_type = "ABC"[random.integers(3)]
        place = int(random.integers(2 if call_type == "C" else len(places_km)))
        start_km, end_km = random.uniform(-4, 4, 2), places_km[place] + random.normal(0, 0.05, 2)
        corners_km = np.array([start_km, [end_km[0], start_km[1]], end_km])
        driven_km = np.concatenate([[0], np.cumsum(np.abs(end_km - start_km))])
        along_km = np.linspace(0, driven_km[-1], 2 + int(driven_km[-1] / STEP_KM))
        trace_km = np.column_stack([np.interp(along_km, driven_km, axis) for axis in corners_km.T])
        trace = PLANE.to_degrees(trace_km + random.normal(0, 0.005, trace_km.shape))
        trips.append(
            Trip(
                trace.round(6).tolist(),
                start_time=first_start + 600 * row,
                trip_id=f"t{row}",
                taxi_id=first_taxi + row % 10,
                call_type=call_type,
                caller_id=2000 + place if call_type == "A" else None,
                stand_id=place + 1 if call_type == "B" else None,
            )
        )
    return trips


def write_rows(path, rows, **dialect):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return path


def trip_rows(trips):
    """In the competition's columns."""
    header = "TRIP_ID CALL_TYPE ORIGIN_CALL ORIGIN_STAND TAXI_ID TIMESTAMP MISSING_DATA POLYLINE"
    return [header.split()] + [
        [
            t.trip_id,
            t.call_type,
            t.caller_id,
            t.stand_id,
            t.taxi_id,
            t.start_time,
            False,
            json.dumps(t.points),
        ]
        for t in trips
    ]


def fix_rows(trips, interval_s=15):
    """A row for each fix, and a vacant one after each trip."""
    rows = [["vehicle", "time", "lat", "lon", "occupied"]]
    for trip in trips:
        for step, (longitude, latitude) in enumerate([*trip.points, trip.points[-1]]):
            time = trip.start_time + step * interval_s
            rows.append([trip.taxi_id, time, latitude, longitude, int(step < len(trip.points))])
    return rows
