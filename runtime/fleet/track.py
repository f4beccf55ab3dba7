"""One cab's fixes, in order of time."""

from array import array
from bisect import bisect_left, bisect_right
from math import dist, inf, nan

import numpy as np

from ..core.arrays import Floats
from ..core.fix_order import Point, standing_point
from ..core.geo import Area, km_per_degree
from ..core.trips import MAX_FIXES, Trips
from ..engine.stray_fixes import SAFE_STEP_DEGREES, WILD_BEYOND_KM, borne_out

# A meter's flag. Of two at one time the higher stands.
NO_FLAG, VACANT, HIRED = range(3)

Fix = tuple[float, float, float]  # Time, longitude and latitude.
NO_FIX: Fix = (-inf, nan, nan)

PARKED_S, PARKED_WITHIN_KM = 1800.0, 0.15
_PARKED_SHARE = 0.9  # Among buildings, a standing receiver throws the odd fix much further.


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
        """The fixes from one time to another, both included: the latest, if there are too many."""
        stop = bisect_right(self.times, last_s)
        return range(max(bisect_left(self.times, first_s), stop - MAX_FIXES), stop)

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
        last_s, point = self.times[stop - 1], self.point(stop - 1)
        if reach.holds_one(point) and (
            stop == 1 or dist(point, self.point(stop - 2)) <= SAFE_STEP_DEGREES
        ):
            return last_s, *point
        times, points = self.columns(self.rows(last_s - within_s, last_s))
        if not len(rows := np.flatnonzero(reach.holds(points))):
            return NO_FIX
        keep = borne_out(Trips(points[rows], [len(rows)], times=times[rows]), reach, nan)
        row = rows[-1] if keep is None else rows[keep][-1]
        return times.item(row), points.item(row, 0), points.item(row, 1)

    def is_parked(self, rows: range, reach: Area) -> bool:
        """Whether these fixes end with PARKED_S or more in one place."""
        first = bisect_right(self.times, self.times[rows[-1]] - PARKED_S) - 1
        if first < rows.start:
            return False
        _, points = self.columns(range(first, rows.stop))
        if len(points := points[reach.holds(points)]) < 2:
            return False
        centre = np.sort(points, axis=0)[len(points) // 2]
        is_near = np.hypot(*((points - centre) * km_per_degree(centre[1])).T) <= PARKED_WITHIN_KM
        has_driven_off = not is_near[-2:].any()
        return bool(is_near.mean() >= _PARKED_SHARE) and not has_driven_off
