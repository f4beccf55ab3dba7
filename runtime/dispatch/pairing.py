"""The assignment problem, by Bertsekas's auction: which pairs together gain the most.

Each row bids for the column that leaves it most at the going prices. Rough prices come from a few
rounds with large steps, and later rounds refine them. That suits a plan. A job whose best cab no
other wants is settled by one bid, and a crowd of like jobs, an exact solver's worst case, shares
one set of prices. No bid keeps other threads waiting.
"""

import math

import numpy as np

from ..core.arrays import Floats, Ints

_EASY_BIDS = 6  # For each row. A problem that needs more has a bidding war.
_FIRST_STEP_SHARE, _STEP_RATIO = 1 / 6, 6
_ROUNDINGS = 8  # A smaller step might not move a price.
_UNPAIRED = -1


class _Side:
    """The rows or the columns. A pair's gain is split between its two members' `shares`."""

    def __init__(self, gains: Floats) -> None:
        self.gains = gains
        self.shares = np.zeros(len(gains), gains.dtype)
        self.partners = [_UNPAIRED] * len(gains)


def best_pairs(gains: Floats, within: float = 0) -> tuple[Ints, Ints]:
    """The pairs' rows and columns. Each is in at most one pair, and every pair gains over 0.

    The total falls short of the best by at most `within`, or the gains' rounding, for each row.
    """
    if gains.shape[0] > gains.shape[1]:
        return best_pairs(gains.T, within)[::-1]
    most = float(gains.max(initial=0))
    least_step = max(within, most * _ROUNDINGS * float(np.finfo(gains.dtype).eps))
    rows, columns = _Side(np.ascontiguousarray(gains)), _Side(gains.T)
    if not _bid(rows, columns, list(range(len(gains))), least_step, _EASY_BIDS * len(gains)):
        columns.gains = np.ascontiguousarray(columns.gains)
        rough_rounds = int(math.log(most * _FIRST_STEP_SHARE / least_step, _STEP_RATIO))
        for power in range(max(rough_rounds, 0), -1, -1):
            _round(rows, columns, least_step * _STEP_RATIO**power)
    partners = np.array(rows.partners, dtype=np.int64)
    paired = np.flatnonzero(partners != _UNPAIRED)
    return paired, partners[paired]


def _round(rows: _Side, columns: _Side, step: float) -> None:
    """Pair afresh, from the last round's prices."""
    for side in rows, columns:
        side.partners = [_UNPAIRED] * len(side.partners)
    _bid(rows, columns, list(range(len(rows.partners))), step)
    # A column that went unsold at its old price lowers it, by bidding for the rows in its turn.
    unsold = (np.array(columns.partners) == _UNPAIRED) & (columns.shares > 0)
    _bid(columns, rows, np.flatnonzero(unsold).tolist(), step)


def _bid(
    bidders: _Side, lots: _Side, queue: list[int], step: float, most: float = math.inf
) -> bool:
    """Until each in the queue has a lot or can afford none. False if `most` bids are too few."""
    prices, owners, margins = lots.shares, lots.partners, np.empty_like(lots.shares)
    while queue and (most := most - 1) >= 0:
        gains = bidders.gains[bidder := queue.pop()]
        lot = int(np.subtract(gains, prices, margins).argmax())
        margin, rival = margins.item(lot), owners[lot]
        if margin <= (0 if rival == _UNPAIRED else step):
            bidders.shares[bidder] = 0
            continue
        margins[lot] = 0  # Staying unpaired is a choice too.
        bidders.shares[bidder] = share = max(margins.item(margins.argmax()) - step, 0)
        prices[lot] = gains.item(lot) - share
        owners[lot], bidders.partners[bidder] = bidder, lot
        if rival != _UNPAIRED:
            bidders.partners[rival] = _UNPAIRED
            queue.append(rival)
    return not queue
