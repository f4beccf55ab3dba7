"""All that one cab's log says at an instant, short of a prediction."""

from bisect import bisect_right
from collections.abc import Iterable
from math import inf, isnan
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Floats
from ..core.fix_order import Point
from ..core.geo import Area
from ..engine.loop import Trace
from . import doubts
from .cab_log import CabLog, History
from .duty import Duty, Errand
from .rules import Rules
from .track import NOWHERE

STATES = ("busy", "idle", "en_route", "unavailable", "off_duty", "stale", "unknown")
BUSY, IDLE, EN_ROUTE, UNAVAILABLE, OFF_DUTY, STALE, UNKNOWN = range(len(STATES))

_NO_ROWS = range(0)
_SHORT_RIDE_S = 60.0  # After a longer one with no fix, a cab may be anywhere.

# What queries need of every cab at once.
FACTS = np.dtype(
    [
        ("since_s", "f8"),  # The report holds from here until just before `until_s`.
        ("until_s", "f8"),
        ("first_s", "f8"),  # How far back its fixes go, with no gap.
        ("marked_s", "f8"),
        ("fix_s", "f8"),
        ("longitude", "f8"),
        ("latitude", "f8"),
        ("state", "i8"),  # Were the cab fresh.
        ("is_on_ride", "?"),
        ("is_offered", "?"),
        ("is_end_lost", "?"),
    ],
    align=True,
)


class Extras(NamedTuple):
    """What few cabs have."""

    troubles: dict[str, str]
    lost_end: str | None = None
    destination: Point | None = None  # If it is believed.
    set_out_from: Point = NOWHERE  # For its job.


NO_EXTRAS = Extras({})


class Reporter:
    """It has one user at a time, who holds the logs' lock."""

    def __init__(self, area: Area, rules: Rules) -> None:
        self._area, self._rules, self._trace = area, rules, Trace(area, 1)

    def read(self, log: CabLog, now_s: float) -> tuple[tuple[Any, ...], History, range, Extras]:
        """A record of FACTS first. The range is the ride's rows in the log's track."""
        rules, track, trace = self._rules, log.track, self._trace
        history = log.history(now_s, rules)
        duty, until_s, times = history.duty, history.until_s, track.times
        stop = len(times)
        if stop and times[-1] > now_s:
            stop = bisect_right(times, now_s)
            until_s = min(until_s, times[stop])
        reported_s = times[stop - 1] if stop else -inf
        since_s = reported_s if reported_s > duty.since_s else duty.since_s

        extras, is_offered = NO_EXTRAS, False
        fix_s, longitude, latitude = track.last_believed(stop, trace, rules.expire_after_s)
        if reported_s - fix_s > rules.stale_after_s:
            why = doubts.passed_over(track.point(stop - 1), self._area)
            extras = Extras(doubts.slow_clock(log.late_by_s) if log.late_by_s else why)
        elif stop and not self._area.holds_one((longitude, latitude)):
            extras = Extras(doubts.OUT_OF_TOWN)
        elif fix_s < reported_s and _rode_unseen(duty, fix_s):
            extras = Extras(doubts.UNSEEN_RIDE)
        else:
            is_offered = not (duty.errand or duty.is_unavailable or duty.is_off_duty)
        if log.fast_clock and abs(since_s - log.fast_clock[0]) <= rules.stale_after_s:
            extras = Extras(extras.troubles | doubts.fast_clock(log.fast_clock[1]))

        rows = _NO_ROWS
        if ride := duty.ride:
            rows = track.rows(ride.start_s, now_s)
            if duty.destination:
                extras = self._heading_for(duty.destination, log, duty, now_s, extras)
            is_long = reported_s - ride.start_s >= doubts.PARKED_S  # Spares most rides a call.
            if is_long and (lost_end := doubts.lost_end(ride, track, rows, trace)):
                extras = extras._replace(lost_end=lost_end)
        elif duty.errand:
            extras = self._on_errand(duty.errand, log, now_s, extras)

        facts = (
            since_s,
            until_s,
            (log.back_s if times[0] < log.back_s <= now_s else times[0]) if stop else since_s,
            duty.marked_s,
            fix_s,
            longitude,
            latitude,
            _state(duty),
            ride is not None,
            is_offered,
            extras.lost_end is not None,
        )
        return facts, history, rows, extras

    def _heading_for(
        self, destination: Point, log: CabLog, duty: Duty, now_s: float, extras: Extras
    ) -> Extras:
        rows = log.track.rows(max(duty.destination_s, duty.marked_s), now_s)
        doubt = doubts.left_destination(log.track.believed(rows, self._trace), destination)
        return Extras(extras.troubles | doubt, destination=None if doubt else destination)

    def _on_errand(self, errand: Errand, log: CabLog, now_s: float, extras: Extras) -> Extras:
        track, trace = log.track, self._trace
        origin = track.believed_at(errand.set_out_s, trace, self._rules.stale_after_s)
        fixes = track.believed(track.rows(errand.set_out_s, now_s), trace)
        if isnan(origin[0]) and len(fixes):
            origin = fixes.item(0, 0), fixes.item(0, 1)
        doubt = doubts.left_pickup(origin, fixes, errand.pickup)
        return Extras(extras.troubles | doubt, set_out_from=origin)


def recent_pickups(histories: Iterable[History], after_s: float) -> Floats:
    """The time, longitude and latitude of each job that a cab was sent to, or hailed for."""
    hailed, sent = [], {}
    for history in histories:
        hailed += history.hailed
        for errand in filter(None, [*(met for met, _ in history.met), history.duty.errand]):
            sent[errand.job_id, errand.pickup] = errand.sent_s, *errand.pickup
    pickups = np.array([*hailed, *sent.values()]).reshape(-1, 3)
    recent: Floats = pickups[(pickups[:, 0] > after_s) & ~np.isnan(pickups[:, 1])]
    return recent


def _state(duty: Duty) -> int:
    if duty.is_off_duty:
        return OFF_DUTY
    if duty.errand and not duty.ride:
        return EN_ROUTE
    if duty.is_unavailable:
        return UNAVAILABLE
    return BUSY if duty.ride else IDLE if duty.is_known else UNKNOWN


def _rode_unseen(duty: Duty, fix_s: float) -> bool:
    start_s, end_s = duty.last_ride_s
    return fix_s <= start_s < end_s - _SHORT_RIDE_S
