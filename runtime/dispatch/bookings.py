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


class Bookings:
    """A booking is `close` once its nearest cab has no time for another fare. The rest can wait."""

    def __init__(self, reach: Reach) -> None:
        self._reach = reach
        cabs, booked = np.arange(len(reach.taxi_ids)), np.flatnonzero(reach.jobs.is_booked)
        drives_s = np.where(cut(reach.can_go, cabs, booked), reach.drives_s(cabs, booked), np.inf)
        spare_s = reach.jobs.due_in_s[booked] - drives_s.min(axis=0, initial=np.inf)
        is_close = np.isfinite(spare_s) & (spare_s <= _ANOTHER_FARE_S)
        self.close: Ints = booked[is_close]
        self._drives_s, self._due_in_s = drives_s[:, is_close], reach.jobs.due_in_s[self.close]

        arrivals_s = reach.free_by_s(BAND_LEVELS[-1])[:, None] + self._drives_s
        self._has_busy_cab = (arrivals_s[: reach.busy] <= self._due_in_s).any(axis=0)
        self._gains = (
            _ANY_CAB
            - _NEAR * np.maximum(spare_s[is_close], 0) / _ANOTHER_FARE_S
            + _IN_TIME * (arrivals_s <= self._due_in_s + _GRACE_S)
            + _BUSY * (cabs < reach.busy)[:, None]
            + _NEAR * LEAD_S / (LEAD_S + arrivals_s)
        ).astype(np.float32)

    def falling_due(self, is_due: Bools, job_of: Ints, kept_for: Ints) -> Ints:
        """The bookings, not yet due, that the cabs left over could not make at a later plan."""
        reach, pending = self._reach, np.flatnonzero(~is_due[self.close])
        idle = reach.busy + np.flatnonzero(job_of[reach.busy :] == NOBODY)
        bookings, due_in_s, keepers = (
            self.close[pending],
            self._due_in_s[pending],
            kept_for[idle, None],
        )
        is_open = (keepers == NOBODY) | (keepers == bookings)
        drives_s = np.where(is_open, cut(self._drives_s, idle, pending), np.inf)
        own_s = drives_s.min(axis=0, initial=np.inf)
        # Bookings that are at hand cannot all count on one cab: the soonest chooses first.
        turns = np.flatnonzero((due_in_s <= LEAD_S) & np.isfinite(own_s))
        for turn in turns[due_in_s[turns].argsort(kind="stable")]:
            if np.isfinite(drives_s[cab := drives_s[:, turn].argmin(), turn]):
                own_s[turn] = drives_s[cab, turn]
                drives_s[cab] = np.inf
        lead_s = idle_bands_s(own_s, reach.drives)[:, -1] + _MARGIN_S
        # A distant cab need not set out while a busy one would be in time.
        can_wait = np.isinf(lead_s) | np.take(self._has_busy_cab, pending)
        due: Ints = bookings[due_in_s <= np.where(can_wait, np.minimum(lead_s, LEAD_S), lead_s)]
        return due

    def cover(self, unserved: Ints, is_due: Bools, job_of: Ints) -> Pairs:
        """A cab of its own for each of these. One that another job has is the last resort."""
        columns, has_job = self.close.searchsorted(unserved), job_of != NOBODY
        gains = self._gains[:, columns] + np.float32(_NOT_WANTED) * ~has_job[:, None]
        gains *= np.isfinite(self._drives_s[:, columns])
        # Bookings that are due have already competed with each other for their cabs.
        gains[np.ix_(has_job & self._reach.jobs.is_booked[job_of], is_due[unserved])] = 0
        cabs, chosen = best_pairs(gains, within=1)
        return Pairs(cabs, unserved[chosen])
