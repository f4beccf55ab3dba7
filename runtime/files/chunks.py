"""The one column-wise form that every kind of file is turned into."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..core import status
from ..core.errors import InputError
from ..core.status import Problem

SAMPLE_ROWS = 10
CHUNK_ROWS = 2048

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
    problems: dict[int, Problem]

    @classmethod
    def of_rows(cls, rows: Sequence[Row], places: Mapping[str, int]) -> "Chunk":
        blank = [None] * (max(places.values()) + 1)
        whole = [blank if isinstance(row, str) else row for row in rows]
        return cls(
            {field: [row[place] for row in whole] for field, place in places.items()},
            {n: Problem(status.MALFORMED, r) for n, r in enumerate(rows) if isinstance(r, str)},
        )

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))


@dataclass
class Table:
    name: str
    mapping: dict[str, str]  # The column that holds each field.
    chunks: Callable[[], Iterator[Chunk]]
