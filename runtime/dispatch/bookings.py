"""When a booking's cab must leave, and which cab it counts on until then."""

import numpy as np

from ..core.arrays import Bools, Ints
from .cabs import BAND_LEVELS, idle_bands_s
from .pairing import best_pairs
from .reach import Pairs, Reach, cut

LEAD_S = 900  # With no idle cab to judge by, a booking is due this long before its time.
NOBODY = -1

_MARGIN_S = 60  # Two plans, so that the last moment to leave cannot fall between them.
_ANOTHER_FARE_S = 1800  # A cab with less than this to spare may not be back from another job.
_GRACE_S = 180  # To save a booking less lateness than this, no cab is taken from another job.
# What a booking looks for in a cab. Each outweighs all that come after it.
_ANY_CAB, _IN_TIME, _NOT_WANTED, _BUSY, _NEAR = 16_000, 8_000, 2_000, 1_000, 900


def falling_due(reach: Reach, pending: Ints, idle: Ints, kept_for: Ints) -> Ints:
    """The pending bookings that these cabs could no longer make at a later plan."""
    due_in_s, keepers = reach.jobs.due_in_s[pending], kept_for[idle, None]
    can_go = cut(reach.can_go, idle, pending) & ((keepers == NOBODY) | (keepers == pending))
    drives_s = np.where(can_go, reach.drives_s(idle, pending), np.inf)
    own_s = drives_s.min(axis=0, initial=np.inf)
    # Bookings that are close at hand cannot all count on one cab: the soonest chooses first.
    turns = np.flatnonzero((due_in_s <= LEAD_S) & np.isfinite(own_s))
    for turn in turns[due_in_s[turns].argsort(kind="stable")]:
        if np.isfinite(drives_s[cab := drives_s[:, turn].argmin(), turn]):
            own_s[turn] = drives_s[cab, turn]
            drives_s[cab] = np.inf
    slow_s = idle_bands_s(own_s, reach.drives)[:, -1]
    due: Ints = pending[due_in_s <= np.where(np.isfinite(slow_s), slow_s + _MARGIN_S, LEAD_S)]
    return due


class Cover:
    """Finds a cab of its own for each pending booking that is too close to leave to chance."""

    def __init__(self, reach: Reach, pending: Ints) -> None:
        cabs, due_in_s = np.arange(len(reach.taxi_ids)), reach.jobs.due_in_s[pending]
        drives_s = np.where(cut(reach.can_go, cabs, pending), reach.drives_s(cabs, pending), np.inf)
        spare_s = due_in_s - drives_s.min(axis=0, initial=np.inf)
        is_close = np.isfinite(spare_s) & (spare_s <= _ANOTHER_FARE_S)
        self.bookings: Ints = pending[is_close]

        arrivals_s = reach.free_by_s(BAND_LEVELS[-1])[:, None] + drives_s[:, is_close]
        self._can_go = np.isfinite(arrivals_s)
        self._gains = (
            _ANY_CAB
            - _NEAR * spare_s[is_close] / _ANOTHER_FARE_S
            + _IN_TIME * (arrivals_s <= due_in_s[is_close] + _GRACE_S)
            + _BUSY * (cabs < reach.busy)[:, None]
            + _NEAR * LEAD_S / (LEAD_S + arrivals_s)
        ).astype(np.float32)

    def pairs(self, is_wanted: Bools) -> Pairs:
        """A cab that another job wants is taken only where no other would do as well."""
        gains = (self._gains + np.float32(_NOT_WANTED) * ~is_wanted[:, None]) * self._can_go
        cabs, columns = best_pairs(gains, within=1)
        return Pairs(cabs, self.bookings[columns])
