"""The cabs that can be offered a job, and when each would reach a pickup."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.arrays import Bools, Floats, Ints, Objects
from .drives import Drives
from .endings import Endings, Futures, even_levels

FUTURES = 16
LEAST_REACHABLE_SHARE = 0.5
BAND_LEVELS = np.array([0.1, 0.5, 0.9])


class Prospects(NamedTuple):
    """All that a plan needs to know of the cabs. `taxi_ids` has the busy ones first."""

    taxi_ids: Objects
    places: Floats
    futures: Futures
    idle_points: Floats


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

    def drives_s(self, drives: Drives, pickups: Floats) -> tuple[Floats, Floats]:
        """(place, pickup) from each of `endings.places`, and (idle cab, pickup)."""
        return drives.from_both(self.endings.places, self.idle_points, pickups)

    def expected_arrivals_s(self, from_places_s: Floats, from_idle_s: Floats) -> Floats:
        """(cab, pickup)"""
        drive_s = mean_where_reachable(self.endings.expected, from_places_s)
        busy_s = self.endings.time_left.mean_s()[:, None] + drive_s
        return np.concatenate([busy_s[self.busy_rows], from_idle_s])

    def bands_s(self, drives: Drives, from_places_s: Floats, from_idle_s: Floats) -> Floats:
        """(cab, BAND_LEVELS) of the arrival at one pickup."""
        busy_s = busy_bands_s(self.futures.free_s, from_places_s[self.futures.place, 0], drives)
        return np.concatenate([busy_s, idle_bands_s(from_idle_s[:, 0], drives)])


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
    arrivals_s = np.sort(
        free_s + drive_s * drives.slowness(even_levels(free_s.shape[1])[2]), axis=1
    )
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
    return drive_s[:, None] * drives.slowness(BAND_LEVELS)
