"""Decide which trips can be answered, and tidy those that can."""

import copy

import numpy as np

from ..core import status
from ..core.arrays import Bools, Floats, Ints, spans
from ..core.clock import LATEST_S
from ..core.geo import GLOBE, Area
from ..core.status import Problem
from ..core.trips import MAX_FIXES, TOO_LONG, UNREADABLE_DESTINATION, Trips
from .stray_fixes import WILD_BEYOND_KM, WILD_GAP_S, borne_out, on_one_clock

Problems = dict[int, Problem]

_EMPTY = Problem(status.EMPTY_TRACE, "the trace has no fixes")
_BAD_TIME = Problem(
    status.BAD_TIME, "each time must be Unix seconds from 1970 to 2100, not milliseconds"
)
_TWO_CLOCKS = Problem(
    status.BAD_TIME,
    f"the fixes are dated over {WILD_GAP_S / 3600:.0f} hours apart, "
    "and no start time says which are right",
)
_SWAP_HINT = "; swapping longitude and latitude would fit"


def screen(trips: Trips, area: Area, interval_s: float) -> tuple[Trips, Ints, Problems]:
    """The trips that can be answered, their rows in `trips`, and what is wrong with the others.

    The trips returned have no stray fixes. If they have `times`, each fix has one, in order.
    """
    all_in_area = area.holds_all(trips.points)
    rows = np.arange(len(trips))

    def passing_over(keep: Bools | None) -> Trips:
        if keep is None or keep.all():
            return trips
        # What is left needs times, as it is no longer evenly spaced.
        timed = _with_times(trips, interval_s) if trips.times is None else trips
        lengths = np.add.reduceat(keep, trips.starts, dtype=np.int64)
        return timed.rearranged(np.arange(len(trips)), np.flatnonzero(keep), lengths)

    if all_in_area and _is_well_timed(trips) and not _destination_faults(trips, area):
        return passing_over(borne_out(trips, area, interval_s)), rows, {}

    if problems := _faults(trips, area, all_in_area=all_in_area):
        rows = np.delete(rows, list(problems))
        trips = trips.take(rows)
    has_clock = ~np.isnan(trips.begin_times())
    if trips.times is not None:
        trips = _sorted(_with_times(trips, interval_s))
    if not all_in_area:
        trips = passing_over(area.grown(WILD_BEYOND_KM).holds(trips.points))
    if trips.times is not None:
        trips = passing_over(on_one_clock(trips, trips.times))
        if not (is_dated := trips.lengths > 0).all():
            problems |= dict.fromkeys(rows[~is_dated].tolist(), _TWO_CLOCKS)
            rows, has_clock = rows[is_dated], has_clock[is_dated]
            trips = trips.take(np.flatnonzero(is_dated))
    keep = borne_out(trips, area, interval_s)
    if trips.times is None and keep is not None and keep.take([trips.starts, trips.ends - 1]).all():
        return _bridged(trips, keep), rows, problems
    trips = passing_over(keep)
    if trips.times is not None:  # Only now is the first fix's time one to trust.
        trips.start_time = np.where(has_clock, trips.begin_times(), np.nan)
    return trips, rows, problems


def in_time_order(trips: Trips, interval_s: float) -> Trips:
    """The same trips, with a time for every fix and each trace sorted by it.

    A trip with no clock at all counts from 0, and keeps NaN as its start time.
    """
    ordered = _sorted(_with_times(trips, interval_s))
    ordered.start_time = np.where(np.isnan(trips.begin_times()), np.nan, ordered.begin_times())
    return ordered


def rows_with_bad_times(trips: Trips) -> Ints:
    """A trip may have no times at all, but not only some."""
    rows = np.flatnonzero((trips.start_time < 0) | (trips.start_time > LATEST_S))
    times = trips.times
    if times is None or (in_range := (times >= 0) & (times <= LATEST_S)).all():
        return rows
    suspects = np.unique(trips.owners(np.flatnonzero(~in_range)))
    given_before = np.concatenate([[0], np.cumsum(~np.isnan(times))])
    has_some = given_before[trips.ends[suspects]] > given_before[trips.starts[suspects]]
    return np.union1d(rows, suspects[has_some])


def _is_well_timed(trips: Trips) -> bool:
    """A quick test for what a live fleet sends: trips that can have no fault but a jump."""
    times = trips.times
    if times is None or trips.problems or not 0 < len(times) <= MAX_FIXES:
        return False
    if not trips.lengths.all():
        return False
    steps_s = times[1:] - times[:-1]
    steps_s[trips.ends[:-1] - 1] = 0
    instants = np.concatenate([trips.start_time, times])
    return bool(
        0 <= instants.min() <= instants.max() <= LATEST_S
        and 0 <= steps_s.min(initial=0) <= steps_s.max(initial=0) <= WILD_GAP_S
    )


