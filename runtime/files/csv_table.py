"""Delimited text. Tidy stretches are split at once, and the rest row by row, by the csv module."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, product

import numpy as np

from .chunks import MAX_CHUNK_CHARACTERS, SAMPLE_ROWS, Chunk, NoHeaderError, Row, Table, chunk_rows
from .columns import Matcher, Samples
from .free_text import cells_fit, realigned, without_prose_marks
from .options import ReadOptions
from .unpack import MAX_LINE_CHARACTERS

SEPARATORS, SPACE = ",;\t|", " "
HEADER_WITHIN_LINES = 50
_MAX_LINES_IN_A_ROW = 200
_STEPS_IN_A_CHUNK = 64


def csv_table(
    name: str, head: list[str], rest: Iterator[str], match: Matcher, options: ReadOptions
) -> Table:
    """`head` has the file's first lines that are not blank."""
    csv.field_size_limit(MAX_LINE_CHARACTERS)  # It is the whole process's, but so is a command.
    if options.header:
        first, header = 0, list(options.header)
        separator = max(SEPARATORS + SPACE, key=lambda mark: _fit(head, mark, len(header)))
    else:
        first, separator, header = _find_header(head, match)
    if (places := match(header, _samples(head[first:], separator, header))) is None:
        raise NoHeaderError(f"the columns are {header!r:.200}")
    lines = chain(head[first:], rest)
    splitter = _Splitter(separator, header, places, options)
    mapping = {field: header[place].strip() for field, place in places.items()}
    return Table(
        name, mapping, splitter.chunks(map(_spaced, lines) if separator == SPACE else lines)
    )


def header_cells(line: str) -> tuple[str, list[str]]:
    """The separator that gives a line the most cells, and those cells."""
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    return max(((mark, _cells(line, mark)) for mark in SEPARATORS), key=lambda way: len(way[1]))


def _find_header(head: list[str], match: Matcher) -> tuple[int, str, list[str]]:
    """The first row's line, the separator and the names. A title or a comment is no header."""
    lines = list(enumerate(head[:HEADER_WITHIN_LINES], start=1))
    for with_samples, by_spaces, (first, line) in product((False, True), (False, True), lines):
        separator, header = header_cells(line)
        if by_spaces:
            if len(header) > 1:
                continue
            separator, header = SPACE, _cells(line.lstrip("# "), SPACE)
        samples = _samples(head[first:], separator, header)
        if by_spaces and not any(samples):
            continue
        if match(header, samples if with_samples else ()) is not None:
            return first, separator, header
    raise NoHeaderError(
        f"it begins {head[0].strip()[:300]!r}; if that is a row of data, name its columns with "
        "--header NAME,NAME,..."
    )


def _fit(lines: list[str], separator: str, width: int) -> tuple[int, int]:
    """How many lines have enough cells, and how many have no more."""
    rows = [row for line in lines if len(row := _cells(line, separator)) >= width]
    return len(rows), sum(not any(row[width:]) for row in rows)


def _samples(lines: list[str], separator: str, header: list[str]) -> Samples:
    rows = [_cells(line, separator) for line in lines[:SAMPLE_ROWS]]
    return [[row[place] for row in rows if len(row) >= len(header)] for place in range(len(header))]


def _spaced(line: str) -> str:
    return SPACE.join(line.split())


def _cells(line: str, separator: str) -> list[str]:
    return next(_split([_spaced(line) if separator == SPACE else line], separator))


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _plain_columns(lines: list[str], separator: str) -> list[list[str]]:
    """No columns, unless the lines are all of one width."""
    # Each line's end becomes a cell, and these must fall in a column of their own.
    cells = f"{separator}\n{separator}".join(lines).split(separator)
    cells.append("\n")
    width = cells.index("\n")
    if len(cells) != len(lines) * (width + 1):
        return []
    *columns, ends = (cells[place :: width + 1] for place in range(width + 1))
    return columns if ends.count("\n") == len(lines) else []


def _quoted_columns(lines: list[str], separator: str) -> list[list[str]]:
    """No columns, unless each line is one row, and all are of one width."""
    with suppress(ValueError):
        # A quote left open in the last line shows by swallowing one more.
        cells = np.loadtxt([*lines, lines[0]], object, None, separator, quotechar='"', ndmin=2)
        if all(lines) and len(cells) == len(lines) + 1:
            return list(cells[:-1].T.tolist())
    return []


