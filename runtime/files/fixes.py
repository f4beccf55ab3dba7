"""A log's rows as arrays, and the place where they wait until the whole log has been read."""

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO
from zlib import crc32

import numpy as np

from ..core.arrays import Bools, Floats, Ints
from ..core.errors import InputError
from .codes import Codes

ROWS_IN_MEMORY = 2_000_000
_PILES = 128


@dataclass
class Fixes:
    times: Floats
    points: Floats
    hired: Bools
    labels: dict[str, Ints]  # Codes, for just the fields that the log has.
    invalid_in: Ints  # The number of the file, if it marks the fix invalid, or else 0.
    destinations: Floats  # It has no columns unless destinations are read.

    def __len__(self) -> int:
        return len(self.times)

    def label(self, name: str) -> Ints:
        return self.labels[name] if name in self.labels else np.zeros(len(self), np.int32)

    def take(self, rows: Ints) -> "Fixes":
        return Fixes(
            self.times[rows],
            self.points.take(rows, axis=0),
            self.hired[rows],
            {name: codes[rows] for name, codes in self.labels.items()},
            self.invalid_in[rows],
            self.destinations.take(rows, axis=0),
        )

    @classmethod
    def joined(cls, parts: Sequence["Fixes"]) -> "Fixes":
        names = dict.fromkeys(name for part in parts for name in part.labels)
        return cls(
            np.concatenate([part.times for part in parts]),
            np.concatenate([part.points for part in parts]),
            np.concatenate([part.hired for part in parts]),
            {name: np.concatenate([part.label(name) for part in parts]) for name in names},
            np.concatenate([part.invalid_in for part in parts]),
            np.concatenate([part.destinations for part in parts]),
        )


class Piles:
    """Gives fixes back in piles that never part the rows of one id.

    A short log is one pile. A long one is dealt into many, which wait in a temporary file.
    """

    def __init__(self, codes: Codes, key: str) -> None:
        self._codes, self._key = codes, key
        self._held: list[Fixes] = []
        self._held_rows = 0
        self._pile_of_code = bytearray()
        self._file: IO[bytes] | None = None
        self._offsets: list[list[int]] = [[] for _ in range(_PILES)]

    def add(self, fixes: Fixes) -> None:
        self._held.append(fixes)
        self._held_rows += len(fixes)
        # Once the log is known to be long, small deals are quicker: they reuse their memory.
        if self._held_rows > (ROWS_IN_MEMORY if self._file is None else ROWS_IN_MEMORY // 8):
            self._deal()

    def __iter__(self) -> Iterator[Fixes]:
        if self._file is None:
            if self._held:
                yield self._take_held()
            return
        if self._held:
            self._deal()
        for offsets in filter(None, self._offsets):
            parts = []
            for offset in offsets:
                self._file.seek(offset)
                parts.append(pickle.load(self._file))  # The file has no name: only we wrote it.
            yield Fixes.joined(parts)

    def close(self) -> None:
        if self._file:
            with suppress(OSError):  # Whatever could not be written has been reported.
                self._file.close()

    def _take_held(self) -> Fixes:
        fixes = Fixes.joined(self._held)
        self._held, self._held_rows = [], 0
        return fixes

    def _deal(self) -> None:
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        new_texts = self._codes.texts[len(self._pile_of_code) :]
        self._pile_of_code.extend(crc32(ascii(text).encode()) % _PILES for text in new_texts)
        fixes = self._take_held()
        piles = np.array(self._pile_of_code)[fixes.label(self._key)]
        ends = np.bincount(piles, minlength=_PILES).cumsum()
        shares = np.split(piles.argsort(kind="stable"), ends[:-1])
        for offsets, rows in zip(self._offsets, shares, strict=True):
            if len(rows):
                offsets.append(self._file.tell())
                self._put(fixes.take(rows), self._file)

    @staticmethod
    def _put(fixes: Fixes, file: IO[bytes]) -> None:
        try:
            pickle.dump(fixes, file, pickle.HIGHEST_PROTOCOL)
            file.flush()
        except OSError as error:
            raise InputError(
                f"a long log waits in {tempfile.gettempdir()}, which says: {error.strerror}; "
                "set TMPDIR to a folder with room"
            ) from None
