"""The live state of a fleet, built from events in whatever order they arrive."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import inf
from typing import Any, Self, TypeVar

import numpy as np

from ..core.arrays import Ints
from ..core.clock import LATEST_S, Instant, required_seconds
from ..core.errors import DropoffError, InputError
from ..core.fix_order import Point
from ..core.geo import position
from ..core.ids import Id, id_text
from ..core.predictions import Prediction, Predictions
from ..core.status import BadTripError
from ..core.trips import Trip
from ..dispatch.forecast import Forecast
from ..engine.loop import Trace
from ..engine.model import Model
from ..predictor import Predictor, model_of
from . import duty, outcomes
from .board import IDLE, STALE, STATES, UNAVAILABLE, Board, Scene
from .cab_log import CabLog
from .duty import Mark
from .outcomes import FleetStats
from .roster import Roster
from .rules import Rules
from .snapshot import decode, encode
from .track import HIRED, NO_FLAG, VACANT

_FLAGS = {False: VACANT, True: HIRED}
_STATE_NAMES = np.array(STATES, object)
_Number = TypeVar("_Number", int, float)


@dataclass(slots=True)
class Cab:
    """One cab at one instant. The position is that of its last usable fix, taken at `as_of`."""

    taxi_id: str
    state: str
    latitude: float | None
    longitude: float | None
    as_of: float | None
    message: str | None
    prediction: Prediction | None


class Fleet:
    """Takes events as they come and answers for every cab at once. Threads may share it.

    Time only ever comes from the caller. A cab with no fix for `stale_after_s` is stale, and one
    not heard from for `expire_after_s` is left out. No query changes the answer to a later one.
    """

    def __init__(
        self,
        predictor: Predictor,
        *,
        stale_after_s: float = 300.0,
        expire_after_s: float = 3600.0,
        max_cabs: int = 100_000,
        keep_flickers: bool = False,
    ) -> None:
        self._predictor = predictor
        rules = Rules(
            _setting("stale_after_s", stale_after_s, float),
            _setting("expire_after_s", expire_after_s, float),
            _setting("max_cabs", max_cabs, int),
            bool(keep_flickers),
        )
        self._roster = Roster(rules)
        self._board: Board | None = None
        self._asked_s = -inf
        # Events wait for the roster's lock alone, so they go on while the model runs.
        self._roster_lock, self._board_lock = threading.Lock(), threading.Lock()

    @classmethod
    def restore(
        cls, snapshot: bytes, predictor: Predictor, *, stale_after_s: float | None = None
    ) -> Self:
        """The fleet that made a snapshot, with its settings unless one is given, on any model."""
        fleet = cls(predictor)
        fleet._roster, fleet._asked_s = decode(snapshot)
        if stale_after_s is not None:
            stale_after_s = _setting("stale_after_s", stale_after_s, float)
            fleet._roster.rules = replace(fleet._roster.rules, stale_after_s=stale_after_s)
        return fleet

    def snapshot(self) -> bytes:
        """All that the fleet knows, in a format that later releases will read."""
        with self._roster_lock:
            return encode(self._roster, self._asked_s)

    def __len__(self) -> int:
        """The cabs that had not expired at the latest query."""
        with self._roster_lock:
            return self._roster.count(self._asked_s)

    # Events

    def fix(
        self,
        taxi_id: Id,
        *,
        time: Instant,
        latitude: float,
        longitude: float,
        occupied: bool | None = None,
    ) -> None:
        """A position. With `occupied`, the meter's flag, fixes also start and end trips."""
        roster, area = self._roster, self._predictor.info.area
        with self._roster_lock:
            # Nearly every event is a fix, so plain values skip the calls that check and tidy.
            try:
                if (type(time) is float or type(time) is int) and 0 <= time <= LATEST_S:
                    time_s = float(time)
                else:
                    time_s = required_seconds(time)
                point = position(longitude=longitude, latitude=latitude)
                flag = NO_FLAG if occupied is None else _flag(occupied)
                if type(taxi_id) is not str or taxi_id not in roster.logs:
                    taxi_id = _name(taxi_id)
                log = roster.log_for(taxi_id, time_s, area)
            except InputError:
                roster.refused += 1
                raise
            log.add_fix(time_s, point, flag, area, roster.rules)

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
        given = {
            "trip_id": trip_id,
            "call_type": call_type,
            "caller_id": caller_id,
            "stand_id": stand_id,
            "day_type": day_type,
        }
        labels = {field: text for field, value in given.items() if (text := id_text(value))}
        with self._event():
            self._mark(taxi_id, time, duty.START, labels.get("trip_id"), labels)

    def trip_ended(self, taxi_id: Id, *, time: Instant, trip_id: Id = None) -> None:
        """The cab is idle from `time` on, unless its trip has another `trip_id`.

        This also announces a cab that has had no trip yet.
        """
        with self._event():
            self._mark(taxi_id, time, duty.END, id_text(trip_id))

    def destination_known(
        self, taxi_id: Id, *, time: Instant, latitude: float, longitude: float
    ) -> None:
        """Where the trip under way ends, or the one that an unavailable cab is about to start."""
        with self._event():
            point = position(longitude=longitude, latitude=latitude)
            _check_destination(model_of(self._predictor), point)
            self._mark(taxi_id, time, duty.DESTINATION, detail=point)

    def unavailable(self, taxi_id: Id, *, time: Instant) -> None:
        """The cab is offered no job until `available`, or until its own trip starts or ends."""
        with self._event():
            self._mark(taxi_id, time, duty.UNAVAILABLE)

    def available(self, taxi_id: Id, *, time: Instant) -> None:
        """The cab may be offered jobs again. Unless it is on a trip, it is idle."""
        with self._event():
            self._mark(taxi_id, time, duty.AVAILABLE)

    # Queries

    def states(self, *, now: Instant) -> dict[str, str]:
        """Each cab as "busy", "idle", "unavailable", "stale" or "unknown"."""
        with self._looking(required_seconds(now)) as (board, scene):
            names, states = board.names[scene.rows], _STATE_NAMES[scene.states]
        return dict(zip(names.tolist(), states.tolist(), strict=True))

    def predict(self, *, now: Instant) -> Predictions:
        """Answer every cab that is on a trip, from its fixes up to `now`, in order of taxi id."""
        now_s = required_seconds(now)
        with self._looking(now_s) as (board, scene):
            return board.predictions(_on_rides(board, scene), now_s)

    def forecast(self, *, now: Instant) -> Forecast:
        """`predict`, with dispatch queries that count from `now` and include the idle cabs."""
        now_s = required_seconds(now)
        with self._looking(now_s) as (board, scene):
            busy, idle = _on_rides(board, scene), scene.rows[scene.states == IDLE]
            idle = idle[board.cabs["fix_s"][idle] > now_s - self._roster.rules.expire_after_s]
            return Forecast(
                board.model,
                board.predictions(busy, now_s),
                board.distribution(busy),
                now_s=now_s,
                idle_ids=board.names[idle],
                idle_points=board.points(idle),
                offered=board.cabs["state"][busy] != UNAVAILABLE,
            )

    def cabs(self, *, now: Instant) -> list[Cab]:
        """Every cab with its state, position and prediction, in order of taxi id."""
        now_s = required_seconds(now)
        with self._looking(now_s) as (board, scene):
            answers = iter(board.predictions(_on_rides(board, scene), now_s))
            facts = board.cabs[["latitude", "longitude", "fix_s", "is_on_ride"]][scene.rows]
            cabs = []
            for row, state, fresh_s, (*fix, is_on_ride) in zip(
                *(column.tolist() for column in (*scene, facts)), strict=True
            ):
                latitude, longitude, as_of = fix if fix[-1] > -inf else (None, None, None)
                message = board.why_stale(row, now_s - fresh_s) if state == STALE else None
                answer = next(answers) if is_on_ride else None
                name = board.names[row]
                cabs.append(Cab(name, STATES[state], latitude, longitude, as_of, message, answer))
            return cabs

    def trip(self, taxi_id: Id, *, now: Instant) -> Trip | None:
        """The trip that a cab is on, with its fixes up to `now`."""
        now_s, rules = required_seconds(now), self._roster.rules
        with self._roster_lock:
            log = self._roster.logs.get(id_text(taxi_id) or "")
            if log is None or log.latest_s(now_s) <= now_s - rules.expire_after_s:
                return None
            current = log.history(now_s, rules).duty
            if current.ride is None:
                return None
            fixes = log.track.rows(current.ride.start_s, now_s)
            trip = current.ride.as_trip(log.name, *log.track.columns(fixes))
        if model_of(self._predictor).takes_destinations:
            trip.destination = current.destination
        return trip

    def stats(self, *, now: Instant) -> FleetStats:
        """Counts of cabs and events, and how the model does on the trips that ended last."""
        now_s = required_seconds(now)
        with self._looking(now_s) as (board, scene):
            model, names = board.model, board.names[scene.rows].tolist()
            rides = [board.rides[row] for row in scene.rows.tolist()]
        with self._roster_lock:
            taken, refused = self._roster.taken, self._roster.refused
            ended = self._roster.latest_outcomes(now_s, model.spec.info.area)
        rides += [outcome.ride for outcome in ended]
        counts = np.bincount(scene.states, minlength=len(STATES)).tolist()
        return FleetStats(
            cabs=dict(zip(STATES, counts, strict=True)),
            events_taken=taken,
            events_refused=refused,
            unknown_id_share=outcomes.unknown_id_share(model, names, filter(None, rides)),
            model_age_s=outcomes.model_age_s(model, now_s),
            **outcomes.scores(model, ended),
        )

    @contextmanager
    def _event(self) -> Iterator[None]:
        with self._roster_lock:
            try:
                yield
            except DropoffError:
                self._roster.refused += 1
                raise

    def _mark(
        self, taxi_id: Id, time: Instant, kind: int, trip_id: str | None = None, detail: Any = None
    ) -> None:
        mark = Mark(required_seconds(time), kind, trip_id or "")
        area = self._predictor.info.area
        self._roster.log_for(_name(taxi_id), mark.time_s, area).add_mark(mark, detail)

    @contextmanager
    def _looking(self, now_s: float) -> Iterator[tuple[Board, Scene]]:
        """The board, brought up to `now_s`, for the caller's use alone."""
        roster, model = self._roster, model_of(self._predictor)
        with self._board_lock:
            # Should the update fail halfway, the next query starts afresh.
            board, self._board = self._board, None
            with self._roster_lock:
                changed: set[CabLog] | None
                changed, roster.changed, self._asked_s = roster.changed, set(), now_s
                if board is None or changed is None or board.model is not model:
                    board, changed = Board(model, roster.rules), set(roster.logs.values())
                news = board.read(changed, now_s)
            if news:
                board.predict(news)
            self._board = board
            yield board, board.scene(now_s)


def _on_rides(board: Board, scene: Scene) -> Ints:
    rows: Ints = scene.rows[board.cabs["is_on_ride"][scene.rows]]
    return rows


def _setting(name: str, value: Any, kind: type[_Number]) -> _Number:
    try:
        return kind(value)
    except (OverflowError, TypeError, ValueError):
        raise InputError(f"{name} must be a plain number, not {value!r:.40}") from None


def _name(taxi_id: Id) -> str:
    if (name := id_text(taxi_id)) is None:
        raise InputError("an event needs a taxi id")
    return name


def _check_destination(model: Model, point: Point) -> None:
    """One that the model refused later would cost the cab its predictions."""
    try:
        Trace(model.spec.info.area, 1).check_destination(*point)
    except BadTripError as error:
        raise InputError(error.problem.message) from None
    model.require_destinations("a known destination")


def _flag(occupied: Any) -> int:
    try:
        return _FLAGS[occupied]
    except (KeyError, TypeError):
        raise InputError(f"occupied must be true or false, not {occupied!r:.40}") from None
