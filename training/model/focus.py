"""The head that turns the clusters' probabilities into a point, a radius and the time left."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from runtime.engine.spec import TIME_LEVELS

from ..recipes import Recipe
from .features import FIRST, LAST, selector
from .ride import ride_layer

# The legs, each from a slot to the last fix, that the point may be moved along; and their units.
STRIDES = {FIRST: 0.3, (0.75, 0): 0.3, (1.0, -4): 1.0}
# What a log of zero stands for: the focus's squared width, the radius, and a step in time.
UNIT_WIDTH_KM2, UNIT_RADIUS_KM, UNIT_STEP_S = 3.0, 2.0, 120.0
MAX_LOG = 9.0
MAX_GATE = 1.3
MIN_WIDTH_KM2 = 0.02
# Widens the focus far from the origin, by more than float32 loses in the expanded square.
WIDENING = 0.001


class Controls(NamedTuple):
    """The columns of the head's one layer, in order."""

    gates: Tensor  # Before a sigmoid: the pull of the mean on the focus, and the point's gate.
    strides: Tensor
    aim_km: Tensor
    offset_km: Tensor
    logs: Tensor  # The focus's width, the radius, then each step up to the next quantile.


_LOGS = 2 + len(TIME_LEVELS)
COLUMNS = (2, len(STRIDES), 2, 2, _LOGS)
_SURENESS = slice(1 - _LOGS, None)  # The last rows: every log but the width's.


class Focus(nn.Module):
    """The point with the least expected distance is a geometric median, and a weighted mean is
    dragged away from it by every far chance. So the mean is taken twice: the second time, each
    cluster is discounted by its squared distance from a focus that the first mean suggests. The
    cab's own path then moves the result, which lets it follow a cab to where there is no cluster.

    formulas.focused_point says the same in plain arithmetic.
    """

    last: Tensor
    strides: Tensor
    rows: Tensor
    pair_sums: Tensor
    steps: Tensor
    origins: Tensor

    def __init__(self, width: int, recipe: Recipe) -> None:
        super().__init__()
        last = selector(recipe.slots, LAST)
        self.register_buffer("last", last, persistent=False)
        strides = [unit * (last - selector(recipe.slots, slot)) for slot, unit in STRIDES.items()]
        self.register_buffer("strides", torch.cat(strides, dim=1))
        self.register_buffer("pair_sums", torch.eye(2).repeat(len(strides), 1))

        # origins + exp(logs) @ steps is the width, the radius and the rising quantiles.
        self.slack_s = recipe.slack_s
        rising = UNIT_STEP_S * torch.ones(len(TIME_LEVELS), len(TIME_LEVELS)).triu()
        units = torch.diag(torch.tensor([UNIT_WIDTH_KM2, UNIT_RADIUS_KM]))
        self.register_buffer("steps", torch.block_diag(units, rising))
        origins = torch.tensor([0.0, 0.0, *[-self.slack_s] * len(TIME_LEVELS)])
        self.register_buffer("origins", origins, persistent=False)

        self.controls = nn.Linear(width, sum(COLUMNS))
        with torch.no_grad():
            self.controls.weight.mul_(0.1)
            self.controls.bias.zero_()[1] = 1.0  # The gate starts near 1.
        self.ride = ride_layer(width) if recipe.ride_time else None
        # A gate or a stride acts on both axes. Computing it twice spares the graph a node.
        copies = torch.tensor([2, 2, 1, 1, 1])
        self._sizes = (torch.tensor(COLUMNS) * copies).tolist()
        copies_of_rows = copies.repeat_interleave(torch.tensor(COLUMNS))
        self.register_buffer("rows", torch.arange(sum(COLUMNS)).repeat_interleave(copies_of_rows))

    def forward(
        self, hidden: Tensor, window_km: Tensor, probabilities: Tensor, centres_km: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
        """The point, the radius, the quantiles of the time left, and the ride time's terms."""
        controls, ride_terms = self._controls(hidden)
        pull, gate = controls.gates.sigmoid().split(2, dim=1)
        sizes = torch.addmm(self.origins, controls.logs.clamp(-MAX_LOG, MAX_LOG).exp(), self.steps)
        if self.slack_s and not self.training:
            sizes = sizes.relu()
        width_km2, radius_km, remaining_s = sizes.split([1, 1, len(TIME_LEVELS)], dim=1)

        last_km = window_km @ self.last
        to_mean_km = torch.addmm(last_km, probabilities, centres_km, beta=-1)
        focus_km = last_km + controls.aim_km + pull * to_mean_km
        mean_km = self._focused_mean(probabilities, centres_km, focus_km, width_km2)

        along_path_km = controls.strides * (window_km @ self.strides)
        offset_km = torch.addmm(controls.offset_km, along_path_km, self.pair_sums)
        point_km = last_km + offset_km + MAX_GATE * gate * (mean_km - last_km)
        return point_km, radius_km, remaining_s, ride_terms

    def _controls(self, hidden: Tensor) -> tuple[Controls, Tensor | None]:
        """The ride's terms share the controls' matrix product, so they add no node."""
        weight, bias = self.controls.weight[self.rows], self.controls.bias[self.rows]
        if self.ride is None:
            return Controls(*nn.functional.linear(hidden, weight, bias).split(self._sizes, 1)), None
        weight, bias = torch.cat([weight, self.ride.weight]), torch.cat([bias, self.ride.bias])
        sizes = [*self._sizes, self.ride.out_features]
        *controls, ride_terms = nn.functional.linear(hidden, weight, bias).split(sizes, 1)
        return Controls(*controls), ride_terms

    def _focused_mean(
        self, probabilities: Tensor, centres_km: Tensor, focus_km: Tensor, width_km2: Tensor
    ) -> Tensor:
        # |centre - focus|² + width, expanded so that it is one matrix product.
        ones = torch.ones_like(centres_km[:, :1])
        distances_km2 = nn.functional.linear(
            torch.cat([focus_km, focus_km * focus_km, width_km2], dim=1),
            torch.cat([-2 * centres_km, (1 + WIDENING) * ones.repeat(1, 2), ones], dim=1),
            (centres_km * centres_km).sum(dim=1) + MIN_WIDTH_KM2,
        )
        # The same number, but in training the product has much the cheaper gradient.
        discounted = (
            probabilities * distances_km2.reciprocal()
            if self.training
            else probabilities / distances_km2
        )
        sums = discounted @ torch.cat([centres_km, ones], dim=1)
        weighted_km, total = sums.split([2, 1], dim=1)
        mean_km: Tensor = weighted_km / total
        return mean_km

    # Calibration works on the logs, where a correction is a sum that folds into the weights.

    def sureness(self, hidden: Tensor) -> Tensor:
        """The log of the radius, and of each step in time."""
        logs: Tensor = self.controls(hidden)[:, _SURENESS]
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
        self.controls.weight[_SURENESS] += weight[:-2]
        self.controls.bias[_SURENESS] += bias[:-2]
        if self.ride is not None:
            self.ride.weight[:2] += weight[-2:]
            self.ride.bias[:2] += bias[-2:]
