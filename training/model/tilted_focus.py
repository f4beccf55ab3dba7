"""The head that turns the clusters' scores into a point, a radius and the time left."""

import torch
from torch import Tensor, nn

from ..recipes import Recipe
from .focus import MAX_GATE, STRIDES, SURENESS_LOGS, Answers, Focus
from .slots import LAST, selector

POWER = 1.75  # The chances are raised to this, so that the likeliest places count for more.
LEARNT_TILTS = 5
MAX_STRIDES, MAX_OFFSET_KM = 3.0, 2.0
_UNIT_KM, _SQUEEZE_BEYOND_KM = 3.0, 10.0
# The tilts: three of a bell curve, and the learnt ones. The gate, the strides and the offset.
COLUMNS = (3 + LEARNT_TILTS, 1 + len(STRIDES), 2, SURENESS_LOGS)


def bell_terms(centres_km: Tensor) -> Tensor:
    """(3, cluster): a weighted sum of these is the log of a bell curve, of any place and width.

    The map is squeezed beyond the town, or the few far clusters would swamp the rest.
    """
    places = centres_km / (1 + centres_km.norm(dim=1, keepdim=True) / _SQUEEZE_BEYOND_KM) / _UNIT_KM
    return torch.cat([places, -places.square().sum(1, keepdim=True) / 2], dim=1).T


class TiltedFocus(Focus):
    """The weights of the mean are a second softmax, of logits that the controls have tilted.

    tests/training/model/formulas.py says the same in plain arithmetic. Here the point is a sum of
    five moves, each scaled by a sigmoid, so that they all share three nodes of the graph.
    """

    bell: Tensor
    to_moves: Tensor
    fixed_moves_km: Tensor
    reaches: Tensor
    to_base: Tensor
    base_km: Tensor

    def __init__(self, width: int, recipe: Recipe, centres_km: Tensor) -> None:
        super().__init__(width, recipe, COLUMNS, copies=(1, 2, 1, 1))
        self._widths[1:3] = [sum(self._widths[1:3])]  # All that goes through the sigmoid.
        self.controls.bias.data[COLUMNS[0]] = 1.0  # The gate starts near 1.
        self.tilts = nn.Parameter(0.02 * torch.randn(LEARNT_TILTS, len(centres_km)))

        # The moves are from the cab to the mean, along each stride, and a kilometre on each axis.
        last = selector(recipe.slots, LAST)
        spans = torch.tensor([MAX_GATE, *[2 * MAX_STRIDES] * len(STRIDES), 2 * MAX_OFFSET_KM])
        constants = {
            "bell": bell_terms(centres_km),
            "to_moves": torch.cat([-last, self.strides, 0 * last], dim=1),
            "fixed_moves_km": nn.functional.pad(torch.ones(2), (2 * len(spans) - 2, 0)),
            "reaches": torch.kron(spans[:, None], torch.eye(2)),
            # The point at which every sigmoid is 0, and so each stride and offset at its least.
            "to_base": last - MAX_STRIDES * self.strides.unflatten(1, (-1, 2)).sum(1),
            "base_km": torch.full((2,), -MAX_OFFSET_KM),
        }
        for name, values in constants.items():
            self.register_buffer(name, values, persistent=False)

    def forward(
        self, hidden: Tensor, window_km: Tensor, logits: Tensor, centres_km: Tensor
    ) -> Answers:
        (tilts, shares, logs), ride_terms = self._controls(hidden)
        radius_km, remaining_s = self._sizes(logs)
        tilted = torch.addmm(logits, tilts, torch.cat([self.bell, self.tilts]), beta=POWER)

        moves_km = torch.addmm(self.fixed_moves_km, window_km, self.to_moves)
        to_first_move = nn.functional.pad(centres_km, (0, moves_km.shape[1] - 2))
        moves_km = torch.addmm(moves_km, tilted.softmax(dim=1), to_first_move)
        base_km = torch.addmm(self.base_km, window_km, self.to_base)
        point_km = torch.addmm(base_km, shares.sigmoid() * moves_km, self.reaches)
        return point_km, radius_km, remaining_s, ride_terms
