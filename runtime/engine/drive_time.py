"""How long a drive takes, judged by its straight length and the fleet's own trips."""

from typing import TypeVar

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.clock import calendar, time_zone
from .ride_time import LogLogistic
from .spec import Spec

USUAL_SCALE = 0.2  # For a model of format 1, which knows only one speed.

_Ids = TypeVar("_Ids", int, Ints)


def drive_time(spec: Spec, distance_km: Floats, now_s: float | None = None) -> LogLogistic:
    """Arrays shaped like `distance_km`. With no `now_s`, the drive is at no special hour."""
    if (drive := spec.drive) is None:
        median_s, scale = distance_km * (1000 / spec.speed_m_per_s), USUAL_SCALE
    else:
        first_km_s = drive.first_km_s
        if now_s is not None and not np.isnan(now_s):
            _, weekday, quarter_hour = calendar(now_s, time_zone(spec.info.timezone))
            first_km_s *= drive.hourly[hour_of_week(weekday, quarter_hour)]
        median_s, scale = first_km_s * distance_km**drive.exponent, drive.scale
    return LogLogistic(median_s, np.full_like(median_s, scale))


def hour_of_week(weekday: _Ids, quarter_hour: _Ids) -> _Ids:
    """0 for the first hour of Monday, from the calendar's ids."""
    return 24 * (weekday - 1) + (quarter_hour - 1) // 4
