"""A side task for training only: which way, and how far, the cab has gone a few minutes on.

A trip has one destination but many such answers, and they teach the trunk the roads.
"""

import math

import torch
from torch import Tensor, nn

from ..data.batch import AHEAD_S
from .ride import constant

_DIRECTIONS = 15
# The rings' edges a minute on. Within the first, the cab has not moved and has no direction.
_EDGES_KM = (0.08, 0.25, 0.45, 0.8)
_SPREAD_EXPONENT = 0.87  # Turns and stops make the distance grow more slowly than the time.
_SECTORS = 1 + _DIRECTIONS * len(_EDGES_KM)


def lookahead_layer(width: int) -> nn.Linear:
    return nn.Linear(width, len(AHEAD_S) * _SECTORS)


def sectors(moves_km: Tensor) -> Tensor:
    """For moves (case, horizon, 2), the sector of a dartboard around the cab that each ends in."""
    growth = (constant(AHEAD_S, moves_km.device) / 60) ** _SPREAD_EXPONENT
    rings = torch.bucketize(moves_km.norm(dim=2) / growth, constant(_EDGES_KM, moves_km.device))
    turns = torch.atan2(moves_km[..., 0], moves_km[..., 1]) / (2 * math.pi) + 0.5
    directions = (turns * _DIRECTIONS).long() % _DIRECTIONS
    return torch.where(rings == 0, 0, 1 + (rings - 1) * _DIRECTIONS + directions)


def lookahead_loss(logits: Tensor, moves_km: Tensor) -> Tensor:
    log_probabilities: Tensor = logits.unflatten(1, (len(AHEAD_S), _SECTORS)).log_softmax(2)
    return -log_probabilities.gather(2, sectors(moves_km)[..., None]).mean(dim=(1, 2))
