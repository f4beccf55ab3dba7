"""Where and when the fleet usually finds its fares."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np

from ..core.arrays import Floats

HOURS = 7 * 24
_MOST_HUBS = 64


@dataclass(frozen=True)
class Demand:
    """A place's pickups in an hour of the week are `weights[place] @ rhythms[:, hour]`.

    A few rhythms, such as an office's and a bar's, serve all the places, so a quiet one borrows
    its hours from the rest.
    """

    places_km: list[list[float]]
    weights: list[list[float]]
    rhythms: list[list[float]]
    days: float  # How long a log it was learnt from.

    def __post_init__(self) -> None:
        places_km, weights, rhythms = self.tables
        shapes = (len(weights), 2), (len(places_km), len(rhythms)), (len(rhythms), HOURS)
        if shapes != (places_km.shape, weights.shape, rhythms.shape) or not (
            all(np.isfinite(table).all() for table in self.tables)
            and weights.min() >= 0
            and (weights.sum(axis=0) @ rhythms).min() > 0 <= rhythms.min()
        ):
            raise ValueError("the demand needs weights for each place, and a rate for each hour")

    @cached_property
    def tables(self) -> tuple[Floats, Floats, Floats]:
        return (
            np.array(self.places_km, np.float64),
            np.array(self.weights, np.float64),
            np.array(self.rhythms, np.float64),
        )

    def pickups(self, start_s: float | None, span_s: float, zone: ZoneInfo) -> Floats:
        """At each place. With no `start_s`, the span is at no special hour."""
        _, weights, rhythms = self.tables
        shares = np.full(HOURS, span_s / 3600 / HOURS)  # How much of each hour the span holds.
        if start_s is not None:
            local = datetime.fromtimestamp(start_s, zone)
            first = 24 * local.weekday() + local.hour + local.minute / 60 + local.second / 3600
            weeks, rest = np.divmod([[first], [first + span_s / 3600]], HOURS)
            shares = np.diff(weeks + (rest - np.arange(HOURS)).clip(0, 1), axis=0)[0]
        pickups: Floats = weights @ (rhythms @ shares)
        return pickups

    @cached_property
    def hubs_km(self) -> Floats:
        """A few of the places, each chosen in turn to bring the pickups nearest to one."""
        places_km, weights, rhythms = self.tables
        gaps_km, pickups = flat_km(places_km, places_km), weights @ rhythms.mean(axis=1)
        hubs, nearest_km = list[int](), gaps_km.max(axis=0)
        while len(hubs) < _MOST_HUBS and (not hubs or nearest_km @ pickups > 0):
            hubs.append(int((np.minimum(gaps_km, nearest_km) @ pickups).argmin()))
            nearest_km = np.minimum(nearest_km, gaps_km[hubs[-1]])
        return places_km[hubs]


def flat_km(origins_km: Floats, ends_km: Floats) -> Floats:
    """(origin, end): distances on the city's plane."""
    east_km, north_km = (np.subtract.outer(origins_km[:, i], ends_km[:, i]) for i in (0, 1))
    distances_km: Floats = np.sqrt(east_km**2 + north_km**2)
    return distances_km