def _with_times(trips: Trips, interval_s: float) -> Trips:
    """A copy in which trips without times have them, `interval_s` apart."""
    timed = trips.rearranged(np.arange(len(trips)), slice(None), trips.lengths)
    if trips.times is None or np.isnan(trips.times).any():
        steps = spans(np.zeros_like(trips.lengths), trips.lengths)
        even = np.repeat(np.nan_to_num(trips.start_time), trips.lengths) + steps * interval_s
        timed.times = (
            even if trips.times is None else np.where(np.isnan(trips.times), even, trips.times)
        )
    return timed


def _bridged(trips: Trips, keep: Bools) -> Trips:
    """A copy with each stray fix on the line between its neighbours, as the window would read it.

    That spares a whole batch of evenly spaced trips from needing times for one fix's sake.
    """
    strays = np.flatnonzero(~keep)
    beside = np.setdiff1d([strays - 1, strays + 1], strays)
    bridged = copy.copy(trips)
    bridged.points = trips.points.copy()
    for axis in bridged.points.T:
        axis[strays] = np.interp(strays, beside, axis[beside])
    return bridged


def _sorted(timed: Trips) -> Trips:
    """Sorts, in place, a copy that `_with_times` made."""
    times = timed.times
    assert times is not None
    steps_back = np.flatnonzero(times[1:] < times[:-1]) + 1
    if (timed.starts[timed.owners(steps_back)] != steps_back).any():
        order = np.lexsort((times, np.repeat(np.arange(len(timed)), timed.lengths)))
        timed.points, timed.times = timed.points[order], times[order]
    return timed


def _faults(trips: Trips, area: Area, *, all_in_area: bool) -> Problems:
    """For each trip that cannot be answered, the first reason."""
    problems = dict(trips.problems)
    for rows, problem in (
        (rows_with_bad_times(trips), _BAD_TIME),
        (np.flatnonzero(trips.lengths == 0), _EMPTY),
        (np.flatnonzero(trips.lengths > MAX_FIXES), TOO_LONG),
    ):
        for row in rows.tolist():
            problems.setdefault(row, problem)
    if not all_in_area:
        outside = np.flatnonzero(~area.holds(trips.points))
        owners = trips.owners(outside)
        is_lost = np.bincount(owners, minlength=len(trips)) == trips.lengths
        is_lost[owners[~GLOBE.holds(trips.points[outside])]] = True
        for row in set(np.flatnonzero(is_lost).tolist()) - set(problems):
            problems[row] = _trace_fault(trips.points[trips.starts[row] : trips.ends[row]], area)
    return _destination_faults(trips, area) | problems


def _trace_fault(points: Floats, area: Area) -> Problem:
    if not (finite := np.isfinite(points).all(axis=1)).all():
        return Problem(status.NOT_FINITE, f"fix {finite.argmin() + 1} is NaN or infinite")
    swapped = area.holds(points[:, ::-1]).any() and not area.holds(points).any()
    hint = _SWAP_HINT if swapped else ""
    if not (legal := GLOBE.holds(points)).all():
        message = f"fix {legal.argmin() + 1} is beyond longitude 180 or latitude 90"
        return Problem(status.OUT_OF_RANGE, message + hint)
    message = (
        f"no fix is in the model's area (longitude {area.west:.2f} to {area.east:.2f}, "
        f"latitude {area.south:.2f} to {area.north:.2f})"
    )
    return Problem(status.OUTSIDE_AREA, message + hint)


def _destination_faults(trips: Trips, area: Area) -> Problems:
    if (destinations := trips.destination) is None:
        return {}
    swapped = area.holds_only_swapped(destinations)
    wild = ~area.grown(WILD_BEYOND_KM).holds(destinations) & ~np.isnan(destinations).all(axis=1)
    return {
        row: _destination_fault(destinations[row], _SWAP_HINT if swapped[row] else "")
        for row in np.flatnonzero(swapped | wild).tolist()
    }


def _destination_fault(place: Floats, hint: str) -> Problem:
    if not np.isfinite(place).all():  # Also how the readers mark one that they cannot read.
        return UNREADABLE_DESTINATION
    message = "the destination (longitude {:g}, latitude {:g}) is no place that a fare here goes to"
    return Problem(status.BAD_DESTINATION, message.format(*place) + hint)
