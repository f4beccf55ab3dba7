"""Finished trips, split into cleaned ones to learn from and untouched ones to validate on."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from runtime.core.arrays import Bools, Floats, Ints
from runtime.core.clock import LATEST_S
from runtime.core.errors import InputError
from runtime.core.geo import GLOBE, Area, haversine_km
from runtime.core.trips import Trips, concatenate
from runtime.engine.spec import ModelInfo

from .cleaning import MAX_DURATION_S, clean
from .split import span_days, split, wildly_dated

MIN_TRIPS = 100
ASSUMED_INTERVAL_S = 15.0
# The service area is the box that holds nearly every pickup near the city, and this much around.
AREA_MARGIN_KM = 200.0
# Release 0.1.0's fingerprints have no mark. They depend on how its reader divided a file.
FINGERPRINT_MARK = "2:"
_MAX_PICKUPS_SURVEYED = 2_000_000
_HASH_MULTIPLIER, _NO_KEY = 0x2545_F491_4F6C_DD1D, 0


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
    holdout: Trips | None = None  # The last days, which decide nothing in the run.
    hold_out_latest: bool = True

    def __len__(self) -> int:
        return sum(map(len, self.training))

    def column(self, of: Callable[[Trips], Any]) -> Any:
        return np.concatenate([of(part) for part in self.training])

    def destinations(self) -> Floats:
        points: Floats = self.column(lambda part: part.points[part.ends - 1])
        return points

    def span_days(self) -> float:
        return span_days(self.column(Trips.begin_times))

    def fingerprint(self) -> str:
        """The same for the same trips, however the reader divided them into pieces."""
        names = sorted({name for part in self.training for name in part.labels})
        digests = {name: hashlib.sha256() for name in ("traces", *names)}
        for part in self.training:
            traces = [part.points[part.ends - 1], part.lengths, part.begin_times()]
            digests["traces"].update(np.column_stack(traces).tobytes())
            for name in names:
                ids = part.labels.get(name, [None] * len(part))
                digests[name].update("".join(f"{id_ or ''}\0" for id_ in ids).encode())
        whole = hashlib.sha256(b"".join(digest.digest() for digest in digests.values()))
        return FINGERPRINT_MARK + whole.hexdigest()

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
    hold_out_latest: bool | None = None,
    holdout_days: float | None = None,
    refreshed: ModelInfo | None = None,
) -> Dataset:
    """Split and clean, a piece at a time: nothing here copies all the fixes at once."""
    parts = [_without_idle_labels(chunk) for chunk in chunks if len(chunk)] or [Trips([], [])]
    city = city or _survey(_pickups(parts), interval_s or _usual_interval_s(parts))

    starts_s = np.concatenate([part.begin_times() for part in parts])
    starts_s[(starts_s < 0) | (starts_s > LATEST_S)] = np.nan  # Cleaning will name these.
    repeated = _repeats(parts)
    misdated = wildly_dated(starts_s) & ~repeated
    dropped = +Counter(
        {"repeated": int(repeated.sum()), "dated far from the others": int(misdated.sum())}
    )
    chosen = split(starts_s, ~(repeated | misdated), hold_out_latest, holdout_days, refreshed)

    validation, overlong, holdout, first = [], [], [], 0
    for place, part in enumerate(parts):
        rows = slice(first, first := first + len(part))
        validation.append(part.take(np.flatnonzero(chosen.validation[rows])))
        holdout.append(part.take(np.flatnonzero(chosen.holdout[rows])))
        to_learn = part.take(np.flatnonzero(chosen.training[rows]))
        parts[place], too_long = clean(to_learn, city.area, city.interval_s, dropped)
        overlong.append(too_long)
    return Dataset(
        city,
        parts,
        concatenate(validation),
        dropped,
        concatenate(overlong),
        concatenate(holdout) if holdout_days else None,
        chosen.hold_out_latest,
    )


def _without_idle_labels(trips: Trips) -> Trips:
    trips.labels = {
        name: column
        for name, column in trips.labels.items()
        if name != "trip_id" and any(value is not None for value in column)
    }
    return trips


def _repeats(parts: list[Trips]) -> Bools:
    """Overlapping exports repeat trips, and a repeat could sit on both sides of the split."""
    keys = np.concatenate([_keys(part) for part in parts])
    repeated: Bools = keys != _NO_KEY
    repeated[np.unique(keys, return_index=True)[1]] = False
    return repeated


def _keys(trips: Trips) -> Ints:
    """A 64-bit hash of each trip's start time, length, first fix and last fix, if it has them."""
    summary = np.full((len(trips), 6), np.nan)
    summary[:, 0], summary[:, 1] = trips.begin_times(), trips.lengths
    traced = trips.lengths > 0
    summary[traced, 2:4] = trips.points[trips.starts[traced]]
    summary[traced, 4:] = trips.points[trips.ends[traced] - 1]
    keys = np.zeros(len(trips), dtype=np.int64)
    for bits in summary.view(np.int64).T:
        keys = (keys ^ bits) * _HASH_MULTIPLIER
        keys ^= (keys >> 32) & 0xFFFF_FFFF
    return np.where(np.isnan(summary).any(axis=1), _NO_KEY, keys)


def _pickups(parts: list[Trips]) -> Floats:
    step = 1 + sum(map(len, parts)) // _MAX_PICKUPS_SURVEYED
    return np.concatenate([part.points[part.starts[part.lengths > 0][::step]] for part in parts])


def _usual_interval_s(parts: list[Trips]) -> float:
    """The median step between a trip's fixes, in whole seconds."""
    counts = np.zeros(MAX_DURATION_S + 1, dtype=np.int64)
    for part in parts:
        if part.times is not None:
            within_trip = np.diff(np.repeat(np.arange(len(part)), part.lengths)) == 0
            steps_s = np.diff(part.times)[within_trip]
            whole_s = steps_s[steps_s > 0].round().clip(1, MAX_DURATION_S).astype(np.int64)
            counts += np.bincount(whole_s, minlength=len(counts))
    if not counts.any():
        return ASSUMED_INTERVAL_S
    return float(counts.cumsum().searchsorted(counts.sum() / 2))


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
