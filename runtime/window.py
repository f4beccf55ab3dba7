"""Pick the fixed number of positions that a network sees from a trace of any length."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from .arrays import Floats, Ints
from .trips import Trips

# A place on the trace: a fraction of its length, plus an offset in fixes.
Slot = tuple[float, int]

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
        self._steps_of_one = lru_cache(maxsize=1024)(lambda last: self.steps(np.array([last]))[0])

    def steps(self, last: Ints) -> Ints:
        """The fix in each slot, for traces whose last fixes have these indices."""
        last = last[:, None]
        steps: Ints = (last * self.fractions).astype(np.int64) + self.offsets
        return np.minimum(np.maximum(steps, 0), last)

    def of_many(self, trips: Trips) -> tuple[Floats, Floats]:
        """Positions (trip, slot, 2) and elapsed seconds, for screened trips."""
        if trips.times is None:
            last = trips.lengths - 1
            fixes = trips.starts[:, None] + self.steps(last)
            return trips.points.take(fixes, axis=0), last * self.interval_s

        first_s = trips.times[trips.starts]
        elapsed_s = trips.times[trips.ends - 1] - first_s
        last = np.ceil(elapsed_s / self.interval_s - STEP_TOLERANCE).astype(np.int64)
        ago_s = (last[:, None] - self.steps(last)) * self.interval_s
        # With the trips laid end to end on one timeline, one call interpolates them all.
        end_s = np.cumsum(np.ceil(elapsed_s) + 1)
        timeline_s = trips.times - np.repeat(trips.times[trips.ends - 1], trips.lengths)
        timeline_s += np.repeat(end_s, trips.lengths)
        wanted_s = end_s[:, None] - np.minimum(ago_s, elapsed_s[:, None])
        return _interpolate(wanted_s, timeline_s, trips.points), elapsed_s

    def of_one(self, points: Floats, times: Floats | None) -> tuple[Floats, float]:
        """`of_many` for a single trace, in a tenth of the time."""
        if times is None:
            last = len(points) - 1
            return points.take(self._steps_of_one(last), axis=0), last * self.interval_s
        elapsed_s = float(times[-1] - times[0])
        last = -int((STEP_TOLERANCE - elapsed_s / self.interval_s) // 1)
        ago_s = np.minimum((last - self._steps_of_one(last)) * self.interval_s, elapsed_s)
        return _interpolate(-ago_s, times - times[-1], points), elapsed_s


def _interpolate(wanted_s: Floats, times_s: Floats, points: Floats) -> Floats:
    # As complex numbers, longitude and latitude share one search.
    pairs = np.ascontiguousarray(points).view(np.complex128)[:, 0]
    return np.interp(wanted_s, times_s, pairs)[..., None].view(np.float64)
