"""The time left in a ride, given where it ends."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats
from .loop import ride
from .spec import SEEN_KM

_EARLIEST_S = 1e-9  # Stands for 0 in a logarithm.


class LogLogistic(NamedTuple):
    """A time whose chance of being under t is 1 / (1 + (median_s / t) ** (1 / scale))."""

    median_s: Floats
    scale: Floats

    def log_odds(self, seconds: Floats) -> Floats:
        """Of being over by then."""
        log_odds: Floats = np.log(np.maximum(seconds, _EARLIEST_S) / self.median_s) / self.scale
        return log_odds

    def hazard(self, seconds: Floats) -> Floats:
        """-log P(not over by then). Spelt out, as `np.logaddexp` is several times slower."""
        log_odds = self.log_odds(seconds)
        hazard: Floats = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
        return hazard


def ride_time(
    terms: Floats, last_km: Floats, ends_km: Floats, seen_km: float = SEEN_KM
) -> LogLogistic:
    """Float32 arrays of (cab, end), from each cab's `ride_terms` and its last position (cab, 2).

    `ends_km` is (end, 2) for ends that all the cabs share, or (cab, end, 2).
    """
    last_km, ends_km = (np.asarray(km, np.float32) for km in (last_km, ends_km))
    east_km, north_km = ends_km[..., 0] - last_km[:, :1], ends_km[..., 1] - last_km[:, 1:]
    columns = np.asarray(terms, np.float32).T[..., None]
    maths = np.exp, np.log, np.minimum, np.maximum
    return LogLogistic(*ride(columns, east_km, north_km, seen_km, maths)[:2])
