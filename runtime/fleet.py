"""The live state of a fleet, built from events in whatever order they arrive."""

import math
import threading
from array import array
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .clock import Instant, required_seconds
from .errors import InputError
from .forecast import Forecast
from .geo import position
from .ids import Id, id_text
from .predictions import Predictions, mark_stale
from .predictor import Predictor
from .trips import LABEL_FIELDS, MAX_FIXES, Trips

STALE_AFTER_S = 300.0
EXPIRE_AFTER_S = 3600.0
# Enough for a trip's start to arrive well after its first fixes.
_FIXES_KEPT_WHEN_NOT_BUSY = 1024

BUSY, IDLE, STALE, UNKNOWN = "busy", "idle", "stale", "unknown"


@dataclass
class _Cab:
    started_s: float = -math.inf
    ended_s: float = -math.inf
    labels: dict[str, Id] = field(default_factory=dict)
    # Sorted by time. Flat arrays can be joined into columns with no work for each fix.
    times: "array[float]" = field(default_factory=lambda: array("d"))
    points: "array[float]" = field(default_factory=lambda: array("d"))

    @property
    def busy(self) -> bool:
        # On a tie, one trip has ended and the next begun in the same second.
        return self.started_s >= max(self.ended_s, 0)

    def add_fix(self, time_s: float, point: tuple[float, float]) -> None:
        place = bisect_left(self.times, time_s)
        if place < len(self.times) and self.times[place] == time_s:
            # The same choice whichever of the two came first.
            point = max(point, (self.points[2 * place], self.points[2 * place + 1]))
            self.points[2 * place : 2 * place + 2] = array("d", point)
            return
        self.times.insert(place, time_s)
        self.points[2 * place : 2 * place] = array("d", point)
        if len(self.times) > (MAX_FIXES if self.busy else _FIXES_KEPT_WHEN_NOT_BUSY):
            del self.times[0], self.points[:2]

    def forget_before(self, time_s: float) -> None:
        """Drop earlier fixes, but for the one that says where the cab was then."""
        count = max(bisect_left(self.times, time_s) - 1, 0)
        del self.times[:count], self.points[: 2 * count]

    def last_fix_s(self, now_s: float) -> float:
        seen = bisect_right(self.times, now_s)
        return self.times[seen - 1] if seen else -math.inf

    def last_heard_s(self) -> float:
        return max(self.started_s, self.ended_s, *self.times[-1:])


class Fleet:
    """Takes events as they come and answers for every cab at once. Threads may share it.

    Time only ever comes from the caller. A cab with no fix for `stale_after_s` is stale, and one
    not heard from for `expire_after_s` is forgotten at the next query.
    """

    def __init__(
        self,
        predictor: Predictor,
        *,
        stale_after_s: float = STALE_AFTER_S,
        expire_after_s: float = EXPIRE_AFTER_S,
    ) -> None:
        if not 0 < stale_after_s <= expire_after_s:
            raise InputError("stale_after_s must be above 0, and at most expire_after_s")
        self._predictor = predictor
        self._stale_after_s, self._expire_after_s = stale_after_s, expire_after_s
        self._cabs: dict[str, _Cab] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._cabs)

    def trip_started(
        self,
        taxi_id: Id,
        *,
        time: Instant,
        trip_id: Id = None,
        call_type: Id = None,
        caller_id: Id = None,
        stand_id: Id = None,
        day_type: Id = None,
    ) -> None:
        """The cab's trace is its fixes from `time` on, including any that have already come."""
        time_s = required_seconds(time)
        values = (trip_id, taxi_id, call_type, caller_id, stand_id, day_type)
        given: dict[str, Id] = {
            k: v for k, v in zip(LABEL_FIELDS, values, strict=True) if v is not None
        }
        with self._lock:
            cab = self._cab(taxi_id)
            if time_s >= cab.started_s:
                cab.labels = cab.labels | given if time_s == cab.started_s else given
                cab.started_s = time_s
                cab.forget_before(time_s)

    def fix(self, taxi_id: Id, *, time: Instant, latitude: float, longitude: float) -> None:
        """A cab first seen here is "unknown", and in no answer, until its trip starts or ends."""
        time_s, point = required_seconds(time), position(longitude=longitude, latitude=latitude)
        with self._lock:
            self._cab(taxi_id).add_fix(time_s, point)

    def trip_ended(self, taxi_id: Id, *, time: Instant) -> None:
        """The cab is idle from `time` on. This also announces a cab that has had no trip yet."""
        time_s = required_seconds(time)
        with self._lock:
            cab = self._cab(taxi_id)
            cab.ended_s = max(cab.ended_s, time_s)
            if not cab.busy:
                cab.forget_before(cab.ended_s)

    def states(self, *, now: Instant) -> dict[str, str]:
        """Each cab as "busy", "idle", "stale" or "unknown"."""
        now_s = required_seconds(now)
        with self._lock:
            return {name: self._state(cab, now_s) for name, cab in self._living(now_s)}

    def predict(self, *, now: Instant) -> Predictions:
        """Answer every cab that is on a trip, from its fixes up to `now`, in order of taxi id."""
        now_s = required_seconds(now)
        predictions = self._predictor.predict_batch(self._snapshot(now_s)[0])
        mark_stale(predictions, now_s, self._stale_after_s)
        return predictions

    def forecast(self, *, now: Instant) -> Forecast:
        """`predict`, with dispatch queries that count from `now` and include the idle cabs."""
        now_s = required_seconds(now)
        trips, idle = self._snapshot(now_s)
        forecast = self._predictor.forecast(trips, now=now_s, idle=idle)
        mark_stale(forecast.predictions, now_s, self._stale_after_s)
        return forecast

    def _cab(self, taxi_id: Id) -> _Cab:
        name = id_text(taxi_id)
        if name is None:
            raise InputError("an event needs a taxi id")
        return self._cabs.get(name) or self._cabs.setdefault(name, _Cab())

    def _living(self, now_s: float) -> list[tuple[str, _Cab]]:
        oldest_s = now_s - self._expire_after_s
        self._cabs = {k: cab for k, cab in self._cabs.items() if cab.last_heard_s() >= oldest_s}
        return sorted(self._cabs.items())

    def _state(self, cab: _Cab, now_s: float) -> str:
        heard_s = max(cab.last_fix_s(now_s), cab.started_s if cab.busy else -math.inf)
        if now_s - heard_s > self._stale_after_s:
            return STALE
        return BUSY if cab.busy else IDLE if cab.ended_s >= 0 else UNKNOWN

    def _snapshot(self, now_s: float) -> tuple[Trips, dict[str, "array[float]"]]:
        busy: list[_Cab] = []
        idle: dict[str, array[float]] = {}
        times, points, lengths = array("d"), array("d"), []
        with self._lock:
            for name, cab in self._living(now_s):
                stop = bisect_right(cab.times, now_s)
                if cab.busy:
                    first = min(bisect_left(cab.times, cab.started_s), stop)
                    busy.append(cab)
                    times += cab.times[first:stop]
                    points += cab.points[2 * first : 2 * stop]
                    lengths.append(stop - first)
                elif self._state(cab, now_s) == IDLE:
                    idle[name] = cab.points[2 * stop - 2 : 2 * stop]
            labels: dict[str, Any] = {
                name: [cab.labels.get(name) for cab in busy] for name in LABEL_FIELDS
            }
            start_times = [cab.started_s for cab in busy]
        pairs = np.asarray(points).reshape(-1, 2)
        return Trips(pairs, lengths, times=times, start_time=start_times, **labels), idle
