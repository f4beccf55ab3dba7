"""One trip as an object, and many trips as columns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from math import inf, nan
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from . import status
from .arrays import Floats, Ints, as_float, filled, spans
from .clock import Instant, any_seconds, since_1970_s
from .errors import InputError
from .ids import ID_FIELDS, Id, IdColumn
from .status import BadTripError, Problem

MAX_FIXES = 100_000
LABEL_FIELDS = ("trip_id", *ID_FIELDS)
TOO_LONG = Problem(status.TOO_MANY_FIXES, f"a trip may have at most {MAX_FIXES:,} fixes")
NOT_PAIRS = Problem(
    status.MALFORMED, "the trace must be a list of [longitude, latitude] pairs of numbers"
)

_Item = TypeVar("_Item")
_Value = TypeVar("_Value")


@dataclass(slots=True)
class Trip:
    """A cab's trace so far, as (longitude, latitude) pairs, and what else is known of the ride.

    Without `times`, the fixes are taken to be the model's interval apart. With a `destination`,
    the answer is that place, and the time to get there.
    """

    points: Sequence[Sequence[float]] | Floats
    _: KW_ONLY
    times: Sequence[Instant] | Floats | Ints | None = None
    start_time: Instant | None = None
    trip_id: Id = None
    taxi_id: Id = None
    call_type: Id = None
    caller_id: Id = None
    stand_id: Id = None
    day_type: Id = None
    destination: Sequence[float] | Floats | None = None


class Trips:
    """Many trips as columns, with no Python object for each.

    `points` holds every trace end to end, and `lengths` the number of fixes in each. `times` has
    a value for each fix and the other columns one for each trip. NaN is an unknown time or
    destination.
    """

    def __init__(
        self,
        points: ArrayLike,
        lengths: ArrayLike,
        *,
        times: ArrayLike | None = None,
        start_time: ArrayLike | None = None,
        trip_id: IdColumn | None = None,
        taxi_id: IdColumn | None = None,
        call_type: IdColumn | None = None,
        caller_id: IdColumn | None = None,
        stand_id: IdColumn | None = None,
        day_type: IdColumn | None = None,
        destination: ArrayLike | None = None,
    ) -> None:
        counts = np.asarray(lengths)
        if counts.ndim != 1 or (
            counts.size and (counts.dtype.kind not in "iu" or counts.min() < 0)
        ):
            raise InputError("lengths must be one whole number of fixes for each trip")
        self.lengths: Ints = counts.astype(np.int64, copy=False)
        self.ends: Ints = self.lengths.cumsum()
        self.starts: Ints = self.ends - self.lengths
        trips, fixes = len(counts), int(self.lengths.sum())

        # Rows that could not be put into columns keep their place, and the reason.
        self.problems: dict[int, Problem] = {}
        self.points = self._column("points", points, (fixes, 2), _as_point)
        start_time = np.full(trips, np.nan) if start_time is None else start_time
        self.start_time = self._column("start_time", start_time, (trips,), as_time)
        self.times = None if times is None else self._column("times", times, (fixes,), as_time)
        self.destination: Floats | None = None
        if destination is not None:
            self.destination = self._column("destination", destination, (trips, 2), as_destination)
        given = (trip_id, taxi_id, call_type, caller_id, stand_id, day_type)
        self.labels = {
            name: _labels(name, column, trips)
            for name, column in zip(LABEL_FIELDS, given, strict=True)
            if column is not None
        }

    def __len__(self) -> int:
        return len(self.lengths)

    def begin_times(self) -> Floats:
        """When each trip began: its start time, or else the time of its first fix."""
        if self.times is None or not len(self.times):
            return self.start_time
        borrowed = np.isnan(self.start_time) & (self.lengths > 0)
        return np.where(borrowed, self.times.take(self.starts, mode="clip"), self.start_time)

    def durations_s(self, interval_s: float) -> Floats:
        """From the first fix to the last, of screened trips."""
        if self.times is None:
            return (self.lengths - 1) * float(interval_s)
        return self.times[self.ends - 1] - self.times[self.starts]

    def take(self, rows: Ints, lengths: Ints | None = None) -> "Trips":
        """The trips at `rows`, cut to their first `lengths` fixes if that is given."""
        lengths = self.lengths[rows] if lengths is None else lengths
        return self.rearranged(rows, spans(self.starts[rows], lengths), lengths)

    def between(self, first: int, stop: int) -> "Trips":
        """A run of trips that shares this one's fixes."""
        rows = np.arange(first, min(stop, len(self)))
        fixes = slice(self.starts[rows[0]], self.ends[rows[-1]])
        return self.rearranged(rows, fixes, self.lengths[rows])

    def rearranged(self, rows: Ints, fixes: Ints | slice, lengths: Ints) -> "Trips":
        """The trips at `rows`, with these fixes as their traces."""
        trips = Trips(
            self.points[fixes] if isinstance(fixes, slice) else self.points.take(fixes, axis=0),
            lengths,
            times=None if self.times is None else self.times[fixes],
            start_time=self.start_time[rows],
            destination=None if self.destination is None else self.destination[rows],
            **{name: column[rows] for name, column in self.labels.items()},
        )
        if self.problems:
            for place in np.flatnonzero(np.isin(rows, list(self.problems))).tolist():
                trips.problems[place] = self.problems[int(rows[place])]
        return trips

    def _column(
        self, name: str, values: Any, shape: tuple[int, ...], convert: Callable[[Any], Any]
    ) -> Floats:
        """Anything but plain numbers is converted value by value, just as in a `Trip`."""
        try:
            array = np.asarray(values)
        except (TypeError, ValueError):  # It is ragged.
            array = np.empty(0, object)
        if array.dtype.kind == "M" and convert is as_time:
            array = since_1970_s(array)
        if array.dtype.kind not in "fiub":
            is_text, faults = array.dtype.kind in "US", dict[int, Problem]()
            try:
                blank = np.full(shape[1:], nan)
                array = np.array(convert_each(convert, values, blank, faults), np.float64)
            except TypeError:
                raise InputError(f"{name} must be an array of numbers") from None
            if is_text and name == "points" and len(faults) == len(array):
                raise InputError("points must be an array of numbers, not of text")
            for place, problem in faults.items():
                is_per_fix = name in ("points", "times")
                row = int(self.ends.searchsorted(place, "right")) if is_per_fix else place
                self.problems.setdefault(row, problem)
        if array.shape != shape and (array.size or shape[0]):
            raise InputError(f"{name} has shape {array.shape}, but lengths call for {shape}")
        return array.astype(np.float64, copy=False).reshape(shape)


