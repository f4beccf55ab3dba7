"""Array types, and the index arithmetic of rows that differ in length."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Objects = NDArray[np.object_]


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
