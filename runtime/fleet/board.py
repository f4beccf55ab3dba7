"""Every cab's state and prediction, in columns that are kept from one query to the next.

A cab's row holds from its latest event before `now` until its next. Only the rows of cabs with
news, and those that `now` has left, are worked out again: the rest of a query is array arithmetic.
"""

from array import array
from bisect import bisect_right
from collections.abc import Iterable
from math import inf, nan
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core import status
from ..core.arrays import Floats, Ints, Objects
from ..core.predictions import NUMBER_FIELDS, Predictions, mark_stale
from ..core.trips import Trips
from ..engine.loop import Trace
from ..engine.model import Distribution, Model
from .cab_log import CabLog
from .duty import Ride, doubt_about
from .rules import Rules

STATES = ("busy", "idle", "unavailable", "stale", "unknown")
BUSY, IDLE, UNAVAILABLE, STALE, UNKNOWN = range(len(STATES))

_ANSWER_FIELDS = (*NUMBER_FIELDS, "status", "message")
_NOWHERE = (nan, nan)
_ROW = np.dtype(
    [
        ("since_s", "f8"),
        ("until_s", "f8"),
        ("marked_s", "f8"),
        ("fix_s", "f8"),
        ("longitude", "f8"),
        ("latitude", "f8"),
        ("state", "i8"),  # Were the cab fresh.
        ("is_on_ride", "?"),
        ("is_in_doubt", "?"),
    ],
    align=True,
)


class News(NamedTuple):
    """The rides that need a new prediction. It shares nothing with the logs."""

    rows: Ints
    trips: Trips


class Scene(NamedTuple):
    """The cabs that have not expired, in order of taxi id."""

    rows: Ints
    states: Ints
    fresh_s: Floats


class Board:
    """For one model, and for the logs of one round. It has one user at a time."""

    def __init__(self, model: Model, rules: Rules) -> None:
        self.model, self._rules, self._trace = model, rules, Trace(model.spec.info.area, 1)
        self._logs: list[CabLog] = []
        self._row_of: dict[CabLog, int] = {}
        self._by_name: Ints = np.empty(0, np.int64)
        self.names: Objects = np.empty(0, object)
        self.cabs = np.empty(0, _ROW)
        self.rides: list[Ride | None] = []
        self._doubts: list[str | None] = []
        # For the cabs on a ride, the fields of Predictions and of Distribution.
        self._answers, self._distribution = _Columns(), _Columns()

    def read(self, changed: Iterable[CabLog], now_s: float) -> News | None:
        """Bring the rows up to `now_s`, but for their predictions. This needs the logs' lock."""
        row_of = self._row_of
        if newcomers := [log for log in changed if log not in row_of]:
            # In a fixed order, since a row's place in a batch can change its rounding.
            self._add(sorted(newcomers, key=attrgetter("name")))
        self.cabs["until_s"][[row_of[log] for log in changed]] = -inf
        rows = np.flatnonzero((now_s < self.cabs["since_s"]) | (self.cabs["until_s"] <= now_s))
        if not len(rows):
            return None

        columns = _TripColumns(self.model.takes_destinations)
        self.cabs[rows] = [self._read_one(row, now_s, columns) for row in rows.tolist()]
        return News(rows[self.cabs["is_on_ride"][rows]], columns.trips()) if columns.rows else None

    def predict(self, news: News) -> None:
        answers, distribution = self.model.distribution(news.trips)
        found = {name: getattr(answers, name) for name in _ANSWER_FIELDS}
        found["trip_id"] = news.trips.labels.get("trip_id")
        self._answers.put(news.rows, found, len(self.cabs))
        self._distribution.put(news.rows, distribution._asdict(), len(self.cabs))

    def scene(self, now_s: float) -> Scene:
        cabs, expired_s = self.cabs, now_s - self._rules.expire_after_s
        fresh_s = np.where(cabs["fix_s"] > expired_s, cabs["fix_s"], cabs["marked_s"])
        if self._answers:
            # A ride is as fresh as its prediction, which passes over the fixes before its start.
            as_of = self._answers["as_of"][: len(cabs)]
            ride_s = np.where(np.isnan(as_of), np.maximum(fresh_s, cabs["marked_s"]), as_of)
            fresh_s = np.where(cabs["is_on_ride"], ride_s, fresh_s)
        is_stale = (now_s - fresh_s > self._rules.stale_after_s) | cabs["is_in_doubt"]
        states = np.where(is_stale & (cabs["state"] != UNAVAILABLE), STALE, cabs["state"])
        rows = self._by_name[cabs["since_s"][self._by_name] > expired_s]
        return Scene(rows, states[rows], fresh_s[rows])

    def predictions(self, rows: Ints, now_s: float) -> Predictions:
        """A copy of the answers in these rows, which are of cabs on a ride."""
        answers = Predictions(np.empty((len(NUMBER_FIELDS), len(rows))), {}, {})
        answers.taxi_id = self.names[rows]
        for name, column in self._answers.items():
            setattr(answers, name, column[rows])
        mark_stale(answers, now_s, self._rules.stale_after_s)
        for place in np.flatnonzero(self.cabs["is_in_doubt"][rows]).tolist():
            if answers.status[place] == status.OK:
                answers.status[place] = status.STALE
                answers.message[place] = self._doubts[rows[place]]
        return answers

    def distribution(self, rows: Ints) -> Distribution:
        if not self._answers:
            return self.model.distribution([])[1]
        kept = map(self._distribution.get, Distribution._fields)
        return Distribution._make(None if each is None else each.take(rows, 0) for each in kept)

    def points(self, rows: Ints) -> Floats:
        return np.column_stack([self.cabs["longitude"][rows], self.cabs["latitude"][rows]])

    def why_stale(self, row: int, silent_s: float) -> str | None:
        if silent_s <= self._rules.stale_after_s:
            return self._doubts[row]
        return f"no usable fix for {silent_s:.0f} s" if silent_s < inf else "no usable fix"

    def _read_one(self, row: int, now_s: float, columns: "_TripColumns") -> tuple[Any, ...]:
        """A record of _ROW. The cab's ride, if it is on one, joins `columns`."""
        log, rules = self._logs[row], self._rules
        duty, until_s, _ = log.history(now_s, rules)
        track, since_s = log.track, duty.since_s
        times = track.times
        stop = bisect_right(times, now_s)
        if stop and times[stop - 1] > since_s:
            since_s = times[stop - 1]
        if stop < len(times) and times[stop] < until_s:
            until_s = times[stop]
        fix = track.last_believed(stop, self._trace, rules.expire_after_s)

        state, doubt = IDLE if duty.is_known else UNKNOWN, None
        if ride := duty.ride:
            fixes = track.rows(ride.start_s, now_s)
            state, doubt = BUSY, doubt_about(ride, track, fixes)
            columns.add(log, ride, fixes, duty.destination)
        if duty.is_unavailable:
            state = UNAVAILABLE
        self.rides[row], self._doubts[row] = ride, doubt
        return since_s, until_s, duty.marked_s, *fix, state, ride is not None, doubt is not None

    def _add(self, logs: list[CabLog]) -> None:
        self._row_of.update(zip(logs, range(len(self._logs), 1 << 62), strict=False))
        self._logs += logs
        self.rides += [None] * len(logs)
        self._doubts += [None] * len(logs)
        names = np.fromiter((log.name for log in logs), object, len(logs))
        self.names = np.concatenate([self.names, names])
        self.cabs = np.concatenate([self.cabs, np.zeros(len(logs), _ROW)])
        order = np.concatenate([self._by_name, np.arange(len(self._by_name), len(self.names))])
        self._by_name = order[self.names[order].argsort(kind="stable")]
        self._answers.make_room(len(self.cabs))
        self._distribution.make_room(len(self.cabs))


