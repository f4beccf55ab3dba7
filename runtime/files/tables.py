"""CSV, JSON Lines and Parquet, all as rows of cells under a recognised header."""

import csv
import glob
import json
import zipfile
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.trips import LABEL_FIELDS
from .columns import Matcher, plain
from .unpack import MAX_LINE_CHARACTERS, open_lines

SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 50
_MAX_LINES_IN_A_ROW = 200
_CHUNK_ROWS = 1024
_CHUNK_CHARACTERS = 16_000_000

# A row's cells, or for a row that could not be split, what is wrong with it.
Row = Sequence[Any] | str


class NoHeaderError(InputError):
    """No line names the columns that are needed."""


@dataclass
class Chunk:
    """Some rows, as a list of cells for each field. A broken row has None in every field."""

    columns: dict[str, Sequence[Any]]
    broken: dict[int, str]


@dataclass
class Table:
    name: str
    header: Sequence[str]
    places: dict[str, int]
    rows: Iterator[Row]

    @classmethod
    def of_fields(cls, name: str, mapping: dict[str, str], rows: Iterator[Row]) -> "Table":
        """For rows that hold just the mapped fields, in that order."""
        return cls(name, list(mapping.values()), {f: p for p, f in enumerate(mapping)}, rows)

    @property
    def mapping(self) -> dict[str, str]:
        names = {field: self.header[place].strip() for field, place in self.places.items()}
        return {field: name for field, name in names.items() if name}

    def chunks(self) -> Iterator[Chunk]:
        blank = [None] * len(self.header)
        while rows := self._next_rows():
            broken = {place: row for place, row in enumerate(rows) if isinstance(row, str)}
            columns = list(
                zip(*(blank if isinstance(row, str) else row for row in rows), strict=False)
            )
            yield Chunk({field: columns[place] for field, place in self.places.items()}, broken)

    def _next_rows(self) -> list[Row]:
        if (trace := self.places.get("polyline")) is None:
            return list(islice(self.rows, _CHUNK_ROWS))
        rows, size = [], 0
        for row in islice(self.rows, _CHUNK_ROWS):
            rows.append(row)
            if not isinstance(row, str) and isinstance(cell := row[trace], str | list):
                size += len(cell) * (1 if isinstance(cell, str) else 100)
                if size > _CHUNK_CHARACTERS:
                    break
        return rows


@contextmanager
def open_table(source: str | Path, match: Matcher, wanted: str) -> Iterator[Table]:
    """Open a table whose header `match` accepts. Errors, the caller's too, get the file's name."""
    name = "standard input" if source == "-" else str(source)
    try:
        if Path(source).suffix.lower() in (".parquet", ".pq"):
            yield _parquet_table(Path(source), match)
        else:
            with open_lines(source) as lines:
                yield text_table(name, lines, match)
    except NoHeaderError as error:
        raise InputError(f"{name}: found no {wanted}; {error}") from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text: save it as CSV UTF-8") from None
    except (OSError, EOFError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"cannot read {name}: {error.strerror}") from None
        raise InputError(f"{name} is damaged: {error}") from None


def text_table(name: str, lines: Iterator[str], match: Matcher) -> Table:
    head = list(islice((line for line in lines if line.strip()), HEADER_WITHIN_LINES))
    if not head:
        raise InputError("the file is empty")
    if "".join("".join(head[:2])[:200].split()).startswith("[{"):
        raise InputError("it is a JSON array: write one object on each line instead")
    for number, line in enumerate(head):
        if line.lstrip().startswith("{") or line.rstrip().endswith("}"):
            return _json_table(name, chain(head[number:], lines), match)
        if found := find_header(line, match):
            separator, header, places = found
            rows = _csv_rows(chain(head[number + 1 :], lines), separator, header)
            return Table(name, header, places, rows)
    raise NoHeaderError(f"it begins {head[0].strip()[:100]!r}")


