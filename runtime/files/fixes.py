"""A log's rows as columns of numbers, and the place where they wait until all have been read."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Ints, Objects
from ..core.errors import InputError
from ..core.ids import id_text

ROWS_IN_MEMORY = 2_000_000
NO_LABEL = 0

# `time`, `longitude`, `latitude`, `hired`, and whichever other fields the log has. Ids are codes.
Fixes = dict[str, NDArray[Any]]


def take(fixes: Fixes, rows: Ints) -> Fixes:
    return {name: column[rows] for name, column in fixes.items()}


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

    def text_of(self, codes: Ints) -> Objects:
        return np.array([self.texts[code] for code in codes.tolist()], dtype=object)

    def ranks(self, codes: Ints) -> Ints:
        """Small numbers in the order of the ids' text, which no shuffle of the rows changes."""
        present = np.flatnonzero(np.bincount(codes)).tolist()
        present.sort(key=lambda code: self.texts[code] or "")
        rank = np.zeros(max(present, default=0) + 1, dtype=np.min_scalar_type(len(present)))
        rank[present] = np.arange(len(present))
        return rank[codes]


class Piles(ExitStack):
    """Gives fixes back in piles that never part the rows of one id.

    A short log is one pile. A long one waits in a temporary DuckDB.
    """

    def __init__(self) -> None:
        super().__init__()
        self._held: list[Fixes] = []
        self._held_rows = self.rows = 0
        self._database: Any = None

    def add(self, fixes: Fixes) -> None:
        self._held.append(fixes)
        self._held_rows += len(fixes["time"])
        self.rows += len(fixes["time"])
        if self.rows > ROWS_IN_MEMORY and self._held_rows > ROWS_IN_MEMORY // 4:
            self._store()

    def by(self, key: str, codes: Codes) -> Iterator[Fixes]:
        if self._database is None:
            yield self._take_held()
            return
        self._store()
        ids = self._database.sql(f"SELECT DISTINCT {key} FROM log").fetchnumpy()[key]
        for pile in np.array_split(
            ids[codes.ranks(ids).argsort()], 2 * self.rows // ROWS_IN_MEMORY
        ):
            self._database.register("pile", {"id": pile})
            fixes = self._database.sql(f"FROM log WHERE {key} IN (FROM pile)").fetchnumpy()
            yield {n: np.ma.filled(c, np.nan if c.dtype == float else 0) for n, c in fixes.items()}

    def _take_held(self) -> Fixes:
        parts, self._held, self._held_rows = self._held, [], 0
        return {
            name: np.concatenate([p.get(name, np.zeros(len(p["time"]), np.int32)) for p in parts])
            for name in {name for part in parts for name in part}
        }

    def _store(self) -> None:
        if self._database is None:
            self._database = self.enter_context(_temporary_database())
        if fixes := self._take_held():
            self._database.register("fixes", fixes)
            for name, kind, *_ in self._database.sql("DESCRIBE fixes").fetchall():
                self._database.execute(f"ALTER TABLE log ADD IF NOT EXISTS {name} {kind}")
            self._database.execute("INSERT INTO log BY NAME FROM fixes")


@contextmanager
def _temporary_database() -> Iterator[Any]:
    import duckdb

    settings: Any = {"threads": 1, "memory_limit": "256MB", "force_compression": "uncompressed"}
    try:
        with (
            tempfile.TemporaryDirectory() as folder,
            duckdb.connect(f"{folder}/db", config=settings) as db,
        ):
            yield db.execute("SET enable_progress_bar = false; CREATE TABLE log (time DOUBLE)")
    except duckdb.Error as error:
        raise InputError(
            f"a long log needs room: set TMPDIR to a folder with some; {error}"
        ) from None
