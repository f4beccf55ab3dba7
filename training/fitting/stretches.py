"""Stretches from a random fix of a trip to its end, which stand in for drives to pickups.

A whole fare would count boarding, and fares that are short only as the crow flies.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from runtime.core.arrays import Bools, Floats, Ints
from runtime.core.clock import calendars, time_zone
from runtime.core.geo import haversine_km
from runtime.core.trips import Trips
from runtime.engine.drive_time import between_s, hour_of_week
from runtime.engine.spec import Spec

SHORTEST_KM = 0.2


@dataclass(frozen=True)
class Stretches:
    origins: Floats
    ends: Floats
    apart_km: Floats
    seconds: Floats
    hours: Ints  # Of the week, or -1.
    trips: Ints
    is_first: Bools  # Of those drawn from its trip.

    @classmethod
    def of(cls, parts: Iterable[Trips], spec: Spec, draws: int) -> "Stretches":
        random, interval_s = np.random.default_rng(0), spec.info.interval_s
        pieces, so_far = [], 0
        for part in parts:
            # A trip at a time, so that it does not matter how the reader divided them.
            trips = np.repeat(np.arange(len(part)), draws)
            steps = random.random(len(trips)) * part.lengths[trips]
            fixes = part.starts[trips] + steps.astype(np.int64)
            finals = part.ends[trips] - 1
            left_s = (finals - fixes) * interval_s
            if part.times is not None:
                left_s = part.times[finals] - part.times[fixes]
            began_s = (part.begin_times() + part.durations_s(interval_s))[trips] - left_s
            _, weekdays, quarters = calendars(began_s, time_zone(spec.info.timezone)).T
            hours = np.where(weekdays > 0, hour_of_week(weekdays, quarters), -1)
            ends = part.points[fixes], part.points[finals]
            is_first = np.arange(len(trips)) % draws == 0
            piece = cls(*ends, haversine_km(*ends), left_s, hours, so_far + trips, is_first)
            pieces.append(vars(piece.take((piece.apart_km >= SHORTEST_KM) & (left_s > 0))).values())
            so_far += len(part)
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))

    def __len__(self) -> int:
        return len(self.seconds)

    def take(self, rows: Ints | Bools) -> "Stretches":
        return Stretches(*(column[rows] for column in vars(self).values()))

    def one_from_each_trip(self) -> "Stretches":
        """At most: one that was too short is not drawn again."""
        return self.take(self.is_first)

    def usual_s(self, spec: Spec) -> Floats:
        """What the runtime says of each."""
        usual_s = np.empty(len(self))
        for hour in np.unique(self.hours).tolist():
            rows = np.flatnonzero(self.hours == hour)
            ends = self.origins[rows], self.ends[rows]
            usual_s[rows] = between_s(spec, *ends, hour if hour >= 0 else None, is_paired=True)
        return usual_s

    def log_misses(self, spec: Spec) -> Floats:
        misses: Floats = np.log(self.seconds / self.usual_s(spec))
        return misses
