"""Finished trips, split into cleaned ones to learn from and untouched ones to validate on."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from runtime.core.arrays import Floats
from runtime.core.errors import InputError
from runtime.core.geo import GLOBE, Area, haversine_km
from runtime.core.trips import Trips, concatenate

from .cleaning import clean

MIN_TRIPS = 100
VALIDATION_SHARE = 0.1
MAX_VALIDATION_TRIPS = 15_000
ASSUMED_INTERVAL_S = 15.0
# The service area is the box that holds nearly every pickup near the city, and this much around.
AREA_MARGIN_KM = 200.0


@dataclass(frozen=True)
class City:
    origin: tuple[float, float]
    area: Area
    interval_s: float


@dataclass
class Dataset:
    city: City
    # In pieces, because a copy of the whole would double the peak memory.
    training: list[Trips]
    validation: Trips
    dropped: Counter[str]
    overlong: Trips = field(default_factory=lambda: Trips([], []))  # Only to calibrate on.

    def __len__(self) -> int:
        return sum(map(len, self.training))

    def column(self, of: Callable[[Trips], Any]) -> Any:
        return np.concatenate([of(part) for part in self.training])

    def destinations(self) -> Floats:
        points: Floats = self.column(lambda part: part.points[part.ends - 1])
        return points

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for part in self.training:
            for column in (part.points[part.ends - 1], part.lengths, part.begin_times()):
                digest.update(column.tobytes())
            digest.update(
                repr(sorted((k, ids.tolist()) for k, ids in part.labels.items())).encode()
            )
        return digest.hexdigest()

    def require_enough(self) -> None:
        if len(self) < MIN_TRIPS:
            reasons = ", ".join(f"{count:,} {why}" for why, count in self.dropped.most_common())
            raise InputError(
                f"{len(self)} usable training trips are too few (dropped: {reasons or 'none'}): "
                f"give at least {MIN_TRIPS}, and thousands for a useful model; --dry-run shows "
                "how the files are read"
            )


def load(
    chunks: Iterable[Trips],
    *,
    interval_s: float | None = None,
    city: City | None = None,
    hold_out_latest: bool = True,
) -> Dataset:
    """Split and clean. Without `hold_out_latest`, validation trips are spread over all the days."""
    parts = [chunk for chunk in chunks if len(chunk)] or [Trips([], [])]
    dropped: Counter[str] = Counter()
    summary = np.concatenate([_summary(part) for part in parts])
    city = city or _survey(summary[:, 1:3], interval_s or _usual_interval_s(parts))

    # Overlapping exports repeat trips, and a repeat could sit on both sides of the split.
    is_original = np.isnan(summary).any(axis=1)
    is_original[
        np.unique(summary.view(f"V{summary.itemsize * summary.shape[1]}"), return_index=True)[1]
    ] = True
    dropped += Counter({"repeated": int((~is_original).sum())})

    by_time = np.argsort(np.nan_to_num(summary[:, 0]), kind="stable")
    by_time = by_time[is_original[by_time]]
    count = min(round(len(by_time) * VALIDATION_SHARE), MAX_VALIDATION_TRIPS)
    is_held = np.zeros(len(summary), dtype=bool)
    last_first = by_time[::-1] if hold_out_latest else np.random.default_rng(0).permutation(by_time)
    is_held[last_first[:count]] = True

    held, overlong, first = [], [], 0
    for place, part in enumerate(parts):
        rows = slice(first, first := first + len(part))
        part.labels.pop("trip_id", None)
        held.append(part.take(np.flatnonzero(is_held[rows])))
        to_learn = part.take(np.flatnonzero(is_original[rows] & ~is_held[rows]))
        parts[place], too_long = clean(to_learn, city.area, city.interval_s, dropped)
        overlong.append(too_long)
    return Dataset(city, parts, concatenate(held), dropped, concatenate(overlong))


def _summary(trips: Trips) -> Floats:
    """For each trip: its start time, first fix, last fix and length."""
    summary = np.full((len(trips), 6), np.nan)
    summary[:, 0], summary[:, 5] = trips.begin_times(), trips.lengths
    traced = trips.lengths > 0
    summary[traced, 1:3] = trips.points[trips.starts[traced]]
    summary[traced, 3:5] = trips.points[trips.ends[traced] - 1]
    return summary


def _usual_interval_s(parts: list[Trips]) -> float:
    steps_s = [np.empty(0)]
    for part in parts:
        if part.times is not None:
            within_trip = np.diff(np.repeat(np.arange(len(part)), part.lengths)) == 0
            steps_s.append(np.diff(part.times)[within_trip])
    forward_s = (joined := np.concatenate(steps_s))[joined > 0]
    return max(1.0, round(float(np.median(forward_s)), 0)) if len(forward_s) else ASSUMED_INTERVAL_S


def _survey(pickups: Floats, interval_s: float) -> City:
    pickups = pickups[GLOBE.holds(pickups) & pickups.any(axis=1)]
    if not len(pickups):
        raise InputError("no finished trip has a valid position: check the columns and their order")
    # Medians, and then a real pickup, so that neither wild fixes nor a second city move it.
    origin = pickups[haversine_km(pickups, np.median(pickups, axis=0)).argmin()].round(3)
    near = pickups[haversine_km(pickups, origin) < AREA_MARGIN_KM]
    (west, south), (east, north) = np.quantile(near, [0.001, 0.999], axis=0).tolist()
    return City(
        (float(origin[0]), float(origin[1])),
        Area(west, south, east, north).grown(AREA_MARGIN_KM),
        interval_s,
    )
