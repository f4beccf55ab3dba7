"""Every cab's state and prediction, in columns that are kept from one query to the next.

A cab's row holds from its latest event before `now` until its next. Only the rows of cabs with
news, and those that `now` has left, are worked out again: the rest of a query is array arithmetic.
"""

from array import array
from collections.abc import Collection
from contextlib import AbstractContextManager
from math import nan
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core import status
from ..core.arrays import Floats, Ints, Objects
from ..core.fix_order import Point
from ..core.predictions import NUMBER_FIELDS, Predictions, mark_stale
from ..core.status import Problem
from ..core.trips import Trips
from ..dispatch.pickups import MEMORY_S
from ..engine.model import Distribution, Model
from .cab_log import CabLog, History
from .doubts import OFF_COURSE
from .duty import Ride
from .report import (
    EN_ROUTE,
    FACTS,
    NO_EXTRAS,
    OFF_DUTY,
    STALE,
    STATES,
    UNAVAILABLE,
    Extras,
    Reporter,
)
from .rules import Rules
from .track import NOWHERE

_ROWS_AT_ONCE = 256  # An event waits for no more than this many to be read.
_AS_OF = NUMBER_FIELDS.index("as_of")
# What a dispatcher said of a cab holds with its tracker off.
_WHEN_STALE = np.array(
    [s if s in (EN_ROUTE, UNAVAILABLE, OFF_DUTY) else STALE for s in range(len(STATES))]
)


class Scene(NamedTuple):
    """The cabs that have not expired, in order of taxi id."""

    rows: Ints
    states: Ints
    silent_s: Floats  # Since each one's last usable fix.


