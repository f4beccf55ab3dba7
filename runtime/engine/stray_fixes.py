"""Which fixes are a tracker's faults, to be passed over: wild places, wild times and jumps.

Each rule takes trips in time order, and says which of their fixes to keep.
"""

import numpy as np

from ..core.arrays import Bools, Floats, Ints, spans
from ..core.geo import KM_PER_DEGREE, Area, apart_km, km_per_degree
from ..core.trips import Trips
from .window import Point

# No fare goes this far beyond the service area: such a fix is a receiver's fault, like (0, 0).
WILD_BEYOND_KM = 600.0
# No trip is silent for this long: such a gap is a clock's fault, like a fix dated 1970.
WILD_GAP_S = 4 * 3600.0
# A cab reaches this far at once, which covers GPS error and a few lost fixes, and then this fast.
JUMP_ALLOWANCE_KM = 2.0
MAX_SPEED_KM_PER_S = 200 / 3600
# A step this short is no jump at any latitude, however quickly it was made.
SAFE_STEP_DEGREES = JUMP_ALLOWANCE_KM / KM_PER_DEGREE

WITNESSES = (-2, -1, 1, 2)  # Two on a side, so that one bad fix does not discredit its neighbour.


def can_drive(first: Point, second: Point, seconds: float) -> bool:
    """Whether a cab gets between two places in that time: `borne_out`'s test, for one pair."""
    return apart_km(first, second) <= JUMP_ALLOWANCE_KM + MAX_SPEED_KM_PER_S * abs(seconds)


def on_one_clock(trips: Trips, times: Floats) -> Bools | None:
    """Each trip's longest run of fixes with no wild gap in it, or None if that is every fix.

    Between equal runs the start time decides. Without one, none of the trip's fixes is kept.
    """
    begins_run = np.diff(times, prepend=0) > WILD_GAP_S
    begins_run[trips.starts] = False
    if not begins_run.any():
        return None
    begins_run[trips.starts] = True
    firsts = np.flatnonzero(begins_run)
    sizes = np.diff(firsts, append=len(times))
    owners = trips.owners(firsts)
    from_start_s = np.nan_to_num(np.abs(times[firsts] - trips.start_time[owners]))

    order = np.lexsort((from_start_s, -sizes, owners))
    best = order[owners.searchsorted(np.arange(len(trips)))]
    as_good = (sizes == sizes[best][owners]) & (from_start_s == from_start_s[best][owners])
    return np.repeat(as_good & (np.bincount(owners, as_good) == 1)[owners], sizes)


def long_steps(trips: Trips) -> Ints:
    """The fixes that may lie a jump from the one before. There are usually none."""
    # Flat and in place, as every fix of every batch passes through here.
    steps = np.subtract(trips.points[1:], trips.points[:-1]).ravel()
    is_long = np.abs(steps, out=steps) > SAFE_STEP_DEGREES / np.sqrt(2)
    is_long.reshape(-1, 2)[trips.ends[:-1] - 1] = False
    return np.flatnonzero(is_long) // 2 + 1


def borne_out(trips: Trips, area: Area, interval_s: float) -> Bools | None:
    """The fixes that a cab could drive to or from a nearby fix, or None if that is every fix.

    A trip with no such fix keeps its first one in the area.
    """
    if not len(landings := long_steps(trips)):
        return None
    suspects = np.concatenate([landings - 1, landings])
    rows = trips.owners(suspects)
    witnesses = suspects[:, None] + WITNESSES
    in_trip = (witnesses >= trips.starts[rows, None]) & (witnesses < trips.ends[rows, None])
    witnesses *= in_trip

    if trips.times is None:
        apart_s = np.abs(WITNESSES) * interval_s
    else:
        apart_s = np.abs(trips.times[witnesses] - trips.times[suspects, None])
    apart = trips.points[witnesses] - trips.points[suspects, None]
    gaps_km = np.linalg.norm(apart * km_per_degree((area.south + area.north) / 2), axis=2)
    lone = ~(in_trip & (gaps_km <= JUMP_ALLOWANCE_KM + MAX_SPEED_KM_PER_S * apart_s)).any(axis=1)
    if not lone.any():
        return None

    keep = np.ones(len(trips.points), dtype=bool)
    keep[suspects[lone]] = False
    for row in np.unique(rows[lone]).tolist():
        if not keep[trips.starts[row] : trips.ends[row]].any():
            fixes = spans(trips.starts[[row]], trips.lengths[[row]])
            keep[fixes[area.holds(trips.points[fixes]).argmax()]] = True
    return keep
