"""One cab's fixes, in order of time."""

from array import array
from bisect import bisect_left, bisect_right
from math import inf, isnan, nan

import numpy as np

from ..core.arrays import Floats
from ..core.fix_order import Point, standing_point
from ..core.geo import Area
from ..core.trips import MAX_FIXES
from ..engine.loop import Trace

# A meter's flag. Of two at one time the higher stands.
NO_FLAG, VACANT, HIRED = range(3)

Fix = tuple[float, float, float]  # Time, longitude and latitude.
NOWHERE: Point = (nan, nan)
NO_FIX: Fix = (-inf, *NOWHERE)

LONGEST_RIDE_S = 12 * 3600.0


class Track:
    """Flat arrays, so that many tracks can be joined into columns with no work for each fix.

    A reading of the meter alone is a blank: a row whose point is NOWHERE.
    """

    __slots__ = ("flags", "has_blanks", "points", "times")

    def __init__(self) -> None:
        self.times, self.points, self.flags = array("d"), array("d"), bytearray()
        self.has_blanks = False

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
        """From one time to another, both included, up to a ride's worth of the latest."""
        times = self.times
        stop = bisect_right(times, last_s)
        if stop and times[stop - 1] - first_s > LONGEST_RIDE_S:
            first_s = times[stop - 1] - LONGEST_RIDE_S
        first = bisect_left(times, first_s)
        return range(first if stop - first <= MAX_FIXES else stop - MAX_FIXES, stop)

    def columns(self, rows: range) -> tuple[Floats, Floats]:
        """Copies of some times and points, less the blanks. A view would stop the track growing."""
        times = np.array(self.times[rows.start : rows.stop])
        points = np.array(self.points[2 * rows.start : 2 * rows.stop]).reshape(-1, 2)
        is_placed = ~np.isnan(points[:, 0])
        return times[is_placed], points[is_placed]

    def believed(self, rows: range, trace: Trace) -> Floats:
        """Longitude, latitude and time of the fixes that are no strays, until `trace` is reused."""
        self._screen(rows.start, rows.stop, trace)
        return trace.fixes()

    def last_believed(self, stop: int, trace: Trace, within_s: float) -> Fix:
        """The latest fix before row `stop` that is no stray, going back at most `within_s`."""
        if not stop:
            return NO_FIX
        oldest_s = self.times[stop - 1] - within_s
        # Nearly always, the last two agree.
        if stop < 2 or self.times[stop - 2] < oldest_s or self._screen(stop - 2, stop, trace) < 2:
            self._screen(max(bisect_left(self.times, oldest_s), stop - MAX_FIXES), stop, trace)
        return trace.last_fix() if trace.count else NO_FIX

    def believed_at(self, time_s: float, trace: Trace, within_s: float) -> Point:
        fix_s, *point = self.last_believed(bisect_right(self.times, time_s), trace, within_s)
        return (point[0], point[1]) if time_s - fix_s <= within_s else NOWHERE

    def place_at(self, time_s: float, within_s: float) -> Point:
        """The last position up to then, or else the next. It may be a stray."""
        times, stop = self.times, bisect_right(self.times, time_s)
        for row in (stop - 1, stop - 2, stop, stop + 1):
            is_near = 0 <= row < len(times) and abs(times[row] - time_s) <= within_s
            if is_near and not isnan(self.points[2 * row]):
                return self.point(row)
        return NOWHERE

    def _screen(self, first: int, stop: int, trace: Trace) -> int:
        trace.copy(self.points, self.times, first, stop - first if first < stop else 0)
        trace.drop_wild_places()
        if trace.count:
            trace.drop_jumps()
        return trace.count
