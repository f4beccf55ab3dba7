"""Dispatch queries on the distributions of many cabs at one instant."""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..core import status
from ..core.arrays import Bools, Floats, Objects
from ..core.errors import InputError, ModelError
from ..core.geo import position, positions
from ..core.ids import Id
from ..core.predictions import Predictions
from ..engine.model import Distribution, Model
from .advice import Stands, advise
from .cabs import FUTURES, LEAST_REACHABLE_SHARE, Approach, Cabs, busy_bands_s, idle_bands_s
from .chances import chances
from .drives import Drives, TravelTimes, refuse_swapped
from .endings import Endings
from .jobs import Choice, Job, Jobs, Step, allow
from .pickups import Outlook
from .planning import EMPTY_WEIGHT, MAX_DRIVE_S, plan
from .results import Advice, Arrivals, LikelyAreas, Ranking, Supply

if TYPE_CHECKING:
    from .zones import Zones

_CABS_AT_ONCE = 256  # Bounds the scratch arrays of (cab, cluster).
_BOUNDLESS = 1e18
_MAX_EMPTY_WEIGHT = 1000


class Forecast:
    """Made by `Predictor.forecast` and `Fleet.forecast`. No query changes it.

    Each probability comes with a row for each of `predictions`, NaN where that has no answer.
    """

    def __init__(
        self,
        model: Model,
        predictions: Predictions,
        distribution: Distribution,
        *,
        now_s: float | None,
        idle_ids: Objects,
        idle_points: Floats,
        offered: Bools | None = None,
        recent_pickups: Callable[[], Floats] | None = None,
        watched_s: float = 0,
    ) -> None:
        """`offered` is False for busy cabs that take no jobs.

        `recent_pickups` gives the time, longitude and latitude of each job that began in the
        `watched_s` before `now_s`.
        """
        self._recent_pickups, self._watched_s = recent_pickups, watched_s
        self.predictions = predictions
        self._model, self._now_s = model, now_s
        self._idle_ids, self._idle_points, self._offered = idle_ids, idle_points, offered
        # fmax makes the age 0 for a trip with no clock, and for a forecast with no `now`.
        age_s = np.fmax((np.nan if now_s is None else now_s) - predictions.as_of, 0)
        self._endings = Endings(model, distribution, age_s)

    def likely_areas(self, count: int = 3, *, within_m: float = 750) -> LikelyAreas:
        """The likeliest destinations, each merging the clusters within `within_m` of one."""
        if not isinstance(count, int | np.integer) or not 1 <= count <= 100:
            raise InputError("count must be a whole number from 1 to 100")
        masses, centres = self._endings.likeliest(count, _amount("within_m", within_m) / 1000)
        return LikelyAreas(centres[..., 1], centres[..., 0], masses)

    def probability_near(
        self,
        *,
        latitude: ArrayLike,
        longitude: ArrayLike,
        within_m: float = 1000,
        free_within_s: float | None = None,
    ) -> Floats:
        """The chance of ending within reach of a pickup: one for all cabs, or one for each.

        With `free_within_s`, the chance of ending both there and that soon after `now`.
        """
        endings, within_km = self._endings, _amount("within_m", within_m) / 1000
        cabs, plane = len(endings.probabilities), self._model.plane
        pickups = positions(lambda: np.column_stack([longitude, latitude]), "pickups")
        if len(pickups) not in (1, cabs):
            raise InputError("give one pickup, or one for each cab")
        refuse_swapped(pickups, self._model.spec.info.area)
        pickups_km, within_s = plane.to_km(pickups), self._deadline_s(free_within_s)

        near, each_km = np.empty((cabs, 1)), np.broadcast_to(pickups_km, (cabs, 2))
        for rows in _chunks(cabs):
            own_km = pickups_km if len(pickups) == 1 else pickups_km[rows]
            shares = self._model.clusters.shares_near(own_km, within_km)
            touched = np.flatnonzero(shares.any(axis=0))
            ends = chances(self._model, endings.of(rows), touched, within_s)
            near[rows, 0] = (ends.in_clusters * shares[:, touched]).sum(axis=1)
            is_near = np.linalg.norm(each_km[rows][ends.cabs] - ends.points_km, axis=1) <= within_km
            np.add.at(near[rows, 0], ends.cabs, ends.at_points * is_near)
        gaps_km = each_km[endings.known] - plane.to_km(endings.destinations)
        near[endings.known, 0] = np.linalg.norm(gaps_km, axis=1) <= within_km
        return self._as_probability(near, within_s)[:, 0]

    def probability_in(self, zones: "Zones", *, free_within_s: float | None = None) -> Floats:
        """(cab, zone): the chance of ending in each zone, in the order of `zones.names`.

        With `free_within_s`, the chance of ending both there and that soon after `now`.
        """
        from .zones import Zones  # Here, as it needs shapely.

        if not isinstance(zones, Zones):
            raise InputError(f"zones must be a runtime.zones.Zones, not {type(zones).__name__}")
        endings, model, within_s = self._endings, self._model, self._deadline_s(free_within_s)
        inside = np.empty((len(endings.probabilities), len(zones.names)))
        shares = zones.cluster_shares(model.clusters, model.spec.info.area)
        touched = np.flatnonzero(shares.any(axis=1))
        for rows in _chunks(len(inside)):
            ends = chances(model, endings.of(rows), touched, within_s)
            inside[rows] = ends.in_clusters @ shares[touched]
            points, holders = np.nonzero(zones.hold(model.plane.to_degrees(ends.points_km)))
            np.add.at(inside[rows], (ends.cabs[points], holders), ends.at_points[points])
        if len(endings.known):
            inside[endings.known] = zones.hold(endings.destinations)
        return self._as_probability(inside, within_s)

    def probability_free(self, *, within_s: float) -> Floats:
        """The chance that the trip ends within so many seconds of `now`."""
        return self._endings.time_left.probability_within(_amount("within_s", within_s))

    def supply(self, zones: "Zones", *, within_s: float) -> Supply:
        """How many cabs should be free in each zone that soon, if none is given a job."""
        self._model.require_destinations("supply")
        busy = self.probability_in(zones, free_within_s=(span_s := _amount("within_s", within_s)))
        idle = zones.hold(self._idle_points).sum(axis=0)
        due = expected_pickups(self, span_s)
        pickups = due[:, 2] @ zones.hold(due[:, :2]) if len(due) else np.full(len(idle), np.nan)
        return Supply(zones.names, idle, idle + busy[self._cabs.busy_rows].sum(axis=0), pickups)

    def rank(
        self,
        *,
        latitude: float,
        longitude: float,
        allowed: Collection[Id] | None = None,
        excluded: Collection[Id] | None = None,
        travel_times: TravelTimes | None = None,
    ) -> Ranking:
        """Busy and idle cabs by their expected seconds from `now` to a pickup.

        Stale cabs, those with no answer and those with no way there are left out.
        """
        pickup = np.array([position(longitude=longitude, latitude=latitude)])
        refuse_swapped(pickup, self._model.spec.info.area)
        cabs = self._cabs
        if choice := Choice.of(allowed, excluded):
            cabs = cabs.only(allow({0: choice}, cabs.taxi_ids, 1)[:, 0])
        approach = Approach(cabs, self._drives(travel_times), pickup)
        arrival_s = approach.expected_s()[:, 0]
        order = arrival_s.argsort(kind="stable")[: np.isfinite(arrival_s).sum()]
        rows = np.concatenate([cabs.busy_rows, np.full(len(cabs.idle_points), -1)])[order]
        columns = cabs.taxi_ids[order], arrival_s[order], rows >= 0, rows
        return Ranking(*columns, lambda: approach.bands_s()[order])

    def arrivals(self, jobs: Iterable[Job], *, travel_times: TravelTimes | None = None) -> Arrivals:
        """The expected seconds from `now` until each cab could be at each job's pickup."""
        cabs, checked = self._cabs, self._jobs(jobs)
        sound_s = Approach(cabs, self._drives(travel_times), checked.pickups).expected_s()
        sound_s[~checked.allow(cabs.taxi_ids)] = np.inf
        arrival_s = np.full((len(cabs.taxi_ids), len(checked.ids)), np.nan)
        arrival_s[:, checked.rows] = sound_s
        return Arrivals(cabs.taxi_ids.copy(), cabs.is_busy, arrival_s)

    def assign(
        self,
        jobs: Iterable[Job],
        *,
        travel_times: TravelTimes | None = None,
        empty_weight: float = EMPTY_WEIGHT,
        max_drive_s: float | None = MAX_DRIVE_S,
    ) -> list[Step]:
        """Plan all the waiting jobs together: a step for each, in their order.

        A larger `empty_weight` spares empty driving, at the price of longer waits. No cab is
        sent further than `max_drive_s`, except to a booking.
        """
        weight = _empty_weight(empty_weight)
        limit_s = np.inf if max_drive_s is None else _amount("max_drive_s", max_drive_s)
        cabs, drives = self._cabs.prospects, self._drives(travel_times)
        return plan(cabs, self._jobs(jobs), drives, weight, limit_s)

    def advise(
        self,
        *,
        stands: Stands | None = None,
        previous: Iterable[Advice] = (),
        travel_times: TravelTimes | None = None,
        empty_weight: float = EMPTY_WEIGHT,
    ) -> list[Advice]:
        """Where each idle cab should wait: with `stands`, only at one of those.

        They map names to (longitude, latitude). Given the last call's result as `previous`, cabs
        under way keep their goals unless another is far better.
        """
        if self._outlook is None:
            raise ModelError(
                "advise needs a model that has learnt the demand, from trips with start times. "
                "Add it with `dropoff export MODEL --refit --trips TRIPS -o NEW`, or train afresh"
            )
        cabs, drives = self._cabs.prospects, self._drives(travel_times)
        return advise(cabs, self._outlook, stands, previous, drives, _empty_weight(empty_weight))

    @cached_property
    def _outlook(self) -> Outlook | None:
        if (demand := (spec := self._model.spec).demand) is None:
            return None
        seen = self._recent_pickups() if self._recent_pickups else np.empty((0, 3))
        return Outlook(demand, spec, self._now_s, seen, self._watched_s)

    @cached_property
    def _cabs(self) -> Cabs:
        is_offered = self.predictions.status == status.OK
        rows = np.flatnonzero(is_offered if self._offered is None else is_offered & self._offered)
        taxi_ids = np.concatenate([self.predictions.taxi_id[rows], self._idle_ids])
        return Cabs(self._endings, rows, self._idle_points, taxi_ids)

    def _jobs(self, jobs: Iterable[Job]) -> Jobs:
        return Jobs(jobs, self._model.spec.info.area, self._now_s)

    def _drives(self, travel_times: TravelTimes | None) -> Drives:
        return Drives(self._model.spec, self._now_s, travel_times)

    def _deadline_s(self, free_within_s: float | None) -> float | None:
        if free_within_s is None:
            return None
        self._model.require_destinations("free_within_s")
        return _amount("free_within_s", free_within_s)

    def _as_probability(self, totals: Floats, within_s: float | None) -> Floats:
        """A place and a time together are no likelier than the time alone.

        That bound is also the whole answer for a cab whose destination is known to be there.
        """
        totals[~self.predictions.ok] = np.nan
        if within_s is None:
            return totals.clip(0, 1)
        return totals.clip(0, self.probability_free(within_s=within_s)[:, None])


