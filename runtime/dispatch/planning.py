"""Which idle cabs to send now, and which jobs do better to wait for a busy one.

One assignment pairs the jobs with all the cabs. A pair gains what the job is worth, less what it
costs to serve. A busy cab is an option, not a promise: each of its futures that would lose counts
as nothing, because the job would then be given another cab.

Committing a job to a busy cab would double the wait at the peak, as the time left has a long tail.
Costs are in seconds of empty driving, and the constants were tuned on Porto's training days.
"""

import math
from functools import partial

import numpy as np

from ..core.arrays import Bools, Floats, Ints
from .bookings import LEAD_S, NOBODY, Bookings
from .cabs import Prospects, mean_over_futures
from .drives import Drives
from .jobs import Jobs, Step
from .pairing import best_pairs
from .reach import Reach, cut
from .steps import Decision, explained, waiting

EMPTY_WEIGHT = 1.5
MAX_DRIVE_S = 3600

_NEW_JOB_WORTH_S = 950
# A held job takes the best of the cabs that come free, so it drives less than one cab suggests.
_HELD_DRIVE_SHARE = 0.82
_HORIZON_S = 1000  # A cab that comes free later than this is no reason to wait.
# For each second that a job has waited, it is worth this much more, and a hold this much less.
_AGEING, _HOLD_AGEING = 0.7, 0.03
# Past this wait, fairness comes first: each further second adds one to both of those.
_OVERDUE_S = 900
_OLDEST_S = 86_400  # More age than this would only drown the drives in rounding.
_BOOKING_AGE_S = 3600  # At its time, a booking counts as a job that has waited this long.
# A router works for each place, so it is asked about only so many busy cabs, chosen by the model.
_ROUTED_FOR_EACH_JOB, _LEAST_ROUTED = 3, 32
_TIE_SHARE = 0.05  # Of the gain as a leftover, which orders the cabs that gain nothing otherwise.
_NO_MATTER_S = 0.5  # How far from the best a pair may be.


def plan(
    cabs: Prospects,
    jobs: Jobs,
    drives: Drives,
    empty_weight: float,
    max_drive_s: float = MAX_DRIVE_S,
) -> list[Step]:
    steps = {row: waiting(jobs.ids[row], why) for row, why in jobs.faults.items()}
    if len(jobs):
        routed_each = max(_ROUTED_FOR_EACH_JOB, math.ceil(_LEAST_ROUTED / len(jobs)))
        if drives.is_routed and len(cabs.futures.place) > routed_each * len(jobs):
            unrouted = Reach(cabs, jobs, drives.by_model(), np.inf)
            cabs = cabs.with_busy(_Planner(unrouted, empty_weight).likeliest_holds(routed_each))
        reach = Reach(cabs, jobs, drives, max_drive_s)
        decision = _Planner(reach, empty_weight).decide()
        steps |= zip(jobs.rows, explained(reach, decision), strict=True)
    return [steps[row] for row in range(len(steps))]


