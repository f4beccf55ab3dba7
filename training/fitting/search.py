"""Let validation choose how long a run is, how strongly it is regularised and which ids it learns.

Each trial is a whole run, whose rate rises and falls again, because a long run stopped early is
worse than a short one. Trials grow threefold, so all those before the last cost half as much as it.
"""

import math
import time
from pathlib import Path

import torch

from ..data.dataset import Dataset
from ..recipes import STRONGEST, Recipe, usual_strength
from .checkpoint import Checkpoint
from .device import training_arithmetic
from .loop import Say
from .trials import ANY, CLEAR, LIKELY, Plan, Trial, Trials, beats

GROWTH = 3
FIRST_PREFIXES = 25_000
_FEW_TRIPS = 2_000
# Past the usual length for so many trips, go on only while the last step gained this share.
_WORTHWHILE_GAIN = 0.01
_SHARE_OF_TIME_TO_CALIBRATE = 0.1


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
        # Trials come to 1.5 runs of the network alone. Taught, it costs two, and a teacher five.
        share = 1.5 / (3.5 + 5 * teachers)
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
        trials.remove_folders()
    return chosen


class Search:
    """Start from what is usual for so many trips, and depart from it on clear evidence."""

    def __init__(self, trials: Trials, recipe: Recipe, trips: int) -> None:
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
            self._challenge(self._best.plan.prefixes, strength=0, needs=CLEAR)
        self._lengthen()
        while FIRST_PREFIXES >= (prefixes := self._best.plan.prefixes) > FIRST_PREFIXES / 10:
            if not self._challenge(prefixes // GROWTH, needs=CLEAR):
                break
        if self._best.harmful_ids:
            self._challenge(self._best.plan.prefixes)
        return self._best

    def _lengthen(self) -> None:
        while prefixes := self._next_length():
            before, without = self._best, self._without
            needs = LIKELY if before.plan.prefixes >= self._usual else ANY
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

    def _challenge(self, prefixes: int, strength: int | None = None, *, needs: float = ANY) -> bool:
        """Run a trial, if there is time, and keep it if it beats the best."""
        if prefixes > self._trials.affordable_prefixes() * 1.05:
            return False
        strength = self._best.plan.strength if strength is None else strength
        trial = self._trials.run(Plan(prefixes, strength, self._without))
        self._without |= trial.harmful_ids
        if is_better := beats(trial.costs, self._best.costs, needs=needs):
            self._best = trial
        return is_better
