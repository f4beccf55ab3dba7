"""What the network is trained to reduce."""

import math

import torch
from torch import Tensor, nn

from runtime.core.geo import EARTH_RADIUS_KM
from runtime.engine.spec import RADIUS_COVERAGE, TIME_LEVELS

from ..data.batch import Batch
from ..recipes import Recipe
from .lookahead import lookahead_loss
from .network import Outputs
from .ride import constant, ride_logs

_SMOOTHING_KM = 0.01  # A square root has no finite slope at zero.
_CLOSE_KM = 0.3  # Nearer than this is hardly any better.
# Logarithms keep rare huge values from swamping the rest, and move no quantile.
_RADIUS_FLOOR_KM = 0.05
_TIME_FLOOR_S = 240.0
_RIDE_FLOOR_S = 60.0
_RIDE_LEVELS = (0.1, 0.5, 0.9)
_TIME_WEIGHT, _RIDE_WEIGHT = 3.0, 1.0
_TEACHERS_SHARE = 0.6
_TEACHERS_LEEWAY_KM = 0.5  # Within it, the pull towards their point fades like a squared error.


class Loss(nn.Module):
    def __init__(self, recipe: Recipe, origin_latitude: float) -> None:
        super().__init__()
        self._recipe = recipe
        self._origin_rad = math.radians(origin_latitude)

    def forward(self, outputs: Outputs, batch: Batch, lesson: Outputs | None = None) -> Tensor:
        """`lesson` is a teacher's answer to the same batch."""
        error_km = self.distance_km(outputs.point_km, batch.destination_km)
        loss = self._recipe.distance_weight * error_km
        if self._recipe.closeness_weight:
            loss = loss + self._recipe.closeness_weight * (1 + error_km / _CLOSE_KM).log()
        if outputs.radius_km is not None and outputs.remaining_s is not None:
            loss = loss + radius_loss(error_km.detach()[:, None], outputs.radius_km)
            loss = loss + _TIME_WEIGHT * time_loss(
                batch.remaining_s, outputs.remaining_s, self._recipe.slack_s
            )
            if outputs.ride_terms is not None:
                logs = ride_logs(outputs.ride_terms, batch.destination_km - batch.window_km[:, -2:])
                loss = loss + _RIDE_WEIGHT * ride_loss(batch.remaining_s, logs)
            loss = batch.weight * loss
        if outputs.lookahead is not None:
            ahead_loss = lookahead_loss(outputs.lookahead, batch.ahead_km)
            loss = loss + self._recipe.lookahead_weight * ahead_loss
        if self._recipe.label_clusters:
            assert outputs.logits is not None
            log_probabilities = outputs.logits.log_softmax(1)
            loss = loss - (
                log_probabilities.gather(1, batch.label_clusters) * batch.label_weights
            ).sum(1)
            if lesson:
                imitation = self._imitation(outputs, log_probabilities, lesson)
                loss = loss.lerp(imitation, _TEACHERS_SHARE)
        return loss.mean()

    def _imitation(self, outputs: Outputs, log_probabilities: Tensor, lesson: Outputs) -> Tensor:
        assert outputs.remaining_s is not None
        assert lesson.remaining_s is not None
        assert lesson.probabilities is not None
        gap_km2 = (outputs.point_km - lesson.point_km).square().sum(1) + _TEACHERS_LEEWAY_KM**2
        ratios = (outputs.remaining_s + _TIME_FLOOR_S) / (lesson.remaining_s + _TIME_FLOOR_S)
        cross_entropy = -(log_probabilities * lesson.probabilities).sum(1)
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


def radius_loss(error_km: Tensor, radius_km: Tensor) -> Tensor:
    return _log_pinball(error_km, radius_km, _RADIUS_FLOOR_KM, RADIUS_COVERAGE)


def time_loss(
    truth_s: Tensor, quantiles_s: Tensor, slack_s: float, floor_s: float = _TIME_FLOOR_S
) -> Tensor:
    """A trip that is over counts as a little less than no time, so that a quantile can reach 0."""
    truth_s = torch.where(truth_s > 0, truth_s, -slack_s / 2)
    return _log_pinball(truth_s, quantiles_s, floor_s, constant(TIME_LEVELS, truth_s.device))


def ride_loss(truth_s: Tensor, logs: Tensor) -> Tensor:
    """On quantiles and not on likelihood, since real times have a longer tail than the curve."""
    levels = constant(_RIDE_LEVELS, logs.device)
    quantiles_s = (logs[..., :1] + logs[..., 1:].exp() * levels.logit()).exp()
    return _log_pinball(truth_s, quantiles_s, _RIDE_FLOOR_S, levels)


def _log_pinball(truth: Tensor, quantiles: Tensor, floor: float, levels: Tensor | float) -> Tensor:
    """The loss that is least when a share `levels` of the truths is below the quantiles."""
    misses = (truth + floor).log() - (quantiles + floor).log()
    return (levels * misses + (-misses).relu()).sum(-1)
