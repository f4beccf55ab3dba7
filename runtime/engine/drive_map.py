"""How much slower or faster than its straight length suggests a drive is, from both its ends.

docs/model-file.md has the formula. It is arranged as products of a row for the origin and a row
for the pickup, so that a whole table of drives is two matrix products.
"""

from base64 import b64decode, b64encode
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Floats, Ints

SIDES_KM = np.array([0.15, 0.6, 2.4])
REACH_KM = 0.3  # In a drive shorter than this, the heading counts for less than the place.
# An end's terms: its own, one for a short drive, the heading's, the hour's, and the other end's.
OWN, SHORT, HEADING, HOURLY, PAIRED = 0, 1, slice(2, 4), slice(4, 6), slice(6, 18)
TERMS = PAIRED.stop
MOST_LOG = 1.5
_ACROSS = 1 << 14  # Squares of one size, from side to side of the map.
_ONE, _TERMS = 2, 3  # An end's row has its place, a 1, and then its terms.


@dataclass(frozen=True)
class DriveMap:
    """Three arrays, in base64."""

    squares: str  # Their keys, in order.
    terms: str  # (origin or pickup, square, term). One more square, the last, is everywhere.
    hourly: str  # (hour of the week, 2)

    def __post_init__(self) -> None:
        keys, terms, hourly = self._arrays
        if not (np.isfinite(terms).all() and np.isfinite(hourly).all()) or not len(keys):
            raise ValueError("the map of drives needs squares, and finite numbers")

    @classmethod
    def of(cls, squares: Ints, terms: Floats, hourly: Floats) -> "DriveMap":
        arrays = squares.astype("<i4"), terms.astype("<f2"), hourly.astype("<f2")
        return cls(*(b64encode(array.tobytes()).decode() for array in arrays))

    def ends(self, origins_km: Floats, pickups_km: Floats) -> tuple[Floats, Floats]:
        """A row for each, which holds at any hour."""
        keys, terms, _ = self._arrays
        count, km = len(origins_km), np.concatenate([origins_km, pickups_km])
        rows = rows_of(km, keys)
        rows[:, count:] += terms.shape[1]
        km[:count] *= -1  # A drive's way is then the sum of its two ends.
        ends = np.ones((len(km), _TERMS + TERMS), np.float32)
        ends[:, :2], ends[:, _TERMS:] = km, terms.reshape(-1, TERMS).take(rows, axis=0).sum(axis=0)
        along = _dots(ends[:, _TERMS:][:, HEADING], ends[:, :2], True)
        ends[:, _TERMS + SHORT] = REACH_KM * ends[:, _TERMS + SHORT] + along
        return ends[:count], ends[count:]

    def log_factors(
        self, origins: Floats, pickups: Floats, apart_km: Floats, hour: int | None, is_paired: bool
    ) -> Floats:
        """From rows of `ends`: each origin to every pickup, or to its own."""
        hourly = self._arrays[2]
        by_hour = hourly.mean(axis=0) if hour is None else hourly[hour]
        # Each column of a pickup's row goes where it meets its partner in the origin's.
        own = pickups[:, _TERMS:]
        fading, plain = np.zeros((2, *pickups.shape), np.float32)
        fading[:, :2], fading[:, _ONE] = own[:, HEADING], own[:, SHORT]
        fading[:, _TERMS:][:, HEADING], fading[:, _TERMS + SHORT] = pickups[:, :2], 1
        plain[:, _ONE], plain[:, _TERMS + OWN] = own[:, OWN] + own[:, HOURLY] @ by_hour, 1
        plain[:, _TERMS:][:, HOURLY], plain[:, _TERMS:][:, PAIRED] = by_hour, own[:, PAIRED]
        logs = _dots(origins, fading, is_paired)
        logs /= apart_km + REACH_KM
        logs += _dots(origins, plain, is_paired)
        return np.minimum(np.maximum(logs, -MOST_LOG, out=logs), MOST_LOG, out=logs)

    @cached_property
    def _arrays(self) -> tuple[Ints, Floats, Floats]:
        keys = _decoded(self.squares, "<i4", np.int64)
        terms = _decoded(self.terms, "<f2", np.float32).reshape(2, len(keys) + 1, TERMS)
        hourly = _decoded(self.hourly, "<f2", np.float32).reshape(7 * 24, 2)
        return keys, np.pad(terms, [(0, 0), (0, 1), (0, 0)]), hourly


def square_keys(places_km: Floats) -> Ints:
    """(size, place)"""
    steps = np.floor(places_km.T[:, None] / SIDES_KM[:, None]) + _ACROSS // 2
    east, north = np.minimum(np.maximum(steps, 0), _ACROSS - 1).astype(np.int64)
    keys: Ints = (np.arange(len(SIDES_KM))[:, None] * _ACROSS + east) * _ACROSS + north
    return keys


def rows_of(places_km: Floats, keys: Ints) -> Ints:
    """(size, place): rows of `keys`, or one of two after them, for everywhere and for nowhere."""
    wanted = square_keys(places_km)
    found = keys[:-1].searchsorted(wanted)
    rows = np.full((len(wanted) + 1, len(places_km)), len(keys))
    rows[:-1] = np.where(keys[found] == wanted, found, len(keys) + 1)
    return rows


def _dots(left: Floats, right: Floats, is_paired: bool) -> Floats:
    dots: Floats = np.einsum("ij,ij->i", left, right) if is_paired else left @ right.T
    return dots


def _decoded(text: str, stored: str, kind: type) -> NDArray[Any]:
    return np.frombuffer(b64decode(text), stored).astype(kind)
