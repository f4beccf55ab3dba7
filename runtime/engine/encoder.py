"""Turn trips into a model's input tensors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Floats, Ints
from ..core.clock import CALENDAR_FIELDS, calendars, time_zone
from ..core.ids import Vocabulary
from ..core.trips import Trips
from .spec import ELAPSED, IDS, WINDOW, Spec
from .window import Window

Feed = dict[str, NDArray[Any]]


class Encoder:
    def __init__(self, spec: Spec) -> None:
        self.zone = time_zone(spec.info.timezone)
        self.window = Window(spec.slots, spec.info.interval_s)
        self.vocabularies = {name: Vocabulary(ids) for name, ids in spec.vocabularies.items()}
        self._fields = spec.info.inputs
        # numpy is slow to broadcast along an axis of two, so the window is handled flat.
        self._origin = np.tile(spec.plane.origin, len(spec.slots))
        self._km_per_degree = np.tile(spec.plane.km_per_degree, len(spec.slots))

    def encode(self, trips: Trips) -> tuple[Feed, Floats]:
        """The inputs for screened trips, and the time of each one's last fix."""
        window, elapsed_s = self.window.of_many(trips)
        window_km = (window.reshape(-1, len(self._origin)) - self._origin) * self._km_per_degree
        feed: Feed = {
            WINDOW: window_km.astype(np.float32),
            ELAPSED: elapsed_s.astype(np.float32)[:, None],
            IDS: self.ids(trips),
        }
        if trips.times is None:
            return feed, trips.start_time + elapsed_s
        return feed, np.where(np.isnan(trips.start_time), np.nan, trips.times[trips.ends - 1])

    def ids(self, trips: Trips) -> Ints:
        ids = np.zeros((len(trips), len(self._fields)), dtype=np.int64)
        local = dict(zip(CALENDAR_FIELDS, calendars(trips.start_time, self.zone).T, strict=True))
        for column, name in enumerate(self._fields):
            if name in local:
                ids[:, column] = local[name]
            elif name in trips.labels:
                ids[:, column] = self.vocabularies[name].rows(trips.labels[name])
        return ids
