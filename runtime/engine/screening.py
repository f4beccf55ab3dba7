"""Trips as the loop sees them, for those who need the traces themselves: to learn from or draw."""

from collections.abc import Callable

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.geo import GLOBE, Area
from ..core.status import BadTripError, Problem
from ..core.trips import Trips
from .loop import Columns, Trace, joined


def screen(trips: Trips, area: Area, interval_s: float) -> tuple[Trips, Ints, dict[int, Problem]]:
    """The trips that can be answered, their rows in `trips`, and what is wrong with the others.

    They have no stray fixes. If they came with `times`, each fix has one, in order. If not, they
    stay evenly spaced: a stray fix is moved to where the window would put the cab.
    """

    def tidy(trace: Trace) -> Floats:
        count = trace.count
        trace.screen()
        return _bridged(trace) if trips.times is None and trace.count < count else trace.fixes()

    whole = _rewritten(trips, Trace(area, interval_s), tidy, has_times=trips.times is not None)
    rows = np.flatnonzero(whole.lengths)
    return whole.take(rows) if whole.problems else whole, rows, whole.problems


def in_time_order(trips: Trips, interval_s: float) -> Trips:
    """The same rows, with a time for every fix and each trace sorted by it, but not screened.

    A trip with no clock counts from 0, and keeps NaN as its start time. One that cannot be read,
    or has a bad time, is left with no fixes.
    """

    def order(trace: Trace) -> Floats:
        trace.put_in_order()
        return trace.fixes()

    return _rewritten(trips, Trace(GLOBE, interval_s), order, has_times=True)


def _rewritten(
    trips: Trips, trace: Trace, rewrite: Callable[[Trace], Floats], *, has_times: bool
) -> Trips:
    columns, traces, problems = Columns(trips), [], {}
    start_times = trips.start_time.copy()
    for row in range(len(trips)):
        try:
            columns.read(row, trace)
            is_dated = trace.start_s >= 0
            traces.append(fixes := rewrite(trace).copy())
            # With no times, the start time is also the first fix's.
            if len(fixes) and (not is_dated if trace.is_timed else is_dated and not has_times):
                start_times[row] = fixes[0, 2]
        except BadTripError as error:
            problems[row] = error.problem
            traces.append(np.empty((0, 3)))
    whole = joined(
        traces, has_times, start_time=start_times, destination=trips.destination, **trips.labels
    )
    whole.problems = problems
    return whole


def _bridged(trace: Trace) -> Floats:
    first_s, last_s = trace.fixes()[[0, -1], 2]
    fixes = []
    for step in range(round((last_s - first_s) / trace.interval_s) + 1):
        trace.locate(time_s := min(first_s + step * trace.interval_s, last_s))
        fixes.append((trace.longitude, trace.latitude, time_s))
    return np.array(fixes)
