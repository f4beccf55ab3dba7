"""How long an empty drive really takes: as long as a like stretch of some replayed trip did.

No model has a part in that, so no rule plans with the truth.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from runtime.core.arrays import Floats
from runtime.core.errors import InputError
from runtime.core.geo import Plane

from .days import Day

_LEGS_EACH, _MOST_LEGS = 6, 200_000
_SHORTEST_KM = 0.2
_DETOUR, _DETOUR_KM = 2.5, 0.5  # A longer way was an errand, which no empty cab runs.
_ODD_SHARE = 0.02  # The slowest legs waited for a customer, and the fastest have bad fixes.
_HALF_DAY_KM = 1.0  # A leg twelve hours off is as unlike as one that starts this far off.
_LIKEST = 8


class Traffic:
    def __init__(self, days: Sequence[Day], plane: Plane) -> None:
        self._plane, random = plane, np.random.default_rng(0)
        legs = np.concatenate([self._legs(day, random) for day in days])
        if not len(legs):
            raise InputError("no trip goes far enough to show how long a drive takes")
        legs = random.permutation(legs)[:_MOST_LEGS]
        traits, straight_km, taken_s = legs[:, :-2], legs[:, -2], legs[:, -1]
        # This stretches a leg's time to the drive's own length.
        logs = np.column_stack([np.log(straight_km), np.ones(len(legs))])
        self._exponent = np.linalg.lstsq(logs, np.log(taken_s), rcond=None)[0][0].clip(0.4, 1)
        paces = taken_s / straight_km**self._exponent
        low, high = np.quantile(paces, [_ODD_SHARE, 1 - _ODD_SHARE], method="nearest")
        is_usual = (low <= paces) & (paces <= high)
        self._tree, self._paces = KDTree(traits[is_usual]), paces[is_usual]

    def drives(
        self, origins: Floats, ends: Floats, now_s: float, luck: Floats
    ) -> tuple[Floats, Floats]:
        """The straight km and the seconds. `luck`, from 0 to 1, picks among the likest legs."""
        origins_km, ends_km = self._plane.to_km(origins), self._plane.to_km(ends)
        count = min(_LIKEST, len(self._paces))
        _, likest = self._tree.query(_traits(origins_km, ends_km, np.full(len(ends), now_s)), count)
        legs = np.reshape(likest, (-1, count))[np.arange(len(ends)), (luck * count).astype(int)]
        straight_km = np.linalg.norm(ends_km - origins_km, axis=1)
        return straight_km, self._paces[legs] * straight_km**self._exponent

    def _legs(self, day: Day, random: np.random.Generator) -> Floats:
        """From random fixes to the ends of their trips: rows of traits, km and seconds."""
        trips, points_km = day.trips, self._plane.to_km(day.trips.points)
        jobs = np.arange(len(day)).repeat(_LEGS_EACH)
        first, last = random.integers(trips.starts[jobs], trips.ends[jobs]), trips.ends[jobs] - 1
        driven_km = np.append(0, np.linalg.norm(np.diff(points_km, axis=0), axis=1).cumsum())
        straight_km = np.linalg.norm(points_km[last] - points_km[first], axis=1)
        is_direct = driven_km[last] - driven_km[first] <= _DETOUR * straight_km + _DETOUR_KM
        taken_s = day.ridden_s[last] - day.ridden_s[first]
        traits = _traits(
            points_km[first], points_km[last], day.requested_s[jobs] + day.ridden_s[first]
        )
        is_sound = is_direct & (straight_km >= _SHORTEST_KM) & (taken_s > 0)
        return np.column_stack([traits, straight_km, taken_s]).compress(is_sound, axis=0)


def _traits(origins_km: Floats, ends_km: Floats, times_s: Floats) -> Floats:
    dial = _HALF_DAY_KM / 2 * np.exp(2j * np.pi * times_s / 86_400)
    return np.column_stack([origins_km, ends_km, dial.real, dial.imag])
