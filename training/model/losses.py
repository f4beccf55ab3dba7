"""What the network is trained to reduce."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from runtime.core.geo import EARTH_RADIUS_KM
from runtime.engine.spec import RADIUS_COVERAGE, TIME_LEVELS

from ..data.prefixes import Batch
from ..recipes import Recipe
from .network import Outputs

_SMOOTHING_KM = 0.01  # A square root has no finite slope at zero.
# Logarithms keep rare huge values from swamping the rest, and move no quantile.
_RADIUS_FLOOR_KM = 0.05
_TIME_FLOOR_S = 240.0
_TIME_WEIGHT = 3.0
_TEACHERS_SHARE = 0.6
_TEACHERS_LEEWAY_KM = 0.5  # Within it, the pull towards their point fades like a squared error.


class Loss(nn.Module):
    time_levels: Tensor

    def __init__(self, recipe: Recipe, origin_latitude: float) -> None:
        super().__init__()
        self._recipe = recipe
        self._origin_rad = math.radians(origin_latitude)
        self.register_buffer("time_levels", torch.tensor(TIME_LEVELS))

    def forward(self, outputs: Outputs, batch: Batch, lessons: Sequence[Outputs] = ()) -> Tensor:
        """`lessons` are the teachers' answers to the same batch."""
        error_km = self.distance_km(outputs.point_km, batch.destination_km)
        loss = self._recipe.distance_weight * error_km
        if outputs.radius_km is not None and outputs.remaining_s is not None:
            time_loss = _log_pinball(
                batch.remaining_s, outputs.remaining_s, _TIME_FLOOR_S, self.time_levels
            )
            radius_loss = _log_pinball(
                error_km.detach()[:, None], outputs.radius_km, _RADIUS_FLOOR_KM, RADIUS_COVERAGE
            )
            loss = batch.weight * (loss + _TIME_WEIGHT * time_loss + radius_loss)
        if self._recipe.label_clusters:
            assert outputs.logits is not None
            log_probabilities = outputs.logits.log_softmax(1)
            loss = loss - (
                log_probabilities.gather(1, batch.label_clusters) * batch.label_weights
            ).sum(1)
            if lessons:
                loss = loss.lerp(
                    self._imitation(outputs, log_probabilities, lessons), _TEACHERS_SHARE
                )
        return loss.mean()

    def _imitation(
        self, outputs: Outputs, log_probabilities: Tensor, lessons: Sequence[Outputs]
    ) -> Tensor:
        def taught(name: str) -> Tensor:
            return torch.stack([getattr(lesson, name) for lesson in lessons]).mean(0)

        assert outputs.remaining_s is not None
        gap_km2 = (outputs.point_km - taught("point_km")).square().sum(1) + _TEACHERS_LEEWAY_KM**2
        ratios = (outputs.remaining_s + _TIME_FLOOR_S) / (taught("remaining_s") + _TIME_FLOOR_S)
        cross_entropy = -(log_probabilities * taught("probabilities")).sum(1)
        return (
            cross_entropy
            + self._recipe.distance_weight * gap_km2.sqrt()
            + _TIME_WEIGHT * ratios.log().square().sum(1)
        )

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


def pinball(misses: Tensor, levels: Tensor | float) -> Tensor:
    """The loss that is least when a share `levels` of the misses is below zero."""
    return torch.maximum(levels * misses, (levels - 1) * misses)


def _log_pinball(truth: Tensor, quantiles: Tensor, floor: float, levels: Tensor | float) -> Tensor:
    return pinball((truth + floor).log() - (quantiles + floor).log(), levels).sum(1)
