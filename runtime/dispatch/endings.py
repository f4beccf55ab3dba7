"""Where and when busy cabs come free: the model's distributions, as of one instant."""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.errors import ModelError
from ..engine.model import Distribution, Model
from ..engine.ride_time import LogLogistic, ride_time
from .time_left import TimeLeft


class Futures(NamedTuple):
    """Equally likely ways for each cab's trip to end, as arrays of (cab, future)."""

    place: Ints  # A row of `Endings.places`.
    free_s: Floats

    def used_places(self) -> tuple[Ints, Ints]:
        """The places that some future ends in, and `place` as rows of those.

        A router is asked about no others, as it works for each.
        """
        is_used = np.bincount(self.place.ravel()) > 0
        return np.flatnonzero(is_used), (is_used.cumsum() - 1)[self.place]


class Endings:
    """A trip ends in one of the model's clusters, or else at its known destination.

    Times are given that each cab was still busy `age_s` after its last fix.
    """

    def __init__(self, model: Model, distribution: Distribution, age_s: Floats) -> None:
        self._model, self._distribution, self.age_s = model, distribution, age_s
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
        return TimeLeft(self._distribution.remaining_s, self.age_s)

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

    def of(self, rows: slice) -> "Endings":
        parts = (None if array is None else array[rows] for array in self._distribution)
        return Endings(self._model, Distribution(*parts), self.age_s[rows])

    @property
    def spots_km(self) -> Floats:
        """Where each cab was last seen. Only for a model that takes destinations."""
        assert self._distribution.last_km is not None
        return self._distribution.last_km

    def futures(self, rows: Ints, count: int) -> Futures:
        """They are spread evenly, not drawn at random, so that a plan can be repeated.

        The rides to the places say which futures come first, and the time left says how soon.
        With a known destination, the ride there is the time left.
        """
        place_levels, time_levels = even_levels(count)[:2]
        place = quantile_columns(self.probabilities[rows], place_levels)
        free_s = self.time_left.quantiles_s(time_levels)[rows]
        if not self._model.takes_destinations:  # Format 1 knows place and time only apart.
            return Futures(place, free_s)
        is_known = ~np.isnan(self._ends_km[rows, 0])
        place[is_known] = self.probabilities.shape[1] + self.known.searchsorted(
            rows[is_known, None]
        )

        ride = self.ride(
            rows, self._model.plane.to_km(self.places).astype(np.float32).take(place, axis=0)
        )
        age_s = self.age_s[rows, None].astype(np.float32)
        log_odds = np.logaddexp(ride.log_odds(age_s), np.log(time_levels)) - np.log1p(-time_levels)
        ridden_s = np.maximum(ride.median_s * np.exp(ride.scale * log_odds) - age_s, 0)
        np.put_along_axis(free_s, ridden_s.argsort(), np.sort(free_s), axis=1)
        return Futures(place, np.where(is_known[:, None], ridden_s, free_s))

    def ride(self, rows: Ints | slice, ends_km: Floats) -> LogLogistic:
        terms = self._distribution.ride_terms
        assert terms is not None
        return ride_time(terms[rows], self.spots_km[rows], ends_km)


@cache
def even_levels(count: int) -> Floats:
    """(3, count): levels for place, time and drive that fill the unit cube evenly, as a lattice."""
    strides = np.array([[1], [round(0.382 * count) | 1], [round(0.276 * count) | 1]])
    levels: Floats = ((strides * np.arange(count) % count + 0.5) / count).astype(np.float32)
    return levels


def quantile_columns(probabilities: Floats, levels: Floats) -> Ints:
    """(row, level): the column at which each row's running total passes each level."""
    # Running totals are slow, as each waits for the last. A tree of sums by pairs is not.
    rows, columns = probabilities.shape
    width = 1 << (columns - 1).bit_length()
    padded = (
        probabilities if width == columns else np.pad(probabilities, [(0, 0), (0, width - columns)])
    )
    tree = [padded.ravel()]
    while len(tree[-1]) > rows:
        tree.append(tree[-1][::2] + tree[-1][1::2])

    found, left = np.repeat(np.arange(rows), len(levels)), np.tile(levels, rows)
    for sums in reversed(tree[:-1]):
        found *= 2
        first_half = sums.take(found)
        found += (is_passed := first_half < left)
        left -= first_half * is_passed
    passed: Ints = np.minimum(found & (width - 1), columns - 1).reshape(rows, len(levels))
    return passed