def find_header(line: str, match: Matcher) -> tuple[str, list[str], dict[str, int]] | None:
    """The separator, names and fields, if this line is a header. A title or a comment is not."""
    # The limit is the whole process's, and only commands read files.
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    separator = max(SEPARATORS, key=lambda mark: len(next(_split([line], mark))))
    header = next(_split([line], separator))
    places = match(header)
    return None if places is None else (separator, header, places)


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _csv_rows(lines: Iterator[str], separator: str, header: list[str]) -> Iterator[Row]:
    width = len(header)
    named = max(place for place, name in enumerate(header) if name.strip()) + 1
    record: list[str] = []
    again: deque[str] = deque()

    def stands_alone(line: str) -> bool:
        return line.count('"') % 2 == 0 and len(next(_split([line], separator))) == width

    def feed() -> Iterator[str]:
        while line := (again.popleft() if again else next(lines, "")):
            if record and (len(record) > _MAX_LINES_IN_A_ROW or stands_alone(line)):
                again.appendleft(line)
                break
            record.append(line)
            yield line
        record.append("")  # A record that is cut short has an open quote.

    reader = _split(feed(), separator)
    while (cells := next(reader, None)) is not None:
        fits = len(cells) == width or (len(cells) >= named and not "".join(cells[width:]).strip())
        if len(record) > 1 and not (fits and record[-1]):
            # A quote left open has swallowed the next rows, which deserve their own answers.
            again.extendleft(reversed([line for line in record[1:] if line]))
            reader = _split(feed(), separator)
            yield "a quote is never closed"
        elif (
            cells == header
            or not record[0].strip()
            or (width > 1 and not any(map(str.strip, cells)))
        ):
            pass
        elif fits:
            yield cells if len(cells) >= width else cells + [""] * (width - len(cells))
        else:
            yield f"the row has {len(cells)} cells, and the header {width}"
        record.clear()


def json_object(line: str | bytes) -> dict[str, Any] | str:
    """One line of JSON Lines, or what is wrong with it."""
    try:
        value = json.loads(line)
    except RecursionError:
        return "the JSON is nested too deeply"
    except ValueError as error:
        return f"the line is not JSON: {error}"
    return value if isinstance(value, dict) else "the line is not a JSON object"


def _json_table(name: str, lines: Iterator[str], match: Matcher) -> Table:
    objects = (json_object(line) for line in lines if line.strip())
    head = list(islice(objects, HEADER_WITHIN_LINES))
    seen = {plain(key): key for record in head if isinstance(record, dict) for key in record}

    @lru_cache(maxsize=256)
    def key_of_field(keys: tuple[str, ...]) -> dict[str, str]:
        names = list((seen | {plain(key): key for key in keys}).values())
        try:
            places = match(names)
        except InputError:  # The record may spell a field in another way than the first ones did.
            if not keys:
                raise
            places = match(names := list(keys))
        return {field: names[place] for field, place in (places or {}).items()}

    if not key_of_field(()):
        raise NoHeaderError(f"JSON needs one object on each line; the keys are {[*seen]!r:.200}")
    # A record leaves out what it lacks, so an optional field may first appear on any line.
    header = dict.fromkeys((*LABEL_FIELDS, "times", "start_time"), "") | key_of_field(())

    def cells(record: dict[str, Any] | str) -> Row:
        if isinstance(record, str):
            return record
        keys = key_of_field(tuple(record))
        return [record.get(keys[field]) if field in keys else None for field in header]

    return Table.of_fields(name, header, map(cells, chain(head, objects)))


def _parquet_table(path: Path, match: Matcher) -> Table:
    import duckdb

    path.stat()  # DuckDB would take a missing file's name for a pattern or an address.
    name = [glob.escape(str(path.resolve()))]
    database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    try:
        schema = database.execute("DESCRIBE FROM read_parquet(?)", name).fetchall()
    except duckdb.Error as error:
        raise InputError(f"it is not a whole Parquet file: {error}") from None
    names, kinds = [column[0] for column in schema], [column[1] for column in schema]
    if (places := match(names)) is None:
        raise NoHeaderError(f"the columns are {names!r:.200}")

    def selected(place: int) -> str:
        if "TIME ZONE" not in kinds[place]:
            return f"#{place + 1}"
        # As text, a time keeps its offset and needs no pytz.
        return f"#{place + 1}::VARCHAR{'[]' if kinds[place].endswith('[]') else ''}"

    def rows(columns: str) -> Iterator[Row]:
        try:
            result = database.execute(f"SELECT {columns} FROM read_parquet(?)", name)
            while some := result.fetchmany(_CHUNK_ROWS):
                yield from some
        except duckdb.Error as error:
            raise InputError(f"it is damaged: {error}") from None

    return Table.of_fields(
        str(path),
        {field: names[place] for field, place in places.items()},
        rows(", ".join(map(selected, places.values()))),
    )
