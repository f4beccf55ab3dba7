"""Dispatch queries on the distributions of many cabs at one instant."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..core import status
from ..core.arrays import NUMBER, Bools, Floats, Ints, Objects
from ..core.clock import Instant, required_seconds
from ..core.errors import InputError, ModelError
from ..core.geo import GLOBE, haversine_km, position
from ..core.ids import id_text
from ..core.trips import Trips
from ..engine.model import Model
from .time_left import TimeLeft

if TYPE_CHECKING:
    from .zones import Zones

# Seconds from each (longitude, latitude) row of the first array to the one point in the second.
TravelTime = Callable[[Floats, Floats], ArrayLike]

_PICKUPS_AT_ONCE = 256
_BOUNDLESS = 1e18


@dataclass(frozen=True)
class LikelyAreas:
    """Arrays of (cab, area), likeliest area first."""

    latitude: Floats
    longitude: Floats
    probability: Floats


@dataclass(frozen=True)
class Ranking:
    """Cabs in order of expected arrival. `row` is the place in `predictions`, or -1 if idle."""

    taxi_id: Objects
    arrival_s: Floats
    busy: Bools
    row: Ints


class Forecast:
    """Made by `Predictor.forecast` and `Fleet.forecast`.

    Each query gives a row for each of `predictions`, with NaN where that has no answer.
    """

    def __init__(
        self, model: Model, trips: Trips, now: Instant | None, idle: Mapping[Any, Sequence[float]]
    ) -> None:
        self._model = model
        self._now_s = None if now is None else required_seconds(now)
        self._idle_ids = np.fromiter(map(id_text, idle), object, len(idle))
        self._idle_points = _positions(lambda: list(idle.values()), "idle positions")
        self.predictions, self._distribution = model.predict_many(trips, with_distribution=True)

    def likely_areas(self, count: int = 3, *, within_m: float = 750) -> LikelyAreas:
        """The likeliest destinations, each merging the clusters within `within_m` of one."""
        if not isinstance(count, int | np.integer) or not 1 <= count <= 100:
            raise InputError("count must be a whole number from 1 to 100")
        probabilities, within_km = self._probabilities, _amount("within_m", within_m) / 1000
        masses, centres = self._model.clusters.heaviest_groups(probabilities, count, within_km)
        return LikelyAreas(centres[..., 1], centres[..., 0], masses)

    def probability_near(
        self, *, latitude: ArrayLike, longitude: ArrayLike, within_m: float = 1000
    ) -> Floats:
        """The chance of ending within reach of a pickup: one for all cabs, or one for each."""
        probabilities, within_km = self._probabilities, _amount("within_m", within_m) / 1000
        pickups = _positions(lambda: np.column_stack([longitude, latitude]), "pickups")
        if len(pickups) not in (1, len(probabilities)):
            raise InputError("give one pickup, or one for each cab")
        pickups_km, clusters = self._model.plane.to_km(pickups), self._model.clusters
        if len(pickups) == 1:
            return _as_probability(probabilities @ clusters.shares_near(pickups_km, within_km)[0])
        near = np.empty(len(pickups))
        for first in range(0, len(pickups), _PICKUPS_AT_ONCE):
            part = slice(first, first + _PICKUPS_AT_ONCE)
            shares = clusters.shares_near(pickups_km[part], within_km)
            near[part] = (probabilities[part] * shares).sum(axis=1)
        return _as_probability(near)

    def probability_in(self, zones: "Zones") -> Floats:
        """(cab, zone): the chance of ending in each zone, in the order of `zones.names`."""
        probabilities, model = self._probabilities, self._model
        return _as_probability(probabilities @ zones._shares(model.clusters, model.spec.info.area))

    def probability_free(self, *, within_s: float) -> Floats:
        """The chance that the trip ends within so many seconds of `now`."""
        return self._time_left().probability_within(_amount("within_s", within_s))

    def rank(
        self, *, latitude: float, longitude: float, travel_time: TravelTime | None = None
    ) -> Ranking:
        """Busy and idle cabs by their expected seconds from `now` to a pickup.

        Stale cabs, and those with no answer, are left out. `travel_time` is called once.
        """
        pickup = np.array(position(longitude=longitude, latitude=latitude))
        probabilities, centres = self._probabilities, self._model.clusters.centres
        origins = np.concatenate([centres, self._idle_points])
        drive_s = np.asarray((travel_time or self._straight_drive_s)(origins, pickup), np.float64)
        if drive_s.shape != (len(origins),) or not (np.isfinite(drive_s) & (drive_s >= 0)).all():
            raise InputError("travel_time must give finite seconds, 0 or more, for each origin")

        rows = np.flatnonzero(self.predictions.status == status.OK)
        busy_s = self._time_left().mean_s() + probabilities @ drive_s[: len(centres)].astype("f4")
        arrival_s = np.concatenate([busy_s[rows], drive_s[len(centres) :]])
        taxi_ids = np.concatenate([self.predictions.taxi_id[rows], self._idle_ids])
        order = arrival_s.argsort(kind="stable")
        rows = np.concatenate([rows, np.full(len(self._idle_ids), -1)])[order]
        return Ranking(taxi_ids[order], arrival_s[order], rows >= 0, rows)

    @property
    def _probabilities(self) -> Floats:
        if self._distribution.probabilities is None:
            raise ModelError(f"a {self._model.spec.info.recipe!r} model gives no probabilities")
        return self._distribution.probabilities

    def _time_left(self) -> TimeLeft:
        if self._distribution.remaining_s is None:
            raise ModelError(f"a {self._model.spec.info.recipe!r} model gives no times")
        as_of = self.predictions.as_of
        # fmax makes the age 0 for a trip with no clock, and for a forecast with no `now`.
        age_s = np.fmax((np.nan if self._now_s is None else self._now_s) - as_of, 0)
        return TimeLeft(self._distribution.remaining_s, age_s)

    def _straight_drive_s(self, origins: Floats, pickup: Floats) -> Floats:
        return haversine_km(origins, pickup) * 1000 / self._model.spec.speed_m_per_s


def _amount(name: str, value: object) -> float:
    if not isinstance(value, NUMBER) or not value >= 0:
        raise InputError(f"{name} must be a number, 0 or more")
    return float(value) if value < _BOUNDLESS else _BOUNDLESS


def _positions(gather: Callable[[], Any], what: str) -> Floats:
    try:
        pairs = gather()
        points = np.array(pairs, dtype=np.float64).reshape(len(pairs), 2)
        if GLOBE.holds(points).all():
            return points
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{what} must be longitudes within 180 and latitudes within 90")


def _as_probability(values: Floats) -> Floats:
    return values.astype(np.float64).clip(0, 1)
