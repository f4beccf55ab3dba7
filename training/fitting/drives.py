"""Fit the time of a drive to the fleet's trips: a power of its straight length, and then a map."""

from collections import Counter
from dataclasses import replace

import numpy as np

from runtime.core.arrays import Floats, Ints
from runtime.engine.spec import (
    HOURS_IN_WEEK,
    MOTORWAY_S_PER_KM,
    QUICKEST_S_PER_KM,
    Drive,
    Spec,
)

from ..data.cleaning import clean
from ..data.dataset import Dataset
from ..evaluation.intervals import mean_interval
from .drive_map import fit_map
from .stretches import Stretches

_MOST_STRETCHES, _MOST_FROM_A_TRIP = 2_000_000, 10
_BINS = 10
_EXPONENTS = (0.4, 1.1)
_USUAL_EXPONENT = 0.7
_SMALLEST_SCALE = 0.02
_LOG_ODDS = np.log(0.9 / 0.1)
_TRIPS_TO_HALF_TRUST = 50  # An hour with this many trips gets half of the effect that they show.
# A length counts as seen if this many trips go as far, and this share of them.
_SEEN_TRIPS, _SEEN_SHARE = 10, 0.001
_LEAST_SEEN_KM = 10.0  # A shorter drive is through town, wherever the trips have been.
_LEAST_TO_JUDGE = 30  # Trips, to choose between two fits.
_TRIPS_FOR_A_KNOT, _MOST_KNOTS = 150, 8
_LONG_DRIVE_S = 3600.0


def fit_drive(data: Dataset, spec: Spec) -> Drive | None:
    """The power law, unless a map is clearly better on validation: a new one, or that in `spec`.

    If too few trips go anywhere, it is whatever `spec` has.
    """
    draws = min(max(_MOST_STRETCHES // max(len(data), 1), 1), _MOST_FROM_A_TRIP)
    learnt = Stretches.of(data.training, spec, draws)
    if len(once := learnt.one_from_each_trip()) < _BINS:
        return spec.drive
    law = _power_law(once)
    validation, _ = clean(data.validation, spec.info.area, spec.info.interval_s, Counter())
    unseen = Stretches.of([validation], spec, _MOST_FROM_A_TRIP)

    def errors(drive: Drive) -> Floats:
        return np.abs(unseen.log_misses(replace(spec, drive=drive)))

    if len(unseen.one_from_each_trip()) >= _LEAST_TO_JUDGE:
        mapped = replace(law, map=fit_map(learnt, replace(spec, drive=law)))
        best = min(filter(None, [mapped, spec.drive]), key=lambda drive: errors(drive).mean())
        if mean_interval(errors(best) - errors(law), unseen.trips)[1] < 0:
            return replace(best, band=_band(unseen, replace(spec, drive=best)))
    # It has too few numbers to learn a trip by heart, so the trips that it has learnt will do.
    return replace(law, band=_band(learnt, replace(spec, drive=law)))


def _power_law(stretches: Stretches) -> Drive:
    """All by medians, since some meters run for hours."""
    log_km, log_s = np.log(stretches.apart_km), np.log(stretches.seconds)
    exponent = _slope(log_km, log_s)
    misses = log_s - exponent * log_km
    misses -= (log_first_km_s := np.median(misses))

    hours, timed = stretches.hours, stretches.hours >= 0
    # The hour of the day comes first, so that a day with few trips borrows from the others.
    effects = np.tile(_effects(misses[timed], hours[timed] % 24, 24), 7)
    effects += _effects((misses - effects[hours])[timed], hours[timed], HOURS_IN_WEEK)
    misses[timed] -= effects[hours[timed]]

    low, high = np.quantile(misses, [0.1, 0.9])
    scale = max((high - low) / (2 * _LOG_ODDS), _SMALLEST_SCALE)
    seen_km = np.sort(stretches.apart_km)[-max(_SEEN_TRIPS, int(_SEEN_SHARE * len(stretches)))]
    return Drive(
        round(float(np.exp(log_first_km_s)), 1),
        round(exponent, 3),
        round(float(scale), 3),
        tuple(np.exp(effects).round(3).tolist()),
        seen_km=round(max(float(seen_km), _LEAST_SEEN_KM), 1),
    )


def _band(stretches: Stretches, spec: Spec) -> list[list[float]]:
    """For drives of each length, the scales that put a tenth before the band and a tenth after."""
    usual_s = stretches.usual_s(spec)
    count = min(max(len(np.unique(stretches.trips)) // _TRIPS_FOR_A_KNOT, 1), _MOST_KNOTS)
    knots = []
    for rows in np.array_split(usual_s.argsort(), count):
        sides = np.quantile(np.log(stretches.seconds[rows] / usual_s[rows]), [0.1, 0.9]) * [-1, 1]
        knots.append([np.median(usual_s[rows]), *np.maximum(sides / _LOG_ODDS, _SMALLEST_SCALE)])
    # On a motorway there is little time to gain.
    last_s, early, late = knots[-1]
    most_early = np.log(MOTORWAY_S_PER_KM / QUICKEST_S_PER_KM) / _LOG_ODDS
    knots.append([max(_LONG_DRIVE_S, 2 * last_s), min(early, most_early), late])
    band: list[list[float]] = np.round(knots, 3).tolist()
    return band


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
