"""The ways of dispatching that the replay compares."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.optimize import linear_sum_assignment

from runtime import Fleet, Job, Predictor, Step
from runtime.core.arrays import Ints
from runtime.core.ids import ID_FIELDS
from runtime.dispatch.cabs import Prospects
from runtime.dispatch.drives import Drives
from runtime.dispatch.endings import Futures
from runtime.dispatch.jobs import HOLD, SEND, Jobs
from runtime.dispatch.planning import plan
from runtime.engine.spec import Spec

from .shift import Shift

Pairs = Iterable[tuple[int, int]]

_RIDE_FIELDS = [name for name in ID_FIELDS if name != "taxi_id"]  # The cab is not the real one.
_ANY_DRIVE_S = 1e6  # A pair is worth more than any drive, so as many as possible are made.


class FirstCome:
    """The oldest job takes the nearest idle cab, then the next oldest."""

    def __init__(self, shift: Shift) -> None:
        self._shift = shift

    def __call__(self, waiting: Ints, idle: Ints) -> Iterator[tuple[int, int]]:
        waiting = waiting[: len(idle)]
        drives_s = self._shift.drives_s(idle, waiting)
        for column, job in enumerate(waiting.tolist()):
            drives_s[nearest := drives_s[:, column].argmin()] = np.inf
            yield job, idle[nearest]


class BestPairing:
    """The most jobs for the least driving, with no drive over `cap_s + growth * time waited`."""

    def __init__(self, shift: Shift, cap_s: float = np.inf, growth: float = 0) -> None:
        self._shift, self._cap_s, self._growth = shift, cap_s, growth

    def __call__(self, waiting: Ints, idle: Ints) -> Pairs:
        drives_s = self._shift.drives_s(idle, waiting).astype(np.float64)
        waited_s = self._shift.now_s - self._shift.day.requested_s[waiting]
        is_near = drives_s < self._cap_s + self._growth * waited_s
        cabs, jobs = linear_sum_assignment(np.where(is_near, drives_s, _ANY_DRIVE_S))
        is_made = is_near[cabs, jobs]
        return zip(waiting[jobs[is_made]], idle[cabs[is_made]], strict=True)


class Dropoff:
    """A host that tells a `Fleet` what its cabs report, and carries out the plan's sends."""

    def __init__(
        self, shift: Shift, predictor: Predictor, empty_weight: float, known_share: float
    ) -> None:
        self._shift, self._fleet = shift, Fleet(predictor)
        self._empty_weight, self._known_share = empty_weight, known_share
        self._reported_s = -np.inf

    def __call__(self, waiting: Ints, idle: Ints) -> Iterator[tuple[int, int]]:
        shift, fleet, now_s = self._shift, self._fleet, self._shift.now_s
        for cab in np.flatnonzero(shift.free_s > self._reported_s).tolist():
            self._report_trip(cab)
        for cab, (longitude, latitude) in zip(
            idle.tolist(), shift.points[idle].tolist(), strict=True
        ):
            if shift.job[cab] < 0:
                fleet.available(cab, time=now_s)
            fleet.fix(cab, time=now_s, latitude=latitude, longitude=longitude)
        self._reported_s = now_s

        jobs = _as_jobs(shift, waiting)
        steps = fleet.forecast(now=now_s).assign(jobs, empty_weight=self._empty_weight)
        for job, cab, step in _with_cabs(waiting, steps):
            if step.action == SEND:
                fleet.unavailable(cab, time=now_s)
                yield job, cab
            elif step.action == HOLD:
                shift.check_hold(job, cab, step)

    def _report_trip(self, cab: int) -> None:
        """What has happened on the cab's latest trip since the last plan, and nothing later."""
        shift, fleet, day = self._shift, self._fleet, self._shift.day
        job, pickup_s, free_s = shift.job[cab], shift.pickup_s[cab], shift.free_s[cab]
        if pickup_s > shift.now_s:
            return
        if pickup_s > self._reported_s:
            labels = day.trips.labels
            ride = {name: labels[name][job] for name in _RIDE_FIELDS if name in labels}
            fleet.trip_started(cab, time=pickup_s, **ride)
            if day.luck[job] < self._known_share:
                longitude, latitude = day.dropoffs[job]
                fleet.destination_known(cab, time=pickup_s, latitude=latitude, longitude=longitude)
        times_s, points = day.trace(job, pickup_s, after_s=self._reported_s, until_s=shift.now_s)
        for time_s, (longitude, latitude) in zip(times_s, points, strict=True):
            fleet.fix(cab, time=time_s, latitude=latitude, longitude=longitude)
        if free_s <= shift.now_s:
            fleet.trip_ended(cab, time=free_s)


class GivenEndings:
    """Dropoff's policy with no model: it is told where and when each trip under way will end."""

    def __init__(self, shift: Shift, spec: Spec, empty_weight: float) -> None:
        self._shift, self._spec, self._empty_weight = shift, spec, empty_weight

    def __call__(self, waiting: Ints, idle: Ints) -> Pairs:
        shift, now_s = self._shift, self._shift.now_s
        busy = np.flatnonzero((shift.pickup_s <= now_s) & (now_s < shift.free_s))
        futures = Futures(np.arange(len(busy))[:, None], shift.free_s[busy, None] - now_s)
        names = np.concatenate([busy, idle]).astype(str).astype(object)
        prospects = Prospects(names, shift.points[busy], futures, shift.points[idle])
        jobs = Jobs(_as_jobs(shift, waiting), self._spec.info.area, now_s)
        steps = plan(prospects, jobs, Drives(self._spec, now_s, None), self._empty_weight)
        return [(job, cab) for job, cab, step in _with_cabs(waiting, steps) if step.action == SEND]


def _as_jobs(shift: Shift, waiting: Ints) -> list[Job]:
    pickups, times_s = shift.day.pickups[waiting].tolist(), shift.day.requested_s[waiting].tolist()
    return [
        Job(job, latitude=latitude, longitude=longitude, requested_at=time_s)
        for job, (longitude, latitude), time_s in zip(
            waiting.tolist(), pickups, times_s, strict=True
        )
    ]


def _with_cabs(waiting: Ints, steps: list[Step]) -> Iterator[tuple[int, int, Step]]:
    for job, step in zip(waiting.tolist(), steps, strict=True):
        if step.taxi_id is not None:
            yield job, int(step.taxi_id), step
