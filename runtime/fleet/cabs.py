"""Each cab as a host sees it, with what is wrong with it and when it will be at its pickup."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from math import inf, isnan
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core import status
from ..core.arrays import Floats, Objects
from ..core.errors import OffTheMapError, OsrmError
from ..core.fix_order import Point
from ..core.geo import apart_km
from ..core.predictions import Prediction
from ..dispatch.drives import TravelTimes
from ..dispatch.forecast import Forecast, own_arrivals_s
from ..engine.model import Model
from . import doubts
from .duty import Errand
from .outcomes import Pickup
from .report import EN_ROUTE, STALE, STATES, Extras
from .table import CabTable
from .track import NOWHERE

_THERE_KM = 0.1
_NO_IDLE: dict[str, Any] = {"idle_ids": np.empty(0, object), "idle_points": np.empty((0, 2))}


@dataclass(slots=True)
class Cab:
    """One cab at one instant. The position is that of its last usable fix, taken at `as_of`.

    A cab that was sent has its job, and the seconds from `now` until it is at the pickup: the
    median, and its 10% and 90% quantiles.
    """

    taxi_id: str
    state: str
    latitude: float | None
    longitude: float | None
    as_of: float | None
    message: str | None
    prediction: Prediction | None
    troubles: tuple[str, ...] = ()
    job_id: str | None = None
    pickup: Point | None = None
    arrival_s: float | None = None
    arrival_low_s: float | None = None
    arrival_high_s: float | None = None


class Lineup:
    """Made while the table is held. `timed` then needs no lock, as it may wait for a router."""

    def __init__(self, table: CabTable, now_s: float) -> None:
        self._now_s, self.model = now_s, table.model
        scene, stale_after_s = table.scene(now_s), table.rules.stale_after_s
        riding = table.on_rides(scene.rows)
        answers = iter(table.predictions(riding, now_s))
        self.duties = [table.histories[row].duty for row in scene.rows.tolist()]
        self._cabs: list[Cab] = []
        self._sent: list[tuple[Cab, Errand, Point, Point]] = []
        fixes = table.facts[["fix_s", "longitude", "latitude"]][scene.rows]
        for duty, row, state, silent_s, (as_of, longitude, latitude) in zip(
            self.duties, *(column.tolist() for column in (*scene, fixes)), strict=True
        ):
            name, extras = table.names[row], table.extras[row]
            answer = next(answers) if duty.ride else None
            cab = Cab(name, STATES[state], latitude, longitude, as_of, None, answer)
            if as_of == -inf:
                cab.latitude = cab.longitude = cab.as_of = None
            if state == EN_ROUTE:  # It has no arrival time without a fix.
                silent_s = now_s - as_of
            is_silent = state in (EN_ROUTE, STALE) and silent_s > stale_after_s
            if is_silent or extras.troubles or extras.lost_end:
                _explain(cab, extras, silent_s if is_silent else None)
            elif answer and not answer.ok:
                cab.message = answer.message
            if errand := duty.errand:
                cab.job_id, cab.pickup = errand.job_id, errand.pickup
                here = NOWHERE if is_silent or duty.ride else (longitude, latitude)
                self._sent.append((cab, errand, here, extras.set_out_from))
            self._cabs.append(cab)
        if self._sent:
            hired = np.array([r for r in riding if table.histories[r].duty.errand], np.int64)
            parts = table.predictions(hired, now_s), table.distribution(hired)
            self._forecast = Forecast(table.model, *parts, now_s=now_s, **_NO_IDLE)

    def timed(self, travel_times: TravelTimes | None) -> list[Cab]:
        if not self._sent:
            return self._cabs
        cabs, errands, here, began = zip(*self._sent, strict=True)
        names = np.array([cab.taxi_id for cab in cabs] + [None] * len(cabs), object)
        points, pickups = np.array(here + began), np.array([each.pickup for each in errands] * 2)
        bands_s, faults = _bands_s(self._forecast, names, points, pickups, travel_times)
        live_s, first_highs_s = bands_s[: len(cabs)].tolist(), bands_s[len(cabs) :, 2].tolist()
        for (cab, errand, point, _), band_s, high_s in zip(
            self._sent, live_s, first_highs_s, strict=True
        ):
            notes = [cab.message]
            if not isnan(band_s[1]):
                cab.arrival_low_s, cab.arrival_s, cab.arrival_high_s = band_s
                notes.append(faults.get(errand.pickup))
            elif not isnan(point[0]) or (cab.prediction and cab.prediction.status == status.OK):
                notes.append("no way to its pickup was found")
            taken_s, is_there = (
                self._now_s - errand.set_out_s,
                apart_km(point, errand.pickup) < _THERE_KM,
            )
            if not cab.prediction and (late := doubts.overdue(taken_s, high_s, is_there)):
                cab.troubles += (doubts.OVERDUE,)
                notes.append(late)
            cab.message = "; ".join(filter(None, notes)) or None
        return self._cabs


def promised_s(model: Model, pickups: Sequence[Pickup], travel_times: TravelTimes | None) -> Floats:
    """The band that each drive had when it began."""
    bands_s: list[Floats] = [np.empty((0, 3))]
    nothing = model.distribution([])
    for hour, same in groupby(pickups, lambda pickup: pickup.met_s // 3600):
        origins, points = np.array([(p.origin, p.point) for p in same]).swapaxes(0, 1)
        forecast = Forecast(model, *nothing, now_s=3600 * hour, **_NO_IDLE)
        bands_s.append(
            _bands_s(forecast, np.empty(len(points), object), origins, points, travel_times)[0]
        )
    return np.concatenate(bands_s)


def _bands_s(
    forecast: Forecast, names: Objects, points: Floats, pickups: Floats, times: TravelTimes | None
) -> tuple[Floats, dict[Point, str]]:
    """Where a router fails the model's times serve, and the fault is given for that pickup."""
    if times is None:
        return own_arrivals_s(forecast, names, points, pickups), {}
    faults: dict[Point, OsrmError] = {}

    def tried(origins: Floats, pickup: Floats) -> ArrayLike:
        # A server that is down is not asked again, but the next pickup may be on its map.
        fault = next(
            (each for each in faults.values() if not isinstance(each, OffTheMapError)), None
        )
        try:
            if not fault:
                return times(origins, pickup)
        except OsrmError as error:
            fault = error
        faults[pickup.item(0), pickup.item(1)] = fault
        return np.full((len(origins), 1), np.inf)

    bands_s = own_arrivals_s(forecast, names, points, pickups, tried)
    if failed := [row for row, pickup in enumerate(pickups.tolist()) if tuple(pickup) in faults]:
        bands_s[failed] = own_arrivals_s(forecast, names[failed], points[failed], pickups[failed])
    return bands_s, {pickup: f"{why}: the time is the model's" for pickup, why in faults.items()}


def _explain(cab: Cab, extras: Extras, silent_s: float | None) -> None:
    notes = [extras.lost_end]
    if silent_s is not None:
        notes = [f"no usable fix for {silent_s:.0f} s" if silent_s < inf else "no usable fix"]
    cab.message = "; ".join(filter(None, [*notes, *extras.troubles.values()]))
    cab.troubles = tuple(extras.troubles)
