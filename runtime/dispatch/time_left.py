"""A distribution of the time left, drawn through the model's quantiles."""

import numpy as np

from ..core.arrays import Floats
from ..engine.spec import TIME_LEVELS

# The cumulative hazard, -log P(still busy), at time zero and at each quantile.
_HAZARDS = -np.log1p(-np.array([0.0, *TIME_LEVELS]))
_SHORTEST_PIECE_S = 1e-6


class TimeLeft:
    """The chance of ending is constant between two quantiles, and the last piece runs on for ever.

    Every answer is given that the cab was still busy `age_s` after its last fix. Working in
    hazards keeps that exact however overdue the cab is.
    """

    def __init__(self, quantiles_s: Floats, age_s: Floats) -> None:
        edges_s = np.column_stack([np.zeros(len(age_s)), quantiles_s])
        edges_s += _SHORTEST_PIECE_S * np.arange(len(_HAZARDS))  # Quantiles may be equal.
        self._rates = np.diff(_HAZARDS) / np.diff(edges_s)
        edges_s[:, -1] = np.inf
        edges_s = np.maximum(edges_s - age_s[:, None], 0)
        self._starts_s, self._widths_s = edges_s[:, :-1], np.diff(edges_s)

    def probability_within(self, seconds: float | Floats) -> Floats:
        spent_s = np.clip(np.reshape(seconds, (-1, 1)) - self._starts_s, 0, self._widths_s)
        probability: Floats = -np.expm1(-(self._rates * spent_s).sum(axis=1))
        return probability

    def quantiles_s(self, levels: Floats) -> Floats:
        """(cab, level)"""
        seconds = np.zeros((len(levels), len(self._rates)))
        hazards_left = -np.log1p(-levels)[:, None] + seconds
        for rate, width_s in zip(self._rates.T, self._widths_s.T, strict=True):
            seconds += np.minimum(np.maximum(hazards_left, 0) / rate, width_s)
            hazards_left -= rate * width_s
        return seconds.T

    def mean_s(self) -> Floats:
        busy_at_end = np.exp(-np.cumsum(self._rates * self._widths_s, axis=1))
        ends_in_piece = -np.diff(busy_at_end, prepend=1.0)
        mean_s: Floats = (ends_in_piece / self._rates).sum(axis=1)
        return mean_s
