"""Every cab's log, and the one place where anything is discarded.

A cab's own events trim its log, and the clock alone retires it: no cab has a say about another.
"""

from collections.abc import Iterable
from heapq import nlargest, nsmallest
from math import inf
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

from ..core.errors import InputError
from ..core.trips import MAX_FIXES
from ..engine.loop import Trace
from ..predictor import Predictor, model_of
from .cab_log import CabLog, History
from .dating import FAST_CLOCK_S
from .duty import AVAILABLE, DESTINATION, OFF_DUTY, SENT, START, UNAVAILABLE, Duty, Mark
from .outbox import Outbox, settled_s
from .outcomes import MAX_OUTCOMES, MAX_PICKUPS, Outcome, Pickup, outcome_of, pickup_of
from .rules import Rules
from .scores import Score, scored
from .track import LONGEST_RIDE_S, NO_FLAG

_TRIM_EVERY, _WITNESSES = 128, 32  # Of a cab's events. The last few tell its own time.
_SWEEP_EVERY_S = 600.0
_MAX_MARKS = 1024
_PERSONAL = (START, SENT, DESTINATION)
_PLANNED = (AVAILABLE, UNAVAILABLE, OFF_DUTY)
_DAY_S = 86_400.0
_SCORED_FOR_S, _SCORES_COUNT_FOR_S, _REST_S = _DAY_S / 2, 28 * _DAY_S, 7 * _DAY_S

_Row = TypeVar("_Row", bound=tuple[Any, ...])


class Resting(NamedTuple):
    """How a retired cab stood, in case it comes back."""

    heard_s: float
    duty: Duty


