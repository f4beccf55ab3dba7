"""One day on the streets: jobs come in, a rule sends and parks cabs, and the cabs drive."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from runtime.core.arrays import Floats, Ints
from runtime.core.geo import distances_km, haversine_km
from runtime.dispatch.advice import AT_STAND_KM

from .days import Day
from .traffic import Traffic

PLAN_EVERY_S = 30
PATIENCE_S = 900


@dataclass(frozen=True)
class Streets:
    """What is the same under every rule."""

    traffic: Traffic
    stands: Floats
    known_share: float = 0  # Of the jobs, whose destination is given at the pickup.
    ignore_share: float = 0  # Of the drivers, who go to the nearest stand whatever they are told.


class Rule(Protocol):
    def pair(self, waiting: Ints, idle: Ints) -> tuple[Ints, Ints]:
        """The jobs, and the cabs to send to them now."""

    def park(self, idle: Ints) -> tuple[Ints, Floats]:
        """Some of the cabs, and where they should wait."""


class Outcome(NamedTuple):
    """Of one day. Waits and distances are for each job that was served."""

    wait_s: float
    p90_wait_s: float
    empty_km: float  # All of it.
    pickup_km: float
    lost_share: float
    turned_share: float  # Of the moves to a place to wait, those in which the cab was turned round.
    rerouted_share: float  # And how often each was given another end, that included.


class Shift:
    """The truth about each cab. A rule may look at only as much of it as its dispatcher would."""

    def __init__(self, day: Day, cabs: int, streets: Streets) -> None:
        self.day, self.streets = day, streets
        self.began_s = self.now_s = float(day.requested_s[0] // PLAN_EVERY_S * PLAN_EVERY_S)
        self._random = np.random.default_rng(day.dates[0].toordinal())
        self._luck = self._random.random(len(day))
        self.is_known = self._random.random(len(day)) < streets.known_share
        self._ignores = self._random.permutation(cabs) < round(streets.ignore_share * cabs)

        # For a cab with a job, `points` is where that ends, and it has no goal.
        self.points = self.nearest_stands(day.pickups[np.arange(cabs) * len(day) // cabs])
        self.goals, self._left_s, self._left_km = self.points.copy(), np.zeros(cabs), np.zeros(cabs)
        self.job = np.full(cabs, -1)  # Its latest.
        self.pickup_s, self.free_s = np.full(cabs, -np.inf), np.full(cabs, -np.inf)
        self.sent_s, self._waits_s = np.full(len(day), np.nan), np.full(len(day), np.nan)
        self._pickup_km = self._parking_km = 0.0
        self._moves = self._reroutes = self._turns = 0

    def run(self, rule: Rule) -> Outcome:
        requested_s = self.day.requested_s
        while self.now_s <= requested_s[-1] + PATIENCE_S:
            first = requested_s.searchsorted(self.now_s - PATIENCE_S)
            stop = requested_s.searchsorted(self.now_s, "right")
            waiting = first + np.flatnonzero(np.isnan(self.sent_s[first:stop]))
            if len(waiting) and len(idle := self.idle()):
                self._send(*rule.pair(waiting, idle))
            if len(idle := self.idle()):
                self._park(*rule.park(idle))
            self._drive()
            self.now_s += PLAN_EVERY_S
        waits_s = self._waits_s[~np.isnan(self._waits_s)]
        served, moves = max(len(waits_s), 1), max(self._moves, 1)
        return Outcome(
            float(waits_s.sum() / served),
            float(np.quantile(waits_s, 0.9)) if len(waits_s) else 0,
            (self._pickup_km + self._parking_km) / served,
            self._pickup_km / served,
            1 - len(waits_s) / len(self.day),
            self._turns / moves,
            self._reroutes / moves,
        )

    def idle(self) -> Ints:
        return np.flatnonzero(self.free_s <= self.now_s)

    def on_fares(self) -> Ints:
        return np.flatnonzero((self.pickup_s <= self.now_s) & (self.now_s < self.free_s))

    def without_goals(self, idle: Ints) -> Ints:
        return idle.compress(np.isnan(self.goals[idle, 0]))

    def nearest_stands(self, points: Floats) -> Floats:
        nearest: Ints = distances_km(points, self.streets.stands).argmin(axis=1)
        return self.streets.stands[nearest]

    def _send(self, jobs: Ints, cabs: Ints) -> None:
        if not len(jobs):
            return
        day, traffic = self.day, self.streets.traffic
        km, drives_s = traffic.drives(
            self.points[cabs], day.pickups[jobs], self.now_s, self._luck[jobs]
        )
        self._pickup_km += float(km.sum())
        self.pickup_s[cabs] = pickup_s = self.now_s + np.maximum(drives_s, 1)
        self.sent_s[jobs], self._waits_s[jobs] = self.now_s, pickup_s - day.requested_s[jobs]
        self.job[cabs], self.free_s[cabs] = jobs, pickup_s + day.ridden_s[day.trips.ends[jobs] - 1]
        self.points[cabs], self.goals[cabs] = day.dropoffs[jobs], np.nan
        self._left_s[cabs] = self._left_km[cabs] = 0

    def _park(self, cabs: Ints, goals: Floats) -> None:
        if (ignores := self._ignores[cabs]).any():
            goals[ignores] = self.nearest_stands(self.points[cabs[ignores]])
        if not (is_new := (goals != self.goals[cabs]).any(axis=1)).any():
            return
        cabs, goals = cabs[is_new], goals[is_new]
        here, old, luck = self.points[cabs], self.goals[cabs], self._random.random(len(cabs))
        km, drives_s = self.streets.traffic.drives(here, goals, self.now_s, luck)
        is_move, was_moving = km > AT_STAND_KM, self._left_km[cabs] > AT_STAND_KM
        # The angle at the cab, between its two goals, is over a right angle.
        is_back = haversine_km(old, goals) > np.hypot(km, self._left_km[cabs])
        self._moves += int((is_move & ~was_moving).sum())
        self._reroutes += int((is_move & was_moving).sum())
        self._turns += int((is_move & was_moving & is_back).sum())
        self.goals[cabs], self._left_km[cabs], self._left_s[cabs] = goals, km, drives_s

    def _drive(self) -> None:
        cabs = np.flatnonzero(self._left_s)
        shares = np.minimum(PLAN_EVERY_S / self._left_s[cabs], 1)
        self._parking_km += float(self._left_km[cabs] @ shares)
        goals, left = self.goals[cabs], 1 - shares
        self.points[cabs] = goals + (self.points[cabs] - goals) * left[:, None]
        self._left_km[cabs] *= left
        self._left_s[cabs] *= left
