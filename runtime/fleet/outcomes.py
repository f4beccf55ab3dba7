"""Trips that have ended and jobs that were met, and the figures of `Fleet.stats`."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import isnan
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Floats
from ..core.clock import time_zone
from ..core.fix_order import Point
from ..core.geo import apart_km, haversine_km
from ..core.ids import UNKNOWN_ROW
from ..engine.loop import Trace
from ..engine.model import Model
from .cab_log import CabLog
from .doubts import lost_end
from .duty import Errand, Ride
from .rules import Rules

MAX_OUTCOMES, MAX_PICKUPS = 2000, 200
_AT_PICKUP_KM = 0.05
_NEAR_PICKUP_KM = 0.5  # A trip that starts further off is some other fare.


@dataclass(frozen=True)
class FleetStats:
    """How a fleet and its model are doing. What is not known is None."""

    cabs: dict[str, int]
    troubles: dict[str, int]
    events_taken: int
    events_refused: int
    unknown_id_share: dict[str, float]
    model_age_s: float | None
    trips_scored: int = 0
    mean_error_m: float | None = None
    median_error_m: float | None = None
    radius_coverage: float | None = None
    band_coverage: float | None = None
    pickups_scored: int = 0
    arrival_error_s: float | None = None
    arrival_coverage: float | None = None
    last_position_error_m: float | None = None
    model_state: str = "too_few_trips"


class Outcome(NamedTuple):
    """A trip's trace up to one of its fixes, and when and where it really ended."""

    end_s: float
    taxi_id: str
    heard_s: float
    ride: Ride
    end: Point
    times: Floats
    points: Floats


class Pickup(NamedTuple):
    """A cab's drive to a job."""

    met_s: float
    taxi_id: str
    heard_s: float
    set_out_s: float
    origin: Point
    point: Point


def outcome_of(log: CabLog, ride: Ride, end_s: float, rules: Rules, trace: Trace) -> Outcome | None:
    """None if the trip's true end is in doubt."""
    track = log.track
    rows = track.rows(ride.start_s, end_s)
    times, points = track.columns(rows)
    if len(times) < 2 or lost_end(ride, track, rows, trace):
        return None
    if isnan((end := track.believed_at(end_s, trace, rules.stale_after_s))[0]):
        return None
    # As good as random, but the same whenever it is asked.
    draw = zlib.crc32(ascii((log.name, ride.start_s)).encode())
    seen = slice(1 + draw % (len(times) - 1))
    return Outcome(end_s, log.name, log.heard_s, ride, end, times[seen].copy(), points[seen].copy())


def pickup_of(
    log: CabLog, errand: Errand, start_s: float, rules: Rules, trace: Trace
) -> Pickup | None:
    """The drive ends when the cab is there, as a booked passenger may come much later."""
    track, set_out_s, within_s = log.track, errand.set_out_s, rules.stale_after_s
    origin = track.believed_at(set_out_s, trace, within_s)
    boarded = track.believed_at(start_s, trace, within_s)
    if isnan(origin[0]) or not apart_km(boarded, errand.pickup) <= _NEAR_PICKUP_KM:
        return None
    fixes = track.believed(track.rows(set_out_s, start_s), trace)
    there_s = fixes[haversine_km(fixes[:, :2], np.array(errand.pickup)) <= _AT_PICKUP_KM, 2]
    met_s = there_s.min(initial=start_s).item()
    if met_s == set_out_s:
        return None
    return Pickup(met_s, log.name, log.heard_s, set_out_s, origin, errand.pickup)


def arrival_scores(pickups: Sequence[Pickup], bands_s: Floats) -> dict[str, Any]:
    """`bands_s` has the low, median and high time of each drive, as they stood when it began."""
    if not (ok := ~np.isnan(bands_s[:, 1])).any():
        return {}
    low_s, median_s, high_s = bands_s[ok].T
    took_s = np.array([pickup.met_s - pickup.set_out_s for pickup in pickups])[ok]
    return {
        "pickups_scored": len(took_s),
        "arrival_error_s": float(np.median(np.abs(took_s - median_s))),
        "arrival_coverage": float(np.mean((low_s <= took_s) & (took_s <= high_s))),
    }


def unknown_id_share(
    model: Model, taxi_ids: Iterable[str], rides: Iterable[Ride]
) -> dict[str, float]:
    """For each kind of id that the model uses and the fleet sends."""
    sent = defaultdict(list, taxi_id=list(taxi_ids))
    for ride in rides:
        for field, label in ride.labels.items():
            sent[field].append(label)
    return {
        field: float(np.mean(model.spec.id_rows[field].rows(sent[field]) == UNKNOWN_ROW))
        for field in model.spec.info.inputs
        if sent[field]
    }


def learnt_until_s(model: Model) -> float | None:
    """The end of the last day that it was trained on."""
    info = model.spec.info
    if info.last_date is None:
        return None
    last_day = datetime.fromisoformat(info.last_date).replace(tzinfo=time_zone(info.timezone))
    return (last_day + timedelta(days=1)).timestamp()


def model_age_s(model: Model, now_s: float) -> float | None:
    return None if (until_s := learnt_until_s(model)) is None else max(now_s - until_s, 0.0)
