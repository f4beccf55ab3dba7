"""The value in one cell, however it was spelled."""

import gc
import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from ..core import status
from ..core.arrays import Floats
from ..core.ids import MISSING_WORDS, id_key
from ..core.status import BadTripError

# A spreadsheet saves TRUE and FALSE in its own language.
TRUE_WORDS = frozenset(
    {"1", "TRUE", "T", "YES", "Y", "WAHR", "VRAI", "VERDADEIRO", "VERDADERO", "VERO", "WAAR"}
)
FALSE_WORDS = frozenset({"0", "FALSE", "F", "NO", "N", "FALSCH", "FAUX", "FALSO", "ONWAAR"})
MAX_JSON_DEPTH = 100

_TOO_DEEP = "it is nested too deeply"
_NUMBERS = msgspec.json.Decoder(list[float])
_TUPLES_AS_LISTS = str.maketrans("()\N{MINUS SIGN}", "[]-")
_MISSING_NUMBER = re.compile(r"\b(nan|null|none|na)\b", re.IGNORECASE)


def is_missing(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.strip() in MISSING_WORDS
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def is_true(cell: object) -> bool:
    return id_key(cell) in TRUE_WORDS


def number(cell: Any) -> float:
    """NaN if the cell holds none. A comma is a decimal point: no field here runs to thousands."""
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        try:
            return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except (AttributeError, TypeError, ValueError):
            return math.nan


def numbers(cells: Sequence[Any]) -> Floats:
    """`number` of each cell. Plain ones are read together as a JSON list, which is quickest."""
    with suppress(TypeError, ValueError, msgspec.MsgspecError):
        if len(values := _NUMBERS.decode(f"[{','.join(cells)}]")) == len(cells):
            return np.fromiter(values, np.float64, len(cells))
    with suppress(TypeError, ValueError, OverflowError):
        return np.fromiter(map(float, cells), np.float64, len(cells))
    return np.fromiter(map(number, cells), np.float64, len(cells))


def json_value(text: str | bytes) -> Any:
    """Raises ValueError, also for a value too deep to print or to walk."""
    try:
        try:
            value = msgspec.json.decode(text)
        except (ValueError, msgspec.MsgspecError):  # Python's own reader also takes NaN.
            value = json.loads(text)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    level = [value] if len(text) > 2 * MAX_JSON_DEPTH else []
    for _ in range(MAX_JSON_DEPTH + 1):
        if not (level := gc.get_referents(*level)):  # The items of every list and object.
            return value
    raise ValueError(_TOO_DEEP)


def listed(cell: Any) -> Any:
    """A list from JSON or Python text. Parquet and JSON files hold real lists already."""
    if not isinstance(cell, str):
        return cell
    with suppress(ValueError):
        return None if is_missing(cell) else json_value(cell)
    try:
        return json_value(_MISSING_NUMBER.sub("NaN", cell.strip().translate(_TUPLES_AS_LISTS)))
    except ValueError:
        raise BadTripError(status.MALFORMED, f"not a JSON list: {cell[:30]!r}") from None
