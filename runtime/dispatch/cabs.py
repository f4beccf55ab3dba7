"""The cabs that can be offered a job, and when each would reach a pickup."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.arrays import Bools, Floats, Ints, Objects
from .drives import Drives
from .endings import Endings, Futures, even_levels

FUTURES = 32
LEAST_REACHABLE_SHARE = 0.5
BAND_LEVELS = np.array([0.1, 0.5, 0.9])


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

    def drives_s(
        self, drives: Drives, pickups: Floats, places: Ints | slice = slice(None)
    ) -> tuple[Floats, Floats]:
        """(place, pickup) from these of `endings.places`, and (idle cab, pickup), by one call."""
        ends = self.endings.places[places]
        seconds = drives.seconds(np.concatenate([ends, self.idle_points]), pickups)
        return seconds[: len(ends)], seconds[len(ends) :]

    def expected_arrivals_s(self, from_places_s: Floats, from_idle_s: Floats) -> Floats:
        """(cab, pickup). A busy cab is judged on the places from which there is a way."""
        endings, has_way = self.endings, np.isfinite(from_places_s)
        drive_s = endings.expected(np.where(has_way, from_places_s, 0))[self.busy_rows]
        if not has_way.all():
            share = endings.expected(has_way.astype(np.float32))[self.busy_rows]
            enough = share >= LEAST_REACHABLE_SHARE
            drive_s = np.divide(drive_s, share, out=np.full_like(drive_s, np.inf), where=enough)
        return np.concatenate(
            [endings.time_left.mean_s()[self.busy_rows, None] + drive_s, from_idle_s]
        )


def busy_bands_s(free_s: Floats, drive_s: Floats, drives: Drives) -> Floats:
    """(cab, BAND_LEVELS) of the arrival, from (cab, future) arrays. Those with no way drop out."""
    arrivals_s = np.sort(free_s + drive_s * drives.slowness(even_levels(FUTURES)[2]), axis=1)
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