class _Columns(dict[str, NDArray[Any]]):
    """Arrays with a row for each cab, and some to spare. Each is made when it is first needed."""

    def put(self, rows: Ints, found: dict[str, Any], cabs: int) -> None:
        for name, values in found.items():
            if values is not None and name not in self:
                self[name] = _blank(cabs, values)
            if (kept := self.get(name)) is not None:
                kept[rows] = _blank(1, kept) if values is None else values

    def make_room(self, cabs: int) -> None:
        for name, kept in self.items():
            if len(kept) < cabs:
                self[name] = np.concatenate([kept, _blank(cabs + cabs // 4 - len(kept), kept)])


class _TripColumns:
    def __init__(self, with_destinations: bool) -> None:
        self.rows: list[tuple[Any, ...]] = []
        self._with_destinations = with_destinations
        self._times, self._points = array("d"), array("d")

    def add(
        self, log: CabLog, ride: Ride, fixes: range, destination: tuple[float, float] | None
    ) -> None:
        first, stop, track = fixes.start, fixes.stop, log.track
        self._times += track.times[first:stop]
        self._points += track.points[2 * first : 2 * stop]
        self.rows.append((log.name, stop - first, *ride, destination))

    def trips(self) -> Trips:
        names, lengths, starts_s, labels, destinations = zip(*self.rows, strict=True)
        given: dict[str, Any] = {
            field: [each.get(field) for each in labels] for field in set().union(*labels)
        }
        if self._with_destinations and any(destinations):
            given["destination"] = [point or _NOWHERE for point in destinations]
        return Trips(
            np.frombuffer(self._points).reshape(-1, 2),
            lengths,
            times=np.frombuffer(self._times),
            start_time=starts_s,
            taxi_id=names,
            **given,
        )


def _blank(count: int, like: NDArray[Any]) -> NDArray[Any]:
    return np.full((count, *like.shape[1:]), None if like.dtype == object else nan, like.dtype)
