"""What a live fleet sends: fixes at uneven times, and a question every second."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from benchmarks.timing import Timing, duration_ns, summary
from runtime import Trip, Trips
from runtime.core.arrays import spans

_START_S = 1_404_115_200
_JITTER_SHARE = 0.25  # Of the interval, either way.
_WARM_UP_S = 1800  # By then the trips under way are of every age.
_TURN_S = 15

Question = Callable[[Any, float], Any]


class Event(NamedTuple):
    method: str
    taxi_id: str
    arguments: dict[str, Any]


def with_uneven_times(trips: Trips, interval_s: float) -> Trips:
    """The same trips, each fix a few seconds early or late. Times that they have are kept."""
    if trips.times is not None:
        return trips
    steps = spans(np.zeros_like(trips.lengths), trips.lengths) + _JITTER_SHARE
    steps += np.random.default_rng(0).uniform(-_JITTER_SHARE, _JITTER_SHARE, len(steps))
    start_time = np.nan_to_num(trips.start_time, nan=_START_S)
    times = np.repeat(start_time, trips.lengths) + (steps * interval_s).round(1)
    return Trips(trips.points, trips.lengths, times=times, start_time=start_time, **trips.labels)


def script(trips: list[Trip], cabs: int, seconds: int, interval_s: float) -> list[list[Event]]:
    """The events of each second, for cabs that drive these timed trips one after another."""
    by_second: list[list[Event]] = [[] for _ in range(_WARM_UP_S + seconds)]
    known = dict.fromkeys(str(trip.taxi_id) for trip in trips if trip.taxi_id)
    names = [*known, *(f"cab {number}" for number in range(cabs))][:cabs]
    fares = cycle(trips)
    for number, name in enumerate(names):
        for event in _shift(name, fares, _START_S + interval_s * number / cabs, interval_s):
            if (second := math.ceil(event.arguments["time"] - _START_S)) >= len(by_second):
                break
            by_second[second].append(event)
    return by_second


def _shift(name: str, fares: Iterator[Trip], start_s: float, interval_s: float) -> Iterator[Event]:
    for fare in fares:
        times: Any = fare.times
        yield Event("trip_started", name, {"time": start_s})
        for time, (longitude, latitude) in zip(times, fare.points, strict=True):
            position = {"latitude": latitude, "longitude": longitude}
            yield Event("fix", name, {"time": start_s + (time - times[0]), **position})
        start_s += times[-1] - times[0] + interval_s
        yield Event("trip_ended", name, {"time": start_s})


def race(
    fleets: Mapping[str, Any], events: list[list[Event]], question: Question
) -> dict[str, Timing]:
    """The cost of a second: its events, and then the question. All get the very same seconds."""

    def feed(fleet: Any, second: int) -> None:
        for method, taxi_id, arguments in events[second]:
            getattr(fleet, method)(taxi_id, **arguments)

    def live(fleet: Any, second: int) -> None:
        feed(fleet, second)
        question(fleet, _START_S + second)

    for fleet in fleets.values():
        for second in range(_WARM_UP_S):
            feed(fleet, second)
        question(fleet, _START_S + _WARM_UP_S - 1)
    durations_ns: dict[str, list[int]] = {name: [] for name in fleets}
    for first in range(_WARM_UP_S, len(events), _TURN_S):
        for name, fleet in fleets.items():
            for second in range(first, min(first + _TURN_S, len(events))):
                durations_ns[name].append(duration_ns(partial(live, fleet, second)))
    last_s = _START_S + len(events) - 1
    return {
        name: summary(times) | {"answered": int(fleets[name].predict(now=last_s).ok.sum())}
        for name, times in durations_ns.items()
    }
