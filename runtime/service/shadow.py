"""A candidate model: scored on the same trips as the one that serves, and never served."""

from pathlib import Path

import numpy as np

from ..fleet.fleet import Fleet, outcomes_of
from ..fleet.outcomes import Outcome, learnt_until_s
from ..fleet.scores import LEAST_TRIPS, TOO_FEW_TRIPS, scored
from ..predictor import Predictor, model_of
from .replies import ShadowStats

_SPREADS = 1.96  # Of a 95% interval.


class Shadow:
    def __init__(self, path: Path, candidate: Predictor, fleet: Fleet) -> None:
        self.path, self.candidate, self._fleet = path, candidate, fleet
        # It may have learnt these from the archive. No trip that ends from now on can be there.
        until_s = learnt_until_s(model_of(candidate))
        self._seen = set(map(_key, outcomes_of(fleet, until_s))) if until_s else set()

    def against(self, serving: Predictor, now_s: float) -> ShadowStats:
        outcomes = [o for o in outcomes_of(self._fleet, now_s) if _key(o) not in self._seen]
        pairs = zip(
            *(scored(model_of(p), outcomes) for p in (self.candidate, serving)), strict=True
        )
        rows = [(a.weight_s, a.error_m, a.error_m - b.error_m) for a, b in pairs if a and b]
        stats = ShadowStats(self.candidate.info.id, TOO_FEW_TRIPS, len(rows))
        if len(rows) < 2:
            return stats
        weights, errors_m, gaps_m = np.array(rows).T
        weights /= weights.sum()
        stats.mean_error_m, stats.difference_m = float(weights @ errors_m), float(weights @ gaps_m)
        margin_m = _SPREADS * float(np.linalg.norm(weights * (gaps_m - stats.difference_m)))
        low_m, high_m = stats.difference_m - margin_m, stats.difference_m + margin_m
        stats.difference_low_m, stats.difference_high_m = low_m, high_m
        if len(rows) >= LEAST_TRIPS:
            stats.verdict = "better" if high_m < 0 else "worse" if low_m > 0 else "no_different"
        return stats


def _key(outcome: Outcome) -> int:
    """A hash, since this outlasts the day for which trips may be kept."""
    return hash((outcome.taxi_id, outcome.ride.start_s))
