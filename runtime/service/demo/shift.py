"""Simulated cabs and customers, and a dispatcher that does as the plan says."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain, count, islice
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Floats
from .town import Town

Post = Callable[[str, dict[str, Any]], Any]

CABS = 150
_JOBS_PER_S = 0.17  # Enough to keep most cabs busy, so that some jobs are held.
_PATIENCE_S, _PLAN_EVERY_S = 900, 12
_SPEEDS_KM_PER_S = (18 / 3600, 32 / 3600)
_GPS_ERROR_KM = 0.004
_KNOWN_DESTINATIONS = 0.15
_BUSY_AT_FIRST = 0.6
# An idle cab's chances in each second.
_CRUISE_RATE, _BREAK_RATE, _SILENCE_RATE = 1 / 200, 1 / 6000, 1 / 5000
_PAUSE_S = 900


class _Job(NamedTuple):
    job_id: str
    requested_at: float
    pickup: int


@dataclass
class _Cab:
    taxi_id: str
    place: int  # The last that it passed.
    point_km: Floats
    speed_km_per_s: float
    route: list[int] = field(default_factory=list)
    task: str = "idle"  # Or "fetching", "hired", "resting" or "silent".
    pause_ends_s: float = 0.0


class Shift:
    def __init__(self, town: Town, post: Post) -> None:
        self._town, self._post, self._random = town, post, np.random.default_rng(0)
        self._jobs: dict[str, _Job] = {}
        self._job_numbers = count(1001)
        self._events: list[dict[str, Any]] = []
        self._cabs: dict[str, _Cab] = {}
        self._now_s = self._planned_s = 0.0

    def advance(self, now_s: float, step_s: float) -> None:
        """Play the `step_s` seconds up to `now_s`, tell the service, and now and then plan."""
        self._now_s = now_s
        if not self._cabs:
            self._sign_on()
        for cab in self._cabs.values():
            self._drive(cab, step_s)
            self._carry_on(cab, step_s)
            if cab.task != "silent":
                seen_km = cab.point_km + self._random.normal(0, _GPS_ERROR_KM, 2)
                self._tell("fix", cab, **self._town.position(seen_km))
        self._send_events()

        for _ in range(self._random.poisson(_JOBS_PER_S * step_s)):
            job = _Job(f"J{next(self._job_numbers)}", now_s, self._draw(self._town.demand))
            self._jobs[job.job_id] = job
        if now_s - self._planned_s >= _PLAN_EVERY_S:
            self._planned_s = now_s
            self._dispatch()
            self._send_events()

    def _sign_on(self) -> None:
        for taxi_id in islice(chain(self._town.taxi_ids, map("demo {}".format, count(1))), CABS):
            place, speed = self._draw(self._town.demand), self._random.uniform(*_SPEEDS_KM_PER_S)
            cab = self._cabs[taxi_id] = _Cab(taxi_id, place, self._town.places_km[place], speed)
            if self._random.random() < _BUSY_AT_FIRST:
                self._pick_up(cab)
            else:
                self._tell("available", cab)

    def _drive(self, cab: _Cab, step_s: float) -> None:
        left_km = cab.speed_km_per_s * step_s * self._random.uniform(0.3, 1.7)
        while cab.route:
            ahead_km = self._town.places_km[cab.route[0]] - cab.point_km
            if (length_km := np.hypot(*ahead_km)) > left_km:
                cab.point_km = cab.point_km + ahead_km * left_km / length_km
                return
            cab.point_km, cab.place = cab.point_km + ahead_km, cab.route.pop(0)
            left_km -= length_km

    def _carry_on(self, cab: _Cab, step_s: float) -> None:
        """What a cab does once it has got where it was going."""
        if cab.route or self._now_s < cab.pause_ends_s:
            return
        luck = self._random.random() / step_s
        if cab.task == "fetching":
            self._pick_up(cab)
        elif cab.task != "idle":
            self._tell("trip_ended" if cab.task == "hired" else "available", cab)
            cab.task = "idle"
        elif luck < _SILENCE_RATE:
            cab.task, cab.pause_ends_s = "silent", self._now_s + _PAUSE_S
        elif luck < _SILENCE_RATE + _BREAK_RATE:
            cab.task, cab.pause_ends_s = "resting", self._now_s + _PAUSE_S
            self._tell("unavailable", cab)
        elif luck < _CRUISE_RATE:
            cab.route = self._town.route(cab.place, self._draw(self._town.demand))

    def _pick_up(self, cab: _Cab) -> None:
        end = self._draw(self._town.fares[cab.place])
        cab.task, cab.route = "hired", self._town.route(cab.place, end)
        self._tell("trip_started", cab)
        if self._town.takes_destinations and self._random.random() < _KNOWN_DESTINATIONS:
            self._tell("destination_known", cab, **self._town.position(self._town.places_km[end]))

    def _dispatch(self) -> None:
        waiting = [j for j in self._jobs.values() if self._now_s - j.requested_at < _PATIENCE_S]
        self._jobs = {job.job_id: job for job in waiting}
        jobs = [
            {"job_id": job.job_id, "requested_at": job.requested_at}
            | self._town.position(self._town.places_km[job.pickup])
            for job in waiting
        ]
        for step in self._post("/v1/assign", {"jobs": jobs, "now": self._now_s})["steps"]:
            # A cab whose tracker is off gets no call, and a visitor may have posted cabs of theirs.
            cab = self._cabs.get(step["taxi_id"])
            if step["action"] == "send" and cab and cab.task == "idle":
                turn = cab.route[:1]  # It finishes the street that it is in.
                pickup = self._jobs.pop(step["job_id"]).pickup
                cab.route = turn + self._town.route(turn[0] if turn else cab.place, pickup)
                cab.task, place = "fetching", self._town.position(self._town.places_km[pickup])
                self._tell("sent", cab, job_id=step["job_id"], **place)

    def _draw(self, chances: Floats) -> int:
        return int(self._random.choice(len(chances), p=chances))

    def _tell(self, kind: str, cab: _Cab, **fields: Any) -> None:
        self._events.append({"type": kind, "taxi_id": cab.taxi_id, "time": self._now_s, **fields})

    def _send_events(self) -> None:
        events, self._events = self._events, []
        if events:
            self._post("/v1/events", {"events": events})
