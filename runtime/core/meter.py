"""Tell a meter flag that flickers for one fix from a real change of passenger.

A flicker is a fix whose flag differs from those of the fixes on both sides of it, where the cab
cannot have done what the flag says. So the latest fix is believed until the next one comes.
"""

import numpy as np

from .arrays import Bools, Floats, Ints
from .geo import haversine_km

# Times and distances run from the fix before the odd one to the fix after it.
QUICKEST_CHANGE_S = 10.0  # Drivers often end one fare only as they start the next.
SHORTEST_RIDE_S = 150.0
SHORTEST_RIDE_M = 200.0
MOVING_M_PER_S = 2.5  # Well above a standing receiver's drift.


def flickers(times: Floats, points: Floats, hired: Bools, follows: Bools | None = None) -> Ints:
    """The rows whose flag is wrong, among fixes in order of time with no two at one time.

    `follows` is false for each row that does not continue the one before it, such as another
    cab's first. A live feed can pass just the fixes around a change of flag.
    """
    is_odd = (hired[1:-1] != hired[:-2]) & (hired[1:-1] != hired[2:])
    if follows is not None:
        is_odd &= follows[1:-1] & follows[2:]
    rows = np.flatnonzero(is_odd) + 1
    if not len(rows):
        return rows

    around = rows[:, None] + (-1, 0, 1)
    legs_s = np.diff(times[around])
    with np.errstate(invalid="ignore"):  # A fix with no position is judged by time alone.
        legs_m = 1000 * haversine_km(points[around[:, :-1]], points[around[:, 1:]])
    span_s = legs_s.sum(axis=1)
    no_ride = (span_s < SHORTEST_RIDE_S) | (legs_m.sum(axis=1) < SHORTEST_RIDE_M)
    never_stopped = (span_s < SHORTEST_RIDE_S) & (legs_m > MOVING_M_PER_S * legs_s).all(axis=1)
    no_change = (span_s <= QUICKEST_CHANGE_S) | never_stopped
    return _every_other(rows[np.where(hired[rows], no_ride, no_change)])


def _every_other(rows: Ints) -> Ints:
    """Once a flicker is mended, the fix after it is no longer odd: 1 0 1 0 1 has two, not three."""
    first_of_streak = np.maximum.accumulate(np.where(np.diff(rows, prepend=-1) > 1, rows, 0))
    return rows.compress((rows - first_of_streak) % 2 == 0)
