"""A distribution of the time left, drawn through the model's quantiles."""

import numpy as np

from ..core.arrays import Floats
from ..engine.spec import TIME_LEVELS

# The cumulative hazard, -log P(still busy), at time zero and at each quantile.
_HAZARDS = -np.log1p(-np.array([0.0, *TIME_LEVELS]))
_RISES = np.diff(_HAZARDS)[:, None]
_BEFORE = np.tri(len(_RISES), len(_RISES) - 1, -1)  # Sums the pieces before each.
_NUDGES_S = 1e-6 * np.arange(1, len(_HAZARDS))[:, None]  # Quantiles may be equal.


class TimeLeft:
    """The chance of ending is constant between two quantiles, and the last piece runs on for ever.

    Every answer is given that the cab was still busy `age_s` after its last fix. Working in
    hazards keeps that exact however overdue the cab is.
    """

    def __init__(self, quantiles_s: Floats, age_s: Floats) -> None:
        # Arrays are (piece, cab), so that numpy works along the cabs.
        edges_s = np.zeros((len(_HAZARDS), len(age_s)))
        edges_s[1:] = quantiles_s.T + _NUDGES_S
        self._rates = _RISES / (edges_s[1:] - edges_s[:-1])
        edges_s[-1] = np.inf
        edges_s = np.maximum(edges_s - age_s, 0)
        self._starts_s, self._widths_s = edges_s[:-1], edges_s[1:] - edges_s[:-1]

    def probability_within(self, seconds: float | Floats) -> Floats:
        spent_s = np.clip(np.ravel(seconds) - self._starts_s, 0, self._widths_s)
        probability: Floats = -np.expm1(-(self._rates * spent_s).sum(axis=0))
        return probability

    def quantiles_s(self, levels: Floats) -> Floats:
        """(cab, level)"""
        seconds = np.zeros((len(levels), self._rates.shape[1]))
        hazards_left = -np.log1p(-levels)[:, None] + seconds
        for rate, width_s in zip(self._rates, self._widths_s, strict=True):
            seconds += np.minimum(np.maximum(hazards_left, 0) / rate, width_s)
            hazards_left -= rate * width_s
        return seconds.T

    def mean_s(self) -> Floats:
        still_busy = np.exp(-_BEFORE @ (self._rates[:-1] * self._widths_s[:-1]))
        by_piece_s = still_busy / self._rates
        by_piece_s[:-1] -= still_busy[1:] / self._rates[:-1]
        mean_s: Floats = by_piece_s.sum(axis=0)
        return mean_s
