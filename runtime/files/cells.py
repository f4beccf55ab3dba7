"""The value in one cell, however it was spelled."""

import gc
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from ..core import status
from ..core.arrays import Floats
from ..core.ids import MISSING_WORDS
from ..core.status import BadTripError

MAX_JSON_DEPTH = 100
_NUMBERS = list[float | None]
_TUPLES_AS_LISTS = str.maketrans("()\N{MINUS SIGN}", "[]-")
_TEXT_OR_NO_NUMBER = re.compile(r'("(?:[^"\\]|\\.)*+"?)|-?\b(?:nan|none|na|null|infinity)\b', re.I)


def is_missing(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.strip() in MISSING_WORDS
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def number(cell: Any) -> float:
    """NaN if the cell holds none. A comma is a decimal point: no field here runs to thousands."""
    if isinstance(cell, str):
        cell = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def numbers(cells: Sequence[Any]) -> Floats:
    """`number` of each cell. msgspec is four times as quick, if all are plain."""
    with suppress(ValueError, msgspec.ValidationError):
        return np.fromiter(msgspec.convert(cells, _NUMBERS, strict=False), float, len(cells))
    return np.fromiter(map(number, cells), float, len(cells))


def json_value(text: str) -> Any:
    """Python's NaN and R's NA are null. Raises ValueError, also for a value too deep to print."""
    try:
        try:
            value = msgspec.json.decode(text)
        except msgspec.DecodeError:
            value = msgspec.json.decode(_TEXT_OR_NO_NUMBER.sub(lambda m: m[1] or "null", text))
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(error) from None
    level = [value] if len(text) > 2 * MAX_JSON_DEPTH else []
    for _ in range(MAX_JSON_DEPTH + 1):
        if not (level := gc.get_referents(*level)):  # The items of every list and object.
            return value
    raise ValueError("it is nested too deeply")


def listed(cell: Any) -> Any:
    """A list from JSON or Python text. Parquet and JSON files hold real lists already."""
    if is_missing(cell) or not isinstance(cell, str):
        return None if is_missing(cell) else cell
    with suppress(ValueError):
        if (value := json_value(cell.strip().translate(_TUPLES_AS_LISTS))) is not None:
            return value
    raise BadTripError(status.MALFORMED, f"not a JSON list, nor a geometry: {cell[:30]!r}")
