"""95% intervals that resample whole trips, since cases cut from one trip go wrong together."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from runtime.core.arrays import Floats, Ints

RESAMPLES = 1000


def mean_interval(values: Floats, groups: Ints) -> list[float]:
    """For a paired comparison, pass the differences."""
    groups = np.unique(groups, return_inverse=True)[1]
    sums, sizes = np.bincount(groups, values), np.bincount(groups)
    return _central([draws @ sums / (draws @ sizes) for draws in _draws(len(sizes))])


def median_interval(values: Floats, groups: Ints) -> list[float]:
    order = values.argsort()
    values, groups = values[order], np.unique(groups, return_inverse=True)[1][order]
    ranks = (np.cumsum(draws[groups]) for draws in _draws(groups.max() + 1))
    return _central([values[rank.searchsorted(rank[-1] / 2)] for rank in ranks])


def _draws(groups: int) -> Iterator[Ints]:
    """How often each group appears in each resample."""
    random = np.random.default_rng(0)
    for _ in range(RESAMPLES):
        yield np.bincount(random.integers(groups, size=groups), minlength=groups)


def _central(estimates: ArrayLike) -> list[float]:
    return [
        float(bound) for bound in np.quantile(np.asarray(estimates, dtype=float), [0.025, 0.975])
    ]
