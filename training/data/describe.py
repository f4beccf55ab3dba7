"""Write down what a model will know of its data: the Spec that is stored with it."""

from collections import Counter
from dataclasses import replace

import numpy as np

from runtime.core.arrays import Floats
from runtime.core.clock import CALENDAR_FIELDS, local_date, time_zone
from runtime.core.geo import haversine_km
from runtime.core.ids import id_key
from runtime.core.trips import Trips
from runtime.engine.spec import ModelInfo, Spec

from ..recipes import Recipe
from .dataset import Dataset

# A rarer id teaches nothing, and storing it could identify a caller.
MIN_TRIPS_PER_ID = 5
MAX_IDS = 20_000
_SLOWEST_M_PER_S = 1.0


def describe(data: Dataset, recipe: Recipe, timezone: str, credit: str) -> Spec:
    start_times = data.column(Trips.begin_times)
    start_times = start_times[~np.isnan(start_times)]
    dates: list[str | None] = [None, None]
    if len(start_times):
        extremes = (start_times.min(), start_times.max())
        dates = [local_date(seconds, time_zone(timezone)) for seconds in extremes]

    labels = [name for name in recipe.inputs if name not in CALENDAR_FIELDS]
    vocabularies = {name: ids for name in labels if (ids := _vocabulary(data, name))}
    inputs = tuple(
        name
        for name in recipe.inputs
        if name in vocabularies or (name in CALENDAR_FIELDS and len(start_times))
    )
    city = data.city
    info = ModelInfo(
        "",
        recipe.name,
        city.area,
        timezone,
        dates[0],
        dates[1],
        city.interval_s,
        inputs,
        {},
        credit,
    )
    return Spec(info, city.origin, recipe.slots, vocabularies, _speed_m_per_s(data))


def extend(old: Spec, new: Spec) -> Spec:
    """`new`, with all that `old` knew. Old inputs and ids keep their places."""
    vocabularies = {
        name: list(dict.fromkeys(old.vocabularies.get(name, []) + new.vocabularies.get(name, [])))
        for name in old.vocabularies | new.vocabularies
    }
    dates = [d for spec in (old, new) for d in (spec.info.first_date, spec.info.last_date) if d]
    info = replace(
        new.info,
        inputs=tuple(dict.fromkeys(old.info.inputs + new.info.inputs)),
        first_date=min(dates, default=None),
        last_date=max(dates, default=None),
        credit=new.info.credit or old.info.credit,
    )
    return replace(new, info=info, vocabularies=vocabularies)


def _vocabulary(data: Dataset, name: str) -> list[str]:
    spellings: Counter[str] = Counter()
    for part in data.training:
        spellings.update(map(str, part.labels.get(name, ())))
    counts: Counter[str] = Counter()
    for spelling, count in spellings.items():
        if key := id_key(spelling):
            counts[key] += count
    # An id that every trip has says nothing about any of them.
    common = [key for key, count in counts.items() if MIN_TRIPS_PER_ID <= count < len(data)]
    return sorted(sorted(common, key=lambda key: (-counts[key], key))[:MAX_IDS])


def _speed_m_per_s(data: Dataset) -> float:
    """As the crow flies, so that it allows for detours when it divides a straight distance."""

    def durations_s(trips: Trips) -> Floats:
        if trips.times is None:
            return (trips.lengths - 1) * data.city.interval_s
        return trips.times[trips.ends - 1] - trips.times[trips.starts]

    distances_km = haversine_km(data.column(lambda p: p.points[p.starts]), data.destinations())
    speeds = 1000 * distances_km / np.maximum(data.column(durations_s), 1)
    return max(round(float(np.median(speeds)), 2), _SLOWEST_M_PER_S)
