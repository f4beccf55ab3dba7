"""Time several pieces of work against each other."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any, TypeVar

import numpy as np

_BURST_S = 0.02
_MIN_ROUNDS = 9
_Input = TypeVar("_Input")

Work = Callable[[], Any]


def rotating(work: Callable[[_Input], Any], inputs: Sequence[_Input]) -> Work:
    """`work` on each input in turn, so that no cache sees the same trip every time."""
    turns: Iterator[_Input] = cycle(inputs)
    return lambda: work(next(turns))


def interleaved(contenders: Mapping[str, Work], seconds_each: float) -> dict[str, dict[str, float]]:
    """Percentiles in microseconds. Short bursts take turns, so a slow spell falls on all alike."""
    durations_ns: dict[str, list[int]] = {name: [] for name in contenders}
    for work in contenders.values():
        work()
    rounds, deadline_s = 0, time.perf_counter() + seconds_each * len(contenders)
    while rounds < _MIN_ROUNDS or time.perf_counter() < deadline_s:
        rounds += 1
        for name, work in contenders.items():
            burst_end_s = time.perf_counter() + _BURST_S
            while time.perf_counter() < burst_end_s:
                began_ns = time.perf_counter_ns()
                work()
                durations_ns[name].append(time.perf_counter_ns() - began_ns)
    return {
        name: {f"p{level}_us": float(np.percentile(times, level)) / 1000 for level in (50, 95, 99)}
        for name, times in durations_ns.items()
    }
