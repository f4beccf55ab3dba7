"""Which idle cabs to send now, and which jobs do better to wait for a busy one."""

import numpy as np

from ..core.arrays import Floats, Ints
from .cabs import FUTURES, Cabs, busy_bands_s, idle_bands_s
from .drives import Drives
from .jobs import HOLD, SEND, WAIT, Jobs, Step

EMPTY_WEIGHT = 2.0
_NEVER_S = 1e6


def plan(cabs: Cabs, jobs: Jobs, drives: Drives, empty_weight: float) -> list[Step]:
    steps = [Step(job_id, None, WAIT, message="no cab is on offer") for job_id in jobs.ids]
    for row, fault in jobs.faults.items():
        steps[row] = Step(jobs.ids[row], None, WAIT, message=fault)
    if not len(jobs):
        return steps
    busy = len(cabs.busy_rows)
    from_places_s, from_idle_s = cabs.drives_s(drives, jobs.pickups)
    arrivals_s = cabs.expected_arrivals_s(from_places_s, from_idle_s)
    cost_s = arrivals_s + empty_weight * np.concatenate(
        [from_places_s[cabs.futures.place].sum(axis=1) / FUTURES, from_idle_s]
    )
    if (barred := jobs.barred(cabs.taxi_ids)) is not None:
        cost_s[barred] = np.inf
    for cab, job in zip(*_pairs(cost_s - jobs.waited_s - _NEVER_S), strict=True):
        if cab < busy:
            drive_s = from_places_s[cabs.futures.place[[cab]], job]
            band_s = busy_bands_s(cabs.futures.free_s[[cab]], drive_s, drives)
        else:
            band_s = idle_bands_s(from_idle_s[[cab - busy], job], drives)
        low_s, median_s, high_s = band_s[0].tolist()
        row, action = jobs.rows[job], HOLD if cab < busy else SEND
        steps[row] = Step(jobs.ids[row], cabs.taxi_ids[cab], action, median_s, low_s, high_s)
    return steps


def _pairs(cost: Floats) -> tuple[Ints, Ints]:
    import lap

    if not cost.size:
        return np.empty(0, int), np.empty(0, int)
    columns = lap.lapjv(np.fmin(cost, 0).astype(np.float64), extend_cost=True)[1]
    rows = np.flatnonzero(columns >= 0)
    rows = rows[cost[rows, columns[rows]] < 0]
    return rows, columns[rows]
