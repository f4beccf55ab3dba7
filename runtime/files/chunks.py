"""The one column-wise form that every kind of file is turned into."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..core.errors import InputError

SAMPLE_ROWS = 10
MAX_CHUNK_CHARACTERS = 16_000_000

# A row's cells, or for a row that could not be split, what is wrong with it.
Row = Sequence[Any] | str


class NoHeaderError(InputError):
    """No line names the columns that are needed."""


class NoRowsError(InputError):
    """There is nothing in the file to use."""


@dataclass
class Chunk:
    """Some rows, as a list of cells for each field. A broken row has None in every field."""

    columns: dict[str, Sequence[Any]]
    broken: dict[int, str]

    @classmethod
    def of_rows(cls, rows: Sequence[Row], places: Mapping[str, int]) -> "Chunk":
        blank = [None] * (max(places.values()) + 1)
        columns = list(zip(*(blank if isinstance(row, str) else row for row in rows), strict=False))
        broken = {number: row for number, row in enumerate(rows) if isinstance(row, str)}
        return cls({field: columns[place] for field, place in places.items()}, broken)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))


@dataclass
class Table:
    name: str
    mapping: dict[str, str]  # The column that holds each field.
    stream: Iterator[Chunk]

    def chunks(self) -> Iterator[Chunk]:
        return self.stream


def chunk_rows(fields: Mapping[str, object]) -> int:
    return 1024 if "polyline" in fields else 4096
