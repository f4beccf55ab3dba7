"""Where and when the fleet usually finds its fares."""

from dataclasses import dataclass
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.clock import CALENDAR_FIELDS, calendars

HOURS = 24 * CALENDAR_FIELDS["weekday"]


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


def hours_of_week(seconds: Floats, zone: ZoneInfo) -> Ints:
    """0 for the first hour of Monday."""
    _, weekdays, quarters = calendars(seconds, zone).T
    hours: Ints = 24 * (weekdays - 1) + (quarters - 1) // 4
    return hours
