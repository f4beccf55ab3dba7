"""One day on the streets: jobs come in, a rule sends cabs, and the cabs drive the real trips."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from runtime import Step
from runtime.core.arrays import Floats, Ints
from runtime.core.geo import distances_km, haversine_km
from runtime.engine.drive_time import drive_time
from runtime.engine.spec import Spec

from .demand import Day

PLAN_EVERY_S = 30
PATIENCE_S = 900
# What a lost job is charged, and the most that any job is, so that losing one never pays.
LOST_WAIT_S, LOST_EMPTY_KM = 1800, 10.0
DRIFT_KM_PER_S = 18 / 3600

# From the waiting jobs and the idle cabs, to the (job, cab) pairs to send now.
Rule = Callable[[Ints, Ints], Iterable[tuple[int, int]]]


class Outcome(NamedTuple):
    """Of one day. Waits and distances are for each job, with lost ones as they are charged."""

    mean_wait_s: float
    p90_wait_s: float
    empty_km: float
    lost_share: float
    drift_km: float
    holds: int
    holds_in_band: int


class Shift:
    """The truth about each cab. A rule may look at only as much of it as its dispatcher would."""

    def __init__(self, day: Day, cabs: int, spec: Spec) -> None:
        self.day, self._spec = day, spec
        self.now_s = float(day.requested_s[0] // PLAN_EVERY_S * PLAN_EVERY_S)
        self._waiting_places = day.waiting_places[np.arange(cabs) * len(day) // cabs]
        self.points = self._waiting_places.copy()  # For a cab with a job, where that ends.
        self.job = np.full(cabs, -1)  # Its latest.
        self.pickup_s, self.free_s = np.full(cabs, -np.inf), np.full(cabs, -np.inf)
        self._waits_s = np.full(len(day), float(LOST_WAIT_S))
        self._empty_km = np.full(len(day), LOST_EMPTY_KM)
        self._drift_km = 0.0
        self._holds_in_band: list[bool] = []

    def run(self, rule: Rule) -> Outcome:
        requested_s = self.day.requested_s
        is_open = np.ones(len(self.day), dtype=bool)
        while self.now_s <= requested_s[-1] + PATIENCE_S:
            first = requested_s.searchsorted(self.now_s - PATIENCE_S)
            stop = requested_s.searchsorted(self.now_s, "right")
            waiting = first + np.flatnonzero(is_open[first:stop])
            idle = np.flatnonzero(self.free_s <= self.now_s)
            self._drift(idle)
            if len(waiting) and len(idle):
                for job, cab in rule(waiting, idle):
                    self._send(job, cab)
                    is_open[job] = False
            self.now_s += PLAN_EVERY_S
        return Outcome(
            float(self._waits_s.mean()),
            float(np.quantile(self._waits_s, 0.9)),
            float(self._empty_km.mean()),
            float(is_open.mean()),
            self._drift_km / len(self.day),
            len(self._holds_in_band),
            sum(self._holds_in_band),
        )

    def drives_s(self, cabs: Ints, jobs: Ints) -> Floats:
        """(cab, job)"""
        apart_km = distances_km(self.points[cabs], self.day.pickups[jobs])
        return drive_time(self._spec, apart_km, self.now_s).median_s

    def check_hold(self, job: int, cab: int, step: Step) -> None:
        """Score a band against when the busy cab would really arrive, were it kept for the job."""
        drive_s = self.drives_s(np.array([cab]), np.array([job])).item()
        arrival_s = self.free_s[cab] - self.now_s + drive_s
        self._holds_in_band.append(bool(step.arrival_low_s <= arrival_s <= step.arrival_high_s))

    def _send(self, job: int, cab: int) -> None:
        day = self.day
        empty_km = distances_km(self.points[[cab]], day.pickups[[job]])
        drive_s = drive_time(self._spec, empty_km, self.now_s).median_s.item()
        pickup_s = self.now_s + max(drive_s, 1)  # A trip starts after the plan that sent its cab.
        self._empty_km[job] = min(empty_km.item(), LOST_EMPTY_KM)
        self._waits_s[job] = min(pickup_s - day.requested_s[job], LOST_WAIT_S)
        self.job[cab], self.pickup_s[cab] = job, pickup_s
        self.free_s[cab] = pickup_s + day.durations_s[job]
        self.points[cab], self._waiting_places[cab] = day.dropoffs[job], day.waiting_places[job]

    def _drift(self, idle: Ints) -> None:
        here, there = self.points[idle], self._waiting_places[idle]
        away_km = haversine_km(here, there)
        idle_s = np.minimum(self.now_s - self.free_s[idle], PLAN_EVERY_S)
        driven_km = np.minimum(DRIFT_KM_PER_S * idle_s, away_km)
        self.points[idle] = here + (there - here) * (driven_km / np.maximum(away_km, 1e-9))[:, None]
        self._drift_km += float(driven_km.sum())
