"""The time left in a ride, given where it ends."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Floats
from .spec import RIDE_LOG_MEDIAN_LIMITS, RIDE_LOG_SCALE_LIMITS, RIDE_REACHES_KM, TIME_LEVELS

_EARLIEST_S = 1e-9  # Stands for 0 in a logarithm.
_LOG_ODDS = [math.log(level / (1 - level)) for level in TIME_LEVELS]


class LogLogistic(NamedTuple):
    """A time whose chance of being under t is 1 / (1 + (median_s / t) ** (1 / scale))."""

    median_s: Floats
    scale: Floats

    def quantile_s(self, level: float) -> Floats:
        seconds: Floats = self.median_s * (level / (1 - level)) ** self.scale
        return seconds

    def log_odds(self, seconds: Floats) -> Floats:
        """Of being over by then."""
        log_odds: Floats = np.log(np.maximum(seconds, _EARLIEST_S) / self.median_s) / self.scale
        return log_odds

    def hazard(self, seconds: Floats) -> Floats:
        """-log P(not over by then). Spelt out, as `np.logaddexp` is several times slower."""
        log_odds = self.log_odds(seconds)
        hazard: Floats = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
        return hazard


def ride_time(terms: Floats, last_km: Floats, ends_km: Floats) -> LogLogistic:
    """Float32 arrays of (cab, end), from each cab's `ride_terms` and its last position (cab, 2).

    `ends_km` is (end, 2) for ends that all the cabs share, or (cab, end, 2).
    """
    last_km, ends_km = (np.asarray(km, np.float32) for km in (last_km, ends_km))
    east_km, north_km = ends_km[..., 0] - last_km[:, :1], ends_km[..., 1] - last_km[:, 1:]
    columns = np.asarray(terms, np.float32).T[..., None]
    log_median, log_scale = _logs(columns, east_km, north_km, np.log, np.clip)
    return LogLogistic(np.exp(log_median), np.exp(log_scale))


def quantiles_to_s(terms: list[float], east_km: float, north_km: float) -> list[float]:
    """One cab's time to one place, at each of TIME_LEVELS."""
    log_median, log_scale = _logs(terms, east_km, north_km, math.log, _clip)
    scale = math.exp(log_scale)
    return [math.exp(log_median + scale * log_odds) for log_odds in _LOG_ODDS]


def _logs(
    terms: Any, east_km: Any, north_km: Any, log: Callable[..., Any], clip: Callable[..., Any]
) -> tuple[Any, Any]:
    """Of the median and the scale, for arrays or for plain numbers.

    Each reach tells places apart at about its own distance from the cab, both by how far off they
    are and by which way they lie.
    """
    distance_km = (east_km * east_km + north_km * north_km) ** 0.5
    log_median, log_scale, first = terms[0], terms[1], 2
    for reach_km in RIDE_REACHES_KM:
        far, spread, east, north = terms[first : (first := first + 4)]
        log_km = log(padded_km := distance_km + reach_km)
        log_median = log_median + far * log_km + (east * east_km + north * north_km) / padded_km
        log_scale = log_scale + spread * log_km
    return clip(log_median, *RIDE_LOG_MEDIAN_LIMITS), clip(log_scale, *RIDE_LOG_SCALE_LIMITS)


def _clip(value: float, least: float, most: float) -> float:
    return least if value < least else most if value > most else value
