"""Ids as text, and their rows in a model's embedding tables."""

import re
import reprlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Ints

Id = str | int | float | None
IdColumn = Sequence[Id] | NDArray[Any]

ID_FIELDS = ("taxi_id", "call_type", "caller_id", "stand_id", "day_type")
# How R, pandas, spreadsheets and databases write an empty cell.
MISSING_WORDS = frozenset(
    {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None", "\\N"}
)
UNKNOWN_ROW = 0
# Spaces, the NULs of fixed-width exports, and the unseen marks that come with copied text.
_PADDING = " \t\n\r\0\xa0\u2007\u202f\u200b\u200e\u200f\u2060\ufeff"
_WHOLE_NUMBER = re.compile(r"(?!\d{1,3}[.,]000$)(-?\d+)[.,]0+")  # "1,000" may be a thousand.


def id_text(value: object) -> str | None:
    """One spelling for each id: 7, 7.0, "7" and " 7.0" all give "7"."""
    if value is None:
        return None
    if type(value) is str and value.isdecimal():
        return value
    if type(value) is int and value.bit_length() > 4096:
        return hex(value)  # Python refuses to print so long a number in decimal.
    try:
        text = (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
    except RecursionError:
        return reprlib.repr(value)
    if text.isalnum():
        return None if text in MISSING_WORDS else text
    text = text.strip(_PADDING)
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return whole[1]
    return None if text in MISSING_WORDS else text


def id_key(value: object) -> str | None:
    """What a vocabulary stores. Call type "a" is call type "A"."""
    text = id_text(value)
    return text and text.upper()


class Vocabulary(dict[object, int]):
    """Known ids take rows 1, 2, 3 and so on. All others share UNKNOWN_ROW."""

    def __init__(self, known: Iterable[str]) -> None:
        for row, key in enumerate(known, start=1):
            self[key] = row
            # The usual spellings then need no tidying.
            if key.isdecimal() and len(key) < 20 and str(int(key)) == key:
                self[int(key)] = row
        self[None] = self[""] = UNKNOWN_ROW

    def row(self, value: object) -> int:
        return self.get(id_key(value), UNKNOWN_ROW)

    def rows(self, values: IdColumn) -> Ints:
        if isinstance(values, np.ndarray) and values.dtype != object:
            distinct, where = np.unique(values, return_inverse=True)
            return self.rows(distinct.tolist())[where]
        return np.fromiter(map(self.row, values), np.int64, len(values))
