"""Trips that have ended, kept to score the model on, and the figures of `Fleet.stats`."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Bools, Floats
from ..core.clock import time_zone
from ..core.fix_order import Point
from ..core.geo import haversine_km
from ..core.ids import UNKNOWN_ROW
from ..core.predictions import points_of
from ..core.trips import Trip
from ..engine.loop import Trace
from ..engine.model import Model
from .cab_log import CabLog
from .duty import EndedRide, Ride, doubt_about
from .rules import Rules

MAX_OUTCOMES = 1000


@dataclass(frozen=True)
class FleetStats:
    """How a fleet and its model are doing. What is not known is None."""

    cabs: dict[str, int]
    events_taken: int
    events_refused: int
    unknown_id_share: dict[str, float]
    model_age_s: float | None
    trips_scored: int = 0
    mean_error_m: float | None = None
    median_error_m: float | None = None
    radius_coverage: float | None = None
    band_coverage: float | None = None


class Outcome(NamedTuple):
    """A trip's trace up to one of its fixes, and when and where it really ended."""

    end_s: float
    taxi_id: str
    ride: Ride
    end: Point
    times: Floats
    points: Floats


def outcome_of(log: CabLog, ended: EndedRide, rules: Rules, trace: Trace) -> Outcome | None:
    """None if the trip's true end is in doubt."""
    (ride, end_s), track = ended, log.track
    rows = track.rows(ride.start_s, end_s)
    if len(rows) < 2 or doubt_about(ride, track, rows):
        return None
    fix_s, longitude, latitude = track.last_believed(rows.stop, trace, rules.stale_after_s)
    if end_s - fix_s > rules.stale_after_s:
        return None
    # As good as random, but the same whenever it is asked.
    draw = zlib.crc32(ascii((log.name, ride.start_s)).encode())
    seen = rows[: 1 + draw % (len(rows) - 1)]
    return Outcome(end_s, log.name, ride, (longitude, latitude), *track.columns(seen))


def latest(outcomes: Iterable[Outcome]) -> list[Outcome]:
    return sorted(outcomes, key=lambda outcome: outcome[:2])[-MAX_OUTCOMES:]


def scores(model: Model, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Each trip weighs as much as it lasted, so these are figures for a busy cab at any moment."""
    answers = model.predict_batch(map(_as_trip, outcomes))
    if not (ok := answers.ok).any():
        return {}
    ends_s = np.array([outcome.end_s for outcome in outcomes])
    weights = (ends_s - [outcome.ride.start_s for outcome in outcomes])[ok]
    ends = np.array([outcome.end for outcome in outcomes])
    errors_m = 1000 * haversine_km(points_of(answers), ends)
    left_s = ends_s - answers.as_of

    def mean(values: Floats | Bools) -> float:
        return float(np.average(values[ok], weights=weights))

    order = errors_m[ok].argsort()
    middle = order[weights[order].cumsum().searchsorted(weights.sum() / 2)]
    figures = {
        "trips_scored": len(weights),
        "mean_error_m": mean(errors_m),
        "median_error_m": errors_m[ok].item(middle),
    }
    if not np.isnan(answers.radius_m[ok]).any():
        in_band = (answers.remaining_low_s <= left_s) & (left_s <= answers.remaining_high_s)
        figures["radius_coverage"] = mean(errors_m <= answers.radius_m)
        figures["band_coverage"] = mean(in_band)
    return figures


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


def model_age_s(model: Model, now_s: float) -> float | None:
    """Counted from the end of the last day that it was trained on."""
    info = model.spec.info
    if info.last_date is None:
        return None
    last_day = datetime.fromisoformat(info.last_date).replace(tzinfo=time_zone(info.timezone))
    return max(now_s - (last_day + timedelta(days=1)).timestamp(), 0.0)


def _as_trip(outcome: Outcome) -> Trip:
    return outcome.ride.as_trip(outcome.taxi_id, outcome.times, outcome.points)
