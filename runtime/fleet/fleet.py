"""The live state of a fleet, built from events in whatever order they arrive."""

import math
import threading
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..core.clock import Instant, required_seconds
from ..core.errors import InputError
from ..core.geo import position
from ..core.ids import Id, id_text
from ..core.predictions import Predictions, mark_stale
from ..core.trips import LABEL_FIELDS, MAX_FIXES, Trips
from ..dispatch.forecast import Forecast
from ..engine.stray_fixes import WILD_BEYOND_KM
from ..predictor import Predictor

_MAX_MARKS = 1024

BUSY, IDLE, STALE, UNKNOWN = "busy", "idle", "stale", "unknown"


class _Mark(NamedTuple):
    """The start or the end of a trip. Of two in the same second, the start is the later."""

    time_s: float
    is_start: bool


_NO_MARK = _Mark(-math.inf, is_start=False)


@dataclass
class _Cab:
    """What has been heard from one cab. Its fixes are in order of time."""

    marks: dict[_Mark, dict[str, Id]] = field(default_factory=dict)  # With the trip's ids.
    # Flat arrays can be joined into columns with no work for each fix.
    times: "array[float]" = field(default_factory=lambda: array("d"))
    points: "array[float]" = field(default_factory=lambda: array("d"))

    def add_mark(self, mark: _Mark, labels: dict[str, Id]) -> None:
        self.marks.setdefault(mark, {}).update(labels)
        if len(self.marks) > _MAX_MARKS:
            del self.marks[min(self.marks)]

    def add_fix(self, time_s: float, point: tuple[float, float]) -> None:
        place = bisect_left(self.times, time_s)
        if place < len(self.times) and self.times[place] == time_s:
            # The same choice whichever of the two came first.
            self.points[2 * place : 2 * place + 2] = array("d", max(point, self.point(place)))
            return
        self.times.insert(place, time_s)
        self.points[2 * place : 2 * place] = array("d", point)
        self._drop_fixes(len(self.times) - MAX_FIXES)

    def point(self, place: int) -> tuple[float, float]:
        return self.points[2 * place], self.points[2 * place + 1]

    def mark_at(self, now_s: float) -> _Mark:
        return max((mark for mark in self.marks if mark.time_s <= now_s), default=_NO_MARK)

    def fixes_between(self, first_s: float, last_s: float) -> range:
        return range(bisect_left(self.times, first_s), bisect_right(self.times, last_s))

    def forget_before(self, *, marks_s: float, fixes_s: float) -> None:
        self.marks = {mark: ids for mark, ids in self.marks.items() if mark.time_s >= marks_s}
        self._drop_fixes(bisect_left(self.times, fixes_s))

    def _drop_fixes(self, count: int) -> None:
        if count > 0:
            del self.times[:count], self.points[: 2 * count]


class _View(NamedTuple):
    """One cab at one instant."""

    name: str
    cab: _Cab
    mark: _Mark
    fixes: range
    state: str


class Fleet:
    """Takes events as they come and answers for every cab at once. Threads may share it.

    Time only ever comes from the caller. A cab with no fix for `stale_after_s` is stale, and one
    not heard from for `expire_after_s` is forgotten at the next query.
    """

    def __init__(
        self,
        predictor: Predictor,
        *,
        stale_after_s: float = 300.0,
        expire_after_s: float = 3600.0,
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
            self._cab(taxi_id).add_mark(_Mark(time_s, is_start=True), given)

    def fix(self, taxi_id: Id, *, time: Instant, latitude: float, longitude: float) -> None:
        """A cab first seen here is "unknown", and in no answer, until its trip starts or ends."""
        time_s, point = required_seconds(time), position(longitude=longitude, latitude=latitude)
        with self._lock:
            self._cab(taxi_id).add_fix(time_s, point)

    def trip_ended(self, taxi_id: Id, *, time: Instant) -> None:
        """The cab is idle from `time` on. This also announces a cab that has had no trip yet."""
        time_s = required_seconds(time)
        with self._lock:
            self._cab(taxi_id).add_mark(_Mark(time_s, is_start=False), {})

    def states(self, *, now: Instant) -> dict[str, str]:
        """Each cab as "busy", "idle", "stale" or "unknown"."""
        now_s = required_seconds(now)
        with self._lock:
            return {view.name: view.state for view in self._views(now_s)}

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

    def _views(self, now_s: float) -> Iterator[_View]:
        """Each cab that has not expired. What no later query can need is dropped on the way."""
        oldest_s = now_s - self._expire_after_s
        for name, cab in sorted(self._cabs.items()):
            mark = cab.mark_at(now_s)
            if mark.time_s <= oldest_s and not cab.fixes_between(oldest_s, now_s):
                cab.forget_before(marks_s=now_s, fixes_s=now_s)
                if not (cab.marks or cab.times):
                    del self._cabs[name]
                continue
            # A cab off a trip keeps its recent fixes, since the next start may arrive late.
            first_s = mark.time_s if mark.is_start else oldest_s
            cab.forget_before(marks_s=mark.time_s, fixes_s=first_s)
            fixes = cab.fixes_between(first_s, now_s)
            state = BUSY if mark.is_start else UNKNOWN if mark is _NO_MARK else IDLE
            if now_s - (cab.times[fixes[-1]] if fixes else mark.time_s) > self._stale_after_s:
                state = STALE
            yield _View(name, cab, mark, fixes, state)

    def _snapshot(self, now_s: float) -> tuple[Trips, dict[str, tuple[float, float]]]:
        """The trips under way, and where each idle cab is."""
        reach = self._predictor.info.area.grown(WILD_BEYOND_KM)
        idle: dict[str, tuple[float, float]] = {}
        times, points, lengths, start_times = array("d"), array("d"), [], []
        labels: dict[str, Any] = {name: [] for name in LABEL_FIELDS}
        with self._lock:
            for name, cab, mark, fixes, state in self._views(now_s):
                if mark.is_start:
                    times += cab.times[fixes.start : fixes.stop]
                    points += cab.points[2 * fixes.start : 2 * fixes.stop]
                    lengths.append(len(fixes))
                    start_times.append(mark.time_s)
                    for field_name, column in labels.items():
                        column.append(cab.marks[mark].get(field_name))
                elif state == IDLE:
                    latest_first = map(cab.point, reversed(fixes))
                    if point := next(filter(reach.holds_one, latest_first), None):
                        idle[name] = point
        pairs = np.asarray(points).reshape(-1, 2)
        return Trips(pairs, lengths, times=times, start_time=start_times, **labels), idle
