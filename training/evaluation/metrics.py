"""The one set of metrics, behind both a run's validation figures and `training.evaluate`."""

from dataclasses import dataclass

import numpy as np

from runtime.core.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Outcomes:
    """What was said of each case, and what came true. NaN where either is not known."""

    errors_km: Floats
    staying_km: Floats  # The error of saying that the trip ends at the cab's last position.
    radius_km: Floats
    band_s: Floats  # The low, median and high time left, in a row for each case.
    remaining_s: Floats

    def figures(self) -> dict[str, float | None]:
        return {
            "cases": len(self.errors_km),
            "mean_km": float(self.errors_km.mean()),
            "median_km": float(np.median(self.errors_km)),
            "last_position_mean_km": float(self.staying_km.mean()),
            "last_position_median_km": float(np.median(self.staying_km)),
            "time_error_s": known_mean(np.abs(self.band_s[:, 1] - self.remaining_s)),
            **self.coverage(),
        }

    def coverage(self, rows: Bools | Ints | slice = slice(None)) -> dict[str, float | None]:
        return {
            "radius_coverage": known_mean(self.in_radius()[rows]),
            "time_coverage": known_mean(self.in_band()[rows]),
        }

    def in_radius(self) -> Floats:
        """1 where the trip ended within the radius, and 0 where it did not."""
        return np.heaviside(self.radius_km - self.errors_km, 1)

    def in_band(self) -> Floats:
        """1 where the time left lay between the low and the high one, and 0 where it did not."""
        low_s, _, high_s = self.band_s.T
        held: Floats = np.heaviside(
            np.minimum(self.remaining_s - low_s, high_s - self.remaining_s), 1
        )
        return held


def known_mean(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None


def tenths(values: Floats) -> list[Ints]:
    """The rows of the known values, from the smallest tenth to the largest."""
    ranked = np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
    return [rows for rows in np.array_split(ranked, 10) if len(rows)]
