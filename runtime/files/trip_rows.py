"""Files with a row for each trip."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from ..core import status
from ..core.arrays import Floats
from ..core.ids import id_key
from ..core.status import BadTripError, Problem
from ..core.trips import LABEL_FIELDS, Trip, Trips
from ..engine.loop import packed
from . import geometry
from .cells import is_missing, listed, number, numbers
from .chunks import Chunk
from .columns import field_named
from .json_table import flat
from .options import TRUE_WORDS, ReadOptions
from .times import EARLIEST_S, TimeReader, unix_times

_PAIRS = msgspec.json.Decoder(list[tuple[float, float]])
_AXES = {"x": "longitude", "y": "latitude"}


def trips_of(
    chunk: Chunk,
    mapping: dict[str, str],
    options: ReadOptions,
    clock: TimeReader,
    left_out: Counter[str] | None = None,
) -> Trips:
    """A trip for each row. Given `left_out`, those flagged as missing data are counted there."""
    cells, problems = chunk.columns, chunk.problems
    columns: dict[str, Any] = {name: cells[name] for name in LABEL_FIELDS if name in cells}
    if starts := cells.get("start_time"):
        name = mapping.get("start_time", "start_time")
        columns["start_time"] = clock.column(starts, name, problems, cells.get("date"))

    def rows() -> Iterator[Trip]:
        # One at a time: a chunk's worth of live lists would keep the garbage collector busy.
        for row, cell in enumerate(cells["polyline"]):
            try:
                times = listed(cells["times"][row]) if "times" in cells else None
                points, times = _trace(cell, options.latitude_first, times)
                if isinstance(times, list):
                    times = _times(times, mapping.get("times", mapping["polyline"]), clock)
            except BadTripError as error:
                problems.setdefault(row, error.problem)
                points = times = None
            yield Trip(points, times=times)

    trips = packed(rows(), **columns)
    trips.problems |= problems
    if options.latitude_first:
        trips.points = trips.points[:, ::-1].copy()
    if options.known_destinations:
        ends = destinations(chunk, mapping, options)
        trips.destination = None if np.isnan(ends).all() else ends
    if left_out is not None and "missing_data" in cells:
        words = list(map(str, cells["missing_data"]))
        if true_words := {word for word in set(words) if id_key(word) in TRUE_WORDS}:
            is_kept = [word not in true_words for word in words]
            left_out["flagged as missing data"] += is_kept.count(False)
            trips = trips.take(np.flatnonzero(is_kept))
    return trips


def destinations(chunk: Chunk, mapping: dict[str, str], options: ReadOptions) -> Floats:
    """NaN where none is given, and infinite where one is given and cannot be read."""
    names = ("destination_longitude", "destination_latitude", "destination")
    columns = (chunk.columns.get(name, [None] * len(chunk)) for name in names)
    points = np.full((len(chunk), 2), np.nan)
    for row, (longitude, latitude, pair) in enumerate(zip(*columns, strict=True)):
        if not (is_missing(longitude) and is_missing(latitude)):
            points[row] = np.nan_to_num(numbers([longitude, latitude]), nan=np.inf)
        elif not is_missing(pair):
            # Beside columns for the coordinates, plain text is the place's name.
            is_name = names[0] in mapping and str(pair).lstrip()[:1] not in "[({"
            point = geometry.positions([pair], options.latitude_first)
            points[row] = point if is_name else np.nan_to_num(point, nan=np.inf)
    points[(np.abs(points) > 1e9).any(axis=1)] = np.inf
    return points


def holds_fixes(cell: Any) -> bool:
    with suppress(BadTripError):
        return np.asarray(_trace(cell, False, ())[0], object).shape[1:] == (2,)
    return False


def _trace(cell: Any, latitude_first: bool, times: Any) -> tuple[Any, Any]:
    """A cell's pairs of coordinates, and `times` or, if there are none, those that it carries."""
    try:
        pairs = _PAIRS.decode(cell) if type(cell) is str else msgspec.convert(cell, _PAIRS.type)
        return pairs, times
    except (ValueError, TypeError, msgspec.MsgspecError):
        fixes = geometry.fixes(cell, latitude_first)
    kinds = set(map(type, fixes)) if isinstance(fixes, list) else None
    if kinds == {dict}:
        fixes, own_times = _named_fixes(list(map(flat, fixes)), latitude_first)
        return fixes, own_times if times is None else times
    if kinds == {list} and set(map(len, fixes)) in ({2}, {3}, {4}):
        first, second, *extras = map(list, zip(*fixes, strict=True))
        fixes = np.column_stack([numbers(first), numbers(second)])
        return fixes, _carried_times(extras) if times is None else times
    return fixes, times


def _carried_times(extras: list[list[Any]]) -> list[Any] | None:
    """No altitude looks like a date. One other value is an altitude, as it is in GeoJSON."""
    clocks = [
        cells
        for cells in extras
        if np.mean(np.isfinite(unix_times(numbers(cells))) | [":" in str(c) for c in cells]) >= 0.5
    ]
    if len(extras) > 1 and len(clocks) != 1:
        message = "a fix of four values must be [longitude, latitude, altitude, Unix time]"
        raise BadTripError(status.MALFORMED, message)
    return clocks[0] if clocks else None


def _named_fixes(fixes: list[dict[str, Any]], latitude_first: bool) -> tuple[Floats, Any]:
    """Fixes as objects, such as {"lat": 41.1, "lng": -8.6, "time": 1391504490}."""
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


def _times(cells: list[Any], column: str, clock: TimeReader) -> Floats:
    """A few times from a clock that was reset to 1970 are left for screening to pass over."""
    problems: dict[int, Problem] = {}
    seconds = clock.column(cells, column, problems)
    for row, problem in problems.items():
        seconds[row] = number(cells[row])
        if 2 * len(problems) >= len(cells) or not 0 <= seconds[row] < EARLIEST_S:
            raise BadTripError(*problem)
    return seconds
