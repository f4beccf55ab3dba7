"""A plan as a step for each job, with a reason that a controller can read out."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.arrays import Bools, Ints
from .bookings import NOBODY
from .jobs import HOLD, SEND, WAIT, Step
from .reach import Pairs, Reach

_SECONDS_UP_TO = 90


class Decision(NamedTuple):
    job_of: Ints  # For each cab, or NOBODY.
    kept_for: Ints  # The same, for the booking that it is kept back for.
    needs_cab: Bools  # For each job. A booking for later does only if no cab is left to count on.


def waiting(job_id: str | None, why: str) -> Step:
    return Step(job_id, None, WAIT, message=why, reason=why)


def explained(reach: Reach, decision: Decision) -> list[Step]:
    """One for each sound job."""
    words = _Words(reach, decision)
    steps = dict(words.paired())
    if left := [job for job in range(len(reach.jobs)) if job not in steps]:
        steps |= words.unpaired(np.array(left))
    return [steps[job] for job in range(len(steps))]


class _Words:
    def __init__(self, reach: Reach, decision: Decision) -> None:
        self._reach, self._decision = reach, decision
        self._job_ids = [reach.jobs.ids[row] for row in reach.jobs.rows]

    def paired(self) -> Iterator[tuple[int, Step]]:
        reach, cabs = self._reach, np.flatnonzero(self._decision.job_of != NOBODY)
        jobs = self._decision.job_of[cabs]
        columns = cabs, jobs, *reach.journeys_s(Pairs(cabs, jobs)), *reach.nearest_idle(jobs)
        for cab, job, (low_s, arrival_s, high_s), drive_s, nearest, nearest_s in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            if cab < reach.busy:
                action, why = HOLD, self._held(cab, arrival_s, drive_s, nearest, nearest_s)
            else:
                action, why = SEND, self._sent(cab, drive_s, nearest, nearest_s)
            if job in reach.jobs.choices:
                why = f"of the cabs allowed, {why}"
            if (late_s := arrival_s - reach.jobs.due_in_s.item(job)) >= 1:
                why += f"; it will be about {_span(late_s)} late for the booking"
            times_s = arrival_s, low_s, high_s
            yield job, Step(self._job_ids[job], reach.taxi_ids[cab], action, *times_s, reason=why)

    def unpaired(self, jobs: Ints) -> Iterator[tuple[int, Step]]:
        reach, decision = self._reach, self._decision
        hopeless = jobs[~np.take(reach.can_go.any(axis=0), jobs)]
        least_s = dict(zip(hopeless.tolist(), reach.least_drives_s(hopeless).tolist(), strict=True))
        refuse_all = set(np.flatnonzero(~reach.is_allowed.any(axis=0)).tolist())
        kept = np.flatnonzero((decision.kept_for != NOBODY) & (decision.job_of == NOBODY))
        kept_cabs = dict(zip(decision.kept_for[kept].tolist(), kept.tolist(), strict=True))
        for job in jobs.tolist():
            if not len(reach.taxi_ids):
                why = "no cab is on offer"
            elif job in refuse_all:
                why = "no allowed cab is on offer"
            elif least_s.get(job) == np.inf:
                why = "no cab has a way to the pickup"
            elif job in least_s:
                why = f"every cab would drive for over {_span(reach.max_drive_s)} (max_drive_s)"
            elif decision.needs_cab[job]:
                why = "the cabs that could come are all needed for other jobs"
            elif job in kept_cabs:
                why = f"it is booked for later, and {self._cab(kept_cabs[job])} is kept for it"
            else:
                why = "it is booked for later, and no cab need leave yet"
            yield job, waiting(self._job_ids[job], why)

    def _sent(self, cab: int, drive_s: float, nearest: int, nearest_s: float) -> str:
        if drive_s - nearest_s < 1:
            return f"{self._cab(cab)} is the nearest idle cab, {_span(drive_s)} away"
        return (
            f"{self._cab(cab)} is {_span(drive_s)} away; the nearest, {self._cab(nearest)}, "
            f"is {_span(drive_s - nearest_s)} nearer{self._other_use(nearest, ' but')}"
        )

    def _held(
        self, cab: int, arrival_s: float, drive_s: float, nearest: int, nearest_s: float
    ) -> str:
        coming = f"{self._cab(cab)} should finish its fare and be there in {_span(arrival_s)}"
        if nearest_s == np.inf:
            return f"{coming}, and no idle cab can go"
        driving = f"{_span(drive_s - nearest_s)} {'more' if drive_s > nearest_s else 'less'}"
        timing = f"{_span(arrival_s - nearest_s)} {'later' if arrival_s > nearest_s else 'sooner'}"
        return (
            f"{coming}: {timing} than the nearest idle cab, with {driving} empty driving"
            f"{self._other_use(nearest, f'; {self._cab(nearest)}')}"
        )

    def _other_use(self, cab: int, lead: str) -> str:
        if (job := self._decision.job_of[cab]) != NOBODY:
            return f"{lead} goes to {_named('job', self._job_ids[job])}"
        if (job := self._decision.kept_for[cab]) != NOBODY:
            return f"{lead} is kept for {_named('booking', self._job_ids[job])}"
        return ""

    def _cab(self, cab: int) -> str:
        return _named("cab", self._reach.taxi_ids[cab])


def _named(kind: str, name: str | None) -> str:
    return f"a {kind} with no id" if name is None else f"{kind} {name}"


def _span(seconds: float) -> str:
    seconds = abs(seconds)
    return f"{seconds:.0f} s" if seconds < _SECONDS_UP_TO else f"{seconds / 60:.0f} min"
