"""Rows with too many cells, because a column of free text holds separators and no quotes."""

import re
from collections.abc import Mapping, Sequence

from ..core.ids import id_key
from .cells import is_missing, number
from .options import ReadOptions

_FREE_TEXT = re.compile(
    "addr|street|place|location|name|driver|descr|comment|note|remark|text", re.I
)
_LETTER = re.compile(r"[^\W\d_]")
_MAX_SURPLUS = 100


def realigned(
    cells: list[str],
    header: Sequence[str],
    places: Mapping[str, int],
    separator: str,
    options: ReadOptions,
) -> list[str] | None:
    """The row with its surplus put back into one unused column, if only one reading makes sense."""
    surplus, used = len(cells) - len(header), set(places.values())
    if surplus > _MAX_SURPLUS:
        return None
    readings = {}
    for place in set(range(len(header))) - used:
        stop = place + surplus + 1
        row = [*cells[:place], separator.join(cells[place:stop]), *cells[stop:]]
        if cells_fit(row, places, separator, options):
            readings[place] = row

    for suspects in (list(readings), [p for p in readings if _FREE_TEXT.search(header[p])]):
        if len({tuple(readings[place][p] for p in used) for place in suspects}) == 1:
            return next((readings[p] for p in suspects if _LETTER.search(readings[p][p])), None)
    return None


def cells_fit(
    row: Sequence[str], places: Mapping[str, int], separator: str, options: ReadOptions
) -> bool:
    """Whether each cell looks like its field. Any text may be an id."""
    for field, place in places.items():
        cell = row[place]
        match field:
            case "latitude" | "longitude":
                # Without a point, it may be half of a number with a decimal comma.
                fits = abs(number(cell)) <= 180 and ("." in cell or separator != ",")
            case "time" | "start_time":
                fits = ":" in cell or number(cell) >= (0 if options.time_format else 1e8)
            case "occupied":
                fits = id_key(cell) in options.is_hired
            case "polyline" | "geometry" | "times":
                fits = not cell.startswith("[") or cell.count("[") == cell.count("]")
            case _:
                fits = True
        if not (fits or is_missing(cell)):
            return False
    return True
