"""What the network is trained to reduce."""

import math

import torch
from torch import Tensor, nn

from runtime.geo import EARTH_RADIUS_KM
from runtime.spec import RADIUS_COVERAGE, TIME_LEVELS

from .network import Outputs
from .prefixes import Batch
from .recipes import Recipe

_SMOOTHING_KM = 0.01  # A square root has no finite slope at zero.
# Logarithms keep rare huge values from swamping the rest, and move no quantile.
_RADIUS_FLOOR_KM = 0.05
_TIME_FLOOR_S = 60.0


class Loss(nn.Module):
    time_levels: Tensor

    def __init__(self, recipe: Recipe, origin_latitude: float) -> None:
        super().__init__()
        self._recipe = recipe
        self._origin_rad = math.radians(origin_latitude)
        self.register_buffer("time_levels", torch.tensor(TIME_LEVELS))

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        error_km = self.distance_km(outputs.point_km, batch.destination_km)
        loss = self._recipe.distance_weight * error_km
        if self._recipe.label_clusters:
            assert outputs.logits is not None
            labelled = outputs.logits.log_softmax(1).gather(1, batch.label_clusters)
            loss = loss - (labelled * batch.label_weights).sum(1)
        if outputs.radius_km is not None and outputs.remaining_s is not None:
            loss = loss + _pinball(
                error_km.detach()[:, None], outputs.radius_km, _RADIUS_FLOOR_KM, RADIUS_COVERAGE
            )
            loss = loss + _pinball(
                batch.remaining_s, outputs.remaining_s, _TIME_FLOOR_S, self.time_levels
            )
        return loss.mean()

    def distance_km(self, first_km: Tensor, second_km: Tensor) -> Tensor:
        east_km, north_km = (first_km - second_km).unbind(1)
        east_km = east_km / math.cos(self._origin_rad)  # As it would be on the equator.
        first_rad = self._origin_rad + first_km[:, 1] / EARTH_RADIUS_KM
        second_rad = self._origin_rad + second_km[:, 1] / EARTH_RADIUS_KM
        if self._recipe.distance == "equirectangular":
            east_km = east_km * ((first_rad + second_rad) / 2).cos()
            return (east_km.square() + north_km.square() + _SMOOTHING_KM**2).sqrt()
        diameter_km = 2 * EARTH_RADIUS_KM
        term = (north_km / diameter_km).sin().square() + (_SMOOTHING_KM / diameter_km) ** 2
        term = term + first_rad.cos() * second_rad.cos() * (east_km / diameter_km).sin().square()
        return diameter_km * term.clamp(0, 1 - 1e-6).sqrt().asin()


def _pinball(truth: Tensor, quantiles: Tensor, floor: float, levels: Tensor | float) -> Tensor:
    miss = (truth + floor).log() - (quantiles + floor).log()
    return torch.maximum(levels * miss, (levels - 1) * miss).sum(1)
