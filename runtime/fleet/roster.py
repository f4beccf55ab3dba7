"""Every cab's log, and the one place where anything is discarded.

Events come in rounds, each ending in a sweep. A round is a count of events, so what is discarded
depends on the events alone: never on a query, or on the host's clock.
"""

import heapq
from bisect import bisect_right
from itertools import islice
from math import inf
from operator import attrgetter
from statistics import median_high, median_low
from typing import NamedTuple

from ..core.errors import InputError
from ..core.geo import Area
from ..core.trips import MAX_FIXES
from ..engine.loop import Trace
from .cab_log import CabLog
from .duty import Duty
from .outcomes import MAX_OUTCOMES, Outcome, latest, outcome_of
from .rules import Rules
from .track import NO_FLAG

_SHORTEST_ROUND, _ROUND_PER_CAB = 4096, 64
# A new cab takes far more memory than an event, so it counts as many, once a round is under way.
_NEW_CAB_EVENTS, _UNDER_WAY_EVENTS = 128, 1024

_FEWEST_WITNESSES, _WITNESS_FIXES = 5, 3
_FAR_AHEAD_S, _WILDLY_AHEAD_S = 86_400.0, 365 * 86_400.0
_SEARCHED_FOR_ROOM = 128  # Each sweep puts the quietest cabs first, and a refusal must be cheap.

_REST_S = 7 * 86_400.0
_FEWEST_RESTING, _RESTING_PER_CAB = 2000, 10


class _Cap(NamedTuple):
    fixes: int
    marks: int


_IN_STEP = _Cap(MAX_FIXES, 1024)
_PERHAPS_AHEAD = _Cap(4096, 256)  # Enough for a trip, should the clock be what is wrong.
_SURELY_AHEAD = _Cap(16, 16)


class _Clock(NamedTuple):
    """What most cabs agree on."""

    passed_s: float  # This time has surely passed.
    perhaps_ahead_s: float
    surely_ahead_s: float


