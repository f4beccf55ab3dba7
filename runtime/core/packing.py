"""Put trips that are Python objects into columns. One that will not go gets a problem."""

import struct
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import reduce
from itertools import repeat, starmap
from operator import attrgetter, iadd, is_not
from typing import Any, TypeVar

import numpy as np

from . import status
from .arrays import Floats
from .clock import unix_seconds
from .errors import InputError
from .status import BadTripError, Problem
from .trips import LABEL_FIELDS, MAX_FIXES, TOO_LONG, UNREADABLE_DESTINATION, Trip, Trips

_FIX = struct.Struct("dd")
_TRACE_FIELDS = ("points", "times", "start_time", "destination")
_NOWHERE: tuple[float, ...] = (np.nan, np.nan)
_Item = TypeVar("_Item")
_Value = TypeVar("_Value")

_MANY_FIXES = 250  # Fewer are packed sooner trace by trace.
_PLAIN_FIXES = {(list, float), (tuple, float)}
# In MessagePack, a tag byte leads each array and each number.
_MSGPACK_FIX = np.dtype([("tag", "u1"), ("axes", [("tag", "u1"), ("value", ">f8")], 2)])
_PAIR_TAG, _FLOAT_TAG = 0x92, 0xCB
_HEADER_BYTES = {0xDC: 3, 0xDD: 5}  # By the tag of a long array.


def as_columns(trips: Iterable[Trip] | Trips, fields: Collection[str] = LABEL_FIELDS) -> Trips:
    if isinstance(trips, Trips):
        return trips
    try:
        trips = list(trips)
        columns = {name: list(map(attrgetter(name), trips)) for name in (*_TRACE_FIELDS, *fields)}
    except (AttributeError, TypeError):
        raise InputError("expected Trip objects, or one Trips") from None
    labels = {name: columns[name] for name in fields if _any_given(columns[name])}
    table = from_traces(columns["points"], columns["times"], columns["start_time"], labels)
    if _any_given(columns["destination"]):
        ends = convert_each(_destination, columns["destination"], _NOWHERE, table.problems)
        table.destination = np.array(ends)
    return table


def from_traces(
    traces: Iterable[Any],
    clocks: Sequence[Any],
    start_times: Sequence[Any],
    labels: dict[str, Any],
    problems: dict[int, Problem] | None = None,
) -> Trips:
    """Columns from one trace, list of times (or None) and start time for each trip."""
    problems = {} if problems is None else problems
    packed, lengths = _pack_traces(traces, problems)
    trips = Trips(
        np.frombuffer(packed).reshape(-1, 2),
        lengths,
        start_time=_as_seconds(start_times, set(map(type, start_times)), problems),
        **labels,
    )
    if _any_given(clocks):
        trips.times = _join_clocks(clocks, lengths, problems)
    trips.problems = problems
    return trips


def convert_each(
    convert: Callable[[_Item], _Value],
    items: Iterable[_Item],
    blank: _Value,
    problems: dict[int, Problem],
) -> list[_Value]:
    """Convert each item. One that fails becomes `blank`, and its row's problem is noted."""
    values: list[_Value] = []
    for item in items:
        try:
            values.append(convert(item))
        except BadTripError as error:
            problems.setdefault(len(values), error.problem)
            values.append(blank)
    return values


