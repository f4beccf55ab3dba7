"""Finished trips, on their way to a host that asked for them."""

from bisect import bisect_right
from collections.abc import Iterable
from math import inf
from typing import NamedTuple

from ..core.arrays import Floats
from ..engine.loop import Trace
from .cab_log import CabLog
from .doubts import lost_end
from .duty import Ride
from .rules import Rules
from .track import VACANT

SETTLE_S = 300.0  # For late fixes to come, and for a flag to prove no flicker.

Span = tuple[float, float]


class Finished(NamedTuple):
    taxi_id: str
    ride: Ride
    times: Floats
    points: Floats


def overlaps(span: Span, others: Iterable[Span]) -> bool:
    """A late event can move a trip's start or its end, but a cab has one trip at a time."""
    return any(span[0] < end_s and start_s < span[1] for start_s, end_s in others)


class Outbox:
    """Each trip goes in once: when it has settled, or else as its events are discarded."""

    def __init__(self) -> None:
        self.trips: list[Finished] = []
        self.spans: dict[str, list[Span]] = {}  # Of those gone in that a cab's log still holds.

    def add(
        self, log: CabLog, ended: Iterable[tuple[Ride, float]], rules: Rules, trace: Trace
    ) -> None:
        for ride, end_s in ended:
            is_new = not overlaps(span := (ride.start_s, end_s), self.spans.get(log.name, ()))
            if is_new and (trip := _finished(log, ride, end_s, rules, trace)):
                self.trips.append(trip)
                self.spans.setdefault(log.name, []).append(span)

    def trim(self, log: CabLog) -> None:
        """After a fold. What ended before the log's origin cannot come up again."""
        since_s = log.origin.ride.start_s if log.origin.ride else log.origin.since_s
        if spans := [span for span in self.spans.pop(log.name, ()) if span[1] > since_s]:
            self.spans[log.name] = spans


def settled_s(log: CabLog, clock_s: float) -> float:
    """Trips that ended by then have settled: the cab has driven on since, or has fallen silent."""
    if log.heard_s <= clock_s - SETTLE_S:
        return clock_s
    row = bisect_right(log.track.times, clock_s)
    # The event that came last counts too, as a tracker may upload its newest fixes first.
    return min(log.track.times[row - 1], log.said_s) - SETTLE_S if row else -inf


def _finished(log: CabLog, ride: Ride, end_s: float, rules: Rules, trace: Trace) -> Finished | None:
    """None if there is no trace to learn from, or its true end is in doubt."""
    track = log.track
    rows = track.rows(ride.start_s, end_s)
    if rows and track.times[rows[-1]] == end_s and track.flags[rows[-1]] == VACANT:
        rows = rows[:-1]  # As in a log that training reads, a trip is its hired fixes.
    times, points = track.columns(rows)
    if len(times) < 2 or end_s - times[-1] > rules.stale_after_s:
        return None
    return None if lost_end(ride, track, rows, trace) else Finished(log.name, ride, times, points)