@dataclass
class _Splitter:
    separator: str
    header: list[str]
    places: dict[str, int]
    options: ReadOptions

    def chunks(self, lines: Iterator[str]) -> Iterator[Chunk]:
        layout = len(self.header), self.places, self.separator, self.options
        while batch := self._next_lines(lines):
            text = "\n".join(batch)
            has_quotes, has_spaces = '"' in text, " " in text
            if has_spaces and f"{self.separator} " in text:
                batch = [without_prose_marks(line, *layout) for line in batch]
            # numpy, unlike `csv`, takes a quote after a space for part of the cell.
            if not (has_quotes and has_spaces and ' "' in text) and (
                chunk := self._tidy_chunk(batch, has_quotes)
            ):
                yield chunk
                continue
            split = (
                self._quoted(deque(batch), lines) if has_quotes else _split(batch, self.separator)
            )
            if rows := list(self._rows(split)):
                yield Chunk.of_rows(rows, self.places)

    def _next_lines(self, lines: Iterator[str]) -> list[str]:
        batch, size, step = list[str](), 0, chunk_rows(self.places) // _STEPS_IN_A_CHUNK
        for _ in range(_STEPS_IN_A_CHUNK):
            batch += (some := list(islice(lines, step)))
            if (size := size + len("".join(some))) > MAX_CHUNK_CHARACTERS:
                break
        return batch

    def _tidy_chunk(self, lines: list[str], has_quotes: bool) -> Chunk | None:
        """If each line is one whole row, and none is blank or a second header."""
        cells = (_quoted_columns if has_quotes else _plain_columns)(lines, self.separator)
        if len(cells) < len(self.header):
            return None
        surplus = cells[len(self.header) :]
        if surplus and (any(map(any, surplus)) or not self._fit([cell[0] for cell in cells])):
            return None
        columns: dict[str, Sequence[str]] = {f: cells[p] for f, p in self.places.items()}
        # A blank row or a second header shows in a column that is seldom empty.
        field = next(f for f in ("polyline", "time", *columns) if f in columns)
        telling = list(map(str.strip, columns[field]))
        is_tidy = all(telling) and self.header[self.places[field]].strip() not in telling
        return Chunk(columns, {}) if is_tidy else None

    def _rows(self, split: Iterable[list[str] | str]) -> Iterator[Row]:
        width = len(self.header)
        for cells in split:
            if isinstance(cells, str):
                yield cells
            elif cells != self.header and "".join(cells).strip():
                yield cells if len(cells) == width else self._mended(cells)

    def _quoted(self, due: deque[str], later: Iterator[str]) -> Iterator[list[str] | str]:
        """The rows that begin in `due`. A quoted cell may run on into the `later` lines."""
        width, record = len(self.header), list[str]()

        def stands_alone(line: str) -> bool:
            return line.count('"') % 2 == 0 and len(_cells(line, self.separator)) == width

        def feed() -> Iterator[str]:
            while (line := due.popleft() if due else next(later, None)) is not None:
                if record and (len(record) > _MAX_LINES_IN_A_ROW or stands_alone(line)):
                    due.appendleft(line)
                    break
                record.append(line + "\n")
                yield record[-1]
            record.append("")  # A record that is cut short has an open quote.

        reader = _split(feed(), self.separator)
        while due and (cells := next(reader, None)) is not None:
            if len(record) > 1 and not (record[-1] and not isinstance(self._sized(cells), str)):
                # A quote left open has swallowed the next rows, which deserve their own answers.
                due.extendleft(reversed([line[:-1] for line in record[1:] if line]))
                reader = _split(feed(), self.separator)
                yield "a quote is never closed"
            elif width == 1 and record[0].strip() and not "".join(cells).strip():
                yield [
                    "NULL"
                ]  # In a single column, a pair of quotes is how to write an empty cell.
            else:
                yield cells
            record.clear()

    def _sized(self, cells: list[str]) -> Row:
        """With blank cells added or taken off at the end."""
        width = len(self.header)
        if "".join(cells[width:] + self.header[len(cells) :]).strip():
            header = "--header" if self.options.header else "the header"
            return f"the row has {len(cells)} cells, and {header} {width}"
        return cells + [""] * (width - len(cells))

    def _mended(self, cells: list[str]) -> Row:
        row = self._sized(cells)
        if len(cells) < len(self.header) or (not isinstance(row, str) and self._fit(row)):
            return row
        if mended := realigned(cells, self.header, self.places, self.separator, self.options):
            return mended
        if not isinstance(row, str):
            return row
        advice = f"quote the cells that hold {self.separator!r}"
        if self.options.header:
            advice = f"name every column, even if only with a comma, or {advice}"
        return f"{row}, and which is which cannot be told: {advice}"

    def _fit(self, cells: Sequence[str]) -> bool:
        return cells_fit(cells, self.places, self.separator, self.options)
