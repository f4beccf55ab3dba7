"""Fit the time of a drive to the fleet's trips, as a power of its straight length."""

import numpy as np

from runtime.core.arrays import Floats, Ints
from runtime.core.clock import calendars, time_zone
from runtime.core.geo import haversine_km
from runtime.core.trips import Trips
from runtime.engine.drive_time import hour_of_week
from runtime.engine.spec import HOURS_IN_WEEK, Drive

from ..data.dataset import Dataset

SHORTEST_KM = 0.2
_BINS = 10
_EXPONENTS = (0.4, 1.1)
_USUAL_EXPONENT = 0.7
_SMALLEST_SCALE = 0.02
_TRIPS_TO_HALF_TRUST = 50  # An hour with this many trips gets half of the effect that they show.


def fit_drive(data: Dataset, timezone: str) -> Drive | None:
    """All by medians, since some meters run for hours. None if too few trips go anywhere."""
    random = np.random.default_rng(0)
    stretches = data.column(lambda part: _stretches(part, data.city.interval_s, random))
    distances_km, durations_s, starts_s = stretches.T
    usable = (distances_km >= SHORTEST_KM) & (durations_s > 0)
    if usable.sum() < _BINS:
        return None
    log_km, log_s = np.log(distances_km[usable]), np.log(durations_s[usable])
    exponent = _slope(log_km, log_s)
    misses = log_s - exponent * log_km
    misses -= (log_first_km_s := np.median(misses))

    _, weekdays, quarters = calendars(starts_s[usable], time_zone(timezone)).T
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


def _stretches(trips: Trips, interval_s: float, random: np.random.Generator) -> Floats:
    """From a random fix of each trip to its end: the straight km, the seconds, and when it began.

    A whole fare would count boarding, and fares that are short only as the crow flies.
    """
    fixes, finals = trips.starts + random.integers(trips.lengths), trips.ends - 1
    left_s = (finals - fixes) * interval_s
    if trips.times is not None:
        left_s = trips.times[finals] - trips.times[fixes]
    began_s = trips.begin_times() + trips.durations_s(interval_s) - left_s
    distances_km = haversine_km(trips.points[fixes], trips.points[finals])
    return np.column_stack([distances_km, left_s, began_s])


def _slope(x: Floats, y: Floats) -> float:
    """Of the line through the medians of equal bins."""
    bins = np.array_split(x.argsort(), _BINS)
    middles = np.array([(np.median(x[rows]), np.median(y[rows])) for rows in bins])
    if np.ptp(middles[:, 0]) < np.log(1.5):  # A shuttle's trips are all one length.
        return _USUAL_EXPONENT
    return float(np.clip(np.polyfit(middles[:, 0], middles[:, 1], deg=1)[0], *_EXPONENTS))


def _effects(misses: Floats, groups: Ints, count: int) -> Floats:
    effects = np.zeros(count)
    for group in np.unique(groups):
        own = misses[groups == group]
        effects[group] = np.median(own) * len(own) / (len(own) + _TRIPS_TO_HALF_TRUST)
    return effects
