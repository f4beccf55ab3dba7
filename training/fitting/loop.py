"""The one training loop."""

import copy
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from tqdm import tqdm

from runtime.core.errors import InputError

from ..data.batch import Batch
from ..data.prefixes import Prefixes
from ..model.losses import Loss
from ..model.network import Network
from .checkpoint import Checkpoint
from .device import in_bfloat16_where_faster
from .optimisers import Optimiser, rate_at
from .validation import Validation

# Prefixes are cut for this many steps at once, from a seed that depends only on the step. A
# resumed run therefore draws what an unbroken one would.
BLOCK_STEPS = 16
CURVE_POINTS = 20
SAVE_EVERY_S = 60.0

Say = Callable[[str], None]


class DivergedError(InputError):
    """The loss is no longer a number."""


class Trainer:
    def __init__(
        self,
        state: Checkpoint,
        prefixes: Prefixes,
        device: torch.device,
        teachers: Sequence[Network] = (),
        *,
        compiled: bool = False,
    ) -> None:
        self._state, self._prefixes, self._device = state, prefixes, device
        self._recipe, self._network = state.recipe, state.network.to(device)
        assert self._recipe.prefixes is not None
        self.steps = math.ceil(self._recipe.prefixes / self._recipe.batch_size)
        self.prefixes_per_s: float | None = None  # Known once `fit` has taken some steps.
        self._optimiser = Optimiser(self._network, self._recipe)
        if state.optimiser_state:
            self._optimiser.load_state_dict(state.optimiser_state)
        self._teachers = teachers
        loss = Loss(self._recipe, state.spec.origin[1]).to(device)

        def loss_of(batch: Batch, teacher: Network | None) -> Tensor:
            inputs = batch.window_km, batch.elapsed_s, batch.ids
            with torch.no_grad():
                lesson = teacher(*inputs) if teacher else None
            value: Tensor = loss(self._network(*inputs), batch, lesson)
            return value

        if compiled:  # It gives up after a few networks, unless it forgets the earlier ones.
            torch.compiler.reset()
        # On a GPU this mode replays CUDA graphs, which saves launching hundreds of tiny kernels.
        self._loss_of: Callable[[Batch, Network | None], Tensor] = (
            torch.compile(loss_of, mode="reduce-overhead") if compiled else loss_of
        )

    def train_block(self) -> Tensor:
        """Take the next few steps. Their mean loss stays on the device."""
        state, size, teachers = self._state, self._recipe.batch_size, self._teachers
        count = min(BLOCK_STEPS, self.steps - state.step)
        torch.manual_seed(state.seed * 1_000_003 + state.step)
        self._network.train()
        total = torch.zeros((), device=self._device)
        batches = zip(
            *(part.split(size) for part in self._prefixes.draw(count * size)), strict=True
        )
        with in_bfloat16_where_faster([self._network, *teachers], self._device):
            for columns in batches:
                # Taking turns, they teach their average for the price of one.
                teacher = teachers[state.step % len(teachers)] if teachers else None
                loss = self._loss_of(Batch(*columns), teacher)
                torch.autograd.backward(loss)
                self._optimiser.step(rate_at(self._recipe, (state.step + 0.5) / self.steps))
                total += loss.detach()
                state.step += 1
        return total / count

    def fit(
        self,
        validation: Validation,
        save: Callable[[], None],
        say: Say,
        deadline_s: float = math.inf,
    ) -> None:
        """Train to the end, which is brought forward if it would come after `deadline_s`."""
        state, size = self._state, self._recipe.batch_size
        began_s = saved_s = time.monotonic()
        began_step = state.step
        with tqdm(
            total=self.steps * size,
            initial=state.step * size,
            unit=" prefixes",
            unit_scale=True,
            disable=None,
            leave=False,
        ) as bar:
            while (first := state.step) < self.steps:
                loss = self.train_block()
                bar.update((state.step - first) * size)
                steps_per_s = (state.step - began_step) / max(time.monotonic() - began_s, 1e-3)
                self.prefixes_per_s = steps_per_s * size
                # A slow start says little about the pace.
                if time.monotonic() - began_s > (deadline_s - began_s) / 3:
                    self._end_within(steps_per_s * (deadline_s - time.monotonic()))
                is_on_curve = state.step == self.steps or (
                    state.step * CURVE_POINTS // self.steps > first * CURVE_POINTS // self.steps
                )
                if not is_on_curve and time.monotonic() - saved_s < SAVE_EVERY_S:
                    continue
                self._require_finite(loss)
                if is_on_curve:
                    bar.clear()
                    say(self._mark_curve(float(loss), validation.mean_km(self._network)))
                state.optimiser_state = self._optimiser.state_dict()
                save()
                saved_s = time.monotonic()
        if state.best_weights:
            self._network.load_state_dict(state.best_weights)
        state.optimiser_state = state.best_weights = None

    def _end_within(self, steps_left: float) -> None:
        """The rate follows the share of the run that is done, so it still falls to zero."""
        self.steps = min(self.steps, self._state.step + max(int(steps_left), 0))
        prefixes = self.steps * self._recipe.batch_size
        self._state.recipe = self._recipe = replace(self._recipe, prefixes=prefixes)

    def _mark_curve(self, loss: float, error_km: float) -> str:
        state, curve = self._state, self._state.spec.learning_curve
        if self._recipe.keep_best and all(error_km < earlier_km for *_, earlier_km in curve):
            state.best_weights = copy.deepcopy(self._network.state_dict())
        curve.append([state.step * self._recipe.batch_size, round(loss, 4), round(error_km, 4)])
        return f"{state.step / self.steps:4.0%}  loss {loss:.3f}  validation {error_km:.3f} km"

    def _require_finite(self, loss: Tensor) -> None:
        if not all(values.isfinite().all() for values in (loss, *self._network.parameters())):
            raise DivergedError(
                f"the loss went to NaN by step {self._state.step:,}: train again in a new folder "
                f"with a lower rate, such as --rate {self._recipe.rate / 10:g}"
            )
