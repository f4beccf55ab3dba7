"""What a cab's events say of it at an instant, in whatever order they came.

Each event that can change the cab's duty is a step, and the steps are replayed in order of time.
Fixes are steps only where the meter's flag changes or a silence ends, so there are few.
"""

from bisect import bisect_right
from collections.abc import Iterable
from math import inf, isnan
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from ..core.fix_order import Point
from ..core.geo import Area
from ..core.meter import flickers
from .duty import (
    AVAILABLE,
    METER_OFF,
    METER_ON,
    OFF_DUTY,
    SILENCE,
    START,
    Duty,
    Errand,
    Mark,
    Ride,
    StateMachine,
)
from .rules import Rules
from .track import HIRED, NO_FLAG, NOWHERE, Fix, Track


class History(NamedTuple):
    """Holds from `duty.since_s` until just before `until_s`. The lists are the state machine's."""

    duty: Duty
    until_s: float
    ended: list[tuple[Ride, float]]
    met: list[tuple[Errand, float]]
    hailed: list[Fix]
    open_until_s: float  # A fix from before then may change it.


class CabLog:
    """What has been heard from one cab. `origin` stands for the events that were discarded."""

    NOTES = (
        *("heard_s", "trimmed_s", "live_s", "said_s", "said_earliest_s", "untrimmed"),
        *("fast_clock", "late_by_s", "back_s"),
    )
    __slots__ = (*NOTES, "_history", "marks", "name", "origin", "track")

    def __init__(self, name: str, origin: Duty, clock_s: float) -> None:
        self.name, self.origin, self.track = name, origin, Track()
        self.marks: dict[Mark, Any] = {}  # A start has its labels, and some others a place.
        self.heard_s = self.trimmed_s = clock_s  # By the fleet's clock.
        self.live_s = 0.0  # When an event last came on time.
        # By the cab's: the time of the event that came last, and the earliest of the last few.
        self.said_s = self.said_earliest_s = clock_s
        self.untrimmed = 0
        self.fast_clock: tuple[float, float] | None = None  # When last seen, and by how much.
        self.late_by_s = 0.0
        self.back_s = 0.0  # When its fixes last took up again after a gap.
        self._history: History | None = None

    def add_mark(self, mark: Mark, detail: Any) -> None:
        if known := self.marks.get(mark):
            detail = known | detail if mark.kind == START else max(known, detail)
        self.marks[mark] = detail
        origin = self.origin
        if mark.kind in (OFF_DUTY, AVAILABLE) and origin.signed_s < mark.time_s <= origin.since_s:
            # Other events this late are too late, but no trip has outdated this one.
            origin.is_off_duty, origin.signed_s = mark.kind == OFF_DUTY, mark.time_s
        self._history = None

    def add_fix(self, time_s: float, point: Point, flag: int, area: Area, rules: Rules) -> None:
        track = self.track
        times = track.times
        if point is NOWHERE:
            track.has_blanks = True
        if not times or time_s <= times[-1]:
            track.insert(time_s, point, flag, area)
            self._history = None
            return
        if (gap_s := time_s - times[-1]) > rules.stale_after_s:
            self.back_s = time_s
        # Most fixes are no step, and come after the last one: the history still holds.
        if self._history and (
            (flag and flag != track.flags[-1])
            or gap_s > rules.expire_after_s
            or time_s < self._history.open_until_s
        ):
            self._history = None
        times.append(time_s)
        track.points.append(point[0])
        track.points.append(point[1])
        track.flags.append(flag)

    def history(self, now_s: float, rules: Rules) -> History:
        known = self._history
        if not (known and known.duty.since_s <= now_s < known.until_s):
            known = self._history = self._replay(now_s, rules, seen_until_s=now_s)
        return known

    def fold(self, until_s: float, rules: Rules) -> History:
        """Let `origin` stand for the steps up to `until_s`."""
        history = self._replay(until_s, rules, seen_until_s=inf)
        self.origin, self._history = history.duty, None
        return history

    def make_way(self, time_s: float, area: Area) -> None:
        """Drop the fix at that time. The first two readings of a new flag stay, just before it."""
        track, self._history = self.track, None
        for row in track.rows(time_s, time_s):
            flag, before_s = track.flags[row], track.times[row - 1] if row else 0
            track.drop(row, row + 1)
            if flag and track.flags.count(flag, max(row - 2, 0), row) < 2:
                track.has_blanks = True
                track.insert(min(max(before_s + 0.001, time_s - 1), time_s), NOWHERE, flag, area)

    def keep_marks(self, marks: Iterable[Mark]) -> None:
        self.marks, self._history = {mark: self.marks[mark] for mark in marks}, None

    def latest_s(self, until_s: float) -> float:
        """The time of the latest event up to `until_s`."""
        row = bisect_right(self.track.times, until_s)
        times = [mark.time_s for mark in self.marks] + [self.origin.since_s]
        times += self.track.times[row - 1 : row]
        return max((time_s for time_s in times if time_s <= until_s), default=-inf)

    def _replay(self, now_s: float, rules: Rules, *, seen_until_s: float) -> History:
        """The steps up to `now_s`. The fixes up to `seen_until_s` may show a flag to be wrong."""
        if self.origin.since_s <= now_s:
            duty, until_s = self.origin.copy(), inf
        else:
            duty, until_s = Duty(), self.origin.since_s
        machine = StateMachine(duty, self.marks, self.track, rules)
        steps = sorted([*self.marks, *_track_steps(self.track, rules, seen_until_s)])
        first = bisect_right(steps, duty.since_s, key=itemgetter(0))
        stop = bisect_right(steps, now_s, key=itemgetter(0))
        for step in steps[first:stop]:
            machine.take(step)
        if stop < len(steps):
            until_s = min(until_s, steps[stop].time_s)
        is_unplaced = machine.hailed and isnan(machine.hailed[-1][1])
        open_until_s = duty.since_s + (rules.stale_after_s if is_unplaced else 0)
        return History(duty, until_s, machine.ended, machine.met, machine.hailed, open_until_s)


def _track_steps(track: Track, rules: Rules, seen_until_s: float) -> list[Mark]:
    if not track:
        return []
    times = np.array(track.times)
    ends_silence = (times[1:] - times[:-1] > rules.expire_after_s).nonzero()[0] + 1
    steps = [Mark(track.times[row], SILENCE) for row in ends_silence.tolist()]
    if track.flags.count(NO_FLAG) == len(track):
        return steps

    flags = np.array(track.flags)
    rows = np.flatnonzero(flags)
    is_hired, times = flags[rows] == HIRED, times[rows]
    stretch = ends_silence.searchsorted(rows, "right")
    follows = np.concatenate([[False], stretch[1:] == stretch[:-1]])
    changes = np.flatnonzero(~follows | np.concatenate([[True], is_hired[1:] != is_hired[:-1]]))
    if not rules.keep_flickers and (changes[1:] - changes[:-1] == 1).any():
        seen = slice(times.searchsorted(seen_until_s, "right"))
        points = np.array(track.points).reshape(-1, 2)[rows]
        is_hired[flickers(times[seen], points[seen], is_hired[seen], follows[seen])] ^= True
    # A mended flicker stays, as steps that change nothing: they bound the time a history holds.
    kinds = np.where(is_hired[changes], METER_ON, METER_OFF)
    return steps + list(map(Mark, times[changes].tolist(), kinds.tolist()))
