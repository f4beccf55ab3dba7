"""The live state of a fleet, built from events in whatever order they arrive."""

import threading
import time as wall_clock
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any, Self, TypeVar

import numpy as np

from ..core.clock import LATEST_S, Instant, required_seconds
from ..core.errors import DropoffError, InputError
from ..core.fix_order import Point
from ..core.geo import position
from ..core.ids import Id, id_text
from ..core.predictions import Predictions
from ..core.status import BadTripError
from ..core.trips import Trip
from ..dispatch.drives import TravelTimes
from ..dispatch.forecast import Forecast
from ..dispatch.jobs import checked_pickup
from ..engine.loop import Trace
from ..engine.model import Model
from ..predictor import Predictor, model_of
from . import dating, duty, outcomes
from .cabs import Cab, Lineup, promised_s
from .dating import FAST_CLOCK_S
from .doubts import TROUBLES
from .duty import Mark
from .outbox import Outbox
from .outcomes import MAX_OUTCOMES, FleetStats, Outcome
from .report import IDLE, STATES, Reporter, recent_pickups
from .roster import Roster
from .rules import Rules
from .scores import figures, scored
from .snapshot import decode, encode
from .table import CabTable
from .track import HIRED, NO_FLAG, NOWHERE, VACANT

_FLAGS = {False: VACANT, True: HIRED}
_STATE_NAMES = np.array(STATES, object)
_Number = TypeVar("_Number", int, float)


