"""The chance of ending in each place, and of doing so by a deadline.

Clusters cannot say that a cab is stopping just where it is, which is so at a tenth of all moments,
nor that it will end near by in a place that has no cluster. The time left can: who is free soon
has not gone far. So the chance of being free within a minute is put where the cab is. Where
clusters are few, the chance of being free soon that rides to them cannot explain is put close by.
"""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats, Ints
from ..engine.clusters import UNIT_PATCH, Clusters
from ..engine.model import Model
from ..engine.ride_time import LogLogistic
from .endings import Endings, even_levels, quantile_columns

_STOPPING_S, _AT_HAND_KM = 60.0, 0.5
_SOON_S, _CLOSE_BY_KM = 600.0, 0.7
_ENOUGH_CLUSTERS = 3.0  # With so many at hand, they know the places close by better.
# Where most rides are over soon anyway, a shortfall is two tails differing, and tells of no place.
_LEAST_ROOM = 0.5
_RIDE_LEVELS = even_levels(32)[0]
_MIDDLE_LOG_S, _LOG_STEPS = 7.0, 8 / 2 ** np.arange(12)  # Bisects from 0.1 ms to centuries.
_NO_CHANCE, _CERTAIN = 1e-12, 1 - 1e-12
_ALL = slice(None)


class Chances(NamedTuple):
    in_clusters: Floats  # (cab, cluster), for the clusters that were asked about.
    cabs: Ints  # The next three have a row for each point around a cab.
    points_km: Floats
    at_points: Floats


def chances(model: Model, endings: Endings, clusters: Ints, within_s: float | None) -> Chances:
    if model.takes_destinations:
        return _Split(model.clusters, endings).chances(clusters, within_s)
    nowhere = np.empty(0, np.int64), np.empty((0, 2)), np.empty(0)
    return Chances(endings.probabilities.take(clusters, axis=1), *nowhere)


class _Split:
    """Each cab's probability in three parts: stopping, close by, and in the clusters."""

    def __init__(self, clusters: Clusters, endings: Endings) -> None:
        self._clusters, self._endings = clusters, endings
        self._spots_km = endings.spots_km
        self._age_s = endings.age_s[:, None].astype(np.float32)

        at_hand = clusters.closeness(self._spots_km, _AT_HAND_KM)
        self._stopping = self._free_by(_STOPPING_S)
        self._soon = self._free_by(_SOON_S) - self._stopping
        self._shares = _shares_left(endings.probabilities, at_hand, self._stopping)

        lack = 1 - at_hand.sum(axis=1) / _ENOUGH_CLUSTERS
        remote = np.flatnonzero(lack > 0)
        self._close_by = np.zeros(len(lack))
        self._close_by[remote] = lack[remote] * self._unexplained(remote)

    def chances(self, clusters: Ints, within_s: float | None) -> Chances:
        stopping, close_by = self._stopping, self._close_by
        elsewhere = 1 - stopping - close_by
        in_clusters = self._shares.take(clusters, axis=1) * elsewhere[:, None].astype(np.float32)
        if within_s is not None:
            stopping = self._free_by(_STOPPING_S, within_s)
            close_by = close_by * _ratio(self._free_by(_SOON_S, within_s) - stopping, self._soon)
            due = _ratio(self._free_by(np.inf, within_s) - stopping - close_by, elsewhere)
            until_s = _time_for(due, self._usual_rides(_ALL), self._age_s)
            in_clusters *= _over(self._rides(_ALL, clusters), self._age_s, until_s)
        return Chances(in_clusters, *_as_points(self._spots_km, stopping, close_by))

    def _unexplained(self, cabs: Ints) -> Floats:
        """What must end close by, for these cabs to be free soon as often as the time left says."""
        age_s = self._age_s[cabs]
        reached = _over(self._usual_rides(cabs), age_s, np.maximum(age_s, _SOON_S)).mean(axis=1)
        shortfall = self._soon[cabs] - (1 - self._stopping[cabs]) * reached
        return _ratio(np.maximum(shortfall, 0), np.maximum(1 - reached, _LEAST_ROOM))

    def _free_by(self, since_fix_s: float, within_s: float = np.inf) -> Floats:
        """By the earlier of a time from the last fix and a time from now."""
        seconds = np.clip(since_fix_s - self._endings.age_s, 0, within_s)
        return self._endings.time_left.probability_within(seconds)

    def _usual_rides(self, cabs: Ints | slice) -> LogLogistic:
        """A few equally likely ones, which stand for all the clusters."""
        return self._rides(cabs, quantile_columns(self._shares[cabs], _RIDE_LEVELS))

    def _rides(self, cabs: Ints | slice, clusters: Ints) -> LogLogistic:
        ends_km = self._clusters.near_sides_km(self._spots_km[cabs], clusters)
        return self._endings.ride(cabs, ends_km)


def _shares_left(probabilities: Floats, at_hand: Floats, stopping: Floats) -> Floats:
    """Each cluster's share, once those at hand have given up the chance of stopping."""
    taken = _ratio(stopping, np.einsum("ij,ij->i", probabilities, at_hand)).clip(max=1)
    left = probabilities * (1 - taken[:, None].astype(np.float32) * at_hand)
    return _ratio(left, left.sum(axis=1, keepdims=True))


def _over(rides: LogLogistic, age_s: Floats, until_s: Floats) -> Floats:
    """The chance that each ride is over by `until_s`, given that it was not by `age_s`."""
    over: Floats = -np.expm1(rides.hazard(age_s) - rides.hazard(until_s))
    return over


def _time_for(share: Floats, rides: LogLogistic, age_s: Floats) -> Floats:
    """(cab, 1): the seconds since its last fix by which that share of each cab's rides is over.

    The rides say best which places are reached first, and the time left says best how soon. Reading
    the rides at this time, not at the deadline, makes the places add up to the time left's chance.
    """
    log_wait_s = np.full_like(age_s, _MIDDLE_LOG_S)
    so_far = rides.hazard(age_s)
    for step in _LOG_STEPS:
        # The share that is over would round to 1 while rare, far rides were still going.
        going = np.exp(so_far - rides.hazard(age_s + np.exp(log_wait_s))).mean(axis=1)
        log_wait_s[:, 0] += np.where((going > 1 - share) | (share >= _CERTAIN), step, -step)
    until_s: Floats = age_s + np.exp(log_wait_s)
    return until_s


def _as_points(spots_km: Floats, stopping: Floats, close_by: Floats) -> tuple[Ints, Floats, Floats]:
    """Each cab's own spot, and a round patch about it."""
    offsets_km = np.vstack([np.zeros(2), _CLOSE_BY_KM * UNIT_PATCH])
    at_points = np.column_stack([stopping, *[close_by / len(UNIT_PATCH)] * len(UNIT_PATCH)])
    cabs, points = np.nonzero(at_points > 0)
    return cabs, spots_km[cabs] + offsets_km[points], at_points[cabs, points]


def _ratio(part: Floats, whole: Floats) -> Floats:
    ratio: Floats = part / np.maximum(whole, _NO_CHANCE)
    return ratio
