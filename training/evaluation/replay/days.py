"""Turn finished trips into days of jobs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cached_property

import numpy as np

from runtime.core.arrays import Floats, Ints, spans
from runtime.core.clock import time_zone
from runtime.core.errors import InputError
from runtime.core.ids import ID_FIELDS, id_text
from runtime.core.trips import Trips
from runtime.engine.screening import in_time_order
from runtime.engine.spec import ModelInfo

from ...data.cleaning import MAX_DURATION_S, clean

_THIN_DAY_SHARE = 0.2  # Of the usual day's trips. Less is the ragged edge of an export.
_RUSH_S = 3 * 3600
_RIDE_FIELDS = [name for name in ID_FIELDS if name != "taxi_id"]  # The cab is not the real one.


@dataclass(frozen=True)
class Day:
    """A row for each job, in order of request."""

    dates: tuple[date, ...]
    trips: Trips
    requested_s: Floats

    def __len__(self) -> int:
        return len(self.trips)

    @cached_property
    def pickups(self) -> Floats:
        return self.trips.points[self.trips.starts]

    @cached_property
    def dropoffs(self) -> Floats:
        return self.trips.points[self.trips.ends - 1]

    @cached_property
    def ridden_s(self) -> Floats:
        """For each fix, the time since its trip's first."""
        times_s = self.trips.times
        assert times_s is not None
        return times_s - times_s[self.trips.starts].repeat(self.trips.lengths)

    def so_far(self, jobs: Ints, pickup_s: Floats, now_s: float, **columns: Floats) -> Trips:
        """The jobs' trips up to `now_s`, if they were picked up then."""
        trips = self.trips
        stops = self._fix_keys.searchsorted(jobs * 2 * MAX_DURATION_S + (now_s - pickup_s), "right")
        fixes = spans(trips.starts[jobs], lengths := stops - trips.starts[jobs])
        labels = {name: trips.labels[name][jobs] for name in _RIDE_FIELDS if name in trips.labels}
        times_s = self.ridden_s[fixes] + pickup_s.repeat(lengths)
        return Trips(trips.points[fixes], lengths, times=times_s, **labels, **columns)

    @cached_property
    def _fix_keys(self) -> Floats:
        return np.arange(len(self)).repeat(self.trips.lengths) * 2 * MAX_DURATION_S + self.ridden_s


def days_of(trips: Trips, info: ModelInfo, overlay: int, left_out: Counter[str]) -> list[Day]:
    """Each lays `overlay` dates over the first of them, by local time of day."""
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
    for group in _groups(dates.tolist(), overlay):
        rows = np.flatnonzero(np.isin(ordinals, group))
        rows = rows[since_midnight_s[rows].argsort(kind="stable")]
        laid = tuple(map(date.fromordinal, group))
        midnight_s = datetime.combine(laid[0], time(), zone).timestamp()
        days.append(Day(laid, trips.take(dated[rows]), midnight_s + since_midnight_s[rows]))
    left_out["on a part day or a day left over"] += len(dated) - sum(map(len, days))
    return days


def cabs_at_work(days: Sequence[Day]) -> int | None:
    """How many have a fare in a usual day's busiest three hours. None if cabs have no ids."""
    counts = []
    for day in days:
        stops = day.requested_s.searchsorted(day.requested_s + _RUSH_S)
        first = (stops - np.arange(len(day))).argmax()
        ids = day.trips.labels.get("taxi_id", np.empty(0))[first : stops[first]]
        counts.append(len(set(map(id_text, ids)) - {None}))
    return round(float(np.median(counts))) or None


def _groups(ordinals: list[int], size: int) -> list[list[int]]:
    """Of one weekday where there are enough, so that a Saturday night stays one."""
    groups, left = [], []
    for weekday in range(7):
        alike = [ordinal for ordinal in ordinals if ordinal % 7 == weekday]
        whole = len(alike) // size * size
        groups += [alike[first : first + size] for first in range(0, whole, size)]
        left += alike[whole:]
    left.sort()
    groups += [left[first : first + size] for first in range(0, len(left) - size + 1, size)]
    return sorted(groups)
