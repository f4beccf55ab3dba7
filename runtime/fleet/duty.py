"""What each event means for a cab: whether it is on a ride, and whether it can take a job."""

from bisect import bisect_left
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

from ..core.arrays import Floats
from ..core.fix_order import Point
from ..core.trips import Trip
from .rules import Rules
from .track import HIRED, LONGEST_RIDE_S, NO_FLAG, PARKED_S, VACANT, Track

# The kinds of step, in the order in which those of one instant take effect.
SILENCE, END, METER_OFF, AVAILABLE, UNAVAILABLE, START, METER_ON, DESTINATION = range(8)


class Mark(NamedTuple):
    """A step: an event other than a fix, or a fix that changes the flag or ends a silence."""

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


class Player:
    """Takes a cab's steps in order."""

    def __init__(self, duty: Duty, marks: dict[Mark, Any], track: Track, rules: Rules) -> None:
        self.duty, self._marks, self._track, self._rules = duty, marks, track, rules
        self.ended: list[EndedRide] = []
        self._instant_trips: set[Mark] = set()  # The starts of trips that ended as they began.
        self._early_destination: Mark | None = None

    def take(self, step: Mark) -> None:
        duty, time_s = self.duty, step.time_s
        if duty.ride and step in self._marks and self._ends_silence(time_s):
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
                duty.destination = self._marks[step]
            else:
                self._early_destination = step
        elif step.kind == SILENCE:
            duty.flag = NO_FLAG
            if duty.ride and duty.ride.start_s <= self._fix_before_s(time_s):
                duty.lose_track()

    def _ends_silence(self, time_s: float) -> bool:
        """For an event other than a fix. A fix that does so is a step of SILENCE."""
        expired_s = time_s - self._rules.expire_after_s
        return self.duty.since_s < expired_s and self._fix_before_s(time_s) < expired_s

    def _trip_started(self, step: Mark) -> None:
        ride, labels = self.duty.ride, self._marks[step]
        if step in self._instant_trips:
            self.duty.is_unavailable = False
        elif ride and ride.start_s == step.time_s:  # One start, sent with and without its id.
            self.duty.ride = Ride(step.time_s, ride.labels | labels)
        else:
            self._begin(Ride(step.time_s, labels))

    def _trip_ended(self, step: Mark) -> None:
        current_id = self.duty.ride and self.duty.ride.labels.get("trip_id")
        if step.trip_id and step.trip_id != current_id:
            if (start := step._replace(kind=START)) in self._marks:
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
                duty.destination = self._marks[early]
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
        times = self._track.times
        return times[row - 1] if (row := bisect_left(times, time_s)) else -inf


def doubt_about(ride: Ride, track: Track, rows: range) -> str | None:
    """Why a ride with these fixes has probably ended without our being told."""
    if not rows or (lasted_s := track.times[rows[-1]] - ride.start_s) < PARKED_S:
        return None
    if track.is_parked(rows):
        return f"parked for {PARKED_S / 60:.0f} minutes or more: the trip's end may have been lost"
    if lasted_s > LONGEST_RIDE_S:
        return f"on one trip for over {LONGEST_RIDE_S / 3600:.0f} hours: its end may have been lost"
    return None
