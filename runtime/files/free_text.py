"""Rows with too many cells, because a column of free text holds separators and no quotes."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations

from ..core.ids import id_key
from .cells import is_missing, number
from .options import ReadOptions

_FREE_TEXT = re.compile(
    "addr|street|place|location|name|driver|descr|comment|note|remark|text", re.I
)
_LETTER = re.compile(r"[^\W\d_]")
_MAX_SURPLUS, _MAX_TEXT_COLUMNS = 100, 6


def without_prose_marks(
    line: str, width: int, places: Mapping[str, int], separator: str, options: ReadOptions
) -> str:
    """People put a space after a comma, and exporters do not. If those are the surplus, they go."""
    mark = separator + " "
    if '"' in line or not 0 < line.count(mark) == line.count(separator) + 1 - width:
        return line
    cells = line.replace(mark, "\n").split(separator)
    is_unused = not any("\n" in cells[place] for place in places.values())
    is_prose = is_unused and cells_fit(cells, places, separator, options)
    return line.replace(mark, " ") if is_prose else line


def realigned(
    cells: list[str],
    header: Sequence[str],
    places: Mapping[str, int],
    separator: str,
    options: ReadOptions,
) -> list[str] | None:
    """The row with its surplus put back into unused columns, if only one reading makes sense."""
    surplus, used = len(cells) - len(header), set(places.values())
    if surplus > _MAX_SURPLUS:
        return None
    unused = [place for place in range(len(header)) if place not in used]
    texts = [place for place in unused if _FREE_TEXT.search(header[place])]

    def joined(row: list[str], place: int, extra: int) -> list[str]:
        stop = place + extra + 1
        return [*row[:place], separator.join(row[place:stop]), *row[stop:]]

    readings = [(place, joined(cells, place, surplus)) for place in unused] + [
        (first, joined(joined(cells, first, share), second, surplus - share))
        for first, second in combinations(texts[:_MAX_TEXT_COLUMNS], 2)
        for share in range(1, surplus)
    ]
    fitting = [(p, row) for p, row in readings if cells_fit(row, places, separator, options)]
    for suspects in (fitting, [(place, row) for place, row in fitting if place in texts]):
        if len({tuple(row[place] for place in used) for _, row in suspects}) == 1:
            return next((row for place, row in suspects if _LETTER.search(row[place])), None)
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
