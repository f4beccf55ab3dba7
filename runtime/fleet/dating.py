"""Where a tracker's report goes in its cab's log, when its own time or place will not do."""

from ..core.fix_order import Point
from ..core.geo import Area
from .cab_log import CabLog
from .duty import END, START
from .rules import Rules
from .track import HIRED, NO_FLAG, NOWHERE

FAST_CLOCK_S = 120.0  # An event that is dated further ahead of its receipt is not on time.
_SAME_CLOCK_S = 86_400.0  # A time further back than this from the latest is some other stray.
_UPLOAD_S = 60.0  # A backlog, sent newest first, is in by then.
_MARKS_WITHIN_S = 900.0
_SIGN_OF_LIFE_EVERY_S = 60.0


def redated_s(log: CabLog, time_s: float, received_s: float, area: Area) -> float:
    """A fast clock's latest fix counts from its receipt, and earlier ones keep their distance.

    If only earlier ones come for a while, the clock was put back, and they are the latest.
    """
    if log.fast_clock:
        latest_s, ahead_s = log.fast_clock
        behind_s = latest_s + ahead_s - time_s
        if 0 < behind_s < _SAME_CLOCK_S and received_s - latest_s < _UPLOAD_S:
            return latest_s - behind_s
        if received_s == latest_s and behind_s:  # Of one batch, the last stands.
            log.make_way(latest_s, area)
    log.fast_clock = received_s, time_s - received_s
    redate_marks(log, received_s)
    return received_s


def redate_marks(log: CabLog, clock_s: float) -> None:
    """Those that the same bad clock dated. A change of duty may be planned, but no trip is."""
    if not log.fast_clock:
        return
    latest_s, ahead_s = log.fast_clock
    if abs(clock_s - latest_s) >= _SAME_CLOCK_S or log.track.rows(latest_s + 1, clock_s):
        return  # That was long ago, or a later fix has shown the clock to be right.
    for mark in list(log.marks):
        least_s = 0 if mark.kind in (START, END) else ahead_s - _MARKS_WITHIN_S
        if max(least_s, FAST_CLOCK_S) < mark.time_s - clock_s <= ahead_s + FAST_CLOCK_S:
            redated = mark._replace(time_s=min(mark.time_s - ahead_s, clock_s))
            log.add_mark(redated, log.marks.pop(mark))


def note_delay(log: CabLog, time_s: float, received_s: float, area: Area, rules: Rules) -> None:
    """A report that is stale when it comes still shows that the cab is alive."""
    log.late_by_s = received_s - time_s if received_s - time_s > rules.stale_after_s else 0.0
    if log.late_by_s and not log.track.rows(received_s - _SIGN_OF_LIFE_EVERY_S, received_s):
        log.add_fix(received_s, NOWHERE, NO_FLAG, area, rules)


def still_at(
    log: CabLog, point: Point, flag: int, time_s: float, age_s: float, rules: Rules
) -> Point:
    """A position from `age_s` ago holds unless the cab has had a fare since."""
    duty = log.history(time_s, rules).duty
    paid_s = time_s - age_s + rules.stale_after_s  # A parked cab's meter is off by then.
    has_moved = duty.ride or flag == HIRED or duty.last_ride_s[1] > paid_s
    return NOWHERE if has_moved else point
