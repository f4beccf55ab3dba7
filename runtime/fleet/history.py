"""What a cab's events say of it at an instant, in whatever order they came.

Each event that can change the cab's duty is a step, and the steps are replayed in order of time.
Fixes are steps only where the meter's flag changes or a silence ends, so there are few.
"""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from math import inf
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Floats
from ..core.fix_order import Point
from ..core.geo import Area
from ..core.meter import flickers
from ..core.trips import Trip
from .rules import Rules
from .track import HIRED, LONGEST_RIDE_S, NO_FLAG, PARKED_S, VACANT, Track

# The kinds of step, in the order in which those of one instant take effect.
SILENCE, END, METER_OFF, AVAILABLE, UNAVAILABLE, START, METER_ON, DESTINATION = range(8)
KIND_NAMES = (
    *("silence", "trip_ended", "meter_off", "available", "unavailable"),
    *("trip_started", "meter_on", "destination_known"),
)


class Mark(NamedTuple):
    """An event other than a fix."""

    time_s: float
    kind: int
    trip_id: str = ""


class Ride(NamedTuple):
    start_s: float
    labels: dict[str, str]

    def as_trip(self, taxi_id: str, times: Floats, points: Floats) -> Trip:
        labels: dict[str, Any] = self.labels
        return Trip(points, times=times, start_time=self.start_s, taxi_id=taxi_id, **labels)


class EndedRide(NamedTuple):
    ride: Ride
    end_s: float


@dataclass(slots=True)
class Duty:
    """All that later steps need to know of the earlier ones."""

    since_s: float = -inf  # The latest step.
    marked_s: float = -inf  # When the cab last began a ride, or was said to be free.
    ride: Ride | None = None
    destination: Point | None = None
    is_known: bool = False  # Whether we know if it is on a ride.
    is_unavailable: bool = False
    flag: int = NO_FLAG

    def lose_track(self) -> None:
        """After a long silence a ride is surely over, and who knows what has begun since."""
        if self.ride:
            self.ride, self.destination, self.is_known = None, None, False


class History(NamedTuple):
    """Holds from `duty.since_s` until just before `until_s`."""

    duty: Duty
    until_s: float
    ended: list[EndedRide]


class CabLog:
    """What has been heard from one cab. `origin` stands for the events that were discarded."""

    __slots__ = (
        "_history",
        "heard_at",
        "marks",
        "name",
        "origin",
        "said_earliest_s",
        "said_s",
        "track",
    )

    def __init__(self, name: str, origin: Duty) -> None:
        self.name, self.origin, self.track = name, origin, Track()
        self.marks: dict[Mark, Any] = {}  # A start has its labels, and a destination its place.
        # Of the event that arrived last: its place among the fleet's events, and its time.
        self.heard_at, self.said_s = 0, -inf
        self.said_earliest_s = -inf  # The earliest time that it gave in that event's round.
        self._history: History | None = None

    def add_mark(self, mark: Mark, detail: Any) -> None:
        if known := self.marks.get(mark):
            detail = known | detail if mark.kind == START else max(known, detail)
        self.marks[mark] = detail
        self._history = None

    def add_fix(self, time_s: float, point: Point, flag: int, area: Area, rules: Rules) -> None:
        track = self.track
        times = track.times
        if not times or time_s <= times[-1]:
            track.insert(time_s, point, flag, area)
            self._history = None
            return
        if (flag and flag != track.flags[-1]) or time_s - times[-1] > rules.expire_after_s:
            self._history = None
        times.append(time_s)
        track.points.extend(point)
        track.flags.append(flag)

    def history(self, now_s: float, rules: Rules) -> History:
        known = self._history
        if not (known and known.duty.since_s <= now_s < known.until_s):
            known = self._history = self.replay(now_s, rules, seen_until_s=now_s)
        return known

    def replay(self, now_s: float, rules: Rules, *, seen_until_s: float) -> History:
        """The steps up to `now_s`. The fixes up to `seen_until_s` may show a flag to be wrong."""
        if self.origin.since_s <= now_s:
            player, until_s = _Player(self, replace(self.origin), rules), inf
        else:
            player, until_s = _Player(self, Duty(), rules), self.origin.since_s
        steps = sorted([*self.marks, *_track_steps(self.track, rules, seen_until_s)])
        first = bisect_right(steps, player.duty.since_s, key=itemgetter(0))
        stop = bisect_right(steps, now_s, key=itemgetter(0))
        for step in steps[first:stop]:
            player.take(step)
        if stop < len(steps):
            until_s = min(until_s, steps[stop].time_s)
        return History(player.duty, until_s, player.ended)

    def forget_history(self) -> None:
        self._history = None

    def earliest_s(self) -> float:
        return min([*self.track.times[:1], *(mark.time_s for mark in self.marks)], default=inf)

    def latest_s(self, until_s: float) -> float:
        """The time of the latest event up to `until_s`."""
        row = bisect_right(self.track.times, until_s)
        times = [mark.time_s for mark in self.marks] + [self.origin.since_s]
        times += self.track.times[row - 1 : row]
        return max((time_s for time_s in times if time_s <= until_s), default=-inf)


