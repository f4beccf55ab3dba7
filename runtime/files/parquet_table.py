"""Parquet and GeoParquet, through DuckDB. A struct's members are columns with dotted names."""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import duckdb

from ..core.errors import InputError
from .chunks import CHUNK_ROWS, SAMPLE_ROWS, Chunk, NoHeaderError, Table
from .columns import Matcher, field_named, plain

_ROWS = "FROM read_parquet(?, hive_partitioning = false)"
_ZONED = "TIMESTAMP WITH TIME ZONE"
_TIME_TYPE = re.compile(r"\bTIME(STAMP)?( WITH TIME ZONE)?(?=[,)[]|$)")


@contextmanager
def connection(fault: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """One thread, no downloads, no progress bar on standard output, and errors in one line."""
    try:
        with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as db:
            yield db.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    except (duckdb.Error, OSError) as error:
        raise InputError(f"{fault}: {error}") from None


def parquet_table(database: duckdb.DuckDBPyConnection, path: Path, match: Matcher) -> Table:
    file = [glob.escape(str(path.resolve(strict=True)))]  # Or DuckDB might take it for an address.
    # Spark's INT96 times are in UTC, though their type does not say so.
    query = "FROM parquet_metadata(?) WHERE type = 'INT96' LIMIT 1"
    is_spark = bool(database.execute(query, file).fetchall())
    columns: dict[str, str] = {}

    def add(name: str, sql: str, kind: Any) -> None:
        """Times become numbers or text, as Python's objects are slow and need a zone library."""
        spelling = str(kind).replace("TIMESTAMP_NS", "TIMESTAMP")
        if is_spark:
            spelling = spelling.replace(_ZONED, "TIMESTAMP").replace("TIMESTAMP", _ZONED)
        if kind.id == "struct":
            for member, inner in kind.children:
                add(f"{name}.{member}", f"struct_extract({sql}, {_quoted(member)})", inner)
        elif spelling == _ZONED:
            columns[name] = f"epoch({sql})"
        elif "TIME" in spelling:
            columns[name] = f"{sql}::{spelling}::{_TIME_TYPE.sub('VARCHAR', spelling)}"
        else:
            columns[name] = sql

    rows = database.sql(f"{_ROWS} LIMIT 0", params=file)
    for place, (name, kind) in enumerate(zip(rows.columns, rows.types, strict=True), start=1):
        add(name, f"#{place}", kind)
    # Spark and Hive move a column into the names of folders. The file's own comes first.
    own = {field_named(name) or plain(name) for name in columns}
    for name, is_pair, value in (part.partition("=") for part in path.resolve().parent.parts):
        if is_pair and (field_named(name) or plain(name)) not in own:
            columns[name] = _quoted(unquote(value).replace("__HIVE_DEFAULT_PARTITION__", ""))

    query = f"SELECT {', '.join(columns.values())} {_ROWS} LIMIT {SAMPLE_ROWS}"
    names, first = list(columns), database.execute(query, file).fetchall()
    if (places := match(names, [[row[n] for row in first] for n in range(len(names))])) is None:
        raise NoHeaderError(f"the columns are {names!r:.500}")
    mapping = {field: names[place] for field, place in places.items()}

    def chunks() -> Iterator[Chunk]:
        database.execute(f"SELECT {', '.join(columns[n] for n in mapping.values())} {_ROWS}", file)
        while some := database.fetchmany(CHUNK_ROWS):
            yield Chunk(dict(zip(mapping, zip(*some, strict=True), strict=True)), {})

    return Table(str(path), mapping, chunks)


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
