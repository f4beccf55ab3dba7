"""Parquet and GeoParquet, through DuckDB. A struct's members are columns with dotted names."""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import duckdb

from ..core.errors import InputError
from .chunks import SAMPLE_ROWS, Chunk, NoHeaderError, Table, chunk_rows
from .columns import Matcher, field_named, plain

_ROWS = "read_parquet(?, hive_partitioning = false)"
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def parquet_table(path: Path, match: Matcher) -> Table:
    pattern = [glob.escape(str(path.resolve()))]
    database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    database.execute("SET enable_progress_bar = false")  # It would go to standard output.

    def select(expressions: list[str], limit: str = "") -> Any:
        return database.execute(f"SELECT {', '.join(expressions)} FROM {_ROWS} {limit}", pattern)

    try:
        columns = _columns(database, pattern)
        own = {field_named(name) or plain(name) for name in columns}
        # Spark and Hive move a column into the names of folders. The file's own comes first.
        for name, is_pair, value in (part.partition("=") for part in path.resolve().parent.parts):
            if is_pair and (field_named(name) or plain(name)) not in own:
                columns[name] = "NULL" if value == _HIVE_NULL else _quoted(unquote(value))
        first_rows = select([*columns.values()], f"LIMIT {SAMPLE_ROWS}").fetchall()
    except duckdb.Error as error:
        raise InputError(f"it is not a whole Parquet file: {error}") from None
    names = list(columns)
    places = match(names, [[row[place] for row in first_rows] for place in range(len(names))])
    if places is None:
        raise NoHeaderError(f"the columns are {names!r:.500}")
    mapping = {field: names[place] for field, place in places.items()}

    def chunks() -> Iterator[Chunk]:
        try:
            result = select([columns[name] for name in mapping.values()])
            while rows := result.fetchmany(chunk_rows(mapping)):
                yield Chunk(dict(zip(mapping, zip(*rows, strict=True), strict=True)), {})
        except duckdb.Error as error:
            raise InputError(f"it is damaged: {error}") from None

    return Table(str(path), mapping, chunks())


def _columns(database: duckdb.DuckDBPyConnection, pattern: list[str]) -> dict[str, str]:
    """The SQL that selects each column, by its name."""
    # Spark's INT96 times are in UTC, though their type does not say so.
    query = "SELECT DISTINCT path_in_schema FROM parquet_metadata(?) WHERE type = 'INT96'"
    in_utc = [
        f"{path}, ".replace(", ", ".") for (path,) in database.execute(query, pattern).fetchall()
    ]
    columns = {}

    def add(name: str, sql: str, kind: Any) -> None:
        if kind.id == "struct":
            for member, inner in kind.children:
                add(f"{name}.{member}", f"struct_extract({sql}, {_quoted(member)})", inner)
        elif "WITH TIME ZONE" in str(kind) or any(path.startswith(f"{name}.") for path in in_utc):
            columns[name] = _with_unix_times(sql, kind)
        else:
            columns[name] = sql

    schema = database.sql(f"FROM {_ROWS} LIMIT 0", params=pattern)
    for place, (name, kind) in enumerate(zip(schema.columns, schema.types, strict=True), start=1):
        add(name, f"#{place}", kind)
    return columns


def _with_unix_times(sql: str, kind: Any) -> str:
    """As a number, an instant needs no time zone library. Odd types are read as text."""
    if kind.id.startswith("timestamp"):
        return f"epoch({sql})"
    if kind.id == "list":
        return f"[{_with_unix_times('item', kind.children[0][1])} FOR item IN {sql}]"
    if kind.id == "struct":
        members = (
            f"{_quoted(name)}: {_with_unix_times(f'struct_extract({sql}, {_quoted(name)})', inner)}"
            for name, inner in kind.children
        )
        return f"{{{', '.join(members)}}}"
    return f"{sql}::VARCHAR" if "WITH TIME ZONE" in str(kind) else sql


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
