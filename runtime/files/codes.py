"""Ids and flags as numbers. Each spelling is tidied once, however many rows have it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.arrays import Ints, Objects
from ..core.ids import id_key, id_text

NO_LABEL = 0
_NO_BREAK_SPACES = str.maketrans("\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}", "  ")


class Codes(dict[str | None, int]):
    """A number for each id, under every spelling seen."""

    def __init__(self) -> None:
        super().__init__({None: NO_LABEL})
        self.texts: list[str | None] = [None]

    def __missing__(self, spelling: str) -> int:
        text = id_text(str.translate(spelling, _NO_BREAK_SPACES))
        if text not in self:
            self[text] = len(self.texts)
            self.texts.append(text)
        return self.setdefault(spelling, self[text])

    def of(self, cells: Sequence[Any]) -> Ints:
        return _looked_up(self, cells, np.int32)

    def text_of(self, codes: Ints) -> Objects:
        return np.array([self.texts[code] for code in codes.tolist()], dtype=object)

    def ranks(self, codes: Ints) -> Ints:
        """Small numbers in the order of the ids' text, which no shuffle of the rows changes."""
        present = np.flatnonzero(np.bincount(codes)).tolist()
        present.sort(key=lambda code: self.texts[code] or "")
        rank = np.zeros(max(present, default=0) + 1, dtype=np.min_scalar_type(len(present)))
        rank[present] = np.arange(len(present))
        return rank[codes]


class Flags(dict[str | None, int]):
    """What each spelling of a flag means."""

    FALSE, TRUE, BLANK, UNKNOWN = range(4)

    def __init__(self, meanings: Mapping[Any, bool]) -> None:
        super().__init__({None: self.BLANK})
        self._meanings = meanings

    def __missing__(self, spelling: str) -> int:
        key = id_key(str.strip(spelling))
        meaning = self._meanings.get(key, self.UNKNOWN) if key else self.BLANK
        return meaning if meaning == self.UNKNOWN else self.setdefault(spelling, meaning)

    def of(self, cells: Sequence[Any]) -> Ints:
        return _looked_up(self, cells, np.int8)


def _looked_up(table: Mapping[str | None, int], cells: Sequence[Any], kind: type) -> Ints:
    """`table` learns new texts as they come, and raises TypeError for a cell that is not text."""
    try:
        return np.fromiter(map(table.__getitem__, cells), kind, len(cells))
    except TypeError:
        return _looked_up(table, list(map(_text, cells)), kind)


def _text(cell: Any) -> str | None:
    """A list of one id is that id, and an empty list is none."""
    if isinstance(cell, list) and len(cell) < 2:
        cell = cell[0] if cell else None
    return None if cell is None else str(cell)
