"""Write down what a model will know of its data: the Spec that is stored with it."""

import math
from collections import Counter
from collections.abc import Set
from dataclasses import replace

import numpy as np

from runtime.core.clock import CALENDAR_FIELDS, local_date, time_zone
from runtime.core.geo import haversine_km
from runtime.core.ids import id_key
from runtime.core.trips import Trips
from runtime.engine.spec import ModelInfo, Spec

from ..recipes import PAPER, Recipe
from .dataset import FINGERPRINT_MARK, Dataset
from .split import span_days

# A rarer id teaches nothing, and storing it could identify a caller.
MIN_TRIPS_PER_ID = 5
MAX_IDS = 20_000
_SLOWEST_M_PER_S = 1.0
# A shorter log leaves some weekdays or hours unseen, and the network would guess wildly at them.
_MIN_DAYS = {"weekday": 6.0, "quarter_hour": 0.75}


def describe(data: Dataset, recipe: Recipe, timezone: str, credit: str) -> Spec:
    start_times = data.column(Trips.begin_times)
    start_times = start_times[~np.isnan(start_times)]
    dates: list[str | None] = [None, None]
    if len(start_times):
        extremes = (start_times.min(), start_times.max())
        dates = [local_date(seconds, time_zone(timezone)) for seconds in extremes]

    labels = [name for name in recipe.inputs if name not in CALENDAR_FIELDS]
    vocabularies = {name: ids for name in labels if (ids := _vocabulary(data, name))}
    days = span_days(start_times)
    inputs = tuple(
        name
        for name in recipe.inputs
        if name in vocabularies or (name in CALENDAR_FIELDS and days >= _MIN_DAYS.get(name, 0))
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
    return replace(new, info=info, vocabularies=vocabularies, drive=old.drive, demand=old.demand)


def without_inputs(spec: Spec, names: Set[str]) -> Spec:
    inputs = tuple(name for name in spec.info.inputs if name not in names)
    vocabularies = {name: ids for name, ids in spec.vocabularies.items() if name not in names}
    return replace(spec, info=replace(spec.info, inputs=inputs), vocabularies=vocabularies)


def is_trained_on(spec: Spec, fingerprint: str, data: Dataset) -> bool:
    """Whether `data` holds the trips on which the run with this spec and fingerprint was begun."""
    if fingerprint.startswith(FINGERPRINT_MARK):
        return fingerprint == data.fingerprint()
    # Today's readers mend and clean a little differently, so the first release's runs get leeway.
    now = describe(data, PAPER, spec.info.timezone, "")
    merged = extend(spec, now).info
    return (merged.first_date, merged.last_date) == (
        spec.info.first_date,
        spec.info.last_date,
    ) and (math.isclose(now.speed_m_per_s, spec.speed_m_per_s, rel_tol=0.01))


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
    distances_km = haversine_km(data.column(lambda p: p.points[p.starts]), data.destinations())
    durations_s = data.column(lambda part: part.durations_s(data.city.interval_s))
    speeds = 1000 * distances_km / np.maximum(durations_s, 1)
    return max(round(float(np.median(speeds)), 2), _SLOWEST_M_PER_S)
