"""One cab's fixes, in order of time."""

from array import array
from bisect import bisect_left, bisect_right
from itertools import product
from math import inf, nan

import numpy as np

from ..core.arrays import Floats
from ..core.fix_order import Point, standing_point
from ..core.geo import Area, apart_km
from ..core.trips import MAX_FIXES
from ..engine.loop import Trace

# A meter's flag. Of two at one time the higher stands.
NO_FLAG, VACANT, HIRED = range(3)

Fix = tuple[float, float, float]  # Time, longitude and latitude.
NO_FIX: Fix = (-inf, nan, nan)

LONGEST_RIDE_S = 12 * 3600.0
PARKED_S, PARKED_WITHIN_KM = 1800.0, 0.15
_PARKED_SAMPLE = 12
_PARKED_SHARE = 0.8  # Among buildings, a standing receiver throws the odd fix much further.


class Track:
    """Flat arrays, so that many tracks can be joined into columns with no work for each fix."""

    __slots__ = ("flags", "points", "times")

    def __init__(self) -> None:
        self.times, self.points, self.flags = array("d"), array("d"), bytearray()

    def __len__(self) -> int:
        return len(self.times)

    def insert(self, time_s: float, point: Point, flag: int, area: Area) -> None:
        row = bisect_left(self.times, time_s)
        if row < len(self) and self.times[row] == time_s:
            point = standing_point(point, self.point(row), area)
            flag = max(flag, self.flags[row])
            self.drop(row, row + 1)
        self.times.insert(row, time_s)
        self.points[2 * row : 2 * row] = array("d", point)
        self.flags.insert(row, flag)

    def drop(self, first: int, stop: int) -> None:
        if first < stop:
            del self.times[first:stop], self.points[2 * first : 2 * stop], self.flags[first:stop]

    def point(self, row: int) -> Point:
        return self.points[2 * row], self.points[2 * row + 1]

    def rows(self, first_s: float, last_s: float) -> range:
        """The fixes from one time to another, both included, up to a ride's worth of the latest."""
        stop = bisect_right(self.times, last_s)
        if stop and self.times[stop - 1] - first_s > LONGEST_RIDE_S:
            first_s = self.times[stop - 1] - LONGEST_RIDE_S
        first = bisect_left(self.times, first_s)
        return range(first if stop - first <= MAX_FIXES else stop - MAX_FIXES, stop)

    def columns(self, rows: range) -> tuple[Floats, Floats]:
        """Copies of some times and points. A view would stop the track from growing."""
        points = np.array(self.points[2 * rows.start : 2 * rows.stop]).reshape(-1, 2)
        return np.array(self.times[rows.start : rows.stop]), points

    def last_believed(self, stop: int, trace: Trace, within_s: float) -> Fix:
        """The latest fix before row `stop` that is not a stray, going back at most `within_s`."""
        if not stop:
            return NO_FIX
        oldest = bisect_left(self.times, self.times[stop - 1] - within_s)
        for first in (max(stop - 2, oldest), max(stop - MAX_FIXES, oldest)):
            trace.copy(self.points, self.times, first, stop - first)
            trace.drop_wild_places()
            if trace.count:
                trace.drop_jumps()
            if trace.count > 1:  # Nearly always, the last two fixes agree.
                break
        return trace.last_fix() if trace.count else NO_FIX

    def is_parked(self, rows: range) -> bool:
        """Whether these fixes end with PARKED_S or more in one place, going by a sample of them."""
        first, last = bisect_right(self.times, self.times[rows[-1]] - PARKED_S) - 1, rows[-1]
        if first < rows.start or last - first < 3:
            return False
        # If it has only just come, or has driven off, both fixes at that end are somewhere else.
        earliest, latest = (first, first + 1), (last, last - 1)
        for before, after in product(map(self.point, earliest), map(self.point, latest)):
            if apart_km(before, after) <= PARKED_WITHIN_KM:
                break
        else:
            return False
        stride = max((last - first) // _PARKED_SAMPLE, 1)
        sample = range(first, last + 1, stride)
        near = sum(apart_km(self.point(row), after) <= PARKED_WITHIN_KM for row in sample)
        return near >= _PARKED_SHARE * len(sample)
