"""Turn finished trips into days of jobs."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime, time

import numpy as np

from runtime.core.arrays import Floats
from runtime.core.clock import time_zone
from runtime.core.errors import InputError
from runtime.core.geo import haversine_km
from runtime.core.trips import Trips
from runtime.engine.screening import in_time_order
from runtime.engine.spec import ModelInfo

from ...data.cleaning import clean

_THIN_DAY_SHARE = 0.2  # Of the usual day's trips. Less is the ragged edge of an export.
_WAITING_PLACES_CONSIDERED = 2


@dataclass(frozen=True)
class Day:
    """A row for each job, in order of request. Its chance events are the same under every rule."""

    dates: tuple[date, ...]
    trips: Trips
    requested_s: Floats
    durations_s: Floats
    pickups: Floats
    dropoffs: Floats
    waiting_places: Floats  # Where the cab drifts to afterwards.
    luck: Floats  # The destination is known if this is under the share that is.

    def __len__(self) -> int:
        return len(self.trips)

    def trace(
        self, job: int, pickup_s: float, *, after_s: float, until_s: float
    ) -> tuple[list[float], list[list[float]]]:
        """The times and places of a job's fixes within a span, if it is picked up then."""
        fixes = slice(self.trips.starts[job], self.trips.ends[job])
        assert self.trips.times is not None
        times_s = self.trips.times[fixes] - self.trips.times[fixes.start] + pickup_s
        span = slice(*times_s.searchsorted([after_s, until_s], "right"))
        return times_s[span].tolist(), self.trips.points[fixes][span].tolist()


def days_of(trips: Trips, info: ModelInfo, overlay: int, left_out: Counter[str]) -> list[Day]:
    """Each lays `overlay` consecutive dates over the first of them, by local time of day."""
    trips = in_time_order(clean(trips, info.area, info.interval_s, left_out)[0], info.interval_s)
    dated = np.flatnonzero(~np.isnan(trips.start_time))
    left_out["no start time"] += len(trips) - len(dated)
    if not len(dated):
        raise InputError("there is no finished trip with a start time to replay")

    zone = time_zone(info.timezone)
    starts = [datetime.fromtimestamp(start_s, zone) for start_s in trips.start_time[dated].tolist()]
    ordinals = np.array([start.toordinal() for start in starts])
    since_midnight_s = np.array([3600 * s.hour + 60 * s.minute + s.second for s in starts])
    dates, counts = np.unique(ordinals, return_counts=True)
    dates = dates[counts >= _THIN_DAY_SHARE * np.median(counts[dates.searchsorted(ordinals)])]
    if len(dates) < overlay:
        raise InputError(f"--overlay {overlay} needs as many days, and the trips have {len(dates)}")

    days = []
    for group in dates[: len(dates) // overlay * overlay].reshape(-1, overlay):
        rows = np.flatnonzero(np.isin(ordinals, group))
        rows = rows[since_midnight_s[rows].argsort(kind="stable")]
        laid = tuple(map(date.fromordinal, group.tolist()))
        midnight_s = datetime.combine(laid[0], time(), zone).timestamp()
        days.append(_day(laid, trips.take(dated[rows]), midnight_s + since_midnight_s[rows], info))
    left_out["on a part day or a day left over"] += len(dated) - sum(map(len, days))
    return days


def _day(dates: tuple[date, ...], trips: Trips, requested_s: Floats, info: ModelInfo) -> Day:
    random = np.random.default_rng(dates[0].toordinal())
    pickups, dropoffs = trips.points[trips.starts], trips.points[trips.ends - 1]
    # Drivers go back to where fares are found, and prefer the nearer of such places.
    choices = random.choice(pickups, (len(trips), _WAITING_PLACES_CONSIDERED))
    nearest = haversine_km(choices, dropoffs[:, None]).argmin(axis=1)
    waiting_places = choices[np.arange(len(trips)), nearest]
    durations_s, luck = trips.durations_s(info.interval_s), random.random(len(trips))
    return Day(dates, trips, requested_s, durations_s, pickups, dropoffs, waiting_places, luck)
