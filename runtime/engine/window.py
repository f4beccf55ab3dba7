"""Pick the fixed number of positions that a network sees from a trace of any length."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.trips import Trips

# A place on the trace: a fraction of its length, plus an offset in fixes.
Slot = tuple[float, int]
Point = Sequence[float]

# Keeps a rounding error in the times from adding a step to the trace.
STEP_TOLERANCE = 1e-3


class Window:
    """Slots on a trace whose fixes are `interval_s` apart.

    A trace with its own times is read as if it had been sampled at that interval, counting back
    from its true last fix, with straight lines between the fixes that it has.
    """

    def __init__(self, slots: Sequence[Slot], interval_s: float) -> None:
        self.fractions = np.array([fraction for fraction, _ in slots], dtype=np.float64)
        self.offsets = np.array([offset for _, offset in slots], dtype=np.int64)
        self.interval_s = interval_s
        self._picker = lru_cache(maxsize=1024)(
            lambda last: itemgetter(*self.steps(np.array([last]))[0].tolist())
        )
        self._agos_s = lru_cache(maxsize=1024)(
            lambda last: ((last - self.steps(np.array([last]))[0]) * interval_s).tolist()
        )

    def steps(self, last: Ints) -> Ints:
        """The fix in each slot, for traces whose last fixes have these indices."""
        last = last[:, None]
        steps: Ints = (last * self.fractions).astype(np.int64) + self.offsets
        return np.minimum(np.maximum(steps, 0), last)

    def of_many(self, trips: Trips) -> tuple[Floats, Floats]:
        """Positions (trip, slot, 2) and elapsed seconds, for screened trips."""
        elapsed_s = trips.durations_s(self.interval_s)
        if trips.times is None:
            fixes = trips.starts[:, None] + self.steps(trips.lengths - 1)
            return trips.points.take(fixes, axis=0), elapsed_s

        last = np.ceil(elapsed_s / self.interval_s - STEP_TOLERANCE).astype(np.int64)
        ago_s = (last[:, None] - self.steps(last)) * self.interval_s
        # With the trips laid end to end on one timeline, one call interpolates them all.
        end_s = np.cumsum(np.ceil(elapsed_s) + 1)
        timeline_s = trips.times - np.repeat(trips.times[trips.ends - 1], trips.lengths)
        timeline_s += np.repeat(end_s, trips.lengths)
        wanted_s = end_s[:, None] - np.minimum(ago_s, elapsed_s[:, None])
        # As complex numbers, longitude and latitude share one search.
        pairs = np.ascontiguousarray(trips.points).view(np.complex128)[:, 0]
        return np.interp(wanted_s, timeline_s, pairs)[..., None].view(np.float64), elapsed_s

    def of_one(self, points: Sequence[Point]) -> tuple[Sequence[Point], float]:
        """`of_many` for one trace, in plain Python."""
        last = len(points) - 1
        return self._picker(last)(points), last * self.interval_s

    def of_one_timed(
        self, points: Sequence[Point], times: list[float]
    ) -> tuple[Sequence[Point], float]:
        first_s, last_s = times[0], times[-1]
        elapsed_s = last_s - first_s
        window: list[Point] = []
        for ago_s in self._agos_s(math.ceil(elapsed_s / self.interval_s - STEP_TOLERANCE)):
            wanted_s = last_s - ago_s if ago_s < elapsed_s else first_s
            before = bisect_right(times, wanted_s) - 1
            east, north = points[before]
            if late_s := wanted_s - times[before]:
                share = late_s / (times[before + 1] - times[before])
                next_east, next_north = points[before + 1]
                east = east + share * (next_east - east)
                north = north + share * (next_north - north)
            window.append((east, north))
        return window, elapsed_s
