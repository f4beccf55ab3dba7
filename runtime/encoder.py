"""Turn trips into a model's input tensors."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Ints
from .clock import CALENDAR_FIELDS, LATEST_S, calendar, calendars, time_zone
from .ids import Vocabulary
from .spec import ELAPSED, IDS, WINDOW, Spec
from .status import BadTripError
from .trips import Trip, Trips, checked_seconds, fix_times, pack_points
from .window import Window

Feed = dict[str, NDArray[Any]]


class Encoder:
    def __init__(self, spec: Spec) -> None:
        self._plane = spec.plane
        self._zone = time_zone(spec.info.timezone)
        self._window = Window(spec.slots, spec.info.interval_s)
        self._fields = spec.info.inputs
        self._vocabularies = {name: Vocabulary(ids) for name, ids in spec.vocabularies.items()}
        # Each column of `ids` comes from a vocabulary, or from a place in the calendar.
        self._columns = [
            (name, None, list(CALENDAR_FIELDS).index(name))
            if name in CALENDAR_FIELDS
            else (name, self._vocabularies[name], 0)
            for name in self._fields
        ]
        self._area = spec.info.area
        # numpy is slow to broadcast along an axis of two, so the window is handled flat.
        self._origin = np.tile(self._plane.origin, len(spec.slots))
        self._km_per_degree = np.tile(self._plane.km_per_degree, len(spec.slots))

    def many(self, trips: Trips) -> tuple[Feed, Floats]:
        """The inputs for screened trips, and the time of each one's last fix."""
        window, elapsed_s = self._window.of_many(trips)
        feed: Feed = {
            WINDOW: self._to_km(window),
            ELAPSED: elapsed_s.astype(np.float32)[:, None],
            IDS: self.ids(trips),
        }
        if trips.times is None:
            return feed, trips.start_time + elapsed_s
        return feed, np.where(np.isnan(trips.start_time), np.nan, trips.times[trips.ends - 1])

    def ids(self, trips: Trips) -> Ints:
        ids = np.zeros((len(trips), len(self._columns)), dtype=np.int64)
        local = calendars(trips.start_time, self._zone)
        for column, (name, vocabulary, place) in enumerate(self._columns):
            if vocabulary is None:
                ids[:, column] = local[:, place]
            elif name in trips.labels:
                ids[:, column] = vocabulary.rows(trips.labels[name])
        return ids

    def one(self, trip: Trip) -> tuple[Feed, float] | None:
        """`many` for one ordinary trip. None if it needs screening first."""
        try:
            points = np.frombuffer(pack_points(trip.points)).reshape(-1, 2)
            start_s = checked_seconds(trip.start_time)
            times = None if trip.times is None else fix_times(trip.times, len(points))
        except (BadTripError, AttributeError):
            return None
        if not len(points) or np.count_nonzero(self._area.holds(points)) < len(points):
            return None
        if times is not None:
            if not (times[0] >= 0 and times[-1] <= LATEST_S and (times[1:] >= times[:-1]).all()):
                return None
            if math.isnan(start_s):
                start_s = float(times[0])

        window, elapsed_s = self._window.of_one(points, times)
        local = calendar(start_s, self._zone)
        ids = [
            local[place] if vocabulary is None else vocabulary.row(getattr(trip, name))
            for name, vocabulary, place in self._columns
        ]
        feed: Feed = {
            WINDOW: self._to_km(window),
            ELAPSED: np.array([[elapsed_s]], dtype=np.float32),
            IDS: np.array([ids], dtype=np.int64),
        }
        return feed, start_s + elapsed_s if times is None else float(times[-1])

    def _to_km(self, window: Floats) -> Floats:
        flat = window.reshape(-1, len(self._origin))
        return ((flat - self._origin) * self._km_per_degree).astype(np.float32)
