"""One trial of the search: a whole run to a plan, and how it did on the validation trips."""

import math
import shutil
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from runtime.core.arrays import Floats
from runtime.core.clock import CALENDAR_FIELDS

from ..data.dataset import Dataset
from ..data.describe import without_inputs
from ..data.prefixes import Prefixes
from ..model.network import Network
from ..recipes import Recipe
from . import run
from .checkpoint import FILE_NAME, Checkpoint
from .loop import Say, Trainer
from .validation import Validation

# How many standard errors a gain must be. Departing from what is usual takes more evidence.
ANY, LIKELY, CLEAR = 0.0, 1.0, 2.0
# Errors beyond this many times the last position's count for less, or one wild trip would decide.
_TEMPERED_BEYOND = 3.0
_LONG_TRIAL_PREFIXES = (
    1_000_000  # A shorter one is not worth compiling, or reporting on as it goes.
)


@dataclass(frozen=True)
class Plan:
    prefixes: int
    strength: int
    without: frozenset[str] = frozenset()  # Ids that are not learnt.

    def __str__(self) -> str:
        words = f"{self.prefixes:,} prefixes, regularisation {self.strength}"
        return words + "".join(f", without {name}" for name in sorted(self.without))


@dataclass(frozen=True)
class Trial:
    plan: Plan
    state: Checkpoint
    costs: Floats  # The tempered errors of each validation trip, added up.
    harmful_ids: frozenset[str]  # Those that it does clearly better without.


class Trials:
    """Runs each plan in a folder of its own, so that a resumed search repeats none of them."""

    def __init__(
        self,
        origin: Checkpoint,
        data: Dataset,
        folder: Path | None,
        say: Say,
        device: torch.device,
        compiled: bool = False,
        deadline_s: float = math.inf,
    ) -> None:
        self._origin, self._data, self._folder, self._say = origin, data, folder, say
        self._device, self._compiled, self._deadline_s = device, compiled, deadline_s
        self._centres_km = origin.network.centres_km.detach().cpu().double().numpy()
        self._validations: dict[tuple[str, ...], Validation] = {}
        self._folders: list[Path] = []
        self._count, self._prefixes_per_s = 0, math.inf
        self.is_timed = deadline_s < math.inf

    def affordable_prefixes(self) -> float:
        left_s = self._deadline_s - time.monotonic()
        return left_s * self._prefixes_per_s if left_s > 0 else 0

    def run(self, plan: Plan) -> Trial:
        self._count += 1
        folder = self._folder and self._folder / f"trial-{self._count}"
        self._folders += [folder] if folder else []
        state = self.untrained(plan, self._origin.recipe.alone())
        if folder and (folder / FILE_NAME).exists():
            stored = Checkpoint.load(folder)
            # Its length may differ, since the time that was left chose it.
            if replace(stored.recipe, prefixes=plan.prefixes) == state.recipe:
                state = stored
        inputs = state.spec.info.inputs
        if inputs not in self._validations:
            self._validations[inputs] = Validation(self._data.validation, state.spec, self._device)
        validation = self._validations[inputs]
        self._train(state, validation, folder)

        errors_km = validation.errors_km(validation.run(state.network))
        plan = replace(plan, prefixes=state.recipe.prefixes or 0)
        self._say(f"trial {self._count}: {plan}: validation {errors_km.mean():.3f} km")
        costs = _costs(errors_km, validation)
        return Trial(plan, state, costs, self._harmful_ids(state, validation, costs))

    def untrained(self, plan: Plan, recipe: Recipe) -> Checkpoint:
        origin = self._origin
        inputs = tuple(name for name in recipe.inputs if name not in plan.without)
        recipe = replace(
            recipe.regularised(plan.strength),
            prefixes=plan.prefixes,
            inputs=inputs,
            keep_best=recipe.schedule == "constant",  # Any other ends on a low rate, at its best.
        )
        spec = replace(without_inputs(origin.spec, plan.without), learning_curve=[])
        if plan.without:
            network = run.new_network(self._data, spec, recipe, origin.seed, self._centres_km)
        else:
            network = Network(recipe, spec, origin.network.centres_km.detach())
            network.load_state_dict(origin.network.state_dict())
        return replace(origin, recipe=recipe, spec=spec, network=network, searching=False)

    def remove_folders(self) -> None:
        for folder in self._folders:
            shutil.rmtree(folder)

    def _train(self, state: Checkpoint, validation: Validation, folder: Path | None) -> None:
        is_long = (state.recipe.prefixes or 0) >= _LONG_TRIAL_PREFIXES

        def save() -> None:
            if folder:
                state.save(folder)

        prefixes = Prefixes(self._data, state.spec, state.recipe, self._centres_km, self._device)
        trainer = Trainer(state, prefixes, self._device, compiled=self._compiled and is_long)
        deadline_s = self._deadline_s if self._count > 1 else math.inf  # There must be one model.
        trainer.fit(validation, save, self._say if is_long else lambda _: None, deadline_s)
        self._prefixes_per_s = trainer.prefixes_per_s or self._prefixes_per_s

    def _harmful_ids(
        self, state: Checkpoint, validation: Validation, costs: Floats
    ) -> frozenset[str]:
        """An id with few trips for each value teaches the network those trips, and nothing more."""
        if self._origin.refreshed or not state.recipe.id_dropout:
            return frozenset()  # It cannot lose an input, or has never seen an unknown id.
        harmful = set()
        for column, name in enumerate(state.spec.info.inputs):
            if name not in CALENDAR_FIELDS:
                blind = validation.hiding(column)
                errors_km = blind.errors_km(blind.run(state.network))
                if beats(_costs(errors_km, validation), costs, needs=CLEAR):
                    harmful.add(name)
        return frozenset(harmful)


def _costs(errors_km: Floats, validation: Validation) -> Floats:
    scale_km = max(_TEMPERED_BEYOND * validation.last_position_km.mean(), 1e-3)
    trips = np.unique(validation.sources, return_inverse=True)[1]
    return np.bincount(trips, np.log1p(errors_km / scale_km)).astype(np.float64)


def beats(costs: Floats, rival_costs: Floats, *, needs: float) -> bool:
    gains = rival_costs - costs
    return bool(gains.mean() > needs * gains.std() / math.sqrt(len(gains)))
