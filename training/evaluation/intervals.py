"""95% intervals that resample whole trips, since cases cut from one trip go wrong together."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from runtime.core.arrays import Floats, Ints

RESAMPLES = 1000


def mean_interval(values: Floats, groups: Ints) -> list[float]:
    groups = np.unique(groups, return_inverse=True)[1]
    sums, sizes = np.bincount(groups, values), np.bincount(groups)
    return _central([draws @ sums / (draws @ sizes) for draws in _draws(len(sizes))])


def paired(errors_km: Floats, old_errors_km: Floats, groups: Ints) -> dict[str, Any]:
    """The old model's mean error, and the difference from it. Below zero, the new is the better."""
    differences_km = errors_km - old_errors_km
    return {
        "mean_km": float(old_errors_km.mean()),
        "difference_km": float(differences_km.mean()),
        "difference_km_interval": mean_interval(differences_km, groups),
    }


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