class CabTable:
    """For one model, and for as long as no cab is retired. It has one user at a time."""

    def __init__(self, model: Model, rules: Rules) -> None:
        self.model, self.rules = model, rules
        self._reporter = Reporter(model.spec.info.area, rules)
        self._logs: list[CabLog] = []
        self._row_of: dict[CabLog, int] = {}
        self._by_name: Ints = np.empty(0, np.int64)
        self.names: Objects = np.empty(0, object)
        self.facts = np.empty(0, FACTS)
        self.histories: list[History] = []
        self.extras: list[Extras] = []
        # For the cabs on a ride: what Predictions holds, and the fields of Distribution.
        self._numbers = np.empty((len(NUMBER_FIELDS), 0))
        self._trip_ids: Objects = np.empty(0, object)
        self._problems: Objects = np.empty(0, object)
        self._distribution = _Columns()

    def update(
        self, changed: Collection[CabLog], now_s: float, lock: AbstractContextManager[Any]
    ) -> None:
        """Bring the rows up to `now_s`. The logs are read under `lock`, and the model runs free."""
        row_of = self._row_of
        if newcomers := [log for log in changed if log not in row_of]:
            # In a fixed order, since a row's place in a batch can change its rounding.
            self._add(sorted(newcomers, key=attrgetter("name")))
        facts, logs, read = self.facts, self._logs, self._reporter.read
        is_due = (now_s < facts["since_s"]) | (facts["until_s"] <= now_s)
        is_due[np.fromiter(map(row_of.__getitem__, changed), np.int64)] = True
        due = is_due.nonzero()[0]
        for first in range(0, len(due), _ROWS_AT_ONCE):
            rows, rides, found = due[first : first + _ROWS_AT_ONCE], _Rides(), []
            with lock:
                for row in rows.tolist():
                    record, history, fixes, extras = read(log := logs[row], now_s)
                    self.histories[row], self.extras[row] = history, extras
                    found.append(record)
                    if ride := history.duty.ride:
                        rides.add(log, ride, fixes, extras.destination)
            facts[rows] = found
            if rides.heads:
                self._predict(self.on_rides(rows), rides.trips(self.model.takes_destinations))

    def scene(self, now_s: float) -> Scene:
        facts, expired_s = self.facts, now_s - self.rules.expire_after_s
        fresh_s = np.where(facts["fix_s"] > expired_s, facts["fix_s"], facts["marked_s"])
        # A ride is as fresh as its prediction, which passes over the fixes before its start.
        as_of = self._numbers[_AS_OF]
        ride_s = np.where(np.isnan(as_of), np.maximum(fresh_s, facts["marked_s"]), as_of)
        fresh_s = np.where(facts["is_on_ride"], ride_s, fresh_s)
        silent_s = now_s - fresh_s
        is_stale = (silent_s > self.rules.stale_after_s) | facts["is_end_lost"]
        states = np.where(is_stale, _WHEN_STALE[facts["state"]], facts["state"])
        rows = self.present(now_s)
        return Scene(rows, states[rows], silent_s[rows])

    def present(self, now_s: float) -> Ints:
        """The rows of the cabs that have not expired, in order of taxi id."""
        is_present = self.facts["since_s"] > now_s - self.rules.expire_after_s
        rows: Ints = self._by_name[is_present[self._by_name]]
        return rows

    def on_rides(self, rows: Ints) -> Ints:
        riding: Ints = rows[self.facts["is_on_ride"][rows]]
        return riding

    def predictions(self, rows: Ints, now_s: float) -> Predictions:
        """A copy of the answers in these rows, which are of cabs on a ride."""
        kept = self._problems[rows]
        problems = {place: kept[place] for place in kept.nonzero()[0].tolist()}
        answers = Predictions(self._numbers.take(rows, 1), {}, problems)
        answers.taxi_id, answers.trip_id = self.names[rows], self._trip_ids[rows]
        mark_stale(answers, now_s, self.rules.stale_after_s)
        return answers

    def distribution(self, rows: Ints) -> Distribution:
        if not self._distribution:
            return self.model.distribution([])[1]
        kept = map(self._distribution.get, Distribution._fields)
        return Distribution._make(None if each is None else each.take(rows, 0) for each in kept)

    def watched_s(self, rows: Ints, now_s: float) -> float:
        """How far back the fleet's events go, by a tenth of its cabs so that no stray counts."""
        firsts_s = np.sort(self.facts["first_s"][rows])
        first_s: float = firsts_s.item(len(rows) // 10) if len(rows) else now_s
        return min(now_s - first_s, self.rules.expire_after_s, MEMORY_S)

    def points(self, rows: Ints) -> Floats:
        return np.column_stack([self.facts["longitude"][rows], self.facts["latitude"][rows]])

    def _predict(self, rows: Ints, trips: Trips) -> None:
        answers, distribution = self.model.distribution(trips)
        self._numbers[:, rows] = answers.numbers
        self._trip_ids[rows] = trips.labels.get("trip_id")
        self._problems[rows] = None
        for place, row in enumerate(rows.tolist()):
            if place in answers.problems:
                self._problems[row] = answers.problems[place]
            elif (extras := self.extras[row]) is NO_EXTRAS:
                continue
            elif extras.lost_end:
                self._problems[row] = Problem(status.STALE, extras.lost_end)
            elif note := extras.troubles.get(OFF_COURSE) or answers.message[place]:
                self._problems[row] = Problem(status.OK, note)
        self._distribution.put(rows, distribution._asdict(), len(self.facts))

    def _add(self, logs: list[CabLog]) -> None:
        self._row_of.update(zip(logs, range(len(self._logs), 1 << 62), strict=False))
        self._logs += logs
        unread: list[Any] = [None] * len(logs)
        self.histories += unread
        self.extras += unread
        names = np.fromiter((log.name for log in logs), object, len(logs))
        self.names = np.concatenate([self.names, names])
        self.facts = np.concatenate([self.facts, np.zeros(len(logs), FACTS)])
        order = np.concatenate([self._by_name, np.arange(len(self._by_name), len(self.names))])
        self._by_name = order[self.names[order].argsort(kind="stable")]
        self._numbers = np.hstack([self._numbers, np.full((len(NUMBER_FIELDS), len(logs)), nan)])
        self._trip_ids = np.concatenate([self._trip_ids, np.empty(len(logs), object)])
        self._problems = np.concatenate([self._problems, np.empty(len(logs), object)])
        self._distribution.make_room(len(self.facts))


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


class _Rides:
    """Copies of the rides that need a new prediction."""

    def __init__(self) -> None:
        self.heads: list[tuple[Any, ...]] = []
        self._times, self._points = array("d"), array("d")

    def add(self, log: CabLog, ride: Ride, fixes: range, destination: Point | None) -> None:
        track, known = log.track, len(self._times)
        if track.has_blanks:
            times, points = track.columns(fixes)
            self._times.frombytes(times.tobytes())
            self._points.frombytes(points.tobytes())
        else:
            self._times += track.times[fixes.start : fixes.stop]
            self._points += track.points[2 * fixes.start : 2 * fixes.stop]
        length = len(self._times) - known
        self.heads.append((log.name, length, ride.start_s, ride.labels, destination))

    def trips(self, with_destinations: bool) -> Trips:
        names, lengths, starts_s, labels, destinations = zip(*self.heads, strict=True)
        given: dict[str, Any] = {
            field: [each.get(field) for each in labels] for field in set().union(*labels)
        }
        if with_destinations and any(destinations):
            given["destination"] = [point or NOWHERE for point in destinations]
        return Trips(
            np.frombuffer(self._points).reshape(-1, 2),
            np.fromiter(lengths, np.int64),
            times=np.frombuffer(self._times),
            start_time=np.fromiter(starts_s, np.float64),
            taxi_id=names,
            **given,
        )


def _blank(count: int, like: NDArray[Any]) -> NDArray[Any]:
    return np.full((count, *like.shape[1:]), None if like.dtype == object else nan, like.dtype)
