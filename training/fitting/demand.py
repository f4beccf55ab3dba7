"""Learn the pickups by place and hour of the week."""

import numpy as np

from runtime.core.arrays import Floats, Ints
from runtime.core.clock import LATEST_S, QUARTER_HOUR_S, calendars, time_zone
from runtime.engine.demand import HOURS, Demand
from runtime.engine.drive_time import hour_of_week
from runtime.engine.spec import Spec

from ..data.dataset import Dataset

LEAST_PICKUPS = 5  # A place with fewer could be somebody's home.
_MOST_PLACES = 600
_SQUARES_KM = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
_RHYTHMS, _STEPS = 6, 150
_PRIOR_PICKUPS = 20  # With this many, a place or an hour counts as much as its likes do.
_CLOSED_S = 12 * 3600  # A longer time with no pickup is a hole in the log, not a lull.
_ENOUGH_DAYS = 14


def fit_demand(data: Dataset, spec: Spec) -> Demand | None:
    """None if no place has enough dated pickups. A short refresh keeps the demand in `spec`."""
    parts = [*data.training, data.validation]
    times_s = np.concatenate([part.begin_times()[part.lengths > 0] for part in parts])
    points = np.concatenate([part.points[part.starts[part.lengths > 0]] for part in parts])
    usable = spec.info.area.holds(points) & (times_s >= 0) & (times_s <= LATEST_S)
    return learn_demand(points[usable], times_s[usable], spec)


def learn_demand(pickups: Floats, times_s: Floats, spec: Spec) -> Demand | None:
    places_km, places = _places(spec.plane.to_km(pickups))
    if not len(places_km):
        return spec.demand
    zone = time_zone(spec.info.timezone)
    hours, open_quarters = (
        hour_of_week(*calendars(of, zone).T[1:]) for of in (times_s, _open_quarters_s(times_s))
    )
    open_hours = np.bincount(open_quarters, minlength=HOURS) / 4
    days = round(float(open_hours.sum()) / 24, 1)
    if spec.demand and days < min(spec.demand.days, _ENOUGH_DAYS):
        return spec.demand
    counts = np.zeros((len(places_km), HOURS))
    np.add.at(counts, (places[places >= 0], hours[places >= 0]), 1)
    weights, rhythms = _factors(counts, open_hours)
    # To 100 m, so that five pickups at one door do not point at it.
    return Demand(places_km.round(1).tolist(), _rounded(weights), _rounded(rhythms), days)


def _places(pickups_km: Floats) -> tuple[Floats, Ints]:
    """The middle of each square's pickups, and each pickup's place, or -1.

    The pickups of a square that has too few go on to the next larger size.
    """
    least = max(LEAST_PICKUPS, len(pickups_km) // (3 * _MOST_PLACES))
    places, count = np.full(len(pickups_km), -1), 0
    for side_km in _SQUARES_KM:
        left = np.flatnonzero(places < 0)
        squares = np.floor(pickups_km[left] / side_km) @ [1, 1j]
        _, square, sizes = np.unique(squares, return_inverse=True, return_counts=True)
        is_kept = sizes >= (LEAST_PICKUPS if side_km == _SQUARES_KM[-1] else least)
        places[left] = np.where(is_kept, count + is_kept.cumsum() - 1, -1)[square]
        count += int(is_kept.sum())
    totals_km: Floats = np.zeros((count, 2))
    np.add.at(totals_km, places[places >= 0], pickups_km[places >= 0])
    totals_km /= np.bincount(places[places >= 0])[:, None]
    return totals_km, places


def _open_quarters_s(times_s: Floats) -> Floats:
    """The start of every quarter of an hour that the log covers."""
    quarters = np.unique(times_s // QUARTER_HOUR_S)
    runs = np.split(quarters, np.flatnonzero(np.diff(quarters) > _CLOSED_S / QUARTER_HOUR_S) + 1)
    covered: Floats = np.concatenate([np.arange(run[0], run[-1] + 1) for run in runs])
    return covered * QUARTER_HOUR_S


def _factors(counts: Floats, open_hours: Floats) -> tuple[Floats, Floats]:
    """Poisson factors, by expectation and maximisation. Each rhythm's mean is 1."""
    # Each rhythm starts with a peak at its own time of day.
    phases = np.arange(HOURS) / 24 - np.arange(_RHYTHMS)[:, None] / _RHYTHMS
    rhythms, weights = np.exp(np.cos(2 * np.pi * phases)), np.ones((len(counts), _RHYTHMS))
    totals = counts.sum(axis=1, keepdims=True)
    for _ in range(_STEPS):
        surprise = counts / (weights @ rhythms)
        by_place, by_hour = weights * (surprise @ rhythms.T), rhythms * (weights.T @ surprise)
        rhythms = _rhythms(by_hour, open_hours)
        mixes = by_place + _PRIOR_PICKUPS / _RHYTHMS * by_place.sum(axis=0) / totals.sum()
        weights = totals * mixes / mixes.sum(axis=1, keepdims=True) / (rhythms @ open_hours)
    return weights, rhythms


def _rhythms(counts: Floats, open_hours: Floats) -> Floats:
    """An hour of the week leans on that hour of every day, and that on the whole week."""
    counts = counts + 1e-9
    level = counts.sum(axis=1, keepdims=True) / open_hours.sum()
    by_day, open_by_day = counts.reshape(-1, 7, 24).sum(axis=1), open_hours.reshape(7, 24).sum(0)
    daily = np.tile((by_day + 1) / (open_by_day + 1 / level), 7)
    rates = (counts + _PRIOR_PICKUPS) / (open_hours + _PRIOR_PICKUPS / daily)
    rhythms: Floats = rates / rates.mean(axis=1, keepdims=True)
    return rhythms


def _rounded(table: Floats) -> list[list[float]]:
    return [[float(f"{value:.3g}") for value in row] for row in table.tolist()]
