"""A share of the rare, hard trips, which is kept from training so that it can calibrate.

Long trips and those that leave town are too few among the validation trips to say how sure a
network should be of them, and it is too sure of those that it has learnt.
"""

import numpy as np

from runtime.core.arrays import Bools, Floats
from runtime.core.trips import Trips, concatenate
from runtime.engine.spec import Spec

from .dataset import Dataset

_LONG_QUANTILE, _FAR_QUANTILE = 0.97, 0.99


class Reserve:
    """A trip is hard if it lasts over `long_s`, or ever goes over `far_km` from the origin."""

    def __init__(self, data: Dataset, spec: Spec, share: float) -> None:
        def farthest_km(trips: Trips) -> Floats:
            distances_km = np.linalg.norm(spec.plane.to_km(trips.points), axis=1)
            return np.maximum.reduceat(distances_km, trips.starts) if len(trips) else distances_km

        self._data, self.share = data, share
        durations_s = data.column(lambda part: part.durations_s(spec.info.interval_s))
        reaches_km = data.column(farthest_km)
        self.long_s = max(float(np.quantile(durations_s, _LONG_QUANTILE)), 1.0)
        self.far_km = max(float(np.quantile(reaches_km, _FAR_QUANTILE)), 0.1)
        self.is_hard: Bools = self.beyond_usual(durations_s, reaches_km)
        # The lot is drawn from the trip's own fixes, so that a refresh keeps the same trips back.
        firsts = data.column(lambda part: part.points[part.starts])
        lots = (firsts + data.destinations()) @ (1_234_567.891, 7_654_321.987) % 1
        self.is_kept: Bools = self.is_hard & (lots < share)

    def beyond_usual(self, elapsed_s: Floats, distance_km: Floats) -> Bools:
        return (elapsed_s > self.long_s) | (distance_km > self.far_km)

    def trips(self) -> Trips:
        parts = self._data.training
        masks = np.split(self.is_kept, np.cumsum([len(part) for part in parts])[:-1])
        return concatenate([p.take(np.flatnonzero(m)) for p, m in zip(parts, masks, strict=True)])

    def emphasis(self) -> Floats:
        """How often to draw each training trip, so that hard ones stay as common as they were."""
        return np.where(self.is_kept, 0, np.where(self.is_hard, 1 / (1 - self.share), 1))
