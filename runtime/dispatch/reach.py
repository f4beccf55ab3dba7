"""Which cabs can take which jobs, and how far they would drive."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Floats, Ints
from .cabs import (
    LEAST_REACHABLE_SHARE,
    Prospects,
    busy_bands_s,
    idle_bands_s,
    mean_over_futures,
    mean_where_reachable,
    over_futures,
)
from .drives import Drives
from .jobs import Jobs

_ANY_WAY_S = 1e30


class Pairs(NamedTuple):
    cabs: Ints
    jobs: Ints


class Reach:
    """Tables of (cab, job), with the `busy` cabs first. Lists of cabs are in that order too."""

    def __init__(self, cabs: Prospects, jobs: Jobs, drives: Drives, max_drive_s: float) -> None:
        self.taxi_ids, self.jobs, self.drives = cabs.taxi_ids, jobs, drives
        self.free_s, self.busy = cabs.futures.free_s, len(cabs.futures.free_s)
        self.max_drive_s = max_drive_s

        used, self.places = cabs.futures.used_places()
        self.from_places_s, self.from_idle_s = drives.from_both(
            cabs.places[used], cabs.idle_points, jobs.pickups
        )
        limits_s = np.where(jobs.is_booked, _ANY_WAY_S, min(max_drive_s, _ANY_WAY_S))
        limits_s = limits_s.astype(self.from_idle_s.dtype)
        self.is_near_place = self.from_places_s <= limits_s
        self.is_allowed = jobs.allow(cabs.taxi_ids)
        self.can_go = self.is_allowed.copy()
        self.can_go[self.busy :] &= self.from_idle_s <= limits_s

        least = math.ceil(LEAST_REACHABLE_SHARE * self.places.shape[1])
        for busy, are_near in over_futures(self.is_near_place.view(np.uint8), self.places):
            self.can_go[: self.busy][busy] &= are_near.sum(axis=0, dtype=np.uint8) >= least

    def drives_s(self, cabs: Ints, jobs: Ints) -> Floats:
        """(cab, job). For a busy cab it is the mean."""
        busy, idle = np.split(cabs, [cabs.searchsorted(self.busy)])
        busy_s = mean_where_reachable(
            lambda by_place: mean_over_futures(by_place, self.places[busy]),
            self.from_places_s.take(jobs, axis=1),
        )
        return np.concatenate([busy_s, cut(self.from_idle_s, idle - self.busy, jobs)])

    def free_by_s(self, level: float) -> Floats:
        """That quantile of when each cab is free, which is 0 for an idle one."""
        in_order_s = self._free_in_order_s
        return np.append(
            in_order_s[:, int(level * in_order_s.shape[1])], np.zeros(len(self.from_idle_s))
        )

    @cached_property
    def _free_in_order_s(self) -> Floats:
        return np.sort(self.free_s)

    def nearest_idle(self, jobs: Ints) -> tuple[Ints, Floats]:
        """Of the idle cabs that can go, and its drive. That is infinite if there is none."""
        if not len(self.from_idle_s):
            return np.zeros(len(jobs), np.int64), np.full(len(jobs), np.inf)
        drives_s = np.where(self.can_go[self.busy :], self.from_idle_s, np.inf)
        nearest = drives_s.argmin(axis=0)[jobs]
        return self.busy + nearest, drives_s[nearest, jobs]

    def journeys_s(self, pairs: Pairs) -> tuple[Floats, Floats]:
        """Each pair's arrival as (pair, BAND_LEVELS), and its median drive."""
        (cabs, jobs), is_busy = pairs, pairs.cabs < self.busy
        bands_s, drives_s = np.empty((len(cabs), 3)), np.empty(len(cabs))
        held_s = self.from_places_s[self.places[cabs[is_busy]], jobs[is_busy, None]]
        bands_s[is_busy] = busy_bands_s(self.free_s[cabs[is_busy]], held_s, self.drives)
        drives_s[is_busy] = np.sort(held_s)[:, (held_s.shape[1] - 1) // 2]
        drives_s[~is_busy] = self.from_idle_s[cabs[~is_busy] - self.busy, jobs[~is_busy]]
        bands_s[~is_busy] = idle_bands_s(drives_s[~is_busy], self.drives)
        return bands_s, drives_s

    def least_drives_s(self, jobs: Ints) -> Floats:
        """The shortest drive of any allowed cab to each job, whatever the limit."""
        drives_s = self.drives_s(np.arange(len(self.taxi_ids)), jobs)
        least_s: Floats = drives_s.min(axis=0, where=self.is_allowed[:, jobs], initial=np.inf)
        return least_s


def cut(table: NDArray[Any], rows: Ints, columns: Ints) -> NDArray[Any]:
    """Rows and columns that are each in order. If they are all there is, it is not a copy."""
    if len(columns) < table.shape[1]:
        table = table.take(columns, axis=1)
    return table.take(rows, axis=0) if len(rows) < table.shape[0] else table
