"""The days that a log covers, and those on which only a wrong clock put rows."""

import numpy as np

from ..core.arrays import Bools, Floats, Ints
from ..core.clock import LATEST_S

_DAY_S = 86_400
_DAYS = LATEST_S // _DAY_S + 1
_ERAS_APART_DAYS = 300
_FEW_ROWS, _SMALL_SHARE = 10, 0.01
_LONE_ROWS = 2


def days_of(times: Floats) -> Ints:
    return (times / _DAY_S).astype(np.int32)


class LogDays:
    def __init__(self) -> None:
        self._rows = np.zeros(_DAYS, np.int64)
        self._latest_s = np.zeros(_DAYS)
        # The two are equal on a day when just one cab reported.
        self._least_cab = np.full(_DAYS, np.iinfo(np.int32).max, np.int32)
        self._most_cab = np.zeros(_DAYS, np.int32)

    def add(self, times: Floats, cabs: Ints) -> None:
        days = days_of(times)
        np.add.at(self._rows, days, 1)
        np.maximum.at(self._latest_s, days, times)
        np.minimum.at(self._least_cab, days, cabs)
        np.maximum.at(self._most_cab, days, cabs)

    def strays(self) -> Bools:
        """For each day since 1970, whether its rows are misdated.

        They are if most of a year lies between them and a much larger part of the log, and they
        are few or all from one cab. So are a row or two, days after all the others.
        """
        is_stray = np.zeros(_DAYS, dtype=bool)
        eras = _stretches(np.flatnonzero(self._rows), _ERAS_APART_DAYS)
        main = max(eras, key=self._count)
        few = max(_FEW_ROWS, _SMALL_SHARE * self._count(main))
        for era in eras:
            is_one_clock = self._has_one_cab(era) and not self._has_one_cab(main)
            is_minor = 2 * self._count(era) <= self._count(main)
            is_stray[era] = is_minor and (self._count(era) <= few or is_one_clock)

        spells = _stretches(np.flatnonzero((self._rows > 0) & ~is_stray), 2)
        if max(map(self._count, spells)) > 2 * _LONE_ROWS:
            while self._count(spells[-1]) <= _LONE_ROWS:
                is_stray[spells.pop()] = True
        return is_stray

    def end_s(self, is_stray: Bools) -> float:
        return float(self._latest_s[~is_stray].max())

    def _count(self, days: Ints) -> int:
        return int(self._rows[days].sum())

    def _has_one_cab(self, days: Ints) -> bool:
        return bool(len(days) and self._least_cab[days].min() == self._most_cab[days].max())


def _stretches(days: Ints, apart: int) -> list[Ints]:
    return np.split(days, np.flatnonzero(np.diff(days) >= apart) + 1)
