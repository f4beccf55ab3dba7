"""One cab's fixes, in order of time."""

from array import array
from bisect import bisect_left, bisect_right
from itertools import product
from math import hypot, inf, nan

import numpy as np

from ..core.arrays import Floats
from ..core.fix_order import Point, standing_point
from ..core.geo import Area, apart_km
from ..core.trips import MAX_FIXES
from ..engine.stray_fixes import SAFE_STEP_DEGREES, WILD_BEYOND_KM, can_drive

# A meter's flag. Of two at one time the higher stands.
NO_FLAG, VACANT, HIRED = range(3)

Fix = tuple[float, float, float]  # Time, longitude and latitude.
NO_FIX: Fix = (-inf, nan, nan)

LONGEST_RIDE_S = 12 * 3600.0
PARKED_S, PARKED_WITHIN_KM = 1800.0, 0.15
_PARKED_SAMPLE = 12
_PARKED_SHARE = 0.8  # Among buildings, a standing receiver throws the odd fix much further.


def reach_of(area: Area) -> Area:
    """A position beyond this is wild."""
    return area.grown(WILD_BEYOND_KM)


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

    def last_believed(self, stop: int, reach: Area, within_s: float) -> Fix:
        """The latest fix before row `stop` that is neither wild nor a jump, as `Predictor` sees it.

        The search goes back `within_s` from the latest of all.
        """
        if not stop:
            return NO_FIX
        times, points = self.times, self.points
        if stop > 1:  # Nearly always, the latest is a short step from the one before.
            x_before, y_before, x, y = points[2 * stop - 4 : 2 * stop]
            if hypot(x - x_before, y - y_before) <= SAFE_STEP_DEGREES and reach.holds_one((x, y)):
                return times[stop - 1], x, y

        doubted: list[Fix] = []  # Latest first. A fix is borne out by either of the two before it.
        for row in reversed(self.rows(times[stop - 1] - within_s, times[stop - 1])):
            if reach.holds_one(point := self.point(row)):
                for later in doubted[-2:]:
                    if can_drive(point, later[1:], later[0] - times[row]):
                        return later
                doubted.append((times[row], *point))
        return doubted[-1] if doubted else NO_FIX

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
