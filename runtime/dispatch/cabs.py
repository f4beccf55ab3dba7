"""The cabs that can be offered a job, and when each would reach a pickup."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Bools, Floats, Ints, Objects
from .drives import Drives
from .endings import Endings, Futures, even_levels

FUTURES = 16
LEAST_REACHABLE_SHARE = 0.5
BAND_LEVELS = np.array([0.1, 0.5, 0.9])

_CELLS_AT_ONCE = 1 << 16  # Scratch arrays of (future, cab, column) then stay in the cache.


class Prospects(NamedTuple):
    """All that a plan needs to know of the cabs. `taxi_ids` has the busy ones first."""

    taxi_ids: Objects
    places: Floats
    futures: Futures
    idle_points: Floats

    def with_busy(self, rows: Ints) -> "Prospects":
        """Only these of the busy cabs, and all the idle ones."""
        place, free_s = self.futures
        taxi_ids = np.concatenate([self.taxi_ids[rows], self.taxi_ids[len(place) :]])
        return self._replace(taxi_ids=taxi_ids, futures=Futures(place[rows], free_s[rows]))


@dataclass(frozen=True)
class Cabs:
    """The busy ones come first in every array, and then the idle ones."""

    endings: Endings
    busy_rows: Ints  # Their rows in `endings`.
    idle_points: Floats
    taxi_ids: Objects

    @property
    def is_busy(self) -> Bools:
        return np.arange(len(self.taxi_ids)) < len(self.busy_rows)

    @cached_property
    def futures(self) -> Futures:
        return self.endings.futures(self.busy_rows, FUTURES)

    @property
    def prospects(self) -> Prospects:
        return Prospects(self.taxi_ids, self.endings.places, self.futures, self.idle_points)

    def only(self, is_kept: Bools) -> "Cabs":
        busy, idle = np.split(is_kept, [len(self.busy_rows)])
        return Cabs(
            self.endings, self.busy_rows[busy], self.idle_points[idle], self.taxi_ids[is_kept]
        )


class Approach:
    """How the cabs would come to some pickups.

    The model's own drives are weighed over every place. A router works for each place that it is
    asked about, so there a cab's futures stand for the rest.
    """

    def __init__(self, cabs: Cabs, drives: Drives, pickups: Floats) -> None:
        self._cabs, self._drives = cabs, drives
        places, ready = cabs.endings.places, cabs.endings.cluster_ends
        if drives.is_routed:
            used, self._rows = cabs.futures.used_places()
            places, ready = places[used], None
        self._from_places_s, self._from_idle_s = drives.from_both(
            places, cabs.idle_points, pickups, ready
        )

    def expected_s(self) -> Floats:
        """(cab, pickup)"""
        left_s = self._cabs.endings.time_left.mean_s()[self._cabs.busy_rows, None]
        drive_s = mean_where_reachable(self._mean, self._from_places_s)
        return np.concatenate([left_s + drive_s, self._from_idle_s])

    def bands_s(self) -> Floats:
        """(cab, BAND_LEVELS) of the arrival at the first pickup."""
        drives, futures = self._drives, self._cabs.futures
        drive_s = self._from_places_s[self._rows if drives.is_routed else futures.place, 0]
        busy_s = busy_bands_s(futures.free_s, drive_s, drives)
        return np.concatenate([busy_s, idle_bands_s(self._from_idle_s[:, 0], drives)])

    def _mean(self, by_place: Floats) -> Floats:
        if self._drives.is_routed:
            return mean_over_futures(by_place, self._rows)
        return self._cabs.endings.expected(by_place)[self._cabs.busy_rows]


def mean_over_futures(by_place: Floats, places: Ints, less_s: Floats | None = None) -> Floats:
    """(cab, column) from (place, column), given (cab, future) places.

    `less_s` is taken off each future's value, down to 0 at most.
    """
    table = by_place.astype(np.float32, copy=False)
    means = np.empty((len(places), table.shape[1]), np.float32)
    weights = np.full(places.shape[1], 1 / places.shape[1], np.float32)
    for cabs, values in over_futures(table, places):
        if less_s is not None:
            values -= less_s[cabs].T[..., None]
            np.maximum(values, 0, out=values)
        np.dot(weights, values.reshape(len(weights), -1), out=means[cabs].reshape(-1))
    return means


def over_futures(by_place: NDArray[Any], places: Ints) -> Iterator[tuple[slice, NDArray[Any]]]:
    """A few cabs at a time, and their futures' rows of a table, as (future, cab, column)."""
    cabs_at_once = 1 + _CELLS_AT_ONCE // (1 + places.shape[1] * by_place.shape[1])
    for first in range(0, len(places), cabs_at_once):
        cabs = slice(first, first + cabs_at_once)
        yield cabs, by_place.take(places[cabs].T, axis=0)


def mean_where_reachable(mean: Callable[[Floats], Floats], from_places_s: Floats) -> Floats:
    """A busy cab is judged on the places from which there is a way, if it is likely to end there.

    `mean` takes a table of (place, pickup) to each cab's mean of it, (cab, pickup).
    """
    if (has_way := np.isfinite(from_places_s)).all():
        return mean(from_places_s)
    total_s, share = mean(np.where(has_way, from_places_s, 0)), mean(has_way.astype(np.float32))
    is_likely = share >= LEAST_REACHABLE_SHARE
    mean_s: Floats = np.divide(total_s, share, out=np.full_like(total_s, np.inf), where=is_likely)
    return mean_s


def busy_bands_s(free_s: Floats, drive_s: Floats, drives: Drives) -> Floats:
    """(cab, BAND_LEVELS) of the arrival, from (cab, future) arrays. Those with no way drop out."""
    levels = even_levels(free_s.shape[1])[2]
    arrivals_s = np.sort(free_s + drive_s * drives.slowness(levels, drive_s), axis=1)
    counts = np.isfinite(arrivals_s).sum(axis=1, keepdims=True)
    places = (BAND_LEVELS * counts - 0.5).clip(0, np.maximum(counts - 1, 0))
    below_s, above_s = (
        np.take_along_axis(arrivals_s, rounded(places).astype(np.int64), axis=1)
        for rounded in (np.floor, np.ceil)
    )
    with np.errstate(invalid="ignore"):  # With no way at all, NaN is the answer.
        bands_s: Floats = below_s + places % 1 * (above_s - below_s)
    return bands_s


def idle_bands_s(drive_s: Floats, drives: Drives) -> Floats:
    return drive_s[:, None] * drives.slowness(BAND_LEVELS, drive_s[:, None])
