"""Which idle cabs to send now, and which jobs do better to wait for a busy one.

One assignment pairs the jobs with all the cabs. A pair gains what the job is worth, less what it
costs to serve. A busy cab is an option, not a promise: each of its futures that would lose counts
as nothing, because the job would then be given another cab.

Costs are in seconds of empty driving. The constants were tuned in the replay on Porto's training
days, and docs/dispatch.md says what else was tried.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.arrays import Bools, Floats, Ints
from .cabs import Prospects, busy_bands_s, idle_bands_s, mean_where_reachable
from .drives import Drives
from .jobs import HOLD, SEND, WAIT, Jobs, Step
from .pairing import best_pairs

EMPTY_WEIGHT = 1.5

_NEW_JOB_WORTH_S = 950
# A held job takes the best of the cabs that come free, so it drives less than one cab suggests.
_HELD_DRIVE_SHARE = 0.82
_HORIZON_S = 1000  # A cab that comes free later than this is no reason to wait.
# For each second that a job has waited, it is worth this much more, and a hold this much less.
_AGEING, _HOLD_AGEING = 0.7, 0.03
# Past this wait, fairness comes first: each further second adds one to both of those.
_OVERDUE_S = 900
_OLDEST_S = 86_400  # More age than this would only drown the drives in rounding.

_BOOKING_MARGIN_S = 60  # Two plans, so that the last moment to leave cannot fall between them.
_BOOKING_LEAD_S = 900  # With no idle cab to judge by, a booking is due this long before its time.
_BOOKING_AGE_S = 3600  # At its time, a booking counts as a job that has waited this long.
_CELLS_AT_ONCE = 1 << 16  # Scratch arrays of (cab, future, job) then stay in the cache.


class _Pairs(NamedTuple):
    cabs: Ints
    jobs: Ints


def plan(cabs: Prospects, jobs: Jobs, drives: Drives, empty_weight: float) -> list[Step]:
    steps = {row: Step(jobs.ids[row], None, WAIT, message=why) for row, why in jobs.faults.items()}
    if len(jobs):
        steps |= zip(jobs.rows, _Planner(cabs, jobs, drives, empty_weight).steps(), strict=True)
    return [steps[row] for row in range(len(steps))]


class _Planner:
    def __init__(self, cabs: Prospects, jobs: Jobs, drives: Drives, empty_weight: float) -> None:
        self._taxi_ids, self._jobs, self._drives = cabs.taxi_ids, jobs, drives
        self._wait_weight = 1 / (1 + empty_weight)  # A drive is empty, and a wait as well.
        self._free_s, self._busy = cabs.futures.free_s, len(cabs.futures.free_s)

        # Only the places that some future ends in are asked about, as a router works for each.
        is_used = np.bincount(cabs.futures.place.ravel(), minlength=len(cabs.places)) > 0
        self._places = (is_used.cumsum() - 1)[cabs.futures.place]
        self._from_places_s, self._from_idle_s = drives.from_both(
            cabs.places[is_used], cabs.idle_points, jobs.pickups
        )
        self._is_allowed = jobs.allow(cabs.taxi_ids)
        self._can_go = self._is_allowed.copy()
        self._can_go[self._busy :] &= np.isfinite(self._from_idle_s)
        if not np.isfinite(self._from_places_s).all():
            self._can_go[: self._busy] &= np.isfinite(self._mean_drives_s(slice(None)))

    def steps(self) -> Iterator[Step]:
        """One for each sound job."""
        gains_s, idle = self._gains_s(), np.arange(self._busy, len(self._taxi_ids))
        is_due = np.isnan(self._jobs.due_in_s)
        is_due[self._falling_due(is_due, idle)] = True
        while True:
            pairs = _Pairs(*best_pairs(gains_s if is_due.all() else gains_s * is_due))
            if is_due.all():
                break
            # A booking falls due sooner if the cab that it counted on is sent elsewhere.
            if not (newly := self._falling_due(is_due, np.setdiff1d(idle, pairs.cabs))):
                break
            is_due[newly] = True

        answers = self._answers(self._with_leftovers(pairs, is_due))
        for column, row in enumerate(self._jobs.rows):
            if column in answers:
                yield Step(self._jobs.ids[row], *answers[column])
            else:
                yield Step(self._jobs.ids[row], None, WAIT, message=self._why(column, is_due))

    def _ages_s(self) -> Floats:
        booked_s = _BOOKING_AGE_S - np.minimum(self._jobs.due_in_s, _BOOKING_LEAD_S)
        return np.minimum(np.where(np.isnan(booked_s), self._jobs.waited_s, booked_s), _OLDEST_S)

    def _gains_s(self) -> Floats:
        """(cab, job)"""
        ages_s = self._ages_s()
        overdue_s = np.maximum(ages_s - _OVERDUE_S, 0)
        # Age makes up for the reluctance to drive, so it counts for more as that does.
        worths_s = _NEW_JOB_WORTH_S + _AGEING * (1 - self._wait_weight) * ages_s + overdue_s
        send_s = np.maximum(worths_s - self._from_idle_s, 0)

        hold_worths_s = (worths_s - _HOLD_AGEING * ages_s - overdue_s).astype(np.float32)
        from_places_s = hold_worths_s - _HELD_DRIVE_SHARE * self._from_places_s.astype(np.float32)
        waits_s = np.where(self._free_s < _HORIZON_S, self._wait_weight * self._free_s, np.inf)
        hold_s = self._mean_over_futures(from_places_s, less_s=waits_s.astype(np.float32))
        return np.where(self._can_go, np.concatenate([hold_s, send_s]), 0)

    def _mean_over_futures(self, by_place: Floats, less_s: Floats | None = None) -> Floats:
        """(busy cab, column) from (place, column). `less_s` is taken off, down to 0 at most."""
        means = np.empty((self._busy, by_place.shape[1]), np.float32)
        cabs_at_once = 1 + _CELLS_AT_ONCE // (self._places.shape[1] * by_place.shape[1])
        for first in range(0, self._busy, cabs_at_once):
            part = slice(first, first + cabs_at_once)
            values = by_place.take(self._places[part].T, axis=0)
            if less_s is not None:
                values -= less_s[part].T[..., None]
                np.maximum(values, 0, out=values)
            means[part] = values.mean(axis=0)
        return means

    def _mean_drives_s(self, columns: Ints | slice) -> Floats:
        return mean_where_reachable(self._mean_over_futures, self._from_places_s[:, columns])

    def _falling_due(self, is_due: Bools, idle: Ints) -> list[int]:
        """The bookings, not yet due, that these cabs could no longer make at a later plan."""
        if is_due.all():
            return []
        columns = np.flatnonzero(~is_due)
        columns = columns[self._jobs.due_in_s[columns].argsort(kind="stable")]
        due_in_s = self._jobs.due_in_s[columns]
        drives_s = np.where(
            self._can_go[np.ix_(idle, columns)],
            self._from_idle_s[np.ix_(idle - self._busy, columns)],
            np.inf,
        )
        own_s = drives_s.min(axis=0, initial=np.inf)
        # Bookings that are close at hand cannot all count on one cab: the soonest chooses first.
        for turn in np.flatnonzero((due_in_s <= _BOOKING_LEAD_S) & np.isfinite(own_s)):
            if np.isfinite(drives_s[cab := drives_s[:, turn].argmin(), turn]):
                own_s[turn] = drives_s[cab, turn]
                drives_s[cab] = np.inf
        slow_s = idle_bands_s(own_s, self._drives)[:, -1]
        lead_s = np.where(np.isfinite(slow_s), slow_s + _BOOKING_MARGIN_S, _BOOKING_LEAD_S)
        return list(columns[due_in_s <= lead_s])

    def _with_leftovers(self, pairs: _Pairs, is_due: Bools) -> _Pairs:
        """Jobs that are worth no cab's while still get the cheapest of those left over."""
        is_left, is_spare = is_due.copy(), np.ones(len(self._taxi_ids), dtype=bool)
        is_left[pairs.jobs], is_spare[pairs.cabs] = False, False
        jobs, cabs = np.flatnonzero(is_left), np.flatnonzero(is_spare)
        if not (len(jobs) and len(cabs)):
            return pairs
        # An overdue job minds each second of waiting more, until it takes any idle cab.
        wait_weights = self._wait_weight + np.maximum(self._ages_s()[jobs] / _OVERDUE_S - 1, 0)
        waits_s = np.median(self._free_s, axis=1)[:, None] * wait_weights
        costs_s = np.concatenate([self._mean_drives_s(jobs) + waits_s, self._from_idle_s[:, jobs]])
        rows, columns = best_pairs(self._can_go[cabs][:, jobs] / (_NEW_JOB_WORTH_S + costs_s[cabs]))
        return _Pairs(np.append(pairs.cabs, cabs[rows]), np.append(pairs.jobs, jobs[columns]))

    def _answers(self, pairs: _Pairs) -> dict[int, tuple[str, str, float, float, float]]:
        """For each paired job's column: the fields of its `Step` after the id."""
        cabs, columns = pairs
        is_busy, bands_s = cabs < self._busy, np.empty((len(cabs), 3))
        held_s = self._from_places_s[self._places[cabs[is_busy]], columns[is_busy, None]]
        bands_s[is_busy] = busy_bands_s(self._free_s[cabs[is_busy]], held_s, self._drives)
        sent_s = self._from_idle_s[cabs[~is_busy] - self._busy, columns[~is_busy]]
        bands_s[~is_busy] = idle_bands_s(sent_s, self._drives)
        return {
            column: (
                self._taxi_ids[cab],
                HOLD if cab < self._busy else SEND,
                median_s,
                low_s,
                high_s,
            )
            for cab, column, (low_s, median_s, high_s) in zip(
                cabs.tolist(), columns.tolist(), bands_s.tolist(), strict=True
            )
        }

    def _why(self, column: int, is_due: Bools) -> str:
        if not is_due[column]:
            return "it is booked for later, and no cab need leave yet"
        if not len(self._taxi_ids):
            return "no cab is on offer"
        if not self._is_allowed[:, column].any():
            return "no allowed cab is on offer"
        if not self._can_go[:, column].any():
            return "no cab has a way to the pickup"
        return "the cabs that could come are all needed for other jobs"
