"""A host for the standalone graph, by which export proves that it agrees with the runtime."""

import json
import math
from datetime import datetime
from typing import Any

import numpy as np

from runtime import Trip
from runtime.core.clock import LATEST_S, time_zone
from runtime.core.errors import ModelError
from runtime.core.geo import haversine_km
from runtime.core.ids import ID_FIELDS, id_key
from runtime.engine.model import Model
from runtime.engine.session import Session
from runtime.engine.spec import STANDALONE_KEY

from .random_trips import random_trips
from .standalone import NUMBERS, STATUSES

MAX_GAP_M, MAX_GAP_S = 5.0, 1.0
_CHECKED_TRIPS = 300


class Host:
    def __init__(self, graph: bytes) -> None:
        self._session = Session(graph, "cpu")
        self._zone = time_zone(
            json.loads(self._session.metadata[STANDALONE_KEY])["info"]["timezone"]
        )

    def feed(self, trip: Trip) -> dict[str, Any]:
        """For a trip whose times are Unix seconds."""
        points = np.array(trip.points, np.float64).reshape(-1, 2)
        times = np.full(len(points), math.nan) if trip.times is None else np.array(trip.times)
        start_s = np.array([trip.start_time], np.float64)
        began_s = next((time for time in (*start_s, *times[:1]) if 0 <= time <= LATEST_S), None)
        offset = (
            None if began_s is None else datetime.fromtimestamp(began_s, self._zone).utcoffset()
        )
        return {
            "points": points,
            "times": times.astype(np.float64),
            "start_time": start_s,
            "utc_offset_s": np.array([math.nan if offset is None else offset.total_seconds()]),
            "ids": np.array([id_key(getattr(trip, name)) or "" for name in ID_FIELDS], object),
        }

    def run(self, feed: dict[str, Any]) -> dict[str, Any]:
        *numbers, code = (out.item() for out in self._session.run([*NUMBERS, "status"], feed))
        return dict(zip(NUMBERS, numbers, strict=True)) | {"status": STATUSES[int(code)]}

    def predict(self, trip: Trip) -> dict[str, Any]:
        return self.run(self.feed(trip))


def require_agreement(graph: bytes, model: Model, trips: list[Trip] | None = None) -> float:
    """The largest gap from the runtime in the point or the radius, in metres."""
    host, trips = Host(graph), trips or _trips_to_check(model)
    expected, answers = model.predict_batch(trips), list(map(host.predict, trips))
    if [answer["status"] for answer in answers] != expected.status.tolist():
        raise ModelError("nothing was written: the standalone graph gives another status")
    found = np.array([[answer[name] for name in NUMBERS] for answer in answers])
    wanted = np.column_stack([getattr(expected, name) for name in NUMBERS])
    found, wanted = np.nan_to_num(found), np.nan_to_num(wanted)
    gaps = np.abs(found - wanted).max(axis=0)
    gap_m = max(1000 * haversine_km(found[:, 1::-1], wanted[:, 1::-1]).max(), gaps[2])
    if gap_m > MAX_GAP_M or gaps[3:].max() > MAX_GAP_S:
        raise ModelError(
            f"nothing was written: the standalone graph differs from the runtime by {gap_m:.3g} m "
            f"and {gaps[3:].max():.3g} s"
        )
    return float(gap_m)


def _trips_to_check(model: Model) -> list[Trip]:
    """Every other one has uneven times."""
    made_up, random = random_trips(model.spec, _CHECKED_TRIPS), np.random.default_rng(0)
    trips = []
    for row, points in enumerate(np.split(made_up.points, made_up.ends[:-1])):
        start_s = float(made_up.start_time[row])
        gaps_s = model.spec.info.interval_s * random.uniform(0.2, 3, len(points))
        ids = {name: column[row] for name, column in made_up.labels.items()}
        times = start_s + gaps_s.cumsum() if row % 2 else None
        trips.append(Trip(points, times=times, start_time=start_s, **ids))
    return trips
