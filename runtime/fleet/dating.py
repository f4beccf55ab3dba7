"""Where a tracker's report goes in its cab's log, when its own time or place will not do."""

from ..core.fix_order import Point
from ..core.geo import Area
from .cab_log import CabLog
from .rules import Rules
from .track import HIRED, NO_FLAG, NOWHERE

FAST_CLOCK_S = 120.0  # An event that is dated further ahead of its receipt is not on time.
_SAME_CLOCK_S = 86_400.0  # A time further back than this from the latest is some other stray.
_MARKS_WITHIN_S = 900.0
_SIGN_OF_LIFE_EVERY_S = 60.0
_STOPPING_S = 120.0  # From a parking cab's last fix until its meter is off.


def redated_s(log: CabLog, time_s: float, received_s: float) -> float:
    """A fast clock's latest fix counts from its receipt, and earlier ones keep their distance."""
    if log.fast_clock:
        latest_s, ahead_s = log.fast_clock
        if 0 < (behind_s := latest_s + ahead_s - time_s) < _SAME_CLOCK_S:
            return latest_s - behind_s
        if received_s == latest_s:  # Of one batch, the last stands.
            rows = log.track.rows(latest_s, latest_s)
            log.drop_fixes(rows.start, rows.stop)
    log.fast_clock = received_s, time_s - received_s
    redate_marks(log, received_s)
    return received_s


def redate_marks(log: CabLog, clock_s: float) -> None:
    """Those that are about as far ahead as the cab's fixes were dated by the same bad clock."""
    if log.fast_clock and abs(clock_s - log.fast_clock[0]) < _SAME_CLOCK_S:
        ahead_s = log.fast_clock[1]
        after_s = clock_s + max(ahead_s - _MARKS_WITHIN_S, FAST_CLOCK_S)
        for mark in [
            m for m in log.marks if after_s < m.time_s <= clock_s + ahead_s + FAST_CLOCK_S
        ]:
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
    has_moved = duty.ride or flag == HIRED or duty.last_ride_s[1] > time_s - age_s + _STOPPING_S
    return NOWHERE if has_moved else point
