"""Let validation choose how long a run is, how strongly it is regularised and which ids it learns.

Each trial is a whole run, whose rate rises and falls again, because a long run stopped early is
worse than a short one. Trials grow threefold, so all those before the last cost half as much as it.
"""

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
from ..recipes import STRONGEST, Recipe, usual_strength
from . import run
from .checkpoint import FILE_NAME, Checkpoint
from .device import training_arithmetic
from .loop import Say, Trainer
from .validation import Validation

GROWTH = 3
FIRST_PREFIXES = 25_000
_FEW_TRIPS = 2_000
# Past the usual length for so many trips, go on only while the last step gained this share.
_WORTHWHILE_GAIN = 0.01
# How many standard errors a gain must be. Departing from what is usual takes more evidence.
_ANY, _LIKELY, _CLEAR = 0.0, 1.0, 2.0
# Errors beyond this many times the last position's count for less, or one wild trip would decide.
_TEMPERED_BEYOND = 3.0
_SHARE_OF_TIME_TO_CALIBRATE = 0.1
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


def settle(
    state: Checkpoint,
    data: Dataset,
    folder: Path | None,
    say: Say,
    device: torch.device,
    compiled: bool = False,
    deadline_s: float = math.inf,
) -> Checkpoint:
    """The best trial from the untrained `state`, for `run.finish` to go on with.

    `deadline_s` is when that should be done too, by time.monotonic.
    """
    if folder:
        state.save(folder)
    if teachers := state.recipe.teachers:
        # Trials come to 1.5 runs. Each teacher is one more, and adds a third to the student's.
        share = 1.5 / (2.5 + teachers * 4 / 3)
    else:
        share = 1 - _SHARE_OF_TIME_TO_CALIBRATE
    end_s = time.monotonic() + share * (deadline_s - time.monotonic())
    trials = Trials(state, data, folder, say, device, compiled, end_s)
    with training_arithmetic():
        best = Search(trials, state.recipe, len(data)).best()
    say(f"chosen: {best.plan}")
    chosen = trials.untrained(best.plan, state.recipe) if teachers else best.state
    if folder:
        chosen.save(folder)
        for trial_folder in folder.glob("trial-*"):
            shutil.rmtree(trial_folder)
    return chosen


class Search:
    """Start from what is usual for so many trips, and depart from it on clear evidence."""

    def __init__(self, trials: "Trials", recipe: Recipe, trips: int) -> None:
        self._trials, self._most = trials, recipe.max_prefixes
        # Strong regularisation lets a small fleet train for longer than the recipe alone could.
        least = FIRST_PREFIXES * (GROWTH if trips < _FEW_TRIPS else GROWTH**2)
        self._usual = max(recipe.usual_prefixes(trips), least)
        if not trials.is_timed:
            self._most = min(self._most, GROWTH * self._usual)
        # The 2015 recipes have no regularisation to vary.
        self._strongest = STRONGEST if recipe.id_dropout else 0
        self._best = trials.run(Plan(FIRST_PREFIXES, min(usual_strength(trips), self._strongest)))
        self._without = self._best.harmful_ids

    def best(self) -> Trial:
        if self._best.plan.strength:
            self._challenge(self._best.plan.prefixes, strength=0, needs=_CLEAR)
        self._lengthen()
        while FIRST_PREFIXES >= (prefixes := self._best.plan.prefixes) > FIRST_PREFIXES / 10:
            if not self._challenge(prefixes // GROWTH, needs=_CLEAR):
                break
        if self._best.harmful_ids:
            self._challenge(self._best.plan.prefixes)
        return self._best

    def _lengthen(self) -> None:
        while prefixes := self._next_length():
            before, without = self._best, self._without
            needs = _LIKELY if before.plan.prefixes >= self._usual else _ANY
            # A longer run that does no better may be learning trips by heart: hinder that.
            is_better = self._challenge(prefixes, needs=needs)
            if not is_better and self._without != without:
                is_better = self._challenge(prefixes, needs=needs)
            if not is_better and before.plan.strength < self._strongest:
                is_better = self._challenge(prefixes, before.plan.strength + 1, needs=needs)
            gain = 1 - self._best.costs.sum() / before.costs.sum()
            is_spent = prefixes >= self._usual and gain < _WORTHWHILE_GAIN
            if not is_better or (is_spent and not self._trials.is_timed):
                return

    def _next_length(self) -> int:
        """On the way to the usual length, or the longest that time allows; 0 for none."""
        done, affordable = self._best.plan.prefixes, self._trials.affordable_prefixes()
        goal = self._usual if 2 * done <= self._usual else min(GROWTH * done, self._most)
        if self._trials.is_timed and affordable < 3 * goal:
            goal = min(max(goal, GROWTH**2 * done), self._most)  # No longer trial would fit after.
        for steps_left, least_growth in ((2, 2.0), (1, 2.0), (0, 1.3)):
            cost = sum(GROWTH**-step for step in range(steps_left + 1))
            prefixes = int(min(goal, affordable / cost) / GROWTH**steps_left)
            if prefixes >= least_growth * done:
                return prefixes
        return 0

    def _challenge(
        self, prefixes: int, strength: int | None = None, *, needs: float = _ANY
    ) -> bool:
        """Run a trial, if there is time, and keep it if it beats the best."""
        if prefixes > self._trials.affordable_prefixes() * 1.05:
            return False
        strength = self._best.plan.strength if strength is None else strength
        trial = self._trials.run(Plan(prefixes, strength, self._without))
        self._without |= trial.harmful_ids
        if is_better := _beats(trial.costs, self._best.costs, needs=needs):
            self._best = trial
        return is_better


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
        self._count, self._prefixes_per_s = 0, math.inf
        self.is_timed = deadline_s < math.inf

    def affordable_prefixes(self) -> float:
        left_s = self._deadline_s - time.monotonic()
        return left_s * self._prefixes_per_s if left_s > 0 else 0

    def run(self, plan: Plan) -> Trial:
        self._count += 1
        folder = self._folder and self._folder / f"trial-{self._count}"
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
                if _beats(_costs(errors_km, validation), costs, needs=_CLEAR):
                    harmful.add(name)
        return frozenset(harmful)


def _costs(errors_km: Floats, validation: Validation) -> Floats:
    scale_km = max(_TEMPERED_BEYOND * validation.last_position_km.mean(), 1e-3)
    trips = np.unique(validation.sources, return_inverse=True)[1]
    return np.bincount(trips, np.log1p(errors_km / scale_km)).astype(np.float64)


def _beats(costs: Floats, rival_costs: Floats, *, needs: float) -> bool:
    gains = rival_costs - costs
    return bool(gains.mean() > needs * gains.std() / math.sqrt(len(gains)))
