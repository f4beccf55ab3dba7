"""Decide which trips can be answered, and tidy those that can."""

import numpy as np

from ..core import status
from ..core.arrays import Bools, Floats, Ints, spans
from ..core.clock import LATEST_S
from ..core.geo import GLOBE, Area
from ..core.status import Problem
from ..core.trips import MAX_FIXES, TOO_LONG, Trips

# No fare goes this far beyond the service area: such a fix is a receiver's fault, like (0, 0).
WILD_BEYOND_KM = 600.0

_EMPTY = Problem(status.EMPTY_TRACE, "the trace has no fixes")
_BAD_TIME = Problem(
    status.BAD_TIME, "each time must be Unix seconds from 1970 to 2100, not milliseconds"
)


def screen(trips: Trips, area: Area, interval_s: float) -> tuple[Trips, Ints, dict[int, Problem]]:
    """The trips that can be answered, their rows in `trips`, and what is wrong with the others.

    The trips returned have no wild fixes. If they have `times`, each fix has one, in order.
    """
    problems = dict(trips.problems)

    def reject(rows: Ints, problem: Problem) -> None:
        for row in rows.tolist():
            problems.setdefault(row, problem)

    reject(rows_with_bad_times(trips), _BAD_TIME)
    reject(np.flatnonzero(trips.lengths == 0), _EMPTY)
    reject(np.flatnonzero(trips.lengths > MAX_FIXES), TOO_LONG)

    wild = np.empty(0, dtype=np.int64)
    if not area.holds_all(trips.points):
        strays = np.flatnonzero(~area.holds(trips.points))
        rows, counts = np.unique(trips.ends.searchsorted(strays, "right"), return_counts=True)
        off_globe = strays[~GLOBE.holds(trips.points[strays])]
        lost = np.union1d(rows[counts == trips.lengths[rows]], _owners(trips, off_globe))
        for row in lost.tolist():
            problems.setdefault(
                row, _diagnose(trips.points[trips.starts[row] : trips.ends[row]], area)
            )
        wild = strays[~area.grown(WILD_BEYOND_KM).holds(trips.points[strays])]

    answerable = np.ones(len(trips), dtype=bool)
    answerable[list(problems)] = False
    rows = np.flatnonzero(answerable)
    has_wild_fixes = len(wild) > 0 and bool(answerable[_owners(trips, wild)].any())
    if problems:
        trips = trips.take(rows)
    if has_wild_fixes or trips.times is not None:
        trips = in_time_order(trips, interval_s)
    if has_wild_fixes:
        trips = _keep_fixes(trips, area.grown(WILD_BEYOND_KM).holds(trips.points))
    return trips, rows, problems


def in_time_order(trips: Trips, interval_s: float) -> Trips:
    """The same trips, with a time for every fix and each trace sorted by it.

    A trip with no clock at all counts from 0, and keeps NaN as its start time.
    """
    ordered = trips.rearranged(np.arange(len(trips)), slice(None), trips.lengths)
    times = np.full(len(trips.points), np.nan) if trips.times is None else trips.times
    steps_back = np.flatnonzero(times[1:] < times[:-1]) + 1
    if len(np.setdiff1d(steps_back, trips.starts, assume_unique=True)):
        order = np.lexsort((times, np.repeat(np.arange(len(trips)), trips.lengths)))
        ordered.points, ordered.times = trips.points[order], times[order]
        times = ordered.times
    ordered.start_time = ordered.begin_times()
    if (untimed := np.isnan(times)).any():
        begin = np.repeat(np.nan_to_num(trips.start_time), trips.lengths)
        steps = spans(np.zeros_like(trips.lengths), trips.lengths)
        times = np.where(untimed, begin + steps * interval_s, times)
    ordered.times = times
    return ordered


def rows_with_bad_times(trips: Trips) -> Ints:
    """A trip may have no times at all, but not only some."""
    rows = np.flatnonzero((trips.start_time < 0) | (trips.start_time > LATEST_S))
    times = trips.times
    if times is None or (in_range := (times >= 0) & (times <= LATEST_S)).all():
        return rows
    suspects = _owners(trips, np.flatnonzero(~in_range))
    given_before = np.concatenate([[0], np.cumsum(~np.isnan(times))])
    has_some = given_before[trips.ends[suspects]] > given_before[trips.starts[suspects]]
    return np.union1d(rows, suspects[has_some])


def _owners(trips: Trips, fixes: Ints) -> Ints:
    return np.unique(trips.ends.searchsorted(fixes, "right"))


def _keep_fixes(trips: Trips, keep: Bools) -> Trips:
    lengths = np.add.reduceat(keep, trips.starts, dtype=np.int64)
    return trips.rearranged(np.arange(len(trips)), np.flatnonzero(keep), lengths)


def _diagnose(points: Floats, area: Area) -> Problem:
    if not (finite := np.isfinite(points).all(axis=1)).all():
        return Problem(status.NOT_FINITE, f"fix {finite.argmin() + 1} is NaN or infinite")
    swapped = area.holds(points[:, ::-1]).any() and not area.holds(points).any()
    hint = "; swapping longitude and latitude would fit" if swapped else ""
    if not (legal := GLOBE.holds(points)).all():
        message = f"fix {legal.argmin() + 1} is beyond longitude 180 or latitude 90"
        return Problem(status.OUT_OF_RANGE, message + hint)
    message = (
        f"no fix is in the model's area (longitude {area.west:.2f} to {area.east:.2f}, "
        f"latitude {area.south:.2f} to {area.north:.2f})"
    )
    return Problem(status.OUTSIDE_AREA, message + hint)
