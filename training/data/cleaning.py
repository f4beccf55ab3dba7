"""Drop the trips whose destination or duration cannot be trusted.

A jump that later fixes confirm stays: live traces have them too, and the network should cope.
"""

from collections import Counter

import numpy as np

from runtime.core.geo import Area, haversine_km
from runtime.core.trips import Trips
from runtime.engine.screening import screen
from runtime.engine.spec import JUMP_ALLOWANCE_KM, MAX_SPEED_KM_PER_S

MAX_DURATION_S = 4 * 3600


def clean(
    trips: Trips, area: Area, interval_s: float, dropped: Counter[str]
) -> tuple[Trips, Trips]:
    """The trips fit to learn from, and the overlong ones, which a model must still be ready for.

    All but the first are counted in `dropped`, each under one reason.
    """
    screened, rows, problems = screen(trips, area, interval_s)
    dropped.update(problem.status.replace("_", " ") for problem in problems.values())

    first, last = screened.starts, screened.ends - 1
    before = np.maximum(last - 1, first)
    if screened.times is None:
        last_step_s = (last - before) * interval_s
    else:
        last_step_s = screened.times[last] - screened.times[before]

    last_step_km = haversine_km(screened.points[before], screened.points[last])
    # Screening removes wild fixes, and the last may have been one.
    lost_its_end = (trips.points[trips.ends[rows] - 1] != screened.points[last]).any(axis=1)
    lost_its_end &= screened.lengths < trips.lengths[rows]

    overlong = screened.durations_s(interval_s) > MAX_DURATION_S
    faults = {
        "a single fix": first == last,
        "ending on a GPS jump": lost_its_end
        | (last_step_km > JUMP_ALLOWANCE_KM + MAX_SPEED_KM_PER_S * last_step_s),
        f"over {MAX_DURATION_S // 3600} hours long": overlong,
    }
    keep = np.ones(len(screened), dtype=bool)
    for reason, faulty in faults.items():
        dropped += Counter({reason: int((keep & faulty).sum())})
        keep &= ~faulty
    return screened.take(np.flatnonzero(keep)), screened.take(np.flatnonzero(overlong))