def _pack_traces(traces: Iterable[Any], problems: dict[int, Problem]) -> tuple[bytes, list[int]]:
    """Every fix end to end, and the number in each trace."""
    if isinstance(traces, list) and set(map(type, traces)) == {list}:
        lengths = list(map(len, traces))
        # The usual case takes one call. If anything is amiss, the slower way finds out where.
        is_worth_it = sum(lengths) >= _MANY_FIXES and max(lengths) <= MAX_FIXES
        if is_worth_it and (fixes := _pack_float_pairs(traces)):
            return fixes, lengths
    packed = convert_each(_pack_points, traces, b"", problems)
    return b"".join(packed), [len(trace) // _FIX.size for trace in packed]


def _pack_float_pairs(traces: list[list[Any]]) -> bytes | None:
    """None unless every fix is two floats.

    Nothing walks Python's lists faster than msgspec, and MessagePack's bytes are a table.
    """
    from msgspec import msgpack  # Here, as a first prediction need not wait for it.

    with suppress(Exception):  # Whatever went wrong, the slower way names it.
        # msgspec would write out any object, however large, so each trace is sampled first.
        if not {(type(trace[0]), type(trace[0][0])) for trace in traces if trace} <= _PLAIN_FIXES:
            return None
        encoded = msgpack.encode(reduce(iadd, traces, []))
        rows = np.frombuffer(encoded, _MSGPACK_FIX, offset=_HEADER_BYTES[encoded[0]])
        if (rows["tag"] == _PAIR_TAG).all() and (rows["axes"]["tag"] == _FLOAT_TAG).all():
            return rows["axes"]["value"].astype(np.float64).tobytes()
    return None


def _join_clocks(clocks: Sequence[Any], lengths: list[int], problems: dict[int, Problem]) -> Floats:
    """Every fix's time end to end. They are NaN for a trip that has none, or has bad ones."""
    are_whole = set(map(type, clocks)) == {list} and list(map(len, clocks)) == lengths
    if are_whole and {type(clock[0]) for clock in clocks if clock} <= {float, int}:
        with suppress(struct.error, OverflowError):
            return np.frombuffer(struct.pack(f"{sum(lengths)}d", *reduce(iadd, clocks, [])))
    times, first = np.full(sum(lengths), np.nan), 0
    for row, (clock, length) in enumerate(zip(clocks, lengths, strict=True)):
        try:
            if clock is not None:
                times[first : first + length] = fix_times(clock, length)
        except BadTripError as error:
            problems.setdefault(row, error.problem)
        first += length
    return times


def _pack_points(points: Any) -> bytes:
    """A trace as float64 pairs. struct checks and converts lists five times faster than numpy."""
    try:
        if len(points) > MAX_FIXES:
            raise BadTripError(*TOO_LONG)
        if isinstance(points, np.ndarray) and points.shape[1:] == (2,) and points.dtype.kind == "f":
            return points.astype(np.float64, copy=False).tobytes()
        return b"".join(starmap(_FIX.pack, points))
    except (struct.error, TypeError, OverflowError):
        if points is None:
            return b""
        message = "the trace must be a list of [longitude, latitude] pairs of numbers"
        raise BadTripError(status.MALFORMED, message) from None


def _destination(pair: Any) -> tuple[float, ...]:
    try:
        return _NOWHERE if pair is None else _FIX.unpack(_FIX.pack(*pair))
    except (struct.error, TypeError, OverflowError):
        raise BadTripError(*UNREADABLE_DESTINATION) from None


def checked_seconds(instant: object) -> float:
    try:
        return unix_seconds(instant)
    except InputError as error:
        raise BadTripError(status.BAD_TIME, str(error)) from None


def fix_times(times: Any, count: int) -> Floats:
    """One trip's `times` as Unix seconds."""
    if not isinstance(times, Collection) or getattr(times, "ndim", 1) != 1 or len(times) != count:
        raise BadTripError(status.BAD_TIME, f"times must hold one value for each of {count} fixes")
    problems: dict[int, Problem] = {}
    seconds = _as_seconds(times, {type(next(iter(times), None))}, problems)
    if problems:
        raise BadTripError(*problems[min(problems)])
    return seconds


def _as_seconds(instants: Any, kinds: set[type], problems: dict[int, Problem]) -> Floats:
    """Plain numbers are taken in one call, and their range is left for screening to check."""
    try:
        # Nanoseconds would pass for numbers, so numpy's datetimes go one by one.
        if kinds.isdisjoint((np.datetime64, np.timedelta64)):
            return np.frombuffer(struct.pack(f"{len(instants)}d", *instants))
    except (struct.error, OverflowError):
        pass
    return np.array(convert_each(checked_seconds, instants, np.nan, problems))


def _any_given(values: Iterable[object]) -> bool:
    return any(map(is_not, values, repeat(None)))
