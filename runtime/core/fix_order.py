"""Which of a cab's fixes stands when several have the same time, whichever came first.

The position nearest to the fleet's area stands, so a wild one never replaces a good one. Inside it,
one much nearer the middle does, or else the furthest east, then north.
The cab is hired if any of them says so.
"""

import numpy as np

from .arrays import Floats, Ints
from .geo import Area

Point = tuple[float, float]

_RING_DEGREES = 0.25  # Wider than most cities, so that a jump out of town loses.


def standing_point(first: Point, second: Point, area: Area) -> Point:
    if first == second:
        return first
    (row,) = standing_rows(np.array([first, second]), np.zeros(2, dtype=np.int64), area)
    return second if row else first


def standing_rows(points: Floats, instants: Ints, area: Area) -> Ints:
    """The row that stands for each distinct number in `instants`, from the lowest number up."""
    nearest_inside = points.clip((area.west, area.south), (area.east, area.north))
    degrees_outside = np.nan_to_num(np.abs(points - nearest_inside).sum(axis=1), nan=np.inf)
    middle = ((area.west + area.east) / 2, (area.south + area.north) / 2)
    ring = np.floor(np.abs(points - middle).max(axis=1) / _RING_DEGREES)
    order = np.lexsort((points[:, 1], points[:, 0], -ring, -degrees_outside, instants))
    return order[np.diff(instants[order], append=np.inf) > 0]