def expected_pickups(forecast: Forecast, within_s: float) -> Floats:
    """Rows of longitude, latitude and the pickups expected there; no rows with no demand."""
    if forecast._outlook is None:
        return np.empty((0, 3))
    due = forecast._outlook.within(within_s)
    return np.column_stack([forecast._model.plane.to_degrees(due.places_km), due.pickups])


def own_arrivals_s(
    forecast: Forecast,
    taxi_ids: Objects,
    points: Floats,
    pickups: Floats,
    travel_times: TravelTimes | None = None,
) -> Floats:
    """(cab, 3): the low, median and high seconds until each cab is at its own pickup.

    A cab sets out from its row of `points`. Where that is NaN, it first finishes the fare that it
    has in the forecast's `predictions`. With no way, or no answer for that fare, its row is NaN.
    """
    endings, drives, answers = (
        forecast._endings,
        forecast._drives(travel_times),
        forecast.predictions,
    )
    is_free = ~np.isnan(points[:, 0])
    answered = np.flatnonzero(answers.status == status.OK)
    row_of = dict(zip(answers.taxi_id[answered].tolist(), answered.tolist(), strict=True))
    hired = [cab for cab in np.flatnonzero(~is_free).tolist() if taxi_ids[cab] in row_of]

    bands_s = np.full((len(points), 3), np.nan)
    bands_s[is_free] = idle_bands_s(drives.each(points[is_free], pickups[is_free]), drives)
    if hired:
        place, free_s = endings.futures(np.array([row_of[taxi_ids[cab]] for cab in hired]), FUTURES)
        drive_s = drives.each(endings.places[place.ravel()], pickups[hired].repeat(FUTURES, axis=0))
        drive_s = drive_s.reshape(place.shape)
        has_way = np.isfinite(drive_s).mean(axis=1, keepdims=True) >= LEAST_REACHABLE_SHARE
        bands_s[hired] = np.where(has_way, busy_bands_s(free_s, drive_s, drives), np.nan)
    return np.where(np.isfinite(bands_s), bands_s, np.nan)


def _chunks(count: int) -> Iterable[slice]:
    return (slice(first, first + _CABS_AT_ONCE) for first in range(0, count, _CABS_AT_ONCE))


def _empty_weight(value: object) -> float:
    if (weight := _amount("empty_weight", value)) > _MAX_EMPTY_WEIGHT:
        raise InputError(f"empty_weight must be at most {_MAX_EMPTY_WEIGHT}")
    return weight


def _amount(name: str, value: object) -> float:
    if not isinstance(value, int | float | np.integer | np.floating) or not value >= 0:
        raise InputError(f"{name} must be a number, 0 or more")
    return float(value) if value < _BOUNDLESS else _BOUNDLESS
