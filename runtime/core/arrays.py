"""Array types, what counts as a number, and the index arithmetic of rows that differ in length."""

from array import array
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Objects = NDArray[np.object_]

# numpy would turn each of these into a float.
_NO_NUMBERS = (str, bytes, np.complexfloating, np.datetime64, np.timedelta64, np.void, np.ndarray)


def as_float(value: Any) -> float:
    """Any real number, such as a database's Decimal. Text raises TypeError, whatever it spells."""
    if type(value) is float:
        return value
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if isinstance(value, _NO_NUMBERS):
        raise TypeError
    number: float = array("d", [value])[0]
    return number


def spans(starts: Ints, lengths: Ints) -> Ints:
    """Every range(start, start + length), end to end."""
    ends = np.cumsum(lengths)
    indices: Ints = np.repeat(starts - (ends - lengths), lengths) + np.arange(lengths.sum())
    return indices


def filled(count: int, value: object) -> Objects:
    """An array of references to one object. np.full would make a copy for each row."""
    column = np.empty(count, dtype=object)
    column.fill(value)
    return column
