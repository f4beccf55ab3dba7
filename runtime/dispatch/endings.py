"""Where and when busy cabs come free: the model's distributions, as of one instant."""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.errors import ModelError
from ..engine.model import Distribution, Model
from ..engine.ride_time import LogLogistic, ride_time
from ..engine.spec import QUICKEST_S_PER_KM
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


class Own(NamedTuple):
    """The cabs that have a place of their own, in order."""

    rows: Ints
    places_km: Floats
    chances: Floats


class Endings:
    """A trip ends in one of the model's clusters, or else at a place of its own.

    That is its known destination or, out of town, its point.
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
            raise self._lacks("probabilities")
        return self._distribution.probabilities

    @cached_property
    def time_left(self) -> TimeLeft:
        if self._distribution.remaining_s is None:
            raise self._lacks("times")
        return TimeLeft(self._distribution.remaining_s, self.age_s)

    @cached_property
    def own(self) -> Own:
        if (table := self._distribution.own_place) is None:
            raise self._lacks("probabilities")
        own = table[rows := np.flatnonzero(table[:, 2] > 0)]
        return Own(rows, own[:, :2], own[:, 2])

    @property
    def cluster_ends(self) -> Floats | None:
        return self._model.cluster_ends

    @cached_property
    def places(self) -> Floats:
        """The clusters' centres, and then the cabs' `own`."""
        own = self._model.plane.to_degrees(self.own.places_km)
        return np.concatenate([self._model.clusters.centres, own])

    def likeliest(self, count: int, within_km: float) -> tuple[Floats, Floats]:
        """As `Clusters.heaviest_groups`, where a cab's own place is one more group."""
        rows, _, chances = self.own
        masses, centres = self._model.clusters.heaviest_groups(self.probabilities, count, within_km)
        own = self.places[self.probabilities.shape[1] :, None]
        more_masses = np.column_stack([chances, (1 - chances[:, None]) * masses[rows]])
        order = (-more_masses).argsort(kind="stable")[:, :count]
        masses[rows] = np.take_along_axis(more_masses, order, axis=1)
        centres[rows] = np.take_along_axis(
            np.hstack([own, centres[rows]]), order[..., None], axis=1
        )
        return masses, centres

    def expected(self, by_place: Floats) -> Floats:
        """(cab, column): each cab's mean of a table that has a row for each of `places`."""
        clusters = self.probabilities.shape[1]
        means = self.probabilities @ by_place[:clusters].astype(np.float32, copy=False)
        rows, _, chances = self.own
        means[rows] += chances[:, None] * (by_place[clusters:] - means[rows])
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
        place = self._places_at(rows, place_levels)
        free_s = self.time_left.quantiles_s(time_levels)[rows]
        if not self._model.takes_destinations:  # Format 1 knows place and time only apart.
            return Futures(place, free_s)
        is_known = ~np.isnan(self._ends_km[rows, 0])
        ends_km = self._model.plane.to_km(self.places).astype(np.float32).take(place, axis=0)
        ride = self.ride(rows, ends_km)
        age_s = self.age_s[rows, None].astype(np.float32)
        log_odds = np.logaddexp(ride.log_odds(age_s), np.log(time_levels)) - np.log1p(-time_levels)
        least_s = QUICKEST_S_PER_KM * np.hypot(*(ends_km[:, 0] - self.spots_km[rows]).T) * is_known
        ridden_s = np.maximum(ride.median_s * np.exp(ride.scale * log_odds), least_s[:, None])
        ridden_s = np.maximum(ridden_s - age_s, 0)
        np.put_along_axis(free_s, ridden_s.argsort(), np.sort(free_s), axis=1)
        return Futures(place, np.where(is_known[:, None], ridden_s, free_s))

    def ride(self, rows: Ints | slice, ends_km: Floats) -> LogLogistic:
        terms = self._distribution.ride_terms
        assert terms is not None
        return ride_time(terms[rows], self.spots_km[rows], ends_km, self._model.spec.seen_km)

    def _lacks(self, what: str) -> ModelError:
        return ModelError(f"a {self._model.spec.info.recipe!r} model gives no {what}")

    def _places_at(self, rows: Ints, levels: Floats) -> Ints:
        """(row, level): rows of `places`. A cab's own comes after the clusters' share."""
        clusters, (owners, _, chances) = self.probabilities.shape[1], self.own
        own_rows, rest = np.zeros((len(self.age_s), 1), np.int64), np.ones((len(self.age_s), 1))
        own_rows[owners, 0], rest[owners, 0] = clusters + np.arange(len(owners)), 1 - chances
        shares = (levels / np.maximum(rest[rows], 1e-9)).astype(np.float32)
        return np.where(
            shares < 1, quantile_columns(self.probabilities[rows], shares), own_rows[rows]
        )


@cache
def even_levels(count: int) -> Floats:
    """(3, count): levels for place, time and drive that fill the unit cube evenly, as a lattice."""
    strides = np.array([[1], [round(0.382 * count) | 1], [round(0.276 * count) | 1]])
    levels: Floats = ((strides * np.arange(count) % count + 0.5) / count).astype(np.float32)
    return levels


def quantile_columns(probabilities: Floats, levels: Floats) -> Ints:
    """(row, level): the column at which each row's running total passes each level, or its own."""
    # Running totals are slow, as each waits for the last. A tree of sums by pairs is not.
    rows, columns = probabilities.shape
    width = 1 << (columns - 1).bit_length()
    padded = (
        probabilities if width == columns else np.pad(probabilities, [(0, 0), (0, width - columns)])
    )
    tree = [padded.ravel()]
    while len(tree[-1]) > rows:
        tree.append(tree[-1][::2] + tree[-1][1::2])

    count = levels.shape[-1]
    found, left = (
        np.repeat(np.arange(rows), count),
        np.broadcast_to(levels, (rows, count)).flatten(),
    )
    for sums in reversed(tree[:-1]):
        found *= 2
        first_half = sums.take(found)
        found += (is_passed := first_half < left)
        left -= first_half * is_passed
    passed: Ints = np.minimum(found & (width - 1), columns - 1).reshape(rows, count)
    return passed
