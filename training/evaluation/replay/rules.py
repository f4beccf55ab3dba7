"""The ways of dispatching that the replay compares."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from runtime import Forecast, Job
from runtime.core.arrays import Floats, Ints
from runtime.core.geo import distances_km
from runtime.core.trips import Trips
from runtime.dispatch.advice import Stands
from runtime.dispatch.drives import Drives
from runtime.dispatch.jobs import SEND
from runtime.dispatch.pickups import MEMORY_S, Outlook
from runtime.dispatch.results import Advice
from runtime.engine.model import Model

from .shift import Shift

ADVISE_EVERY_S = 60

_ANY_DRIVE_S = 1e6  # A pair is worth more than any drive, so as many as possible are made.
_CAP_GROWTH = 0.5
_HOLD_SHARE = 0.5  # A second until a busy cab is free, against one of driving.
_SOON_S, _AHEAD_S = 300, 1800


class NearestStand:
    """Jobs are paired for the least driving, with no drive over a cap that grows as they wait.

    A job may wait for a busy cab whose destination is known. A free cab goes to the nearest stand.
    """

    def __init__(self, shift: Shift, model: Model, cap_s: float) -> None:
        self._shift, self._model, self._cap_s = shift, model, cap_s

    def pair(self, waiting: Ints, idle: Ints) -> tuple[Ints, Ints]:
        shift, (busy, left_s) = self._shift, self._known_endings()
        busy_s, idle_s = self._drives().from_both(
            shift.points[busy], shift.points[idle], shift.day.pickups[waiting]
        )
        costs_s = np.concatenate([idle_s, busy_s + _HOLD_SHARE * left_s[:, None]], dtype=float)
        waited_s = shift.now_s - shift.day.requested_s[waiting]
        is_near = costs_s < self._cap_s + _CAP_GROWTH * waited_s
        cabs, jobs = linear_sum_assignment(np.where(is_near, costs_s, _ANY_DRIVE_S))
        is_sent = is_near[cabs, jobs] & (cabs < len(idle))
        return waiting[jobs[is_sent]], idle[cabs[is_sent]]

    def park(self, idle: Ints) -> tuple[Ints, Floats]:
        freed = self._shift.without_goals(idle)
        return freed, self._shift.nearest_stands(self._shift.points[freed])

    def _drives(self) -> Drives:
        return Drives(self._model.spec, self._shift.now_s, None)

    def _known_endings(self) -> tuple[Ints, Floats]:
        """The busy cabs that have told their destination, and their drives from the last fix."""
        shift, busy = self._shift, self._shift.on_fares()
        if not len(busy := busy[shift.is_known[shift.job[busy]]]):
            return busy, np.empty(0)
        trips = shift.day.so_far(shift.job[busy], shift.pickup_s[busy], shift.now_s)
        return busy, self._drives().each(trips.points[trips.ends - 1], shift.points[busy])

    def _recent_pickups(self) -> Floats:
        shift = self._shift
        jobs = np.flatnonzero(shift.sent_s >= shift.now_s - MEMORY_S)
        return np.column_stack([shift.sent_s[jobs], shift.day.pickups[jobs]])


class QueueRule(NearestStand):
    """A free cab goes to the stand with the least drive plus `queue_weight` times the wait there.

    Its driver knows every queue, the cabs that are about to join one, and Dropoff's demand.
    """

    def __init__(self, shift: Shift, model: Model, cap_s: float, queue_weight: float) -> None:
        super().__init__(shift, model, cap_s)
        self._queue_weight, self._rated_s = queue_weight, -np.inf
        self._turns_s: Floats = np.empty(0)

    def park(self, idle: Ints) -> tuple[Ints, Floats]:
        shift, stands = self._shift, self._shift.streets.stands
        if not len(freed := shift.without_goals(idle)):
            return freed, stands[:0]
        if shift.now_s >= self._rated_s + _SOON_S:
            self._turns_s, self._rated_s = self._seconds_a_pickup(), shift.now_s
        busy, left_s = self._known_endings()
        bound = shift.goals[np.setdiff1d(idle, freed)], shift.points[busy[left_s < _SOON_S]]
        nearest = distances_km(np.concatenate(bound), stands).argmin(axis=1)
        queues, chosen = np.bincount(nearest, minlength=len(stands)), []
        for drives_s in self._drives().from_both(stands[:0], shift.points[freed], stands)[1]:
            chosen.append((drives_s + self._queue_weight * (queues + 1) * self._turns_s).argmin())
            queues[chosen[-1]] += 1
        return freed, stands[chosen]

    def _seconds_a_pickup(self) -> Floats:
        shift, spec, stands = self._shift, self._model.spec, self._shift.streets.stands
        assert spec.demand
        seen, watched_s = self._recent_pickups(), shift.now_s - shift.began_s
        due = Outlook(spec.demand, spec, shift.now_s, seen, watched_s).within(_AHEAD_S)
        nearest = distances_km(spec.plane.to_degrees(due.places_km), stands).argmin(axis=1)
        return _AHEAD_S / (np.bincount(nearest, due.pickups, len(stands)) + 1e-3)


class Advised(NearestStand):
    """Idle cabs follow `advise`, which is told of no busy cab but those with a destination."""

    def __init__(
        self, shift: Shift, model: Model, cap_s: float, stands: Stands | None, empty_weight: float
    ) -> None:
        super().__init__(shift, model, cap_s)
        self._stands, self._empty_weight = stands, empty_weight
        self._advice: list[Advice] = []

    def park(self, idle: Ints) -> tuple[Ints, Floats]:
        if self._shift.now_s % ADVISE_EVERY_S:
            return idle[:0], np.empty((0, 2))
        self._advice = self._forecast(idle).advise(
            stands=self._stands, previous=self._advice, empty_weight=self._empty_weight
        )
        return idle, np.array([(one.longitude, one.latitude) for one in self._advice])

    def _busy(self) -> Ints:
        return self._known_endings()[0]

    def _forecast(self, idle: Ints) -> Forecast:
        """As a `Fleet` would make it, with no event to take for each fix."""
        shift, busy = self._shift, self._busy()
        return Forecast(
            self._model,
            *self._model.distribution(self._trips(busy)),
            now_s=shift.now_s,
            idle_ids=idle.astype(str).astype(object),
            idle_points=shift.points[idle],
            recent_pickups=self._recent_pickups,
            watched_s=shift.now_s - shift.began_s,
        )

    def _trips(self, busy: Ints) -> Trips:
        shift, jobs = self._shift, self._shift.job[busy]
        ends = np.where(shift.is_known[jobs, None], shift.points[busy], np.nan)
        told = {"destination": ends} if shift.streets.known_share else {}
        return shift.day.so_far(jobs, shift.pickup_s[busy], shift.now_s, **told)


class Dropoff(Advised):
    """`assign` and `advise`, with every busy cab's predicted ending."""

    def pair(self, waiting: Ints, idle: Ints) -> tuple[Ints, Ints]:
        day = self._shift.day
        jobs = [
            Job(job, longitude=longitude, latitude=latitude, requested_at=time_s)
            for job, (longitude, latitude), time_s in zip(
                waiting.tolist(),
                day.pickups[waiting].tolist(),
                day.requested_s[waiting].tolist(),
                strict=True,
            )
        ]
        steps = self._forecast(idle).assign(jobs, empty_weight=self._empty_weight)
        sent = [(step.job_id, step.taxi_id) for step in steps if step.action == SEND]
        sent_jobs, cabs = np.array(sent, int).reshape(-1, 2).T
        return sent_jobs, cabs

    def _busy(self) -> Ints:
        return self._shift.on_fares()
