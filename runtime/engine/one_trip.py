"""The latency-critical path: one ordinary trip, with no numpy call at all.

The weights push everything else out of the CPU's cache, so each library function that is touched
costs several times what it does in a loop. Plain floats and `struct` touch the least.
"""

import struct
from collections import deque
from collections.abc import Sequence
from dataclasses import astuple
from itertools import starmap
from math import dist, isnan
from operator import attrgetter, sub
from typing import Any

import numpy as np

from ..core import status
from ..core.arrays import Objects
from ..core.clock import CALENDAR_FIELDS, LATEST_S, calendar, unix_seconds
from ..core.geo import GLOBE
from ..core.ids import id_text
from ..core.predictions import LABELS, Prediction
from ..core.status import BadTripError
from ..core.trips import MAX_FIXES, Trip, fix_times
from . import spec
from .encoder import Encoder, Feed
from .session import BoundCall, Session
from .stray_fixes import SAFE_STEP_DEGREES, WILD_BEYOND_KM, WILD_GAP_S, can_drive

_FEW_TRIPS = 48  # Up to here, plain Python encodes them faster than numpy can start.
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
        self._row = struct.Struct(f"{sum(width for _, width in self._inputs.values())}d")
        # A call has one user at a time, so there are as many as there have been callers at once.
        self._spare_calls: deque[BoundCall] = deque()

    def predict(self, trip: Trip) -> Prediction | None:
        """None for a trip that needs screening: the batch path then says what is wrong with it."""
        try:
            values, as_of = self.encode(trip)
        except _UNUSUAL:
            return None
        try:
            call = self._spare_calls.pop()
        except IndexError:
            call = self.bind()
        try:
            east_km, north_km, *uncertainty = call(values)
        except struct.error:  # It compares like a number, but is none.
            return None
        finally:
            self._spare_calls.append(call)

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

    def bind(self) -> BoundCall:
        return BoundCall(self._session, self._inputs, self._outputs)

    def encode_few(self, trips: object) -> tuple[Feed, Sequence[float], dict[str, Objects]] | None:
        """As `Encoder.encode`, with the labels. None unless they are a few ordinary trips."""
        if not (isinstance(trips, list | tuple) and 0 < len(trips) <= _FEW_TRIPS):
            return None
        try:
            rows, as_of = zip(*map(self.encode, trips), strict=True)
            table = np.frombuffer(b"".join(starmap(self._row.pack, rows))).reshape(len(rows), -1)
        except _UNUSUAL:
            return None
        ids = len(self._ids)
        feed: Feed = {
            spec.IDS: table[:, :ids].astype(np.int64),
            spec.WINDOW: table[:, ids:-1].astype(np.float32),
            spec.ELAPSED: table[:, -1:].astype(np.float32),
        }
        labels = {name: np.fromiter(map(attrgetter(name), trips), object) for name in LABELS}
        return feed, as_of, labels

    def encode(self, trip: Trip) -> tuple[list[float], float]:
        """The inputs end to end, and the last fix's time. Raises on anything unusual."""
        points: Any = trip.points
        if type(points) is not list:
            points = points.tolist() if isinstance(points, np.ndarray) else points[:]
        if not 0 < len(points) <= MAX_FIXES:
            raise ValueError
        steps = [0.0, *map(dist, points, points[1:])]
        stays_near = self._area.holds_one(points[0]) and sum(steps) <= self._safe_degrees
        if not stays_near or trip.destination is not None:
            raise ValueError

        start_s = unix_seconds(trip.start_time)
        if trip.times is None:
            if max(steps) > SAFE_STEP_DEGREES:
                raise ValueError
            window, elapsed_s = self._window.of_one(points)
            as_of = start_s + elapsed_s
        else:
            times = fix_times(trip.times, len(points)).tolist()
            in_range = 0 <= times[0] <= times[-1] <= min(times[0] + WILD_GAP_S, LATEST_S)
            if isnan(sum(times)) or not in_range or times != sorted(times):
                raise ValueError
            if max(steps) > SAFE_STEP_DEGREES and not all(
                map(can_drive, points, points[1:], map(sub, times[1:], times))
            ):
                raise ValueError
            window, elapsed_s = self._window.of_one_timed(points, times)
            start_s, as_of = times[0] if isnan(start_s) else start_s, times[-1]

        local = calendar(start_s, self._zone)
        values: list[float] = []
        for name, row_of, place in self._ids:
            values.append(local[place] if row_of is None else row_of(getattr(trip, name)))
        origin_east, origin_north, km_east, km_north = self._frame
        for longitude, latitude in window:
            values += (longitude - origin_east) * km_east, (latitude - origin_north) * km_north
        values.append(elapsed_s)
        return values, as_of
