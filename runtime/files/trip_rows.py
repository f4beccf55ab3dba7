"""Files with a row for each trip."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from ..core import status
from ..core.arrays import Floats
from ..core.status import BadTripError, Problem
from ..core.trips import LABEL_FIELDS, Trip, Trips, convert_each
from ..engine.loop import packed
from . import geometry
from .cells import is_missing, is_true, listed, number, numbers
from .chunks import Chunk, Table
from .columns import field_named
from .json_table import flat
from .options import ReadOptions
from .times import EARLIEST_S, TimeReader, unix_times

_PAIRS = msgspec.json.Decoder(list[tuple[float, float]])
_AXES = {"x": "longitude", "y": "latitude"}


def trip_chunks(
    table: Table, options: ReadOptions, clock: TimeReader, left_out: Counter[str] | None
) -> Iterator[Trips]:
    """A trip for each row. Given `left_out`, those flagged as missing data are counted there."""
    for chunk in table.chunks():
        trips = trips_of(chunk, table.mapping, options, clock)
        if left_out is not None and "missing_data" in chunk.columns:
            texts = list(map(str, chunk.columns["missing_data"]))
            if true_texts := set(filter(is_true, set(texts))):
                kept = np.flatnonzero([text not in true_texts for text in texts])
                left_out["flagged as missing data"] += len(trips) - len(kept)
                trips = trips.take(kept)
        yield trips


def trips_of(
    chunk: Chunk, mapping: dict[str, str], options: ReadOptions, clock: TimeReader
) -> Trips:
    columns = chunk.columns
    problems = {row: Problem(status.MALFORMED, why) for row, why in chunk.broken.items()}
    labels: dict[str, Any] = {name: columns[name] for name in LABEL_FIELDS if name in columns}
    clocks: list[Any] = [None] * len(chunk)
    if "times" in columns:
        name = mapping.get("times", "times")
        clocks = convert_each(lambda c: _times(c, name, clock), columns["times"], None, problems)
    start_times = np.full(len(chunk), np.nan)
    if "start_time" in columns:
        name = mapping.get("start_time", "start_time")
        start_times = clock.column(columns["start_time"], name, problems, columns.get("date"))

    def rows() -> Iterator[Trip]:
        # One at a time: a chunk's worth of live lists would keep the garbage collector busy.
        for row, cell in enumerate(columns["polyline"]):
            try:
                points, own_times = _trace(cell, options.latitude_first, clocks[row] is not None)
                if own_times is not None:
                    clocks[row] = _times(own_times, mapping["polyline"], clock)
            except BadTripError as error:
                problems.setdefault(row, error.problem)
                points = None
            yield Trip(points, times=clocks[row])

    trips = packed(rows(), start_time=start_times, **labels)
    trips.problems |= problems
    if options.latitude_first:
        trips.points = trips.points[:, ::-1].copy()
    trips.destination = destinations(chunk, mapping, options)
    return trips


def destinations(chunk: Chunk, mapping: dict[str, str], options: ReadOptions) -> Floats | None:
    """NaN where none is given, and infinite where one is given and cannot be read."""
    axes = [chunk.columns.get(f"destination_{axis}") or () for axis in ("longitude", "latitude")]
    pairs = chunk.columns.get("destination") or ()
    if not any(cell is not None for cells in (*axes, pairs) for cell in cells):
        return None
    points = np.full((len(chunk), 2), np.nan)
    for axis, cells in enumerate(axes):
        given = [row for row, cell in enumerate(cells) if not is_missing(cell)]
        points[given, axis] = np.nan_to_num(numbers([cells[row] for row in given]), nan=np.inf)
    lacks_axes = np.isnan(points).all(axis=1)
    given = [row for row, cell in enumerate(pairs) if lacks_axes[row] and not is_missing(cell)]
    points[given] = geometry.positions([pairs[row] for row in given], options.latitude_first)
    if "destination_longitude" in mapping:
        given = [row for row in given if not _is_place_name(pairs[row])]
    points[given] = np.nan_to_num(points[given], nan=np.inf)
    points[~np.isnan(points).all(axis=1) & ~(np.abs(points) < 1e9).all(axis=1)] = np.inf
    return points


def _is_place_name(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.lstrip().startswith(("[", "(", "{"))


def _trace(cell: Any, latitude_first: bool, has_times: bool) -> tuple[Any, Any]:
    """A cell's pairs of coordinates, and the times that its fixes carry, if they are needed."""
    if isinstance(cell, str):
        with suppress(ValueError, msgspec.MsgspecError):
            return _PAIRS.decode(cell), None
    match fixes := geometry.fixes(cell, latitude_first):
        case [dict(), *_] if all(isinstance(fix, dict) for fix in fixes):
            points, times = _named_fixes(fixes, latitude_first)
            return points, None if has_times else times
        case [[str(), _] | [_, _, _] | [_, _, _, _], *_] if all(isinstance(f, list) for f in fixes):
            if len(set(map(len, fixes))) == 1:
                first, second, *extras = zip(*fixes, strict=True)
                points = np.column_stack([numbers(first), numbers(second)])
                return points, None if has_times else _carried_times(extras)
    return fixes, None


def _carried_times(extras: list[tuple[Any, ...]]) -> list[Any] | None:
    """No altitude looks like a date. One other value is an altitude, as it is in GeoJSON."""

    def are_times(cells: Sequence[Any]) -> bool:
        is_time = np.isfinite(unix_times(numbers(cells))) | [":" in str(cell) for cell in cells]
        return bool(is_time.mean() >= 0.5)

    clocks = list(filter(are_times, extras))
    if len(clocks) > 1 or (len(extras) > 1 and not clocks):
        message = "a fix of four values must be [longitude, latitude, altitude, Unix time]"
        raise BadTripError(status.MALFORMED, message)
    return list(clocks[0]) if clocks else None


def _named_fixes(fixes: list[dict[str, Any]], latitude_first: bool) -> tuple[Floats, Any]:
    """Fixes as objects, such as {"lat": 41.1, "lng": -8.6, "time": 1391504490}."""
    fixes = list(map(flat, fixes))
    cells: dict[str | None, list[Any]] = {}
    for key in fixes[0]:
        if (field := _AXES.get(key) or field_named(key)) in cells and field:
            raise BadTripError(status.MALFORMED, f"a fix has two keys that could be its {field}")
        cells[field] = [fix.get(key) for fix in fixes]
    if "longitude" in cells and "latitude" in cells:
        points = np.column_stack([numbers(cells["longitude"]), numbers(cells["latitude"])])
        # Names fix the order, which the caller's swap must not undo.
        return points[:, ::-1] if latitude_first else points, cells.get("time")
    if "geometry" in cells:
        return geometry.positions(cells["geometry"], latitude_first=False), cells.get("time")
    raise BadTripError(status.MALFORMED, "each fix of a trace needs a latitude and a longitude")


def _times(cell: Any, column: str, clock: TimeReader) -> Any:
    """A few times from a clock that was reset to 1970 are left for screening to pass over."""
    if not isinstance(cells := listed(cell), list):
        return cells
    problems: dict[int, Problem] = {}
    seconds = clock.column(cells, column, problems)
    for row, problem in problems.items():
        if 2 * len(problems) >= len(cells) or not 0 <= number(cells[row]) < EARLIEST_S:
            raise BadTripError(*problem)
        seconds[row] = number(cells[row])
    return seconds.tolist()
