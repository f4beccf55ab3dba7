"""The pickups to expect: what the model learnt, corrected by what the fleet has just seen."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats
from ..core.clock import time_zone
from ..engine.demand import Demand, flat_km
from ..engine.spec import Spec

MEMORY_S = 3600  # How far back a fleet's own pickups count.

_PRIOR_PICKUPS = 2  # So few that a model trained on a sample is put right within minutes.
_CROWD_WITHIN_S, _LEAST_CROWD_S, _CROWD_LASTS_S = 900, 300, 1800
_SQUARE_KM, _AROUND_KM = 0.5, 0.4
_STRAY_SHARE = 1e-3  # Of all pickups: a square can have this many, and be no place of its own.
_LEAST_CROWD, _MOST_CROWDS = 3, 16
_SURPRISE = 3  # Standard deviations.


class Expected(NamedTuple):
    """The demand's own places, and then the last `crowds` rows."""

    places_km: Floats
    pickups: Floats
    crowds: int


class Outlook:
    """`seen` has a row of time, longitude and latitude for each job of the last `watched_s`."""

    def __init__(
        self, demand: Demand, spec: Spec, now_s: float | None, seen: Floats, watched_s: float
    ) -> None:
        self.demand, self.spec = demand, spec
        self._zone, self.now_s = time_zone(spec.info.timezone), now_s
        self._level, self._crowds_km, self._crowds_per_s = 1.0, np.empty((0, 2)), np.empty(0)
        if now_s is not None and (watched_s := min(watched_s, MEMORY_S)) > 0:
            ages_s = now_s - seen[:, 0]
            counts = (ages_s >= 0) & (ages_s <= watched_s) & spec.info.area.holds(seen[:, 1:])
            self._correct(now_s, watched_s, ages_s[counts], spec.plane.to_km(seen[counts, 1:]))

    def within(self, span_s: float) -> Expected:
        usual = self._level * self.demand.pickups(self.now_s, span_s, self._zone)
        crowds = self._crowds_per_s * _CROWD_LASTS_S * -np.expm1(-span_s / _CROWD_LASTS_S)
        places_km = np.concatenate([self.demand.tables[0], self._crowds_km])
        return Expected(places_km, np.concatenate([usual, crowds]), len(crowds))

    def _correct(self, now_s: float, watched_s: float, ages_s: Floats, seen_km: Floats) -> None:
        """A crowd is a square that has lately had far more than its share. The rest set a level."""
        lately_s = min(watched_s, _CROWD_WITHIN_S)
        usual, usual_lately = (
            self.demand.pickups(now_s - span_s, span_s, self._zone)
            for span_s in (watched_s, lately_s)
        )
        self._level = (len(ages_s) + _PRIOR_PICKUPS) / (usual.sum() + _PRIOR_PICKUPS)

        square = np.unique(np.floor(seen_km / _SQUARE_KM) @ [1, 1j], return_inverse=True)[1]
        counts, counts_lately = np.bincount(square), np.bincount(square, ages_s <= lately_s)
        busy = np.flatnonzero(counts_lately >= _LEAST_CROWD)
        if not len(busy):
            return
        middles_km = np.column_stack([np.bincount(square, km) / counts for km in seen_km.T])[busy]
        is_around = flat_km(middles_km, self.demand.tables[0]) <= _AROUND_KM
        due = self._level * ((is_around + _STRAY_SHARE) @ usual_lately)
        extra = counts_lately[busy] - due
        crowds = np.flatnonzero(extra > _SURPRISE * np.sqrt(due + 0.5))
        crowds = crowds[np.argsort(-extra[crowds])[:_MOST_CROWDS]]

        self._crowds_km = middles_km[crowds]
        self._crowds_per_s = extra[crowds] / max(lately_s, _LEAST_CROWD_S)
        elsewhere = usual[~is_around[crowds].any(axis=0)].sum()
        others = len(ages_s) - counts[busy[crowds]].sum()
        self._level = (others + _PRIOR_PICKUPS) / (elsewhere + _PRIOR_PICKUPS)
