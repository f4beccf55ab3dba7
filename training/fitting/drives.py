"""Fit the time of a drive to the fleet's trips, as a power of its straight length."""

import numpy as np

from runtime.core.arrays import Floats, Ints
from runtime.core.clock import calendars, time_zone
from runtime.core.geo import haversine_km
from runtime.core.trips import Trips
from runtime.engine.drive_time import hour_of_week
from runtime.engine.spec import HOURS_IN_WEEK, Drive

from ..data.dataset import Dataset

_SHORTEST_KM = 0.7  # A trip that ends nearer its start has often been somewhere and come back.
_BINS = 10
_EXPONENTS = (0.4, 1.1)
_USUAL_EXPONENT = 0.7
_SMALLEST_SCALE = 0.02
_TRIPS_TO_HALF_TRUST = 50  # An hour with this many trips gets half of the effect that they show.


def fit_drive(data: Dataset, timezone: str) -> Drive | None:
    """All by medians, since some meters run for hours. None if too few trips go anywhere."""
    distances_km = haversine_km(data.column(lambda p: p.points[p.starts]), data.destinations())
    durations_s = data.column(lambda part: part.durations_s(data.city.interval_s))
    usable = (distances_km >= _SHORTEST_KM) & (durations_s > 0)
    if usable.sum() < _BINS:
        return None
    log_km, log_s = np.log(distances_km[usable]), np.log(durations_s[usable])
    exponent = _slope(log_km, log_s)
    misses = log_s - exponent * log_km
    misses -= (log_first_km_s := np.median(misses))

    starts_s = data.column(Trips.begin_times)[usable]
    _, weekdays, quarters = calendars(starts_s, time_zone(timezone)).T
    hours, timed = hour_of_week(weekdays, quarters), weekdays > 0
    # The hour of the day comes first, so that a day with few trips borrows from the others.
    effects = np.tile(_effects(misses[timed], hours[timed] % 24, 24), 7)
    effects += _effects((misses - effects[hours])[timed], hours[timed], HOURS_IN_WEEK)
    misses[timed] -= effects[hours[timed]]

    low, high = np.quantile(misses, [0.1, 0.9])
    scale = max((high - low) / (2 * np.log(0.9 / 0.1)), _SMALLEST_SCALE)
    return Drive(
        round(float(np.exp(log_first_km_s)), 1),
        round(exponent, 3),
        round(float(scale), 3),
        tuple(np.exp(effects).round(3).tolist()),
    )


def _slope(x: Floats, y: Floats) -> float:
    """Of the line through the medians of equal bins."""
    bins = np.array_split(x.argsort(), _BINS)
    middles = np.array([(np.median(x[rows]), np.median(y[rows])) for rows in bins])
    if np.ptp(middles[:, 0]) < np.log(1.5):  # A shuttle's trips are all one length.
        return _USUAL_EXPONENT
    return float(np.clip(np.polyfit(*middles.T, deg=1)[0], *_EXPONENTS))


def _effects(misses: Floats, groups: Ints, count: int) -> Floats:
    effects = np.zeros(count)
    for group in np.unique(groups):
        own = misses[groups == group]
        effects[group] = np.median(own) * len(own) / (len(own) + _TRIPS_TO_HALF_TRUST)
    return effects