class Roster:
    """Its user holds the lock."""

    def __init__(self, rules: Rules, predictor: Predictor) -> None:
        self.rules, self.area, self._predictor = rules, predictor.info.area, predictor
        self._trace = Trace(self.area, 1)
        self.logs: dict[str, CabLog] = {}
        self.resting: dict[str, Resting] = {}
        # Of the events that have been discarded.
        self.outcomes: list[Outcome] = []
        self.pickups: list[Pickup] = []
        self.scores: list[Score] = []  # All that stays of older outcomes.
        self.outbox: Outbox | None = None
        self.taken = self.refused = 0
        # The cabs with news since the table last looked, or None if that is all of them.
        self.changed: set[CabLog] | None = None
        self._swept_s = self._room_at_s = -inf

    def log_for(self, name: str, time_s: float, clock_s: float) -> CabLog:
        """The log that an event goes into. This counts the event as taken."""
        if not 0 <= clock_s - self._swept_s < _SWEEP_EVERY_S:
            self.sweep(clock_s)
        log = self.logs.get(name) or self._admit(name, clock_s)
        expire_after_s = self.rules.expire_after_s
        if log.untrimmed >= _TRIM_EVERY or log.heard_s - log.trimmed_s > expire_after_s:
            self._trim(log)
        if time_s > clock_s + FAST_CLOCK_S:  # It tells the time only of a cab that was up to date.
            is_recent = max(log.said_s, log.live_s) > clock_s - 2 * expire_after_s
            time_s = clock_s if is_recent else log.said_s
        elif time_s > clock_s - self.rules.stale_after_s:
            log.live_s = clock_s
        if time_s < log.said_earliest_s or not log.untrimmed % _WITNESSES:
            log.said_earliest_s = time_s
        log.heard_s, log.said_s = clock_s, time_s
        log.untrimmed += 1
        self.taken += 1
        if self.changed is not None:
            self.changed.add(log)
        return log

    def sweep(self, clock_s: float) -> None:
        """Once in each of the clock's periods, with the same result whoever calls it first."""
        if (swept_s := clock_s - clock_s % _SWEEP_EVERY_S) == self._swept_s:
            return
        self._swept_s = swept_s
        self._retire(swept_s - 2 * self.rules.expire_after_s)
        old = [each for each in self.outcomes if each.heard_s <= swept_s - _SCORED_FOR_S]
        self.outcomes = [each for each in self.outcomes if each.heard_s > swept_s - _SCORED_FOR_S]
        self.pickups = [each for each in self.pickups if each.heard_s > swept_s - _SCORED_FOR_S]
        kept = (
            (name, rest)
            for name, rest in self.resting.items()
            if rest.duty.is_off_duty or rest.heard_s > swept_s - _REST_S
        )
        self.resting = dict(nlargest(self.rules.max_cabs, kept, key=lambda pair: pair[1].heard_s))
        if old:
            scores = filter(None, scored(model_of(self._predictor), old))
            self.scores = _latest([*self.scores, *scores], MAX_OUTCOMES)

    def count(self, now_s: float) -> int:
        """The cabs that have not expired. A stray time far ahead keeps no silent cab counted."""
        expired_s = now_s - self.rules.expire_after_s
        heard_s = (log.latest_s(now_s + _DAY_S) for log in self.logs.values())
        return sum(not -inf < time_s <= expired_s for time_s in heard_s)

    def finished(self, now_s: float) -> tuple[list[Outcome], list[Pickup]]:
        """The latest trips to end and jobs to be met, up to `now_s`."""
        held = ((log, log.history(now_s, self.rules)) for log in self.logs.values())
        outcomes, pickups = self._finished(held)
        outcomes += (each for each in self.outcomes if each.end_s <= now_s)
        pickups += (each for each in self.pickups if each.met_s <= now_s)
        return _latest(outcomes, MAX_OUTCOMES), _latest(pickups, MAX_PICKUPS)

    def old_scores(self, model_id: str, now_s: float) -> list[Score]:
        recent = (each for each in self.scores if 0 <= now_s - each.end_s < _SCORES_COUNT_FOR_S)
        return [each for each in recent if each.model_id == model_id]

    def collect(self, log: CabLog, clock_s: float, *, at_once: bool) -> None:
        """Put the cab's trips that have settled in the outbox, unless it has been retired."""
        if self.outbox and self.logs.get(log.name) is log:
            until_s = inf if at_once else settled_s(log, clock_s)
            ended = log.history(clock_s + FAST_CLOCK_S * at_once, self.rules).ended
            settled = [(ride, end_s) for ride, end_s in ended if end_s <= until_s]
            self.outbox.add(log, settled, self.rules, self._trace)

    def _finished(
        self, held: Iterable[tuple[CabLog, History]]
    ) -> tuple[list[Outcome], list[Pickup]]:
        ended, met = [], []
        for log, history in held:
            ended += [(end_s, log.name, log, ride) for ride, end_s in history.ended]
            met += [(start_s, log.name, log, errand) for errand, start_s in history.met]
        outcomes = [
            outcome_of(log, ride, end_s, self.rules, self._trace)
            for end_s, _, log, ride in _latest(ended, MAX_OUTCOMES)
        ]
        pickups = [
            pickup_of(log, errand, start_s, self.rules, self._trace)
            for start_s, _, log, errand in _latest(met, MAX_PICKUPS)
        ]
        return list(filter(None, outcomes)), list(filter(None, pickups))

    def _admit(self, name: str, clock_s: float) -> CabLog:
        rules = self.rules
        if len(self.logs) >= rules.max_cabs and clock_s >= self._room_at_s:
            self._retire(clock_s - rules.expire_after_s)
            quiet_since_s = min((log.heard_s for log in self.logs.values()), default=clock_s)
            self._room_at_s = quiet_since_s + rules.expire_after_s  # Keeps a refusal cheap.
        if len(self.logs) >= rules.max_cabs:
            raise InputError(f"the fleet is full: it holds {rules.max_cabs:,} cabs")
        duty = rest.duty if (rest := self.resting.pop(name, None)) else Duty()
        log = self.logs[name] = CabLog(name, duty, clock_s)
        log.marks, duty.planned = {Mark(*step): None for step in duty.planned}, ()
        return log

    def _trim(self, log: CabLog) -> None:
        """Keep `expire_after_s` of events, and the ride or the job that is under way."""
        rules, track = self.rules, log.track
        # Only a cab that is being replayed goes by its own time, and one event's may be wild.
        own_s = log.heard_s if log.live_s > log.heard_s - _DAY_S else log.said_earliest_s
        log.trimmed_s, log.untrimmed = log.heard_s, 0

        if (until_s := own_s - rules.expire_after_s) >= log.origin.since_s:
            self._fold(log, until_s)
        (duty := log.origin).forget_people(own_s - LONGEST_RIDE_S)
        needed_s = min(until_s, duty.errand.sent_s if duty.errand else inf) - rules.stale_after_s
        needed_s = min(needed_s, duty.ride.start_s if duty.ride else inf)
        # One more stays, to show how long a silence has lasted.
        track.drop(0, max(track.rows(needed_s, until_s).start - 1, len(track) - MAX_FIXES))

        ahead_s = log.heard_s + rules.expire_after_s
        marks = [
            mark
            for mark in log.marks
            if until_s < mark.time_s and (mark.time_s < ahead_s or mark.kind not in _PERSONAL)
        ]
        if len(marks) > _MAX_MARKS:
            marks = nsmallest(_MAX_MARKS, marks, key=lambda mark: abs(mark.time_s - own_s))
        log.keep_marks(marks)

    def _retire(self, silent_since_s: float) -> None:
        for log in [log for log in self.logs.values() if log.heard_s <= silent_since_s]:
            del self.logs[log.name]
            self.changed = None
            last_s = max(log.latest_s(log.heard_s + FAST_CLOCK_S), log.origin.since_s)
            self._fold(log, last_s)
            if self.outbox:
                self.outbox.spans.pop(log.name, None)
            duty = log.origin
            duty.lose_track()
            duty.planned = tuple(
                m[:2] for m in log.marks if m.time_s > last_s and m.kind in _PLANNED
            )
            if duty.is_known or duty.is_unavailable or duty.is_off_duty or duty.planned:
                duty.since_s, duty.destination, duty.flag = last_s, None, NO_FLAG
                self.resting[log.name] = Resting(log.heard_s, duty)

    def _fold(self, log: CabLog, until_s: float) -> None:
        history = log.fold(until_s, self.rules)
        if self.outbox:
            self.outbox.add(log, history.ended, self.rules, self._trace)
            self.outbox.trim(log)
        outcomes, pickups = self._finished([(log, history)])
        self.outcomes += outcomes
        self.pickups += pickups
        if len(self.outcomes) > 1.2 * MAX_OUTCOMES or len(self.pickups) > 2 * MAX_PICKUPS:
            self.outcomes = _latest(self.outcomes, MAX_OUTCOMES)
            self.pickups = _latest(self.pickups, MAX_PICKUPS)


def _latest(rows: Iterable[_Row], count: int) -> list[_Row]:
    """Each begins with its time and a name."""
    return sorted(rows, key=itemgetter(0, 1))[-count:]
