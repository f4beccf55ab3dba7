"""Delimited text. numpy splits a tidy block, and `csv`, at a quarter of the speed, any other.

DuckDB's reader will not do: an unclosed quote swallows the next row, and nothing reports it.
"""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, product

import numpy as np

from .chunks import SAMPLE_ROWS, Chunk, NoHeaderError, Row, Table
from .columns import Matcher, Samples
from .options import ReadOptions
from .surplus import Layout
from .unpack import MAX_LINE_CHARACTERS

SEPARATORS, SPACE = ",;\t|", " "
HEADER_WITHIN_LINES = 50
_MAX_LINES_IN_A_ROW = 200


def csv_table(
    name: str, head: list[str], blocks: Iterator[list[str]], match: Matcher, options: ReadOptions
) -> Table:
    """`head` has the file's first lines, and `blocks` the others. None is blank."""
    csv.field_size_limit(MAX_LINE_CHARACTERS)  # It is the whole process's, but so is a command.
    if options.header:
        first, header = 0, list(options.header)
        separator = max(SEPARATORS + SPACE, key=lambda mark: _fit(head, mark, len(header)))
    else:
        first, separator, header = _find_header(head, match)
    if (places := match(header, _samples(head[first:], separator, header))) is None:
        raise NoHeaderError(f"the columns are {header!r:.200}")
    first_rows = [_cells(line, separator) for line in head[first:][:HEADER_WITHIN_LINES]]
    layout = Layout(header, places, separator, options, first_rows)
    blocks = chain([head[first:]], blocks)
    if separator == SPACE:
        blocks = ([SPACE.join(line.split()) for line in lines] for lines in blocks)

    def chunks() -> Iterator[Chunk]:
        for lines in filter(None, blocks):
            if " " in (text := "\n".join(lines)) and f"{separator} " in text:
                lines = list(map(layout.without_prose, lines))
            # numpy would keep a quote after a space in its cell, and take a second header for data.
            is_odd = (" " in text and ' "' in text) or max(layout.names, key=len) in text
            tidy = not is_odd and _tidy(lines, layout)
            split = _quoted(lines, blocks, layout) if '"' in text else _split(lines, separator)
            yield tidy or Chunk.of_rows([*filter(None, map(layout.row, split))], places)

    return Table(name, {field: header[place].strip() for field, place in places.items()}, chunks)


def header_cells(line: str) -> tuple[str, list[str]]:
    """The separator that gives a line the most cells, and those cells."""
    return max(((mark, _cells(line, mark)) for mark in SEPARATORS), key=lambda way: len(way[1]))


def _find_header(head: list[str], match: Matcher) -> tuple[int, str, list[str]]:
    """The first row's line, the separator and the names. A title or a comment is no header."""
    lines = list(enumerate(head[:HEADER_WITHIN_LINES], start=1))
    for with_samples, by_spaces, (first, line) in product((False, True), (False, True), lines):
        separator, header = header_cells(line[:100_000])
        if by_spaces and len(header) == 1:
            separator, header = SPACE, _cells(line[:100_000].lstrip("# "), SPACE)
        samples = _samples(head[first:], separator, header)
        if (any(samples) or not by_spaces) and match(header, samples if with_samples else ()):
            return first, separator, header
    raise NoHeaderError(
        f"it begins {head[0].strip()[:300]!r}; if that is a row of data, name its columns with "
        "--header NAME,NAME,..."
    )


def _fit(lines: list[str], separator: str, width: int) -> int:
    widths = [len(_cells(line, separator)) for line in lines[:HEADER_WITHIN_LINES]]
    return sum(found >= width for found in widths) + widths.count(width)


def _samples(lines: list[str], separator: str, header: list[str]) -> Samples:
    rows = [_cells(line, separator) for line in lines[:SAMPLE_ROWS]]
    return [[row[place] for row in rows if len(row) >= len(header)] for place in range(len(header))]


def _cells(line: str, separator: str) -> list[str]:
    return next(_split([SPACE.join(line.split()) if separator == SPACE else line], separator))


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _tidy(lines: list[str], layout: Layout) -> Chunk | None:
    """If each line is one whole row, and none is blank."""
    rows, places = [*lines, lines[0]], layout.places  # An open quote shows by swallowing one more.
    with suppress(ValueError):
        cells = np.loadtxt(rows, object, None, layout.separator, quotechar='"', ndmin=2)
        if cells.shape == (len(rows), layout.width) and not cells[:, layout.named :].any():
            chunk = Chunk({field: cells[:-1, p].tolist() for field, p in places.items()}, {})
            seldom_empty = next(f for f in ("polyline", "time", *places) if f in places)
            return chunk if all(map(str.strip, chunk.columns[seldom_empty])) else None
    return None


def _quoted(lines: list[str], blocks: Iterator[list[str]], layout: Layout) -> Iterator[Row]:
    """The rows that begin in `lines`. A quoted cell may run on into the next block."""
    due, mark = deque(lines), re.escape(layout.separator)
    opens_a_quote = re.compile(f'([^"]*{mark})? *"[^"{mark}]').match

    def are_two_rows(first: str, later: str) -> bool:
        whole = [line.count(layout.separator) + 1 == layout.width for line in (first, later)]
        return bool(opens_a_quote(later)) or (whole[1] and (whole[0] or '"' not in later))

    def feed(record: list[str]) -> Iterator[str]:
        while len(record) < _MAX_LINES_IN_A_ROW:
            yield record[-1] + "\n"
            due.extend(() if due else next(filter(None, blocks), ()))
            if not due or are_two_rows(record[0], due[0]):
                break
            record.append(due.popleft())
        record.append("")  # The record was cut short.

    while due:
        cells = next(_split(feed(record := [due.popleft()]), layout.separator))
        is_open = len(record) > 1 and not (record[-1] and len(cells) == layout.width)
        due.extendleft(filter(None, reversed(record[1:])) if is_open else ())
        if not is_open and record[0].startswith('"') and any(cells[layout.width :]):
            # Its writer quotes text, so no stray separator explains this. R's row names would.
            yield f"the row has {len(cells)} cells, the header {layout.width}: name every column"
        else:
            yield "a quote is never closed" if is_open else cells
