"""What the two focused heads share: one layer of controls, which also gives the radius and times.

The point with the least expected distance is a geometric median, and a weighted mean of the
clusters is dragged away from it by every far chance. So a head first focuses the weights on one
part of town. The cab's own path then moves that mean, to follow it where there is no cluster.
"""

import torch
from torch import Tensor, nn

from runtime.engine.spec import TIME_LEVELS

from ..recipes import Recipe
from .ride import ride_layer
from .slots import FIRST, LAST, selector

# The legs, each from a slot to the last fix, that the point may be moved along; and their units.
STRIDES = {FIRST: 0.3, (0.75, 0): 0.3, (1.0, -4): 1.0}
MAX_GATE = 1.3  # On the way from the cab to the mean.
# What a log of zero stands for: the radius, and a step in time.
UNIT_RADIUS_KM, UNIT_STEP_S = 2.0, 120.0
MAX_LOG = 9.0
SURENESS_LOGS = 1 + len(TIME_LEVELS)  # The last controls: the radius, and each step to a quantile.

Answers = tuple[Tensor, Tensor, Tensor, Tensor | None]  # Point, radius, times and ride terms.


class Focus(nn.Module):
    strides: Tensor
    rows: Tensor
    steps: Tensor
    origins: Tensor

    def __init__(
        self,
        width: int,
        recipe: Recipe,
        columns: tuple[int, ...],
        copies: tuple[int, ...],
        other_units: tuple[float, ...] = (),
    ) -> None:
        """`columns` counts each kind of control. The last kind are logs: first of `other_units`.

        A control that acts on both axes has two `copies`, which spares the graph a node.
        """
        super().__init__()
        last = selector(recipe.slots, LAST)
        strides = [unit * (last - selector(recipe.slots, slot)) for slot, unit in STRIDES.items()]
        self.register_buffer("strides", torch.cat(strides, dim=1))

        # origins + exp(logs) @ steps is the other sizes, the radius and the rising quantiles.
        self.slack_s = recipe.slack_s
        units = torch.tensor([*other_units, UNIT_RADIUS_KM])
        rising = UNIT_STEP_S * torch.ones(len(TIME_LEVELS), len(TIME_LEVELS)).triu()
        self.register_buffer("steps", torch.block_diag(units.diag(), rising))
        origins = torch.cat([0 * units, torch.full((len(TIME_LEVELS),), -self.slack_s)])
        self.register_buffer("origins", origins, persistent=False)

        self.controls = nn.Linear(width, sum(columns))
        with torch.no_grad():
            self.controls.weight.mul_(0.1)
            self.controls.bias.zero_()
        self.ride = ride_layer(width) if recipe.ride_time else None
        self._widths = [count * times for count, times in zip(columns, copies, strict=True)]
        copies_of_rows = torch.tensor(copies).repeat_interleave(torch.tensor(columns))
        self.register_buffer("rows", torch.arange(sum(columns)).repeat_interleave(copies_of_rows))

    def _controls(self, hidden: Tensor) -> tuple[list[Tensor], Tensor | None]:
        """Each kind of control, and the ride's terms, which share their matrix product."""
        weight, bias = self.controls.weight[self.rows], self.controls.bias[self.rows]
        if self.ride is None:
            return [*nn.functional.linear(hidden, weight, bias).split(self._widths, 1)], None
        weight, bias = torch.cat([weight, self.ride.weight]), torch.cat([bias, self.ride.bias])
        widths = [*self._widths, self.ride.out_features]
        *controls, ride_terms = nn.functional.linear(hidden, weight, bias).split(widths, 1)
        return controls, ride_terms

    def _sizes(self, logs: Tensor) -> tuple[Tensor, ...]:
        """The other sizes, the radius, and the quantiles of the time left."""
        sizes = torch.addmm(self.origins, logs.clamp(-MAX_LOG, MAX_LOG).exp(), self.steps)
        if self.slack_s and not self.training:
            sizes = sizes.relu()
        singles = len(self.origins) - len(TIME_LEVELS)
        parts: tuple[Tensor, ...] = sizes.split([1] * singles + [len(TIME_LEVELS)], dim=1)
        return parts

    # Calibration works on the logs, where a correction is a sum that folds into the weights.

    def sureness(self, hidden: Tensor) -> Tensor:
        """The log of the radius, and of each step in time."""
        logs: Tensor = self.controls(hidden)[:, -SURENESS_LOGS:]
        return logs

    def radius_and_times(self, sureness: Tensor) -> tuple[Tensor, Tensor]:
        """A time may be up to `slack_s` below zero."""
        sizes = sureness.clamp(-MAX_LOG, MAX_LOG).exp()
        times_s = UNIT_STEP_S * sizes[..., 1:].cumsum(-1) - self.slack_s
        return UNIT_RADIUS_KM * sizes[..., :1], times_s

    @torch.no_grad()
    def shift_sureness(self, weight: Tensor, bias: Tensor) -> None:
        """Add `hidden @ weight.T + bias` to `sureness`, and two rows more to the ride's logs."""
        weight, bias = weight.to(self.steps), bias.to(self.steps)
        self.controls.weight[-SURENESS_LOGS:] += weight[:-2]
        self.controls.bias[-SURENESS_LOGS:] += bias[:-2]
        if self.ride is not None:
            self.ride.weight[:2] += weight[-2:]
            self.ride.bias[:2] += bias[-2:]
