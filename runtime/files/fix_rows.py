"""Files with a row for each fix: from cells to arrays."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..core import status
from ..core.arrays import Bools, Floats, Ints
from ..core.errors import InputError
from ..core.geo import GLOBE
from ..core.ids import id_key
from ..core.status import Problem
from ..core.trips import LABEL_FIELDS
from .cells import FALSE_WORDS, TRUE_WORDS, numbers
from .chunks import Chunk, NoRowsError, Table
from .codes import NO_LABEL, Codes, Flags
from .fixes import Fixes
from .geometry import positions
from .options import ReadOptions
from .times import TimeReader
from .trip_rows import destinations

# NMEA's A is "active", and its V is "void".
_IS_VALID = dict.fromkeys((*TRUE_WORDS, "VALID", "A"), True) | dict.fromkeys(
    (*FALSE_WORDS, "INVALID", "V"), False
)
_ROUNDED_ID = re.compile(r"\d[.,]?\d*[eE]\+\d+")
_THOUSANDS = re.compile(r"\s*[-+]?\d{1,3}([.,'\s]\d{3})+[.,'\s]\d{1,3}\s*")
_THOUSANDS_FAULT = (
    "a spreadsheet has given the coordinates thousands separators, as in {!r}: "
    "export them again, or import them as text"
)


class FixReader:
    """Reads the tables of one log, and counts the rows that it cannot use."""

    def __init__(self, options: ReadOptions, clock: TimeReader) -> None:
        self._options, self._clock = options, clock
        self.codes = Codes()
        self._hired, self._valid = Flags(options.is_hired), Flags(_IS_VALID)
        # By file number, from 1: does its `valid` column hold nothing but flag words?
        self.has_valid_flag = [False]

    def read(self, table: Table, key: str) -> Iterator[Fixes]:
        """Rows with no time, no `key` or no flag are left out."""
        self.has_valid_flag.append(True)
        rows = faults = 0
        first_fault = ""
        for chunk in table.chunks():
            problems = {row: Problem(status.MALFORMED, why) for row, why in chunk.broken.items()}
            fixes = self._fixes(chunk, table.mapping, key, problems)
            if problems and not first_fault:
                row = min(problems)
                first_fault = f"row {rows + row + 1}: {problems[row].message}"
            rows, faults = rows + len(chunk), faults + len(problems)
            yield fixes

        if faults and faults == rows:
            raise NoRowsError(f"no row can be read; {first_fault}")
        if faults:
            self._options.notify(
                f"note: {table.name}: {faults:,} of {rows:,} fixes were skipped, "
                f"first {first_fault}"
            )

    def _fixes(
        self, chunk: Chunk, mapping: dict[str, str], key: str, problems: dict[int, Problem]
    ) -> Fixes:
        cells = chunk.columns
        times = self._clock.column(cells["time"], mapping["time"], problems, cells.get("date"))
        labels = {key: self._key_codes(cells[key], mapping[key])}
        for name in LABEL_FIELDS:
            if name != key and name in cells and (codes := self.codes.of(cells[name])).any():
                labels[name] = codes
        is_timed = ~np.isnan(times)
        unplaced = {mapping["time"]: ~is_timed, mapping[key]: labels[key] == NO_LABEL}
        hired = np.ones(len(chunk), dtype=bool)
        if "occupied" in mapping:
            flags = self._hired.of(cells["occupied"])
            if unknown := _unknown_code(cells["occupied"], flags, is_timed):
                raise InputError(
                    f"column {mapping['occupied']!r} holds the unknown code {unknown}: "
                    "list the codes with --hired and --vacant"
                )
            hired, unplaced[mapping["occupied"]] = flags == Flags.TRUE, flags >= Flags.BLANK
        for name, is_empty in unplaced.items():
            for row in np.flatnonzero(is_empty).tolist():
                problems.setdefault(row, Problem(status.MALFORMED, f"{name!r} is empty"))

        ends = destinations(chunk, mapping, self._options)
        fixes = Fixes(
            times,
            # A row with no position is kept for now, as it still says whether the cab was hired.
            self._points(chunk, problems),
            hired,
            labels,
            self._invalid_in(chunk, is_timed),
            np.full((len(chunk), 2 * self._options.known_destinations), np.nan)
            if ends is None
            else ends,
        )
        is_lost = np.any(list(unplaced.values()), axis=0)
        return fixes.take(np.flatnonzero(~is_lost)) if is_lost.any() else fixes

    def _key_codes(self, cells: Sequence[Any], column: str) -> Ints:
        known = len(self.codes.texts)
        codes = self.codes.of(cells)
        for text in self.codes.texts[known:]:
            if text and _ROUNDED_ID.fullmatch(text):
                raise InputError(
                    f"column {column!r} holds {text[:30]!r}: a spreadsheet has rounded these "
                    "ids, so their rows cannot be told apart; export them as text"
                )
        return codes

    def _points(self, chunk: Chunk, problems: dict[int, Problem]) -> Floats:
        is_pair = "geometry" in chunk.columns
        axes = [] if is_pair else [chunk.columns["longitude"], chunk.columns["latitude"]]
        if is_pair:
            points = positions(chunk.columns["geometry"], self._options.latitude_first)
        else:
            points = np.column_stack(list(map(numbers, axes)))
        grouped = []
        for row in np.flatnonzero(~GLOBE.holds(points)).tolist():
            fault = "it has no valid position"
            if found := [axis[row] for axis in axes if _THOUSANDS.fullmatch(str(axis[row]))]:
                fault = _THOUSANDS_FAULT.format(found[0])
                grouped.append(fault)
            elif GLOBE.holds_one((points[row, 1], points[row, 0])):
                way_out = "see --latitude-first" if is_pair else "see --column"
                fault += f", though swapping longitude and latitude would fit: {way_out}"
            elif np.isfinite(points[row]).all():
                fault += (
                    f": {points[row, 0]:.0f} and {points[row, 1]:.0f} are not degrees; they may be "
                    "projected, or a spreadsheet took the point for a thousands separator"
                )
            elif not problems:
                cells = [axis[row] for axis in axes or [chunk.columns["geometry"]]]
                fault += f": {cells!r:.80}"
            problems.setdefault(row, Problem(status.MALFORMED, fault))
        if len(grouped) > max(len(chunk) / 4, 1):  # Then the rows that do read are wrong too.
            raise InputError(grouped[0])
        return points

    def _invalid_in(self, chunk: Chunk, is_timed: Bools) -> Ints:
        invalid_in = np.zeros(len(chunk), np.int32)
        if "valid" in chunk.columns and self.has_valid_flag[-1]:
            flags = self._valid.of(chunk.columns["valid"])
            unknown = _unknown_code(chunk.columns["valid"], flags, is_timed)
            if unknown and (column := self._options.columns.get("valid")):
                raise InputError(f"column {column!r} holds {unknown}, not true or false")
            if unknown and all(self.has_valid_flag[1:]):
                self._options.notify(
                    f"note: the valid column is not used: {unknown} is neither true nor false"
                )
            self.has_valid_flag[-1] = not unknown
            invalid_in[flags == Flags.FALSE] = len(self.has_valid_flag) - 1
        return invalid_in


def _unknown_code(cells: Sequence[Any], flags: Ints, is_timed: Bools) -> str | None:
    """A row of units or totals has no time, and its flag is no code."""
    rows = np.flatnonzero((flags == Flags.UNKNOWN) & is_timed)
    return f"{id_key(cells[rows[0]])!r:.22}" if len(rows) else None
