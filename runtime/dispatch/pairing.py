"""The assignment problem: which pairs together gain the most."""

import numpy as np

from ..core.arrays import Floats, Ints

_SMALL_SIDE = 128  # Up to here, the whole problem is solved faster than a shortlist is made.


def best_pairs(gains: Floats) -> tuple[Ints, Ints]:
    """The pairs' rows and columns. Each is in at most one pair, and every pair gains over 0."""
    if gains.shape[0] > gains.shape[1]:
        return best_pairs(gains.T)[::-1]
    if not gains.size:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    if gains.shape[1] <= max(_SMALL_SIDE, 2 * len(gains)):
        return _solve(gains)

    # The solver pads its matrix to a square, so it is shown a few columns at a time: those that
    # are paired so far, and each row's best of the rest. If none of those helps, no other can.
    gains = np.ascontiguousarray(gains)
    columns, total = _take_turns(gains, np.empty(0, np.int64)), -np.inf
    while True:
        shown = np.concatenate([columns, _take_turns(gains, columns)])
        rows, chosen = _solve(gains[:, shown])
        is_settled = (chosen < len(columns)).all()
        columns, before, total = shown[chosen], total, gains[rows, shown[chosen]].sum(dtype=float)
        if is_settled or total <= before:
            return rows, columns


def _take_turns(gains: Floats, taken: Ints) -> Ints:
    """Each row in turn takes its best column that is still free."""
    bars = np.zeros(gains.shape[1], gains.dtype)
    bars[taken], columns = np.inf, []
    for row in gains:
        columns.append(best := (row - bars).argmax())
        bars[best] = np.inf
    return np.array(columns)


def _solve(gains: Floats) -> tuple[Ints, Ints]:
    import lap  # Here, so that a host that only predicts never loads it.

    gains = np.maximum(gains, 0, dtype=np.float64)
    # It takes a cost of a million for infinity.
    columns = lap.lapjv(gains / -(gains.max() or 1), extend_cost=True)[1]
    rows = np.flatnonzero((columns >= 0) & (gains[np.arange(len(gains)), columns] > 0))
    return rows, columns[rows]
