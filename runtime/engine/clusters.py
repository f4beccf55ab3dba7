"""A model's destination clusters, as patches of ground."""

from functools import cached_property

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.geo import Plane

_LOG_OF_NOTHING = -30.0  # Any lower and products become denormal numbers, which are slow.


def _even_gaussian(count: int) -> Floats:
    """A sunflower of points that each stand for an equal share of a unit Gaussian."""
    rank = np.arange(count)
    radius = np.sqrt(-2 * np.log1p(-(rank + 0.5) / count))
    angle = rank * np.pi * (3 - np.sqrt(5))
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


UNIT_PATCH = _even_gaussian(32)


class Clusters:
    """Each is a round Gaussian, so a place that covers part of one gets part of its probability."""

    def __init__(self, plane: Plane, centres_km: Floats, spreads_km: Floats) -> None:
        self.plane = plane
        self.centres_km = centres_km.astype(np.float64)
        self.spreads_km = spreads_km.astype(np.float64)
        self.centres = plane.to_degrees(self.centres_km)

    @cached_property
    def samples_km(self) -> Floats:
        """(cluster, sample, 2)"""
        return self.centres_km[:, None] + self.spreads_km[:, None, None] * UNIT_PATCH

    def shares_near(self, places_km: Floats, within_km: float) -> Floats:
        """(place, cluster): the share of each cluster that lies within reach of each place."""
        gaps_km = np.linalg.norm(places_km[:, None] - self.centres_km, axis=2)
        places, clusters = np.nonzero(gaps_km <= within_km + 3 * self.spreads_km)
        sample_gaps_km = np.linalg.norm(self.samples_km[clusters] - places_km[places, None], axis=2)
        shares = np.zeros(gaps_km.shape, dtype=np.float32)
        shares[places, clusters] = (sample_gaps_km <= within_km).mean(axis=1)
        return shares

    def closeness(self, places_km: Floats, reach_km: float) -> Floats:
        """(place, cluster): 1 at a centre, fading like a Gaussian `reach_km` wider than its own."""
        # -|place - centre|² / 2 width², expanded so that it is one matrix product.
        centres_km, ones = self.centres_km, np.ones(len(self.centres_km))
        terms = np.column_stack([-2 * centres_km, ones, np.square(centres_km).sum(axis=1)])
        terms /= -2 * np.square(self.spreads_km + reach_km)[:, None]
        squares_km2 = np.square(places_km, dtype=np.float64).sum(axis=1)
        powers = np.column_stack([places_km, squares_km2, np.ones(len(places_km))])
        logs = powers.astype(np.float32) @ terms.T.astype(np.float32)
        closeness: Floats = np.exp(logs.clip(_LOG_OF_NOTHING, 0, out=logs), out=logs)
        return closeness

    def near_sides_km(self, places_km: Floats, clusters: Ints) -> Floats:
        """(place, cluster, 2): a spread short of each centre, where a cab from there would stop.

        `clusters` is one list for all the places, or a row for each.
        """
        to_centres_km = self.centres_km[clusters] - places_km[:, None]
        spreads_km = self.spreads_km[clusters]
        distances_km = np.sqrt(np.einsum("ijk,ijk->ij", to_centres_km, to_centres_km))
        shares = 1 - spreads_km / np.maximum(distances_km, np.maximum(spreads_km, 1e-9))
        sides_km: Floats = places_km[:, None] + shares[..., None] * to_centres_km
        return sides_km

    def heaviest_groups(
        self, probabilities: Floats, count: int, within_km: float
    ) -> tuple[Floats, Floats]:
        """For each row, `count` disjoint groups of neighbouring clusters, likeliest first.

        Returns their probabilities (row, group) and their weighted centres (row, group, 2).
        """
        gaps_km = np.linalg.norm(self.centres_km[:, None] - self.centres_km, axis=2)
        neighbours = (gaps_km <= within_km).astype(np.float32)
        left = probabilities.copy()
        masses = np.empty((len(left), count))
        centres_km = np.empty((len(left), count, 2))
        for group in range(count):
            seeds: Ints = (left @ neighbours).argmax(axis=1)
            members = left * neighbours[seeds]
            left -= members
            masses[:, group] = members.sum(axis=1)
            total = np.where(masses[:, group] > 0, masses[:, group], np.nan)
            centres_km[:, group] = members @ self.centres_km / total[:, None]
        return masses.clip(max=1), self.plane.to_degrees(centres_km)
