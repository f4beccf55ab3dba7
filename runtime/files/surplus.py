"""Rows that have too many cells or too few. One is read only if it can mean just one thing."""

import re
from collections import defaultdict
from collections.abc import Sequence

from ..core.errors import InputError
from ..core.ids import id_key
from .cells import is_missing, number
from .chunks import Row
from .columns import plain
from .options import ReadOptions

_MAX_SURPLUS = 30
_NEVER_TEXT = re.compile("id|speed|heading|bearing|course|alt(itude)?|accuracy|battery|odometer")
_NUMBER_WITH_COMMAS = re.compile(r"[-\d :T/]*\d(,\d+)+Z?")
_POSITION = re.compile(r"\d[.,]\d+[,;\t| ]-?\d+[.,]\d")


class Layout:
    """A header, and what may stand under it. `width` counts the blank cells that end every row."""

    def __init__(
        self,
        header: list[str],
        places: dict[str, int],
        separator: str,
        options: ReadOptions,
        first_rows: list[list[str]],
    ) -> None:
        self.places, self.separator, self._options = places, separator, options
        self._fields = {place: field for field, place in sorted(places.items(), key=lambda p: p[1])}
        self.named = 1 + max(p for p, name in enumerate(header) if name.strip() or options.header)
        self.header, self._has_unnamed = header[: self.named], len(header) > self.named
        self._takes_text = [not _NEVER_TEXT.fullmatch(plain(name)) for name in header]
        self.names = [header[place] for place in self._fields]
        widths = list(map(len, first_rows))
        self.width = max(self.named, max(widths, key=widths.count, default=0))
        if self.width > len(header) and not all(map(self._only_trails, first_rows)):
            self.width = len(header)

    def without_prose(self, line: str) -> str:
        """People put a space after a comma, and exporters do not. Such a surplus goes."""
        cells = line.replace(self.separator + " ", "\n").split(self.separator)
        if len(cells) != self.width or '"' in line or any("\n" in cells[p] for p in self._fields):
            return line
        return line.replace(self.separator + " ", " ")

    def row(self, cells: Row) -> Row | None:
        """None for a blank row or a repeated header. In one column, "" is an empty cell."""
        if isinstance(cells, str):
            return cells
        if cells[: self.named] == self.header or (self.named > 1 and not "".join(cells).strip()):
            return None
        if self.names[0] in cells and all(name in cells for name in self.names):
            raise InputError("a second header has other columns: give each part its own file")
        # Where rows end in a separator, one that does so too early has lost a cell.
        is_whole = len(cells) == self.width or (len(cells) == self.named and cells[-1])
        if is_whole and not any(cells[self.named :]):
            return cells
        header = "--header" if self._options.header else "the header"
        fault = f"the row has {len(cells)} cells, and {header} {self.width}"
        if len(cells) < self.width:
            return fault
        readings = self._readings(cells)
        if len(readings) == 1 and len(used := readings.pop()) == len(self._fields):
            return [*map(dict(zip(self._fields, used, strict=True)).get, range(self.named))]
        advice = f"name every column, or quote the cells that hold {self.separator!r}"
        return f"{fault}, and which is which cannot be told: {advice}"

    def _only_trails(self, cells: Sequence[str]) -> bool:
        """Whether any surplus is best explained by a separator that ends every row."""
        if len(cells) != self.width:
            return len(cells) != self.named or not cells[-1]
        straight = tuple(cells[place] for place in self._fields)
        readings = self._readings(cells)
        rivals = [reading for reading in readings - {straight} if all(reading)]
        return straight in readings and not (rivals or any(cells[self.named :]))

    def _readings(self, cells: Sequence[str]) -> set[tuple[str, ...]]:
        """The fields' cells, for each way to put the surplus back. A few ways stand for all.

        A column that would swallow a position adds it, as two rows may have run together.
        """
        surplus = len(cells) - self.named
        ways: dict[int, set[tuple[str, ...]]] = {0: {()}} if surplus <= _MAX_SURPLUS else {}
        for place in range(self.named):
            before, ways, is_used = ways, defaultdict(set), place in self._fields
            for start, begun in before.items():
                for stop in range(start + 1, place + surplus + 2):
                    text = self.separator.join(cells[start:stop])
                    is_joined, is_text = stop > start + 1, self._takes_text[place] and not is_used
                    if is_joined and not (is_text or _NUMBER_WITH_COMMAS.fullmatch(text)):
                        break
                    if len(ways[stop]) < 4 and self._fits(place, text):
                        kept = (text,) if is_used or (is_joined and _POSITION.search(text)) else ()
                        ways[stop] |= {way + kept for way in begun}
        ends = [stop for stop in ways if self._has_unnamed or not "".join(cells[stop:]).strip()]
        return set().union(*(ways[stop] for stop in ends))

    def _fits(self, place: int, cell: str) -> bool:
        """Whether a cell looks like its field. Any text may be an id."""
        match self._fields.get(place):
            case "latitude" | "longitude":  # With no point, it may be half of a number.
                fits = abs(number(cell)) <= 180 and ("." in cell or self.separator != ",")
            case "time" | "start_time":
                fits = ":" in cell or number(cell) >= (0 if self._options.time_format else 1e8)
            case "occupied":
                fits = id_key(cell) in self._options.is_hired
            case "polyline" | "geometry" | "times":
                fits = cell.count("[") + cell.count("(") == cell.count("]") + cell.count(")")
            case _:
                fits = True
        return fits or is_missing(cell)