class _Planner:
    def __init__(self, reach: Reach, empty_weight: float) -> None:
        self._reach, self._jobs = reach, reach.jobs
        self._wait_weight = 1 / (1 + empty_weight)  # A drive is empty, and a wait as well.
        booked_s = _BOOKING_AGE_S - np.minimum(self._jobs.due_in_s, LEAD_S)
        ages_s = np.where(self._jobs.is_booked, booked_s, self._jobs.waited_s)
        self._ages_s = np.minimum(ages_s, _OLDEST_S)
        self._goes_first = self._jobs.priority > self._jobs.priority.min()
        self._gains_s = self._all_gains_s()

    def decide(self) -> Decision:
        is_due, nobody = ~self._jobs.is_booked, np.full(len(self._reach.taxi_ids), NOBODY)
        if is_due.all():
            return Decision(self._pair(is_due, nobody), nobody, is_due)
        bookings = Bookings(self._reach)
        is_due[bookings.falling_due(is_due, nobody, nobody)] = True
        while True:
            decision = self._with_cover(bookings, is_due)
            # A booking falls due sooner if the cab that it counted on is sent elsewhere.
            if not len(newly := bookings.falling_due(is_due, decision.job_of, decision.kept_for)):
                return decision
            is_due[newly] = True

    def likeliest_holds(self, count: int) -> Ints:
        """So many busy cabs for each job, with none counted twice."""
        busy, jobs = np.arange(self._reach.busy), np.arange(len(self._jobs))
        gains_s = self._gains_s[busy] + _TIE_SHARE * self._leftover_gains_s(busy, jobs)
        return np.sort(best_pairs(gains_s.repeat(count, axis=1), _NO_MATTER_S)[0])

    def _with_cover(self, bookings: Bookings, is_due: Bools) -> Decision:
        """Pair the jobs that are due, and keep back the cabs that bookings cannot do without."""
        kept_for = np.full(len(self._reach.taxi_ids), NOBODY)
        job_of = self._pair(is_due, kept_for)
        unserved = np.setdiff1d(bookings.close, job_of)
        # The jobs that lose their cabs may go for the other bookings', and then all are kept.
        for keeps_all in (False, True):
            rival_of = np.where(np.isin(job_of, unserved), NOBODY, job_of)
            cabs, covered = bookings.cover(unserved, is_due, rival_of)
            if not (is_wanted := rival_of[cabs] != NOBODY).any():
                break
            kept_for[:] = NOBODY
            kept_for[cabs] = np.where(is_wanted | keeps_all, covered, NOBODY)
            job_of = self._pair(is_due, kept_for)
        needs_cab = is_due.copy()
        needs_cab[np.setdiff1d(unserved, covered[job_of[cabs] == NOBODY])] = True
        return Decision(job_of, kept_for, needs_cab)

    def _pair(self, is_due: Bools, kept_for: Ints) -> Ints:
        """Each cab's job. The jobs of each priority choose from what the higher ones have left."""
        job_of, is_left = np.full(len(kept_for), NOBODY), is_due.copy()
        priorities, is_kept = self._jobs.priority, kept_for != NOBODY
        kept_at = np.where(is_kept, priorities[kept_for], np.inf)

        def choose(is_open: Bools, is_asking: Bools) -> None:
            for gains_s in partial(cut, self._gains_s), self._leftover_gains_s:
                cabs = np.flatnonzero(is_open & (job_of == NOBODY))
                if not (len(cabs) and len(jobs := np.flatnonzero(is_asking & is_left))):
                    return
                rows, columns = best_pairs(gains_s(cabs, jobs), _NO_MATTER_S)
                job_of[cabs[rows]], is_left[jobs[columns]] = jobs[columns], False

        for priority in sorted(set(priorities[is_due].tolist()), reverse=True):
            choose(~is_kept, is_turn := priorities == priority)
            # With no other to be had, a kept cab goes to a job that comes before its booking.
            choose(kept_at <= priority, is_turn & self._jobs.is_booked)
            choose(kept_at < priority, is_turn)
        return job_of

    def _all_gains_s(self) -> Floats:
        """(cab, job)"""
        reach, ages_s = self._reach, self._ages_s.astype(np.float32)
        overdue_s = np.maximum(ages_s - _OVERDUE_S, 0)
        # Age makes up for the reluctance to drive, so it counts for more as that does.
        worths_s = _NEW_JOB_WORTH_S + _AGEING * (1 - self._wait_weight) * ages_s + overdue_s
        if self._jobs.choices and len(reach.taxi_ids):
            # The fewer cabs may take a job, the longer it would wait for another.
            worths_s += _NEW_JOB_WORTH_S * (1 - reach.is_allowed.mean(axis=0, dtype=np.float32))
        send_s = np.maximum(worths_s - reach.from_idle_s, 0, dtype=np.float32)

        hold_worths_s = worths_s - _HOLD_AGEING * ages_s - overdue_s
        drives_s = np.where(reach.is_near_place, reach.from_places_s, np.inf).astype(np.float32)
        waits_s = np.where(reach.free_s < _HORIZON_S, self._wait_weight * reach.free_s, np.inf)
        by_place_s = hold_worths_s - _HELD_DRIVE_SHARE * drives_s
        hold_s = mean_over_futures(by_place_s, reach.places, less_s=waits_s.astype(np.float32))
        # A job that goes before others is not held to spare driving, but only to be met sooner.
        if len(first := np.flatnonzero(self._goes_first)):
            busy = np.arange(reach.busy)
            arrivals_s = reach.free_by_s(0.5)[busy, None] + reach.drives_s(busy, first)
            hold_s[:, first] *= arrivals_s < reach.nearest_idle(first)[1]
        gains_s: Floats = np.concatenate([hold_s, send_s])
        gains_s *= reach.can_go
        return gains_s

    def _leftover_gains_s(self, cabs: Ints, jobs: Ints) -> Floats:
        """Jobs that are worth no cab's while still get the cheapest of those left over."""
        # An overdue job minds each second of waiting more, until it takes any idle cab.
        wait_weights = np.where(self._goes_first[jobs], 1, self._wait_weight)
        wait_weights += np.maximum(self._ages_s[jobs] / _OVERDUE_S - 1, 0)
        costs_s = self._reach.drives_s(cabs, jobs)
        costs_s += self._reach.free_by_s(0.5)[cabs, None] * wait_weights
        gains_s: Floats = _NEW_JOB_WORTH_S**2 / (_NEW_JOB_WORTH_S + costs_s)
        gains_s *= cut(self._reach.can_go, cabs, jobs)
        return gains_s
