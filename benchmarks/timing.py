"""Time several pieces of work against each other."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any, TypeVar

import numpy as np

_BURST_S = 0.02
_MIN_ROUNDS = 9
_Input = TypeVar("_Input")

Work = Callable[[], Any]
Timing = dict[str, float]


def rotating(work: Callable[[_Input], Any], inputs: Sequence[_Input]) -> Work:
    """`work` on each input in turn, so that no cache sees the same trip every time."""
    turns: Iterator[_Input] = cycle(inputs)
    return lambda: work(next(turns))


def interleaved(contenders: Mapping[str, Work], seconds_each: float) -> dict[str, Timing]:
    """Short bursts take turns, so that a slow spell falls on all alike."""
    durations_ns: dict[str, list[int]] = {name: [] for name in contenders}
    for work in contenders.values():
        work()
    rounds_due = min(_MIN_ROUNDS, math.ceil(seconds_each / _BURST_S))
    deadline_s = time.perf_counter() + seconds_each * len(contenders)
    while rounds_due > 0 or time.perf_counter() < deadline_s:
        rounds_due -= 1
        for name, work in contenders.items():
            burst_end_s = time.perf_counter() + _BURST_S
            durations_ns[name].append(duration_ns(work))
            while time.perf_counter() < burst_end_s:
                durations_ns[name].append(duration_ns(work))
    return {name: summary(times) for name, times in durations_ns.items()}


def duration_ns(work: Work) -> int:
    began_ns = time.perf_counter_ns()
    work()
    return time.perf_counter_ns() - began_ns


def summary(durations_ns: Sequence[int]) -> Timing:
    levels = {f"p{level}_us": np.percentile(durations_ns, level) for level in (50, 95, 99)}
    return {name: float(ns) / 1000 for name, ns in levels.items()}