def doubt_about(ride: Ride, track: Track, rows: range) -> str | None:
    """Why a ride with these fixes has probably ended without our being told."""
    if not rows or (lasted_s := track.times[rows[-1]] - ride.start_s) < PARKED_S:
        return None
    if track.is_parked(rows):
        return f"parked for {PARKED_S / 60:.0f} minutes or more: the trip's end may have been lost"
    if lasted_s > LONGEST_RIDE_S:
        return f"on one trip for over {LONGEST_RIDE_S / 3600:.0f} hours: its end may have been lost"
    return None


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


class _Player:
    """Takes a cab's steps in order."""

    def __init__(self, log: CabLog, duty: Duty, rules: Rules) -> None:
        self._log, self.duty, self._rules = log, duty, rules
        self.ended: list[EndedRide] = []
        self._instant_trips: set[Mark] = set()  # The starts of trips that ended as they began.
        self._early_destination: Mark | None = None

    def take(self, step: Mark) -> None:
        duty, time_s = self.duty, step.time_s
        if duty.ride and step in self._log.marks and self._ends_silence(time_s):
            duty.lose_track()
        duty.since_s = time_s
        if step.kind == START:
            self._trip_started(step)
        elif step.kind == END:
            self._trip_ended(step)
        elif step.kind in (METER_ON, METER_OFF):
            self._meter(time_s, is_on=step.kind == METER_ON)
        elif step.kind == UNAVAILABLE:
            duty.is_unavailable = True
        elif step.kind == AVAILABLE:
            duty.is_unavailable = False
            if not duty.ride:
                self._come_free(time_s)
        elif step.kind == DESTINATION:
            if duty.ride or duty.is_unavailable:  # On its way to a pickup, it is the next ride's.
                duty.destination = self._log.marks[step]
            else:
                self._early_destination = step
        else:
            duty.flag = NO_FLAG
            if duty.ride and duty.ride.start_s <= self._fix_before_s(time_s):
                duty.lose_track()

    def _ends_silence(self, time_s: float) -> bool:
        """For a mark. A fix that does so is a step of its own."""
        expired_s = time_s - self._rules.expire_after_s
        return self.duty.since_s < expired_s and self._fix_before_s(time_s) < expired_s

    def _trip_started(self, step: Mark) -> None:
        ride, labels = self.duty.ride, self._log.marks[step]
        if step in self._instant_trips:
            self.duty.is_unavailable = False
        elif ride and ride.start_s == step.time_s:  # One start, sent with and without its id.
            self.duty.ride = Ride(step.time_s, ride.labels | labels)
        else:
            self._begin(Ride(step.time_s, labels))

    def _trip_ended(self, step: Mark) -> None:
        current_id = self.duty.ride and self.duty.ride.labels.get("trip_id")
        if step.trip_id and step.trip_id != current_id:
            if (start := step._replace(kind=START)) in self._log.marks:
                self._instant_trips.add(start)
            elif current_id:
                return  # It ends some other trip.
        self._come_free(step.time_s)

    def _meter(self, time_s: float, *, is_on: bool) -> None:
        duty, flag = self.duty, HIRED if is_on else VACANT
        if flag == duty.flag:
            return
        duty.flag = flag
        if is_on and not duty.ride:
            self._begin(Ride(time_s, {}))
            # The meter went on at some time after the fix before this one.
            early = self._early_destination
            on_since_s = max(self._fix_before_s(time_s), time_s - self._rules.stale_after_s)
            if early and early.time_s > on_since_s:
                duty.destination = self._log.marks[early]
        elif not is_on and duty.ride:
            self._come_free(time_s)
        elif not duty.is_known:
            duty.is_known, duty.marked_s = True, time_s

    def _begin(self, ride: Ride) -> None:
        duty = self.duty
        if duty.ride:
            duty.destination = None
        duty.ride, duty.marked_s = ride, ride.start_s
        duty.is_known, duty.is_unavailable = True, False

    def _come_free(self, time_s: float) -> None:
        duty = self.duty
        if duty.ride:
            self.ended.append(EndedRide(duty.ride, time_s))
        duty.ride, duty.destination, duty.marked_s = None, None, time_s
        duty.is_known, duty.is_unavailable = True, False

    def _fix_before_s(self, time_s: float) -> float:
        times = self._log.track.times
        return times[row - 1] if (row := bisect_left(times, time_s)) else -inf
