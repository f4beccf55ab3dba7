"""A log's rows as columns of numbers, and the place where they wait until all have been read."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Ints
from ..core.ids import id_text

ROWS_IN_MEMORY = 2_000_000
NO_LABEL = 0
_PILES = 32

# `time`, `longitude`, `latitude`, `hired`, and whichever other fields the log has. Ids are codes.
Fixes = dict[str, NDArray[Any]]


def take(fixes: Fixes, rows: Ints) -> Fixes:
    return {name: column.take(rows, axis=0) for name, column in fixes.items()}


class Codes(dict[str | None, int]):
    """A number for each id. Each spelling is tidied once, however many rows have it."""

    def __init__(self) -> None:
        super().__init__({None: NO_LABEL})
        self.texts: list[str | None] = [None]

    def __missing__(self, spelling: str) -> int:
        text = id_text(str.replace(spelling, "\xa0", " ").replace("\u202f", " "))
        if text not in self:
            self[text] = len(self.texts)
            self.texts.append(text)
        return self.setdefault(spelling, self[text])

    def of(self, cells: Sequence[Any]) -> Ints:
        try:
            return np.fromiter(map(self.__getitem__, cells), np.int32, len(cells))
        except TypeError:  # Some are not text. A list of one id is that id, and an empty one none.
            alone = (next(iter(c), None) if type(c) is list and len(c) < 2 else c for c in cells)
            return self.of([cell if cell is None else str(cell) for cell in alone])

    def ranks(self, codes: Ints) -> Ints:
        """Small numbers in the order of the ids' text, which no shuffle of the rows changes."""
        present = np.flatnonzero(np.bincount(codes)).tolist()
        present.sort(key=lambda code: self.texts[code] or "")
        rank = np.zeros(max(present, default=0) + 1, dtype=np.min_scalar_type(len(present)))
        rank[present] = np.arange(len(present))
        return rank[codes]


class Piles(ExitStack):
    """Gives fixes back in piles that never part the rows of one id.

    A short log is one pile. DuckDB deals a long one into temporary Parquet files.
    """

    def __init__(self) -> None:
        super().__init__()
        self.rows = self._stored_rows = 0
        self._held: list[Fixes] = []
        self._database: Any = None

    def add(self, fixes: Fixes, key: str) -> None:
        self.rows += len(fixes[key])
        if self._held and self.rows - self._stored_rows > ROWS_IN_MEMORY:
            self._store(key)
        self._held.append(fixes)

    def by(self, key: str) -> Iterator[Fixes]:
        if not self._stored_rows:
            yield self._take_held()
            return
        self._store(key)
        for pile in sorted(Path(self._folder).iterdir()):
            rows = self._database.read_parquet(f"{pile}/*", union_by_name=True)
            columns = rows.fetchnumpy().items()
            yield {n: np.ma.filled(c, np.nan if c.dtype == float else 0) for n, c in columns}

    def _take_held(self) -> Fixes:
        parts, self._held, self._stored_rows = self._held, [], self.rows
        return {
            name: np.concatenate([p.get(name, np.zeros(len(p["time"]), np.int32)) for p in parts])
            for name in {name for part in parts for name in part}
        }

    def _store(self, key: str) -> None:
        if self._database is None:
            from .parquet_table import connection

            self._folder = self.enter_context(tempfile.TemporaryDirectory())
            self._database = self.enter_context(connection("a long log needs room in TMPDIR"))
        self._database.register("fixes", self._take_held())
        rows = f"SELECT *, {key} % {_PILES} AS pile FROM fixes"
        folder = self._folder.replace("'", "''")
        how = "FORMAT parquet, COMPRESSION uncompressed, PARTITION_BY pile, APPEND"
        self._database.execute(f"COPY ({rows}) TO '{folder}' ({how})").unregister("fixes")
