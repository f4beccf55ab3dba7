"""The latency-critical path: one ordinary trip with no numpy call at all, or a few with a few.

The weights push everything else out of the CPU's cache, so each library function that is touched
costs several times what it does in a loop. Plain floats and `struct` touch the least.
"""

import struct
from array import array
from collections import deque
from collections.abc import Sequence
from dataclasses import astuple
from math import dist, isnan
from operator import sub
from typing import Any

import numpy as np

from ..core import status
from ..core.clock import CALENDAR_FIELDS, LATEST_S, calendar, unix_seconds
from ..core.geo import GLOBE
from ..core.ids import id_text
from ..core.packing import fix_times
from ..core.predictions import Prediction, Predictions
from ..core.status import BadTripError
from ..core.trips import MAX_FIXES, Trip
from . import spec
from .encoder import Encoder
from .session import BoundCall, Session
from .stray_fixes import SAFE_STEP_DEGREES, WILD_BEYOND_KM, WILD_GAP_S, can_drive

FEW_TRIPS = 32  # Up to here, plain Python encodes them faster than numpy can start.
_PLAIN = (float, int)
_UNUSUAL = (
    BadTripError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    ArithmeticError,
    struct.error,
)


class OneTrip:
    def __init__(
        self, session: Session, model: spec.Spec, encoder: Encoder, outputs: list[str]
    ) -> None:
        self._session, self._outputs = session, outputs
        self._window, self._zone = encoder.window, encoder.zone
        self._area = model.info.area
        # A trace that starts in the area, and is no longer than this, has no wild position.
        reach = self._area.grown(WILD_BEYOND_KM)
        self._safe_degrees = min(map(abs, map(sub, astuple(reach), astuple(self._area))))
        self._frame = (*model.plane.origin.tolist(), *model.plane.km_per_degree.tolist())
        # Each id comes from a vocabulary, or from a place in the calendar.
        self._ids = [
            (name, None, list(CALENDAR_FIELDS).index(name))
            if name in CALENDAR_FIELDS
            else (name, encoder.vocabularies[name].row, 0)
            for name in model.info.inputs
        ]
        self._inputs = {
            spec.IDS: ("q", len(self._ids)),
            spec.WINDOW: ("f", 2 * len(model.slots)),
            spec.ELAPSED: ("f", 1),
        }
        # For each number of trips. A call has one user at a time, so each caller takes its own.
        self._spare_calls: list[deque[BoundCall]] = [deque() for _ in range(FEW_TRIPS + 1)]

    def predict(self, trip: Trip) -> Prediction | None:
        """None for a trip that needs screening: the batch path then says what is wrong with it."""
        values: list[float] = []
        try:
            elapsed_s, as_of = self.encode(trip, values, values)
            values.append(elapsed_s)
            east_km, north_km, *uncertainty = self.run(1, values)
        except _UNUSUAL:
            return None

        origin_east, origin_north, km_east, km_north = self._frame
        longitude, latitude = origin_east + east_km / km_east, origin_north + north_km / km_north
        if not GLOBE.holds_one((longitude, latitude)):
            return None
        radius_m = median_s = low_s = high_s = None
        if uncertainty:
            radius_m, median_s = uncertainty[0] * 1000, uncertainty[1 + spec.MEDIAN]
            low_s, high_s = uncertainty[1 + spec.LOW], uncertainty[1 + spec.HIGH]
        ids = id_text(trip.trip_id), id_text(trip.taxi_id)
        return Prediction(
            *ids,
            latitude,
            longitude,
            radius_m,
            median_s,
            low_s,
            high_s,
            None if isnan(as_of) else as_of,
            status.OK,
            None,
        )

    def predict_few(self, trips: Sequence[Trip]) -> Predictions | None:
        """As `predict`, for 1 to FEW_TRIPS trips."""
        ids: list[float] = []
        window_km: list[float] = []
        count = len(trips)
        try:
            timings = [self.encode(trip, ids, window_km) for trip in trips]
            elapsed_s, as_of = zip(*timings, strict=True)
            outputs = self.run(count, [*ids, *window_km, *elapsed_s])
        except _UNUSUAL:
            return None

        origin_east, origin_north, km_east, km_north = self._frame
        longitudes = [origin_east + km / km_east for km in outputs[0 : 2 * count : 2]]
        latitudes = [origin_north + km / km_north for km in outputs[1 : 2 * count : 2]]
        if not all(map(GLOBE.holds_one, zip(longitudes, latitudes, strict=True))):
            return None
        uncertainty: Sequence[float] = (np.nan,) * 4 * count
        if times_s := outputs[3 * count :]:
            uncertainty = [km * 1000 for km in outputs[2 * count : 3 * count]]
            for level in (spec.MEDIAN, spec.LOW, spec.HIGH):
                uncertainty += times_s[level :: len(spec.TIME_LEVELS)]
        labels = {
            "trip_id": [trip.trip_id for trip in trips],
            "taxi_id": [trip.taxi_id for trip in trips],
        }
        return Predictions(count, labels, [*latitudes, *longitudes, *uncertainty, *as_of])

    def run(self, count: int, values: list[float]) -> tuple[float, ...]:
        spare = self._spare_calls[count]
        try:
            call = spare.pop()
        except IndexError:
            call = BoundCall(self._session, count, self._inputs, self._outputs)
        try:
            return call(values)
        finally:
            spare.append(call)

    def encode(self, trip: Trip, ids: list[float], window_km: list[float]) -> tuple[float, float]:
        """Add to the two inputs, and return the elapsed time and that of the last fix.

        It raises on anything unusual.
        """
        points: Any = trip.points
        if type(points) is not list:
            points = points.tolist() if isinstance(points, np.ndarray) else points[:]
        # numpy's float32 would round every sum that it took part in.
        if not (0 < len(points) <= MAX_FIXES and isinstance(points[0][0], _PLAIN)):
            raise ValueError
        steps = [*map(dist, points, points[1:])]
        path = sum(steps)
        stays_near = self._area.holds_one(points[0]) and path <= self._safe_degrees
        if not stays_near or trip.destination is not None:
            raise ValueError
        may_jump = path > SAFE_STEP_DEGREES and max(steps) > SAFE_STEP_DEGREES

        start_s: Any = trip.start_time
        if not (type(start_s) in _PLAIN and 0 <= start_s <= LATEST_S):
            start_s = unix_seconds(start_s)
        if trip.times is None:
            if may_jump:
                raise ValueError
            window, elapsed_s = self._window.of_one(points)
            as_of = start_s + elapsed_s
        else:
            times = _in_order(trip.times, len(points))
            if may_jump and not all(map(can_drive, points, points[1:], map(sub, times[1:], times))):
                raise ValueError
            window, elapsed_s = self._window.of_one_timed(points, times)
            start_s, as_of = times[0] if isnan(start_s) else start_s, times[-1]

        local = calendar(start_s, self._zone)
        for name, row_of, place in self._ids:
            ids.append(local[place] if row_of is None else row_of(getattr(trip, name)))
        origin_east, origin_north, km_east, km_north = self._frame
        for longitude, latitude in window:
            window_km.append((longitude - origin_east) * km_east)
            window_km.append((latitude - origin_north) * km_north)
        return elapsed_s, as_of


def _in_order(clock: Any, count: int) -> list[float]:
    """A trip's times as Unix seconds. It raises unless they need no sorting or screening."""
    is_plain = type(clock) is list and len(clock) == count and type(clock[0]) in _PLAIN
    times: list[float] = (array("d", clock) if is_plain else fix_times(clock, count)).tolist()
    first_s, last_s = times[0], times[-1]
    in_range = 0 <= first_s <= last_s <= LATEST_S and last_s - first_s <= WILD_GAP_S
    if not in_range or isnan(sum(times)) or times != sorted(times):
        raise ValueError
    return times
