"""Positions on the globe, and on the flat map of one city."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import Bools, Floats
from .errors import InputError

EARTH_RADIUS_KM = 6371.0
KM_PER_DEGREE = math.radians(EARTH_RADIUS_KM)


@dataclass(frozen=True)
class Area:
    """A box, in degrees."""

    west: float
    south: float
    east: float
    north: float

    def __str__(self) -> str:
        longitudes = f"longitude {self.west:.2f} to {self.east:.2f}"
        return f"{longitudes}, latitude {self.south:.2f} to {self.north:.2f}"

    def holds(self, points: Floats) -> Bools:
        """Which (longitude, latitude) rows lie inside. NaN never does."""
        longitude, latitude = points[:, 0], points[:, 1]
        between_sides = (longitude >= self.west) & (longitude <= self.east)
        return between_sides & (latitude >= self.south) & (latitude <= self.north)

    def holds_only_swapped(self, points: Floats) -> Bools:
        """Which rows lie outside, but would lie inside as (latitude, longitude)."""
        return self.holds(points[:, ::-1]) & ~self.holds(points)

    def holds_one(self, point: tuple[float, float]) -> bool:
        return self.west <= point[0] <= self.east and self.south <= point[1] <= self.north

    def grown(self, margin_km: float) -> "Area":
        across, up = (margin_km / km_per_degree((self.south + self.north) / 2)).tolist()
        return Area(
            max(self.west - across, GLOBE.west),
            max(self.south - up, GLOBE.south),
            min(self.east + across, GLOBE.east),
            min(self.north + up, GLOBE.north),
        )


GLOBE = Area(-180.0, -90.0, 180.0, 90.0)


class Plane:
    """Kilometres east and north of an origin."""

    def __init__(self, *, longitude: float, latitude: float) -> None:
        self.origin = np.array([longitude, latitude], dtype=np.float64)
        self.km_per_degree = km_per_degree(latitude)

    def to_km(self, points: Floats) -> Floats:
        return (points - self.origin) * self.km_per_degree

    def to_degrees(self, points_km: Floats) -> Floats:
        return points_km / self.km_per_degree + self.origin


def km_per_degree(latitude: float) -> Floats:
    """The length of a degree of longitude, then of latitude."""
    return np.array([KM_PER_DEGREE * math.cos(math.radians(latitude)), KM_PER_DEGREE])


def apart_km(first: Sequence[float], second: Sequence[float]) -> float:
    """The distance between two places in one region, with no numpy call."""
    east_degrees = (first[0] - second[0]) * math.cos(math.radians(first[1]))
    return KM_PER_DEGREE * math.hypot(east_degrees, first[1] - second[1])


def haversine_km(first: Floats, second: Floats) -> Floats:
    """Great-circle distances between arrays whose last axis is (longitude, latitude)."""
    first, second = np.radians(first), np.radians(second)
    half_chord = np.sin((second - first) / 2) ** 2
    narrowing = np.cos(first[..., 1]) * np.cos(second[..., 1])
    term = np.minimum(half_chord[..., 1] + narrowing * half_chord[..., 0], 1.0)
    distance_km: Floats = 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(term))
    return distance_km


def distances_km(origins: Floats, ends: Floats) -> Floats:
    """(origin, end) in float32, by one matrix product. These are chords: 0.01% short at 300 km."""
    half_squares = (1 - _on_unit_sphere(origins) @ _on_unit_sphere(ends).T).astype(np.float32)
    chords: Floats = np.sqrt(np.abs(half_squares, out=half_squares), out=half_squares)
    chords *= math.sqrt(2) * EARTH_RADIUS_KM
    return chords


def _on_unit_sphere(points: Floats) -> Floats:
    longitude, latitude = np.radians(points).T
    from_axis = np.cos(latitude)
    return np.array(
        [from_axis * np.cos(longitude), from_axis * np.sin(longitude), np.sin(latitude)]
    ).T


def position(*, longitude: float, latitude: float) -> tuple[float, float]:
    """A caller's coordinate as (longitude, latitude), checked."""
    try:
        if -180.0 <= longitude <= 180.0 and -90.0 <= latitude <= 90.0:
            return float(longitude), float(latitude)
    except (TypeError, ValueError):
        pass
    raise InputError(f"longitude {longitude!r:.40}, latitude {latitude!r:.40} is not a position")


def positions(gather: Callable[[], Any], what: str) -> Floats:
    """A caller's (longitude, latitude) pairs as an array, checked. Gathering them may fail too."""
    try:
        pairs = gather()
        points = np.array(pairs, dtype=np.float64).reshape(len(pairs), 2)
        if GLOBE.holds(points).all():
            return points
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{what} must be longitudes within 180 and latitudes within 90")
