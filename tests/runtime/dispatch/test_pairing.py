from itertools import permutations

import numpy as np
import pytest

from runtime.dispatch.pairing import best_pairs


@pytest.mark.parametrize("seed", range(12))
def test_the_pairing_is_the_best_there_is(seed):
    random = np.random.default_rng(seed)
    # Rows that want the same columns are the hard case for an auction.
    gains = (random.normal(size=(5, 200)) * random.random() + random.normal(size=200)) * 10.0**seed
    rows, columns = best_pairs(gains)
    candidates = np.unique(np.argsort(gains)[:, -5:])
    choices = np.array(list(permutations(candidates, 5)))
    assert gains[rows, columns].sum() == pytest.approx(
        gains.clip(0)[range(5), choices].sum(1).max()
    )
    assert sorted(zip(*best_pairs(gains.T)[::-1], strict=True)) == [
        *zip(rows, columns, strict=True)
    ]


SHAPES = {
    "scattered": lambda random, shape: random.normal(300, 300, shape),
    "one crowd": lambda random, shape: random.uniform(0, 900, shape[1]) + np.zeros(shape),
    "a crowd of all ages": lambda random, shape: (
        random.uniform(0, 900, shape[1]) + random.uniform(0, 120_000, (shape[0], 1))
    ),
    "ties": lambda random, shape: 400 * random.integers(3, size=shape),
    "few allowed": lambda random, shape: (
        random.uniform(0, 900, shape) * (random.random(shape) < 0.03)
    ),
    "nothing to gain": lambda _, shape: np.zeros(shape),
}


@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (60, 60), (40, 150), (150, 40), (99, 100)])
@pytest.mark.parametrize("kind", SHAPES)
def test_the_pairing_is_within_its_bound_of_an_exact_solvers(kind, shape):
    exact = pytest.importorskip("scipy.optimize").linear_sum_assignment
    gains = SHAPES[kind](np.random.default_rng(0), shape).astype(np.float32)
    rows, columns = best_pairs(gains, within=0.5)
    assert len(set(rows)) == len(set(columns)) == len(rows)
    assert (gains[rows, columns] > 0).all()
    best = gains.clip(0)[exact(gains.clip(0), maximize=True)].sum(dtype=float)
    assert gains[rows, columns].sum(dtype=float) >= best - 0.5 * min(shape)
