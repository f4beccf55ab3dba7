"""What a user might pick instead: matching past trips, and gradient-boosted trees.

Both learn from the partial trips, ids and weights that the networks do, and choose their settings
on the same validation trips. They run in a process of their own, which never loads PyTorch: on
macOS its OpenMP library and LightGBM's crash each other.
"""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from typing import NamedTuple

import numpy as np
from sklearn.neighbors import KDTree

from runtime.core.arrays import Floats, Ints
from training.recipes import DEFAULT

_STANDING_KM = 0.02  # A shorter leg is GPS noise, so its direction fades out.
_TIME_UNIT_S = 300  # Makes a time about as large as a distance in km.


class Examples(NamedTuple):
    window_km: Floats
    elapsed_s: Floats
    ids: Ints
    destination_km: Floats
    remaining_s: Floats
    weight: Floats  # Above 1 for a long trip, which is drawn less often than it is asked about.

    @property
    def path_km(self) -> Floats:
        """(example, position along the trace, east and north)"""
        return self.window_km.reshape(len(self.ids), -1, 2)

    @property
    def last_km(self) -> Floats:
        return self.path_km[:, -1]

    @property
    def move_km(self) -> Floats:
        return self.destination_km - self.last_km


def nearest_trips(
    training: Examples, validation: Examples, test: Examples
) -> tuple[Floats, Floats]:
    """The geometric median of the moves that followed the most similar partial trips."""
    all_moves_km = training.move_km

    def keys(of: Examples, start_weight: float, heading_weight: float) -> Floats:
        heading_km = of.last_km - of.path_km[:, DEFAULT.slots.index((1.0, -4))]
        return np.hstack([of.last_km, start_weight * of.path_km[:, 0], heading_weight * heading_km])

    def answer(neighbours: Ints) -> tuple[Floats, Floats]:
        moves_km, votes = all_moves_km[neighbours], training.weight[neighbours]
        median_km = moves_km.mean(axis=1, keepdims=True)
        for _ in range(15):  # Weiszfeld's iteration.
            pulls = (votes / (np.linalg.norm(moves_km - median_km, axis=2) + 0.02))[..., None]
            median_km = (pulls * moves_km).sum(1, keepdims=True) / pulls.sum(1, keepdims=True)
        times_s = training.remaining_s[neighbours, 0]
        return median_km[:, 0], np.quantile(times_s, 0.5, 1, weights=votes, method="inverted_cdf")

    errors_km, sample = {}, Examples._make(column[::5] for column in validation)
    for weights in product((0.25, 0.5), (0.5, 1.5)):
        neighbours = KDTree(keys(training, *weights)).query(keys(sample, *weights), 300)[1]
        for count in (30, 100, 300):
            misses_km = answer(neighbours[:, :count])[0] - sample.move_km
            errors_km[weights, count] = np.linalg.norm(misses_km, axis=1).mean()
    weights, count = min(errors_km, key=errors_km.__getitem__)
    move_km, remaining_s = answer(
        KDTree(keys(training, *weights)).query(keys(test, *weights), count)[1]
    )
    return test.last_km + move_km, remaining_s


def boosted_trees(
    training: Examples, validation: Examples, test: Examples
) -> tuple[Floats, Floats]:
    """LightGBM for the move east, the move north and the time left, each stopped on validation."""
    assert "torch" not in sys.modules
    import lightgbm

    def features(of: Examples) -> Floats:
        """The direction and length of each leg of the path, and of the line from it to the cab."""
        path_km = of.path_km
        legs_km = np.hstack(
            [np.diff(path_km, axis=1), path_km[:, -1:] - path_km[:, :-2], path_km[:, [0, -1]]]
        )
        lengths_km = np.hypot(np.linalg.norm(legs_km, axis=2), _STANDING_KM)
        directions = (legs_km / lengths_km[..., None]).reshape(len(path_km), -1)
        columns = [of.ids, path_km[:, 0], of.last_km, of.elapsed_s, directions, lengths_km]
        return np.hstack(columns, dtype=np.float32)

    def targets(of: Examples) -> Floats:
        return np.hstack([of.move_km, of.remaining_s / _TIME_UNIT_S]).T.copy()

    learnt = lightgbm.Dataset(
        features(training), weight=training.weight, categorical_feature=[0], free_raw_data=False
    )
    held = learnt.create_valid(features(validation))
    settings = {
        # Huber's loss is the absolute error beyond 500 m, and trains far faster than it.
        "objective": "huber",
        "alpha": 0.5,
        "metric": "l1",
        "learning_rate": 0.25,
        "num_leaves": 255,
        "min_data_in_leaf": 300,
        "feature_fraction": 0.5,
        "cat_smooth": 100,
        "cat_l2": 100,
        "verbosity": -1,
    }
    answers = []
    for target, held_target in zip(targets(training), targets(validation), strict=True):
        stop = lightgbm.early_stopping(30, verbose=False)
        learnt.set_label(target)
        held.set_label(held_target)
        trees = lightgbm.train(settings, learnt, 600, valid_sets=[held], callbacks=[stop])
        answers.append(np.asarray(trees.predict(features(test))))
    return test.last_km + np.column_stack(answers[:2]), np.maximum(answers[2] * _TIME_UNIT_S, 0)


PEERS = {"nearest-trips": nearest_trips, "boosted-trees": boosted_trees}


def in_own_process(name: str, *examples: Examples) -> tuple[Floats, Floats]:
    """A peer's points and times for the test examples."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(PEERS[name], *examples).result()
