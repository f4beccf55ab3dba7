"""Simulated cabs and customers, and a dispatcher that does as the plan and the advice say."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain, count, islice
from typing import Any

import numpy as np

from ...core.arrays import Floats
from .town import Town

Post = Callable[[str, dict[str, Any]], Any]

CABS = 150
_JOBS_PER_S = 0.14  # Enough to keep most cabs busy, so that some jobs are held.
_PATIENCE_S, _PLAN_EVERY_S, _ADVISE_EVERY_S, _ANSWER_WITHIN_S = 900, 12, 60, 20
_SPEEDS_KM_PER_S = (16 / 3600, 26 / 3600)
_GPS_ERROR_KM = 0.004
_BUSY_AT_FIRST = 0.6
# Shares of jobs.
_DECLINED, _KNOWN_DESTINATIONS, _LAST_FARES = 0.04, 0.15, 0.03
# An idle cab's chances in each second.
_CRUISE_RATE, _BREAK_RATE, _SILENCE_RATE = 1 / 200, 1 / 6000, 1 / 8000
_PAUSE_S = 900


@dataclass
class _Job:
    job_id: str
    requested_at: float
    pickup_km: Floats
    excluded: list[str] = field(default_factory=list)


@dataclass
class _Cab:
    taxi_id: str
    point_km: Floats
    speed_km_per_s: float
    route: list[Floats] = field(default_factory=list)
    task: str = "idle"  # Or "called", "fetching", "hired", "last fare", "resting" or "silent".
    pause_ends_s: float = 0.0


class Shift:
    def __init__(self, town: Town, post: Post) -> None:
        self._town, self._post, self._random = town, post, np.random.default_rng(0)
        self._jobs: list[_Job] = []
        self._unanswered: list[tuple[float, _Cab, _Job]] = []
        self._job_numbers = count(1001)
        self._events: list[dict[str, Any]] = []
        self._cabs: dict[str, _Cab] = {}
        self._now_s = self._planned_s = self._advised_s = 0.0

    def advance(self, now_s: float, step_s: float) -> None:
        """Play the `step_s` seconds up to `now_s`, tell the service, and now and then ask it."""
        self._now_s = now_s
        if not self._cabs:
            self._sign_on()
        self._take_back_jobs()
        for cab in self._cabs.values():
            self._drive(cab, step_s)
            self._carry_on(cab, step_s)
            if cab.task != "silent":
                seen_km = cab.point_km + self._random.normal(0, _GPS_ERROR_KM, 2)
                self._tell("fix", cab, **self._town.position(seen_km))
        self._send_events()

        for _ in range(self._random.poisson(_JOBS_PER_S * step_s)):
            pickup_km = self._draw(self._town.demand)
            called_s = now_s - self._random.uniform(0, step_s)
            self._jobs.append(_Job(f"J{next(self._job_numbers)}", called_s, pickup_km))
        if now_s - self._planned_s >= _PLAN_EVERY_S:
            self._planned_s = now_s
            self._dispatch()
            self._send_events()
        if self._town.has_advice and now_s - self._advised_s >= _ADVISE_EVERY_S:
            self._advised_s = now_s
            self._advise()

    def _sign_on(self) -> None:
        for taxi_id in islice(chain(self._town.taxi_ids, map("demo {}".format, count(1))), CABS):
            speed = self._random.uniform(*_SPEEDS_KM_PER_S)
            cab = self._cabs[taxi_id] = _Cab(taxi_id, self._draw(self._town.demand), speed)
            if self._random.random() < _BUSY_AT_FIRST:
                self._pick_up(cab)
            else:
                self._tell("available", cab)

    def _drive(self, cab: _Cab, step_s: float) -> None:
        left_km = cab.speed_km_per_s * step_s * self._random.uniform(0.3, 1.7)
        while cab.route:
            ahead_km = cab.route[0] - cab.point_km
            if (length_km := np.hypot(*ahead_km)) > left_km:
                cab.point_km = cab.point_km + ahead_km * left_km / length_km
                return
            cab.point_km = cab.route.pop(0)
            left_km -= length_km

    def _carry_on(self, cab: _Cab, step_s: float) -> None:
        """What a cab does once it has got where it was going."""
        if cab.route or self._now_s < cab.pause_ends_s or cab.task == "called":
            return
        luck = self._random.random() / step_s
        if cab.task == "fetching":
            self._pick_up(cab)
        elif cab.task == "last fare":
            self._tell("trip_ended", cab)
            self._pause(cab, "resting")
        elif cab.task != "idle":
            self._tell("trip_ended" if cab.task == "hired" else "available", cab)
            cab.task = "idle"
        elif luck < _SILENCE_RATE:
            self._pause(cab, "silent")
        elif luck < _SILENCE_RATE + _BREAK_RATE:
            self._tell("unavailable", cab)
            self._pause(cab, "resting")
        elif luck < _CRUISE_RATE and not self._town.has_advice:
            cab.route = self._town.route(cab.point_km, self._draw(self._town.demand))

    def _pause(self, cab: _Cab, task: str) -> None:
        cab.task, cab.pause_ends_s = task, self._now_s + _PAUSE_S

    def _pick_up(self, cab: _Cab) -> None:
        end_km = self._draw(self._town.fares[self._town.place_near(cab.point_km)])
        cab.task, cab.route = "hired", self._town.route(cab.point_km, end_km)
        self._tell("trip_started", cab)
        if self._town.takes_destinations and self._random.random() < _KNOWN_DESTINATIONS:
            self._tell("destination_known", cab, **self._town.position(end_km))
        if self._random.random() < _LAST_FARES:
            cab.task = "last fare"
            self._tell("off_duty", cab)

    def _dispatch(self) -> None:
        waiting = [job for job in self._jobs if self._now_s - job.requested_at < _PATIENCE_S]
        jobs = [
            {"job_id": job.job_id, "requested_at": job.requested_at}
            | {"excluded": job.excluded or None, **self._town.position(job.pickup_km)}
            for job in waiting
        ]
        steps = self._post("/v1/assign", {"jobs": jobs, "now": self._now_s})["steps"]
        self._jobs = []
        for job, step in zip(waiting, steps, strict=True):
            if step["action"] != "send":
                self._jobs.append(job)
            elif cab := self._cabs.get(step["taxi_id"]):
                self._call(cab, job)
            else:  # A visitor has posted a cab of their own.
                job.excluded.append(step["taxi_id"])
                self._jobs.append(job)

    def _call(self, cab: _Cab, job: _Job) -> None:
        self._tell("sent", cab, job_id=job.job_id, **self._town.position(job.pickup_km))
        if cab.task == "idle" and self._random.random() >= _DECLINED:
            cab.task, cab.route = "fetching", self._town.route(cab.point_km, job.pickup_km)
        else:
            cab.task = "called" if cab.task == "idle" else cab.task
            self._unanswered.append((self._now_s + _ANSWER_WITHIN_S, cab, job))

    def _take_back_jobs(self) -> None:
        """A driver who declines is not asked again, and a silent one gets no other job either."""
        while self._unanswered and self._unanswered[0][0] <= self._now_s:
            _, cab, job = self._unanswered.pop(0)
            self._tell("released", cab, job_id=job.job_id)
            job.excluded.append(cab.taxi_id)
            self._jobs.append(job)
            if cab.task == "called":
                cab.task = "idle"
            elif cab.task == "silent":
                self._tell("unavailable", cab)
                self._pause(cab, "silent")  # Or it might be `available` in this same instant.

    def _advise(self) -> None:
        for advice in self._post("/v1/advise", {"now": self._now_s})["advice"]:
            cab = self._cabs.get(advice["taxi_id"])
            if cab and cab.task == "idle":
                goal_km = self._town.plane.to_km(
                    np.array([advice["longitude"], advice["latitude"]])
                )
                cab.route = self._town.route(cab.point_km, goal_km)

    def _draw(self, chances: Floats) -> Floats:
        point_km: Floats = self._random.choice(self._town.places_km, p=chances)
        return point_km

    def _tell(self, kind: str, cab: _Cab, **fields: Any) -> None:
        self._events.append({"type": kind, "taxi_id": cab.taxi_id, "time": self._now_s, **fields})

    def _send_events(self) -> None:
        events, self._events = self._events, []
        if events:
            self._post("/v1/events", {"events": events})
