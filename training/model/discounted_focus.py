"""The focused head of release 0.1.0. No new run has it, but stored ones go on with it."""

import torch
from torch import Tensor, nn

from ..recipes import Recipe
from .focus import MAX_GATE, STRIDES, SURENESS_LOGS, Answers, Focus

UNIT_WIDTH_KM2, MIN_WIDTH_KM2 = 3.0, 0.02
# Widens the focus far from the origin, by more than float32 loses in the expanded square.
WIDENING = 0.001


class DiscountedFocus(Focus):
    """The mean is taken twice: the second time, each cluster's chance is divided by a width plus
    its squared distance from a focus that the first mean suggests.
    """

    pair_sums: Tensor

    def __init__(self, width: int, recipe: Recipe) -> None:
        # The pull and the gate, the strides, the aim, the offset, and the logs.
        columns = (2, len(STRIDES), 2, 2, 1 + SURENESS_LOGS)
        super().__init__(width, recipe, columns, (2, 2, 1, 1, 1), (UNIT_WIDTH_KM2,))
        self.register_buffer("pair_sums", torch.eye(2).repeat(len(STRIDES), 1))

    def forward(
        self, hidden: Tensor, window_km: Tensor, logits: Tensor, centres_km: Tensor
    ) -> Answers:
        (gates, strides, aim_km, offset_km, logs), ride_terms = self._controls(hidden)
        pull, gate = gates.sigmoid().split(2, dim=1)
        width_km2, radius_km, remaining_s = self._sizes(logs)

        last_km, probabilities = window_km[:, -2:], logits.softmax(dim=1)
        to_mean_km = torch.addmm(last_km, probabilities, centres_km, beta=-1)
        focus_km = last_km + aim_km + pull * to_mean_km
        mean_km = _discounted_mean(probabilities, centres_km, focus_km, width_km2)

        offset_km = torch.addmm(offset_km, strides * (window_km @ self.strides), self.pair_sums)
        point_km = last_km + offset_km + MAX_GATE * gate * (mean_km - last_km)
        return point_km, radius_km, remaining_s, ride_terms


def _discounted_mean(
    probabilities: Tensor, centres_km: Tensor, focus_km: Tensor, width_km2: Tensor
) -> Tensor:
    # |centre - focus|² + width, expanded so that it is one matrix product.
    ones = torch.ones_like(centres_km[:, :1])
    distances_km2 = nn.functional.linear(
        torch.cat([focus_km, focus_km * focus_km, width_km2], dim=1),
        torch.cat([-2 * centres_km, (1 + WIDENING) * ones.repeat(1, 2), ones], dim=1),
        (centres_km * centres_km).sum(dim=1) + MIN_WIDTH_KM2,
    )
    sums = (probabilities / distances_km2) @ torch.cat([centres_km, ones], dim=1)
    weighted_km, total = sums.split([2, 1], dim=1)
    mean_km: Tensor = weighted_km / total
    return mean_km
