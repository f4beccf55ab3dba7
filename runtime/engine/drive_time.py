"""How long a drive takes, judged by the fleet's own trips."""

from typing import TypeVar

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.clock import calendar, time_zone
from ..core.geo import distances_km, haversine_km
from .ride_time import LogLogistic
from .spec import MOTORWAY_S_PER_KM, Spec

USUAL_SCALE = 0.2  # For a model of format 1, which knows only one speed.

_Ids = TypeVar("_Ids", int, Ints)


def drive_time(spec: Spec, distance_km: Floats, now_s: float | None = None) -> LogLogistic:
    """From the straight length alone. With no `now_s`, the drive is at no special hour."""
    median_s = _median_s(spec, distance_km, _hour(spec, now_s), 1.0)
    scale = spec.drive.scale if spec.drive else USUAL_SCALE
    return LogLogistic(median_s, np.full_like(median_s, scale))


def every_drive_s(
    spec: Spec, origins: Floats, pickups: Floats, now_s: float | None, ready: Floats | None = None
) -> Floats:
    """(origin, pickup): the median, in float32. `ready` has the map's rows of the first origins."""
    return between_s(spec, origins, pickups, _hour(spec, now_s), is_paired=False, ready=ready)


def each_drive_s(spec: Spec, origins: Floats, pickups: Floats, now_s: float | None) -> Floats:
    """From each origin to its own pickup."""
    return between_s(spec, origins, pickups, _hour(spec, now_s), is_paired=True)


def between_s(
    spec: Spec,
    origins: Floats,
    pickups: Floats,
    hour: int | None,
    *,
    is_paired: bool,
    ready: Floats | None = None,
) -> Floats:
    apart_km = (haversine_km if is_paired else distances_km)(origins, pickups)
    if not (spec.drive and spec.drive.map):
        return _median_s(spec, apart_km, hour, 1.0)
    plane, others = spec.plane, origins if ready is None else origins[len(ready) :]
    starts, ends = spec.drive.map.ends(plane.to_km(others), plane.to_km(pickups))
    starts = starts if ready is None else np.concatenate([ready, starts])
    logs = spec.drive.map.log_factors(starts, ends, apart_km, hour, is_paired)
    return _median_s(spec, apart_km, hour, np.exp(logs, out=logs))


def slowness(spec: Spec, levels: Floats, usual_s: Floats | None) -> Floats:
    """A drive's time at these quantiles, as a multiple of its median.

    `usual_s` is that median, if it is the model's own: a long drive is surer than a short one.
    """
    scale: float | Floats = spec.drive.scale if spec.drive else USUAL_SCALE
    if usual_s is not None and spec.drive and spec.drive.band:
        knots_s, *sides = zip(*spec.drive.band, strict=True)
        early, late = (np.interp(usual_s, knots_s, side) for side in sides)
        scale = np.where(levels < 0.5, early, late)
    return (levels / (1 - levels)) ** scale


def hour_of_week(weekday: _Ids, quarter_hour: _Ids) -> _Ids:
    """0 for the first hour of Monday, from the calendar's ids."""
    return 24 * (weekday - 1) + (quarter_hour - 1) // 4


def _hour(spec: Spec, now_s: float | None) -> int | None:
    if now_s is None or np.isnan(now_s):
        return None
    return hour_of_week(*calendar(now_s, time_zone(spec.info.timezone))[1:])


def _median_s(spec: Spec, distance_km: Floats, hour: int | None, factors: Floats | float) -> Floats:
    if (drive := spec.drive) is None:
        return distance_km * (1000 / spec.speed_m_per_s)
    seen_km = np.minimum(distance_km, drive.seen_km)
    first_km_s = drive.first_km_s * (1 if hour is None else drive.hourly[hour])
    median_s: Floats = first_km_s * seen_km**drive.exponent * factors
    median_s += MOTORWAY_S_PER_KM * (distance_km - seen_km)
    return median_s
