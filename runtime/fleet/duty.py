"""What each event means for a cab: whether it has a fare or a job, and whether it can take one."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, fields
from math import inf
from operator import attrgetter
from typing import Any, NamedTuple

from ..core.arrays import Floats
from ..core.fix_order import Point
from ..core.geo import apart_km
from ..core.trips import Trip
from .rules import Rules
from .track import HIRED, NO_FLAG, VACANT, Fix, Track

# The kinds of step, in the order in which those of one instant take effect.
SILENCE, END, METER_OFF, AVAILABLE, SENT, RELEASED = range(6)
UNAVAILABLE, OFF_DUTY, START, METER_ON, DESTINATION = range(6, 11)

_SAME_MOMENT_S = 120.0  # A tracker and a dispatcher seldom agree to the second.
_SAME_PLACE_KM = 0.15


class Mark(NamedTuple):
    """A step: an event other than a fix, or a fix that changes the flag or ends a silence."""

    time_s: float
    kind: int
    name: str = ""  # Of its trip or its job.


class Ride(NamedTuple):
    start_s: float
    labels: dict[str, str]

    def as_trip(self, taxi_id: str, times: Floats, points: Floats) -> Trip:
        labels: dict[str, Any] = self.labels
        return Trip(points, times=times, start_time=self.start_s, taxi_id=taxi_id, **labels)


class Errand(NamedTuple):
    """A job that the cab was sent to. It sets out then, or when the fare that it had ends."""

    job_id: str
    pickup: Point
    sent_s: float
    set_out_s: float
    destination: Point | None = None


@dataclass(slots=True)
class Duty:
    """All that later steps need to know of the earlier ones."""

    since_s: float = -inf  # The latest step.
    marked_s: float = -inf  # When the cab last began a ride, or was said to be free.
    signed_s: float = -inf  # When it last went on or off duty.
    last_ride_s: tuple[float, float] = (-inf, -inf)  # The start and end of the last to end.
    ride: Ride | None = None
    errand: Errand | None = None
    destination: Point | None = None
    destination_s: float = -inf  # When it was told.
    is_known: bool = False  # Whether we know if it is on a ride.
    is_unavailable: bool = False
    is_off_duty: bool = False
    flag: int = NO_FLAG
    # While it rests, the time and kind of each change of duty that is still to come.
    planned: Sequence[Sequence[Any]] = ()

    def copy(self) -> "Duty":
        return Duty(*_DUTY_VALUES(self))

    def lose_track(self) -> None:
        """After a long silence a ride or a job is surely over, and who knows what has begun."""
        if self.ride or self.errand:
            self.ride, self.errand, self.destination, self.is_known = None, None, None, False

    def forget_people(self, before_s: float) -> None:
        """A lost event must not keep a caller, a pickup or a destination for ever."""
        if self.ride and self.ride.start_s < before_s:
            self.ride = Ride(self.ride.start_s, {})
        if self.errand and self.errand.sent_s < before_s:
            self.errand = None
        if self.destination_s < before_s:
            self.destination = None


_DUTY_VALUES = attrgetter(*(field.name for field in fields(Duty)))


class StateMachine:
    """Takes a cab's steps in order, and notes what they finish."""

    def __init__(self, duty: Duty, marks: dict[Mark, Any], track: Track, rules: Rules) -> None:
        self.duty, self._marks, self._track, self._rules = duty, marks, track, rules
        self.ended: list[tuple[Ride, float]] = []  # With the time of each end.
        self.met: list[tuple[Errand, float]] = []  # With the start of the ride that ended each.
        self.hailed: list[Fix] = []  # The starts of the other rides.
        self._instant_trips: set[Mark] = set()  # The starts of trips that ended as they began.
        self._early_destination: Mark | None = None

    def take(self, step: Mark) -> None:
        duty, time_s, kind = self.duty, step.time_s, step.kind
        if time_s - duty.since_s > self._rules.expire_after_s and self._ends_silence(step):
            duty.lose_track()
        duty.since_s = time_s
        if kind == START:
            self._trip_started(step)
        elif kind == END:
            self._trip_ended(step)
        elif kind in (METER_ON, METER_OFF):
            self._meter(time_s, is_on=kind == METER_ON)
        elif kind == SENT:
            self._sent(step)
        elif kind == RELEASED:
            if duty.errand and duty.errand.job_id == step.name:
                duty.errand = None
        elif kind == UNAVAILABLE:
            duty.is_unavailable = True
        elif kind in (OFF_DUTY, AVAILABLE):
            duty.errand, duty.is_off_duty, duty.signed_s = None, kind == OFF_DUTY, time_s
            if kind == AVAILABLE:
                duty.is_unavailable = False
                if not duty.ride:
                    self._come_free(time_s)
        elif kind == DESTINATION:
            self._destination(step)
        elif kind == SILENCE:
            duty.flag = NO_FLAG
            began_s = duty.errand.sent_s if duty.errand else duty.marked_s
            if began_s <= self._fix_before_s(time_s):
                duty.lose_track()

    def _ends_silence(self, step: Mark) -> bool:
        """For an event other than a fix. A fix that does so is a step of SILENCE."""
        silent_s = step.time_s - self._fix_before_s(step.time_s)
        return step in self._marks and silent_s > self._rules.expire_after_s

    def _trip_started(self, step: Mark) -> None:
        ride, labels = self.duty.ride, self._marks[step]
        if step in self._instant_trips:
            self.duty.errand, self.duty.is_unavailable = None, False
        elif ride and ride.start_s == step.time_s:  # One start, sent with and without its id.
            self.duty.ride = Ride(step.time_s, ride.labels | labels)
        else:
            self._begin(Ride(step.time_s, labels))

    def _trip_ended(self, step: Mark) -> None:
        current_id = self.duty.ride and self.duty.ride.labels.get("trip_id")
        if step.name and step.name != current_id:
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
                self._head_for(early)
        elif not is_on and duty.ride:
            self._come_free(time_s)
        elif not duty.is_known:
            duty.is_known, duty.marked_s = True, time_s

    def _sent(self, step: Mark) -> None:
        duty, time_s, pickup = self.duty, step.time_s, self._marks[step]
        if duty.is_off_duty or self._has_just_met(pickup, time_s):
            return
        errand = Errand(step.name, pickup, time_s, time_s)
        if held := duty.errand:
            if held.job_id == step.name:  # Said again, perhaps with a new pickup.
                errand = (
                    held if held.pickup == pickup else errand._replace(destination=held.destination)
                )
            # Of two jobs in one instant, the one that is released then must have come first.
            elif held.sent_s == time_s and step._replace(kind=RELEASED) in self._marks:
                errand = held
        duty.errand = errand

    def _has_just_met(self, pickup: Point, time_s: float) -> bool:
        """By a slow tracker's clock, the meter may go on for a job before the cab is sent to it."""
        ride = self.duty.ride
        if not (ride and self.duty.flag == HIRED and time_s - ride.start_s <= _SAME_MOMENT_S):
            return False
        began = self._track.place_at(ride.start_s, self._rules.stale_after_s)
        return apart_km(pickup, began) <= _SAME_PLACE_KM

    def _destination(self, step: Mark) -> None:
        duty, errand = self.duty, self.duty.errand
        if errand and (not duty.ride or step.time_s - errand.sent_s <= _SAME_MOMENT_S):
            duty.errand = errand._replace(destination=self._marks[step])
        elif duty.ride or duty.is_unavailable:  # With no ride, it is the next one's.
            self._head_for(step)
        else:
            self._early_destination = step

    def _head_for(self, step: Mark) -> None:
        self.duty.destination, self.duty.destination_s = self._marks[step], step.time_s

    def _begin(self, ride: Ride) -> None:
        duty = self.duty
        if duty.errand:
            self.met.append((duty.errand, ride.start_s))
        elif not duty.ride or ride.start_s - duty.ride.start_s > _SAME_MOMENT_S:
            place = self._track.place_at(ride.start_s, self._rules.stale_after_s)
            self.hailed.append((ride.start_s, *place))
        if duty.ride:
            duty.destination = None
        if duty.errand and duty.errand.destination:
            duty.destination, duty.destination_s = duty.errand.destination, ride.start_s
        duty.ride, duty.errand, duty.marked_s = ride, None, ride.start_s
        duty.is_known, duty.is_unavailable = True, False

    def _come_free(self, time_s: float) -> None:
        duty = self.duty
        if duty.ride:
            self.ended.append((duty.ride, time_s))
            duty.errand = duty.errand and duty.errand._replace(set_out_s=time_s)
            duty.last_ride_s = duty.ride.start_s, time_s
        duty.ride, duty.destination, duty.marked_s = None, None, time_s
        duty.is_known, duty.is_unavailable = True, False

    def _fix_before_s(self, time_s: float) -> float:
        times = self._track.times
        return times[row - 1] if (row := bisect_left(times, time_s)) else -inf
