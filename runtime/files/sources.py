"""Folders of files, and vehicles that are named by their files."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..core.errors import InputError
from .chunks import Chunk, Table

Source = str | Path

# Hidden files, the markers that Spark leaves, and a data set's papers.
_NOT_DATA = re.compile(
    r"[._]|~\$|(readme|licen[cs]e|thumbs\.db|desktop\.ini)\b|.*\.(md|pdf)$", re.I
)
_ENDINGS = re.compile(r"(\.[a-z]\w*)?(\.gz|\.zip)?$", re.IGNORECASE)


def is_folder(source: Source) -> bool:
    return source not in ("-", "") and Path(source).is_dir()


def files_in(folder: Source) -> list[Path]:
    """At any depth, in order of name."""
    return sorted(
        path
        for path in Path(folder).rglob("*")
        if path.is_file() and not any(map(_NOT_DATA.match, path.relative_to(folder).parts))
    )


def named_by_file(table: Table, source: Source) -> Table:
    """The table, with the file's name less its endings as every row's vehicle."""
    if source == "-":
        raise InputError("--taxi-from-filename needs a file or a folder")
    taxi_id = _ENDINGS.sub("", Path(source).name, count=1)

    def chunks() -> Iterator[Chunk]:
        for chunk in table.chunks():
            yield Chunk(chunk.columns | {"taxi_id": [taxi_id] * len(chunk)}, chunk.broken)

    return Table(table.name, table.mapping | {"taxi_id": "the file's name"}, chunks())
