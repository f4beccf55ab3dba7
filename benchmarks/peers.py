"""What a user might pick instead: matching past trips, and gradient-boosted trees.

Both learn from the prefixes, ids and cleaned trips that the networks do, and choose their settings
on the same validation trips.
"""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import lightgbm
import numpy as np
import torch
from sklearn.neighbors import KDTree

from runtime.core.arrays import Floats, Ints
from runtime.engine.encoder import Encoder
from runtime.engine.screening import screen
from runtime.engine.spec import INPUTS, Spec
from training.data.cases import Cases, cut
from training.data.dataset import Dataset
from training.data.prefixes import Prefixes
from training.model.features import FIRST, LAST, Geometry
from training.recipes import DEFAULT


class Examples(NamedTuple):
    window_km: Floats
    elapsed_s: Floats
    ids: Ints
    destination_km: Floats
    remaining_s: Floats

    @property
    def last_km(self) -> Floats:
        return self.window_km[:, -2:]

    @property
    def move_km(self) -> Floats:
        return self.destination_km - self.last_km


def examples(data: Dataset, spec: Spec, cases: Cases, count: int) -> tuple[Examples, ...]:
    """For training, for validation and for the test."""

    def encoded(cases: Cases) -> Examples:
        trips, _, problems = screen(cases.trips, spec.info.area, spec.info.interval_s)
        rows = np.delete(np.arange(len(cases)), list(problems))
        window_km, elapsed_s, ids = map(Encoder(spec).encode(trips)[0].__getitem__, INPUTS)
        destination_km = spec.plane.to_km(cases.destinations[rows])
        return Examples(window_km, elapsed_s, ids, destination_km, cases.remaining_s[rows, None])

    torch.manual_seed(0)
    prefixes = Prefixes(
        data, spec, replace(DEFAULT, augment=False), np.zeros((1, 2)), torch.device("cpu")
    )
    training = Examples(*(column.numpy() for column in prefixes.draw(count)[:5]))
    return training, encoded(cut(data.validation, spec.info.interval_s)), encoded(cases)


def nearest_trips(
    training: Examples, validation: Examples, test: Examples
) -> tuple[Floats, Floats]:
    """The geometric median of the moves that followed the most similar prefixes."""

    def keys(of: Examples, start_weight: float, heading_weight: float) -> Floats:
        def at(slot: tuple[float, int]) -> Floats:
            return of.window_km.reshape(len(of.ids), -1, 2)[:, DEFAULT.slots.index(slot)]

        heading_km = at(LAST) - at((1.0, -4))
        return np.hstack([at(LAST), start_weight * at(FIRST), heading_weight * heading_km])

    def answer(neighbours: Ints) -> tuple[Floats, Floats]:
        moves_km = training.move_km[neighbours]
        median_km = moves_km.mean(axis=1, keepdims=True)
        for _ in range(15):  # Weiszfeld's iteration.
            weights = 1 / (np.linalg.norm(moves_km - median_km, axis=2, keepdims=True) + 0.02)
            median_km = (weights * moves_km).sum(1, keepdims=True) / weights.sum(1, keepdims=True)
        return median_km[:, 0], np.median(training.remaining_s[neighbours, 0], axis=1)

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
    geometry = Geometry(DEFAULT).eval()

    def features(of: Examples) -> Floats:
        # The default's legs, with plain coordinates where it has waves, which trees do not need.
        chunks = zip(*(torch.from_numpy(column).split(65_536) for column in of[:2]), strict=True)
        legs = torch.cat([torch.cat(geometry(*chunk)[:2], dim=1) for chunk in chunks])
        return np.hstack([of.ids, of.window_km[:, :2], of.last_km, legs.numpy()], dtype=np.float32)

    def targets(of: Examples) -> Floats:
        return np.hstack([of.move_km, of.remaining_s / 300]).T.copy()

    learnt = lightgbm.Dataset(features(training), categorical_feature=[0], free_raw_data=False)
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
    return test.last_km + np.column_stack(answers[:2]), np.maximum(answers[2] * 300, 0)


PEERS = {"nearest-trips": nearest_trips, "boosted-trees": boosted_trees}