class Roster:
    """Its user holds the lock."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.logs: dict[str, CabLog] = {}
        self.resting: dict[str, Duty] = {}  # How expired cabs stood, in case they come back.
        self.outcomes: list[Outcome] = []  # Of the trips whose events have been discarded.
        self.taken = self.refused = 0
        self.round_began, self.round_ends = 0, _SHORTEST_ROUND
        # The cabs with news since the board last looked, or None if that is all of them.
        self.changed: set[CabLog] | None = None

    def log_for(self, name: str, time_s: float, area: Area) -> CabLog:
        """The log that an event goes into. This counts the event as taken."""
        if self.taken >= self.round_ends:
            self._sweep(Trace(area, 1))
        log = self.logs.get(name) or self._admit(name, time_s)
        if time_s < log.said_earliest_s or log.heard_at <= self.round_began:
            log.said_earliest_s = time_s
        log.heard_at = self.taken = self.taken + 1
        log.said_s = time_s
        if self.changed is not None:
            self.changed.add(log)
        return log

    def count(self, now_s: float) -> int:
        """The cabs that have not expired. A stray time far ahead keeps no silent cab counted."""
        expired_s = now_s - self.rules.expire_after_s
        heard_s = (log.latest_s(now_s + _FAR_AHEAD_S) for log in self.logs.values())
        return sum(not -inf < time_s <= expired_s for time_s in heard_s)

    def latest_outcomes(self, now_s: float, area: Area) -> list[Outcome]:
        rules, trace = self.rules, Trace(area, 1)
        held = (
            (log, ended) for log in self.logs.values() for ended in log.history(now_s, rules).ended
        )
        newest = heapq.nlargest(MAX_OUTCOMES, held, key=lambda pair: (pair[1].end_s, pair[0].name))
        found = [*self.outcomes, *(outcome_of(*pair, rules, trace) for pair in newest)]
        return latest(outcome for outcome in found if outcome and outcome.end_s <= now_s)

    def _admit(self, name: str, time_s: float) -> CabLog:
        if len(self.logs) >= self.rules.max_cabs:
            # A fleet full of cabs that have gone would get no more events, and so no more sweeps.
            quietest = islice(self.logs.values(), _SEARCHED_FOR_ROOM)
            gone = next((log for log in quietest if self._has_gone(log, time_s)), None)
            if gone is None:
                raise InputError(f"the fleet is full: it holds {self.rules.max_cabs:,} cabs")
            del self.logs[gone.name]
            self.changed = None
        self.round_ends = max(
            self.round_ends - _NEW_CAB_EVENTS, self.round_began + _UNDER_WAY_EVENTS
        )
        log = self.logs[name] = CabLog(name, self.resting.pop(name, Duty()))
        return log

    def _has_gone(self, log: CabLog, time_s: float) -> bool:
        """By the word of one new cab, whose time may be wild."""
        silent_s = time_s - log.said_s
        if len(log.track) < _WITNESS_FIXES:  # It is as likely to be the wild one.
            return abs(silent_s) > self.rules.expire_after_s
        return 0 < silent_s - self.rules.expire_after_s < _WILDLY_AHEAD_S

    def _sweep(self, trace: Trace) -> None:
        logs = sorted(self.logs.values(), key=attrgetter("heard_at"))
        clock, expire_after_s = self._clock(logs), self.rules.expire_after_s
        expired_s, ahead_s = clock.passed_s - 2 * expire_after_s, clock.surely_ahead_s

        self.logs, in_step = {}, 0
        for log in logs:
            if log.latest_s(ahead_s) > expired_s:
                in_step += 1
            elif log.heard_at <= self.round_began:
                self._retire(log, expired_s, trace)
                continue
            self.logs[log.name] = log
            # A cab's own word counts too, so that no error of the others costs it its trip.
            until_s = min(clock.passed_s, log.said_earliest_s) - expire_after_s
            if log.earliest_s() <= until_s and not until_s < log.origin.since_s <= ahead_s:
                self._settle(log, until_s, trace)
            _cap(log, max(ahead_s, log.said_s + _FAR_AHEAD_S), inf, _SURELY_AHEAD)
            _cap(log, clock.perhaps_ahead_s, inf, _PERHAPS_AHEAD)
            _cap(log, -inf, clock.perhaps_ahead_s, _IN_STEP)
            log.forget_history()

        self.outcomes = latest(outcome for outcome in self.outcomes if outcome.end_s <= ahead_s)
        forgotten_s = clock.passed_s - _REST_S
        rested = [(name, duty) for name, duty in self.resting.items() if duty.since_s > forgotten_s]
        self.resting = dict(rested[-max(_FEWEST_RESTING, _RESTING_PER_CAB * in_step) :])
        self.round_began = self.taken
        self.round_ends = self.taken + max(_SHORTEST_ROUND, _ROUND_PER_CAB * in_step)
        self.changed = None

    def _clock(self, logs: list[CabLog]) -> _Clock:
        """The witnesses are the cabs with a track that were heard in this round, or the last few.

        Each median errs on the side of keeping, so that of two cabs neither decides.
        """
        if len(logs) < 2:
            return _Clock(-inf, inf, inf)
        has_track = [log for log in logs if len(log.track) >= _WITNESS_FIXES]
        candidates = [log for log in logs if len(log.track) < _WITNESS_FIXES] + has_track
        count = max(_FEWEST_WITNESSES, sum(log.heard_at > self.round_began for log in has_track))
        earliest_s = [log.said_earliest_s for log in candidates[-count:]]
        last_s = median_high(log.said_s for log in candidates[-count:])
        return _Clock(
            median_low(earliest_s), median_high(earliest_s) + _FAR_AHEAD_S, last_s + _FAR_AHEAD_S
        )

    def _settle(self, log: CabLog, until_s: float, trace: Trace) -> None:
        """Put the duty that they led to in place of a cab's events up to `until_s`."""
        self._fold(log, until_s, trace)
        needed_s = until_s - self.rules.stale_after_s
        if log.origin.ride:
            needed_s = min(needed_s, log.origin.ride.start_s)
        # One more stays, to show how long a silence has lasted.
        log.track.drop(0, log.track.rows(needed_s, until_s).start - 1)

    def _retire(self, log: CabLog, until_s: float, trace: Trace) -> None:
        self._fold(log, until_s, trace)
        duty = log.origin
        duty.lose_track()
        duty.flag = NO_FLAG
        if duty.is_known or duty.is_unavailable:
            duty.since_s = log.latest_s(until_s)
            self.resting[log.name] = duty

    def _fold(self, log: CabLog, until_s: float, trace: Trace) -> None:
        history = log.replay(until_s, self.rules, seen_until_s=inf)
        self.outcomes += filter(
            None, (outcome_of(log, ended, self.rules, trace) for ended in history.ended)
        )
        log.origin = history.duty
        log.marks = {mark: detail for mark, detail in log.marks.items() if mark.time_s > until_s}


def _cap(log: CabLog, after_s: float, until_s: float, cap: _Cap) -> None:
    """Of a cab's events between two times, keep only the latest."""
    if len(times := log.track.times) > cap.fixes:
        log.track.drop(bisect_right(times, after_s), bisect_right(times, until_s) - cap.fixes)
    if len(log.marks) > cap.marks:
        between = sorted(mark for mark in log.marks if after_s < mark.time_s <= until_s)
        for mark in between[: -cap.marks]:
            del log.marks[mark]
