"""Where and when busy cabs come free: the model's distributions, as of one instant."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.errors import ModelError
from ..engine.model import Distribution, Model
from ..engine.ride_time import LogLogistic, ride_time
from .time_left import TimeLeft

_EARLIEST_S = 1e-9  # Stands for 0 in a logarithm.
_NO_CHANCE = 1e-12
_STOPPING_S, _STOPPING_KM = 60.0, 0.5


class Futures(NamedTuple):
    """Equally likely ways for each cab's trip to end, as arrays of (cab, future)."""

    place: Ints  # A row of `Endings.places`.
    free_s: Floats


class Endings:
    """A trip ends in one of the model's clusters, or else at its known destination.

    Times are given that each cab was still busy `age_s` after its last fix.
    """

    def __init__(self, model: Model, distribution: Distribution, age_s: Floats) -> None:
        self._model, self._distribution, self._age_s = model, distribution, age_s
        ends_km = distribution.destination_km
        self._ends_km = np.full((len(age_s), 2), np.nan) if ends_km is None else ends_km
        self.known = np.flatnonzero(~np.isnan(self._ends_km[:, 0]))
        self.destinations = model.plane.to_degrees(self._ends_km[self.known])

    @property
    def probabilities(self) -> Floats:
        """(cab, cluster): all 0 for the `known` rows."""
        if self._distribution.probabilities is None:
            raise ModelError(f"a {self._model.spec.info.recipe!r} model gives no probabilities")
        return self._distribution.probabilities

    @cached_property
    def time_left(self) -> TimeLeft:
        if self._distribution.remaining_s is None:
            raise ModelError(f"a {self._model.spec.info.recipe!r} model gives no times")
        return TimeLeft(self._distribution.remaining_s, self._age_s)

    @cached_property
    def places(self) -> Floats:
        """The clusters' centres, and then the `destinations`."""
        return np.concatenate([self._model.clusters.centres, self.destinations])

    def expected(self, by_place: Floats) -> Floats:
        """(cab, column): each cab's mean of a table that has a row for each of `places`."""
        clusters = self.probabilities.shape[1]
        means = self.probabilities @ by_place[:clusters].astype(np.float32, copy=False)
        means[self.known] = by_place[clusters:]
        return means

    def chances(self, rows: slice, clusters: Ints, within_s: float | None) -> tuple[Floats, Floats]:
        """The chance of ending that soon: (cab, cluster) in each of these, and (cab) on the spot.

        Clusters are hundreds of metres wide, and cannot say that a cab is stopping just where it
        is, which is so at a tenth of all moments. The time left can: the chance of being free
        within a minute is taken from the clusters around the cab, and put at `spots_km`.
        """
        probabilities = self.probabilities[rows]
        chances = probabilities.take(clusters, axis=1)
        if not self._model.takes_destinations:
            return chances, np.zeros(len(chances))

        around = self._model.clusters.closeness(self.spots_km[rows], _STOPPING_KM)
        at_hand = np.einsum("ij,ij->i", probabilities, around)
        stopping_s = np.maximum(_STOPPING_S - self._age_s, 0)
        stopping = self.time_left.probability_within(stopping_s)[rows]
        on_the_spot = np.minimum(stopping, at_hand)
        taken = (on_the_spot / np.maximum(at_hand, _NO_CHANCE)).astype(np.float32)
        chances *= 1 - taken[:, None] * around.take(clusters, axis=1)
        if within_s is None:
            return chances, on_the_spot

        in_time = self.time_left.probability_within(np.minimum(stopping_s, within_s))[rows]
        ride = self._ride(rows, self._model.clusters.near_sides_km(self.spots_km[rows], clusters))
        age_s = self._age_s[rows, None].astype(np.float32)
        with np.errstate(invalid="ignore"):  # A trip with no answer is NaN throughout.
            hazards = [np.logaddexp(0, _log_odds(ride, s)) for s in (age_s, age_s + within_s)]
        return (
            chances * -np.expm1(hazards[0] - hazards[1]),
            on_the_spot * in_time / np.maximum(stopping, _NO_CHANCE),
        )

    @cached_property
    def spots_km(self) -> Floats:
        """Where each cab was last seen. NaN if the model has no use for that."""
        last_km = self._distribution.last_km
        return np.full_like(self._ends_km, np.nan) if last_km is None else last_km

    def futures(self, rows: Ints, count: int) -> Futures:
        """They are spread evenly, not drawn at random, so that a plan can be repeated."""
        place_levels, time_levels = even_levels(count)[:2]
        place = _quantile_columns(self.probabilities[rows], place_levels)
        if not self._model.takes_destinations:  # Format 1 knows place and time only apart.
            return Futures(place, self.time_left.quantiles_s(time_levels)[rows])
        is_known = ~np.isnan(self._ends_km[rows, 0])
        place[is_known] = self.probabilities.shape[1] + self.known.searchsorted(
            rows[is_known, None]
        )

        ride = self._ride(rows, self._model.plane.to_km(self.places).take(place, axis=0))
        age_s = self._age_s[rows, None].astype(np.float32)
        log_odds = np.logaddexp(_log_odds(ride, age_s), np.log(time_levels)) - np.log1p(
            -time_levels
        )
        return Futures(place, np.maximum(ride.median_s * np.exp(ride.scale * log_odds) - age_s, 0))

    def _ride(self, rows: Ints | slice, ends_km: Floats) -> LogLogistic:
        terms, last_km = self._distribution.ride_terms, self._distribution.last_km
        assert terms is not None
        assert last_km is not None
        return ride_time(self._model.spec, terms[rows], last_km[rows], ends_km)


def even_levels(count: int) -> Floats:
    """(3, count): levels for place, time and drive that fill the unit cube evenly, as a lattice."""
    strides = np.array([[1], [round(0.382 * count) | 1], [round(0.276 * count) | 1]])
    levels: Floats = ((strides * np.arange(count) % count + 0.5) / count).astype(np.float32)
    return levels


def _log_odds(ride: LogLogistic, seconds: Floats) -> Floats:
    """Of the ride being over by then."""
    log_odds: Floats = np.log(np.maximum(seconds, _EARLIEST_S) / ride.median_s) / ride.scale
    return log_odds


def _quantile_columns(probabilities: Floats, levels: Floats) -> Ints:
    """(row, level): the column at which each row's running total passes each level."""
    rows, columns = probabilities.shape
    totals = probabilities.cumsum(axis=1).ravel()
    firsts = columns * np.arange(rows)[:, None]
    found = np.repeat(firsts, len(levels), axis=1)
    # One bisection for all the rows at once.
    while columns > 1:
        half = columns // 2
        found += half * (totals.take(found + (half - 1)) < levels)
        columns -= half
    passed: Ints = found - firsts
    return passed