class Fleet:
    """Takes events as they come and answers for every cab at once. Threads may share it.

    A cab with no fix for `stale_after_s` is stale, and one with no event for `expire_after_s` is
    left out. `clock` says when events arrive, and so when things are discarded. `travel_times`
    serves the arrivals of cabs that were sent. No query changes the answer to a later one.
    """

    def __init__(
        self,
        predictor: Predictor,
        *,
        clock: Callable[[], float] = wall_clock.time,
        travel_times: TravelTimes | None = None,
        stale_after_s: float = 300.0,
        expire_after_s: float = 3600.0,
        max_cabs: int = 100_000,
        keep_flickers: bool = False,
        keep_finished: bool = False,
    ) -> None:
        if not callable(clock):
            raise InputError("clock must be a function that gives Unix seconds")
        if not (travel_times is None or callable(travel_times)):
            raise InputError("travel_times must be a function of origins and pickups")
        self._predictor, self._clock, self._travel_times = predictor, clock, travel_times
        rules = Rules(
            _setting("stale_after_s", stale_after_s, float),
            _setting("expire_after_s", expire_after_s, float),
            _setting("max_cabs", max_cabs, int),
            bool(keep_flickers),
        )
        self._roster = Roster(rules, predictor)
        self._roster.outbox = Outbox() if keep_finished else None
        self._table: CabTable | None = None
        self._asked_s = -inf
        # Events wait for the roster's lock alone, so they go on while the model runs.
        self._roster_lock, self._table_lock = threading.Lock(), threading.Lock()
        self._taker_lock = threading.Lock()

    @classmethod
    def restore(
        cls,
        snapshot: bytes,
        predictor: Predictor,
        *,
        clock: Callable[[], float] = wall_clock.time,
        travel_times: TravelTimes | None = None,
        stale_after_s: float | None = None,
        keep_finished: bool | None = None,
    ) -> Self:
        """The fleet that made a snapshot, with its settings unless one is given, on any model."""
        fleet = cls(predictor, clock=clock, travel_times=travel_times)
        fleet._roster, fleet._asked_s = decode(snapshot, predictor, fleet._clock_s())
        if stale_after_s is not None:
            stale_after_s = _setting("stale_after_s", stale_after_s, float)
            fleet._roster.rules = replace(fleet._roster.rules, stale_after_s=stale_after_s)
        if keep_finished is not None:
            fleet._roster.outbox = (fleet._roster.outbox or Outbox()) if keep_finished else None
        return fleet

    def snapshot(self) -> bytes:
        """All that the fleet knows, in a format that later releases will read."""
        with self._holding():
            return encode(self._roster, self._asked_s)

    @contextmanager
    def finished_trips(self, *, at_once: bool = False) -> Iterator[list[Trip]]:
        """The trips that have ended, each once. If the `with` block raises, they come again.

        A trip waits five minutes for late events, unless `at_once`, which is for a shutdown.
        """
        if not (outbox := self._roster.outbox):
            raise InputError("finished trips are kept only by Fleet(..., keep_finished=True)")
        with self._taker_lock:
            with self._holding() as roster:
                logs = list(roster.logs.values())
            for log in logs:
                with self._roster_lock:
                    roster.collect(log, self._clock_s(), at_once=at_once)
            waiting = outbox.trips.copy()
            yield [t.ride.as_trip(t.taxi_id, t.times.copy(), t.points.copy()) for t in waiting]
            with self._roster_lock:
                del outbox.trips[: len(waiting)]

    def __len__(self) -> int:
        """The cabs that had not expired at the latest query."""
        with self._holding():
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
        received_at: Instant | None = None,
        measured_at: Instant | None = None,
    ) -> None:
        """A position. With `occupied`, the meter's flag, fixes also start and end trips.

        One that is dated over two minutes after `received_at`, the clock's time by default, is
        dated then. `measured_at` is for an old position that a parked cab's tracker repeats.
        """
        with self._roster_lock:
            try:
                point = position(longitude=longitude, latitude=latitude)
                flag = NO_FLAG if occupied is None else _flag(occupied)
                self._report(taxi_id, time, received_at, point, flag, measured_at)
            except InputError:
                self._roster.refused += 1
                raise

    def meter(
        self,
        taxi_id: Id,
        *,
        time: Instant,
        occupied: bool | None = None,
        received_at: Instant | None = None,
    ) -> None:
        """A tracker's report with no position to trust: its flag is taken as a fix's would be."""
        with self._event():
            flag = NO_FLAG if occupied is None else _flag(occupied)
            self._report(taxi_id, time, received_at, NOWHERE, flag)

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
        """Where the trip under way ends, or the next one of a cab that is sent or unavailable."""
        with self._event():
            point = position(longitude=longitude, latitude=latitude)
            _check_destination(model_of(self._predictor), point)
            self._mark(taxi_id, time, duty.DESTINATION, detail=point)

    def sent(
        self, taxi_id: Id, *, time: Instant, job_id: Id, latitude: float, longitude: float
    ) -> None:
        """The cab has this job in place of any other, until its next trip starts."""
        with self._event():
            area = self._predictor.info.area
            point = checked_pickup(area, longitude=longitude, latitude=latitude)
            self._mark(taxi_id, time, duty.SENT, _name(job_id, "job"), point)

    def released(self, taxi_id: Id, *, time: Instant, job_id: Id) -> None:
        """The job that it was sent to was declined or cancelled, or nobody was there."""
        with self._event():
            self._mark(taxi_id, time, duty.RELEASED, _name(job_id, "job"))

    def off_duty(self, taxi_id: Id, *, time: Instant) -> None:
        """The cab is offered no job until `available`, whatever its meter does."""
        with self._event():
            self._mark(taxi_id, time, duty.OFF_DUTY)

    def unavailable(self, taxi_id: Id, *, time: Instant) -> None:
        """The cab is offered no job until `available`, or until its own trip starts or ends."""
        with self._event():
            self._mark(taxi_id, time, duty.UNAVAILABLE)

    def available(self, taxi_id: Id, *, time: Instant) -> None:
        """The cab has no job, and may be offered one. Unless it is on a trip, it is idle."""
        with self._event():
            self._mark(taxi_id, time, duty.AVAILABLE)

    # Queries

    def states(self, *, now: Instant) -> dict[str, str]:
        """Each cab's state, by taxi id."""
        now_s = required_seconds(now)
        with self._table_lock:
            scene = (table := self._updated(now_s)).scene(now_s)
            return dict(zip(table.names[scene.rows], _STATE_NAMES[scene.states], strict=True))

    def predict(self, *, now: Instant) -> Predictions:
        """An answer for each cab that is on a trip, in order of taxi id."""
        now_s = required_seconds(now)
        with self._table_lock:
            table = self._updated(now_s)
            return table.predictions(table.on_rides(table.present(now_s)), now_s)

    def forecast(self, *, now: Instant) -> Forecast:
        """`predict`, with dispatch queries that count from `now` and include the idle cabs."""
        now_s = required_seconds(now)
        with self._table_lock:
            scene = (table := self._updated(now_s)).scene(now_s)
            busy, idle = table.on_rides(scene.rows), scene.rows[scene.states == IDLE]
            is_offered, fix_s = table.facts["is_offered"], table.facts["fix_s"]
            idle = idle[is_offered[idle] & (fix_s[idle] > now_s - table.rules.expire_after_s)]
            watched_s = table.watched_s(scene.rows, now_s)
            return Forecast(
                table.model,
                table.predictions(busy, now_s),
                table.distribution(busy),
                now_s=now_s,
                idle_ids=table.names[idle],
                idle_points=table.points(idle),
                offered=is_offered[busy],
                recent_pickups=partial(recent_pickups, table.histories.copy(), now_s - watched_s),
                watched_s=watched_s,
            )

    def cabs(self, *, now: Instant) -> list[Cab]:
        """Every cab with its state, position, prediction and job, in order of taxi id."""
        return self._lineup(required_seconds(now)).timed(self._travel_times)

    def cab(self, taxi_id: Id, *, now: Instant) -> Cab | None:
        """One of `cabs`, with no work for the others."""
        now_s, table = (
            required_seconds(now),
            CabTable(model_of(self._predictor), self._roster.rules),
        )
        with self._holding() as roster:
            log = roster.logs.get(id_text(taxi_id) or "")
        table.update([log] if log else [], now_s, self._roster_lock)
        return next(iter(Lineup(table, now_s).timed(self._travel_times)), None)

    def trip(self, taxi_id: Id, *, now: Instant) -> Trip | None:
        """The trip that a cab is on, with its fixes up to `now`."""
        now_s, model = required_seconds(now), model_of(self._predictor)
        with self._holding() as roster:
            log = roster.logs.get(id_text(taxi_id) or "")
            if log is None or log.latest_s(now_s) <= now_s - roster.rules.expire_after_s:
                return None
            _, history, rows, extras = Reporter(roster.area, roster.rules).read(log, now_s)
            if history.duty.ride is None:
                return None
            trip = history.duty.ride.as_trip(log.name, *log.track.columns(rows))
        trip.destination = extras.destination if model.takes_destinations else None
        return trip

    def stats(self, *, now: Instant) -> FleetStats:
        """Counts of cabs and events, and how the model did on the latest trips and pickups."""
        now_s = required_seconds(now)
        lineup = self._lineup(now_s)
        model, cabs = lineup.model, lineup.timed(self._travel_times)
        with self._roster_lock:
            taken, refused = self._roster.taken, self._roster.refused
            ended, pickups = self._roster.finished(now_s)
            scores = self._roster.old_scores(model.spec.info.id, now_s)
        scores += filter(None, scored(model, ended))
        rides = [each.ride for each in lineup.duties]
        rides += [outcome.ride for outcome in ended]
        names = [cab.taxi_id for cab in cabs]
        counts = Counter(word for cab in cabs for word in (cab.state, *cab.troubles))
        return FleetStats(
            cabs={state: counts[state] for state in STATES},
            troubles={trouble: counts[trouble] for trouble in TROUBLES},
            events_taken=taken,
            events_refused=refused,
            unknown_id_share=outcomes.unknown_id_share(model, names, filter(None, rides)),
            model_age_s=outcomes.model_age_s(model, now_s),
            **figures(sorted(scores)[-MAX_OUTCOMES:], model.spec.info.validation),
            **outcomes.arrival_scores(pickups, promised_s(model, pickups, self._travel_times)),
        )

    @contextmanager
    def _event(self) -> Iterator[None]:
        with self._roster_lock:
            try:
                yield
            except DropoffError:
                self._roster.refused += 1
                raise

    def _report(
        self,
        taxi_id: Id,
        time: Instant,
        received_at: Instant | None,
        point: Point,
        flag: int,
        measured_at: Instant | None = None,
    ) -> None:
        """Nearly every event comes here, so plain values skip the calls that check and tidy."""
        roster, clock_s = self._roster, self._clock()
        if type(clock_s) is not float or not 0 <= clock_s <= LATEST_S:
            clock_s = required_seconds(clock_s)
        is_plain = (type(time) is float or type(time) is int) and 0 <= time <= LATEST_S
        time_s = float(time) if is_plain else required_seconds(time)  # type: ignore[arg-type]
        received_s = clock_s if received_at is None else required_seconds(received_at)
        age_s = 0 if measured_at is None else time_s - required_seconds(measured_at)
        if type(taxi_id) is not str or taxi_id not in roster.logs:
            taxi_id = _name(taxi_id)
        if time_s > received_s + FAST_CLOCK_S:
            # Without a time of receipt, this may be a stray in a replay, which the roster can tell.
            log = roster.log_for(taxi_id, time_s if received_at is None else received_s, clock_s)
            time_s = dating.redated_s(log, time_s, received_s, roster.area)
        else:
            log = roster.log_for(taxi_id, time_s, clock_s)
            if received_at is not None:
                dating.note_delay(log, time_s, received_s, roster.area, roster.rules)
        if age_s > 0:
            point = dating.still_at(log, point, flag, time_s, age_s, roster.rules)
        log.add_fix(time_s, point, flag, roster.area, roster.rules)

    def _mark(
        self, taxi_id: Id, time: Instant, kind: int, name: str | None = None, detail: Any = None
    ) -> None:
        time_s, clock_s = required_seconds(time), self._clock_s()
        log = self._roster.log_for(_name(taxi_id), time_s, clock_s)
        log.add_mark(Mark(time_s, kind, name or ""), detail)
        dating.redate_marks(log, clock_s)

    def _clock_s(self) -> float:
        return required_seconds(self._clock())

    @contextmanager
    def _holding(self) -> Iterator[Roster]:
        with self._roster_lock:
            self._roster.sweep(self._clock_s())
            yield self._roster

    def _lineup(self, now_s: float) -> Lineup:
        with self._table_lock:
            return Lineup(self._updated(now_s), now_s)

    def _updated(self, now_s: float) -> CabTable:
        """The table, brought up to `now_s`. The caller holds its lock."""
        model = model_of(self._predictor)
        # Should the update fail halfway, the next query starts afresh.
        table, self._table = self._table, None
        with self._roster_lock:
            (roster := self._roster).sweep(self._clock_s())
            changed, roster.changed, self._asked_s = roster.changed, set(), now_s
            if table is None or changed is None or table.model is not model:
                table, changed = CabTable(model, roster.rules), set(roster.logs.values())
        table.update(changed, now_s, self._roster_lock)
        self._table = table
        return table


def outcomes_of(fleet: Fleet, now_s: float) -> list[Outcome]:
    """The ended trips that any model can be scored on, for this project's own tools."""
    with fleet._holding() as roster:
        return roster.finished(now_s)[0]


def _setting(name: str, value: Any, kind: type[_Number]) -> _Number:
    try:
        return kind(value)
    except (OverflowError, TypeError, ValueError):
        raise InputError(f"{name} must be a plain number, not {value!r:.40}") from None


def _name(given: Id, of: str = "taxi") -> str:
    if (name := id_text(given)) is None:
        raise InputError(f"the event needs a {of} id")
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