def as_time(instant: object) -> float:
    """Its range is left for screening to check."""
    try:
        return any_seconds(instant)
    except InputError as error:
        raise BadTripError(status.BAD_TIME, str(error)) from None


def as_destination(pair: Any) -> tuple[float, float]:
    """NaN if it is not known, and infinite if it cannot be read."""
    try:
        longitude, latitude = (None, None) if pair is None else pair
        if longitude is None and latitude is None:
            return nan, nan
        return as_float(longitude), as_float(latitude)
    except (TypeError, ValueError, OverflowError):
        return inf, inf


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


def concatenate(parts: Sequence[Trips]) -> Trips:
    def joined(column: Callable[[Trips], Any]) -> Any:
        return np.concatenate([column(part) for part in parts])

    def label(name: str) -> Any:
        return joined(lambda part: part.labels.get(name, filled(len(part), None)))

    def times(part: Trips) -> Floats:
        return np.full(len(part.points), np.nan) if part.times is None else part.times

    def ends(part: Trips) -> Floats:
        return np.full((len(part), 2), np.nan) if part.destination is None else part.destination

    whole = Trips(
        joined(lambda part: part.points),
        joined(lambda part: part.lengths),
        times=joined(times) if any(part.times is not None for part in parts) else None,
        start_time=joined(lambda part: part.start_time),
        destination=joined(ends) if any(part.destination is not None for part in parts) else None,
        **{name: label(name) for name in {name for part in parts for name in part.labels}},
    )
    first = 0
    for part in parts:
        whole.problems |= {first + row: problem for row, problem in part.problems.items()}
        first += len(part)
    return whole


def _as_point(fix: Any) -> tuple[float, float]:
    try:
        longitude, latitude = fix
        return as_float(longitude), as_float(latitude)
    except (TypeError, ValueError, OverflowError):
        raise BadTripError(*NOT_PAIRS) from None


def _labels(name: str, column: IdColumn, count: int) -> "np.ndarray[Any, Any]":
    is_column = hasattr(column, "__len__") and not isinstance(column, (str, bytes))
    if not is_column or getattr(column, "ndim", 1) != 1 or len(column) != count:
        raise InputError(f"{name} must hold one value for each of {count} trips")
    return column if isinstance(column, np.ndarray) else np.fromiter(column, object, count)
