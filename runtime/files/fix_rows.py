"""Files with a row for each fix: from cells to arrays."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..core import status
from ..core.arrays import Bools, Floats
from ..core.errors import InputError
from ..core.geo import GLOBE
from ..core.ids import id_key
from ..core.status import Problem
from ..core.trips import LABEL_FIELDS
from .cells import numbers
from .chunks import Chunk, NoRowsError, Table
from .fixes import NO_LABEL, Codes, Fixes, take
from .geometry import positions
from .options import FALSE_WORDS, TRUE_WORDS, ReadOptions
from .times import TimeReader
from .trip_rows import destinations

# NMEA's A is "active", and its V is "void".
_IS_VALID = {word: word in TRUE_WORDS for word in TRUE_WORDS | FALSE_WORDS}
_IS_VALID |= {"VALID": True, "A": True, "INVALID": False, "V": False}
_ROUNDED_ID = re.compile(r"\d[.,]?\d*[eE]\+\d+")
_THOUSANDS = re.compile(r"\s*[-+]?\d{1,3}([.,'\s]\d{3})+[.,'\s]\d{1,3}\s*")


class FixReader:
    """Reads the tables of one log, and counts the rows that it cannot use."""

    def __init__(self, options: ReadOptions, clock: TimeReader) -> None:
        self._options, self._clock = options, clock
        self.codes = Codes()
        self.valid_is_a_flag = True

    def read(self, table: Table, key: str) -> Iterator[Fixes]:
        """Rows with no time, no `key` or no flag are left out."""
        rows, faults, first = 0, 0, ""
        for chunk in table.chunks():
            yield self._fixes(chunk, table.mapping, key)
            if chunk.problems and not first:
                row = min(chunk.problems)
                first = f"row {rows + row + 1}: {chunk.problems[row].message}"
            rows, faults = rows + len(chunk), faults + len(chunk.problems)
        if faults and faults == rows:
            raise NoRowsError(f"no row can be read; {first}")
        if faults:
            note = f"{faults:,} of {rows:,} fixes were skipped, first {first}"
            self._options.notify(f"note: {table.name}: {note}")

    def _fixes(self, chunk: Chunk, mapping: dict[str, str], key: str) -> Fixes:
        cells, problems, known = chunk.columns, chunk.problems, len(self.codes.texts)
        times = self._clock.column(cells["time"], mapping["time"], problems, cells.get("date"))
        fixes: Fixes = {"time": times, "hired": np.ones(len(chunk), bool)}
        fixes[key] = self.codes.of(cells[key])
        if rounded := next(filter(_ROUNDED_ID.fullmatch, map(str, self.codes.texts[known:])), ""):
            raise InputError(
                f"column {mapping[key]!r} holds {rounded[:30]!r}: a spreadsheet has rounded these "
                "ids, so their rows cannot be told apart; export them as text"
            )
        for name in LABEL_FIELDS:
            if name != key and name in cells and (codes := self.codes.of(cells[name])).any():
                fixes[name] = codes
        lacking = {"time": np.isnan(times), key: fixes[key] == NO_LABEL}
        if "occupied" in mapping:
            flags, unknown = _flags(cells["occupied"], self._options.is_hired, lacking["time"])
            if unknown:
                raise InputError(
                    f"column {mapping['occupied']!r} holds the unknown code {unknown}: "
                    "list the codes with --hired and --vacant"
                )
            fixes["hired"], lacking["occupied"] = flags == 1, np.isnan(flags)
        if "valid" in cells and self.valid_is_a_flag:
            fixes["invalid"] = self._invalid(cells["valid"], lacking["time"])
        for field, is_empty in lacking.items():
            for row in np.flatnonzero(is_empty).tolist():
                problems.setdefault(row, Problem(status.MALFORMED, f"{mapping[field]!r} is empty"))
        # A row with no position is kept for now, as it still says whether the cab was hired.
        fixes["longitude"], fixes["latitude"] = self._points(chunk).T
        if self._options.known_destinations:
            ends = destinations(chunk, mapping, self._options)
            fixes["to_longitude"], fixes["to_latitude"] = ends.T
        is_lost = np.any(list(lacking.values()), axis=0)
        return take(fixes, np.flatnonzero(~is_lost)) if is_lost.any() else fixes

    def _points(self, chunk: Chunk) -> Floats:
        axes = [chunk.columns[f] for f in ("longitude", "latitude") if f in chunk.columns]
        if pairs := chunk.columns.get("geometry"):
            axes, points = [pairs], positions(pairs, self._options.latitude_first)
        else:
            points = np.column_stack(list(map(numbers, axes)))
        grouped = 0
        for row in np.flatnonzero(~GLOBE.holds(points)).tolist():
            cells = [str(axis[row]) for axis in axes]
            fault = f"it has no valid position: {cells!r:.80}"
            if any(map(_THOUSANDS.fullmatch, cells)):
                fault += "; it has a spreadsheet's thousands separators: export it again, as text"
                if (grouped := grouped + 1) > max(len(chunk) / 4, 1):
                    raise InputError(fault)  # The rows that do read are wrong too.
            elif GLOBE.holds_one((points[row, 1], points[row, 0])):
                fault += f"; it would fit swapped: see --{'latitude-first' if pairs else 'column'}"
            elif np.isfinite(points[row]).all():
                fault += "; it may be projected, or a spreadsheet took its point for thousands"
            chunk.problems.setdefault(row, Problem(status.MALFORMED, fault))
        return points

    def _invalid(self, cells: Sequence[Any], is_untimed: Bools) -> Bools:
        flags, unknown = _flags(cells, _IS_VALID, is_untimed)
        if unknown:
            fault, self.valid_is_a_flag = f"it holds {unknown}, not true or false", False
            if column := self._options.columns.get("valid"):
                raise InputError(f"column {column!r}: {fault}")
            self._options.notify(f"note: the valid column is not used: {fault}")
        return np.asarray(flags == 0)


def _flags(cells: Sequence[Any], words: dict[Any, bool], untimed: Bools) -> tuple[Floats, str]:
    """1, 0 or NaN for each cell, and any unknown word. A row of units or totals has no time."""
    codes = (spellings := Codes()).of(cells)
    flags = np.array([words.get(id_key(text), np.nan) for text in spellings.texts], float)[codes]
    unknown = codes[np.isnan(flags) & (codes != NO_LABEL) & ~untimed]
    return flags, f"{spellings.texts[unknown[0]]!r:.22}" if len(unknown) else ""
