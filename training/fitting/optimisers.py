"""Optimisers, and how their rate moves over a run."""

import torch
from torch import nn

from ..recipes import Recipe

_MOMENTUM = 0.9
_WARM_UP_SHARE = 0.05
_FINAL_SHARE_OF_RATE = 0.01


def make_optimiser(network: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    parameters = list(network.parameters())
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
    ]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(groups, recipe.rate, momentum=_MOMENTUM, fused=True)
    if recipe.optimiser == "adagrad":
        return torch.optim.Adagrad(groups, recipe.rate)
    return torch.optim.AdamW(groups, recipe.rate, betas=(_MOMENTUM, 0.99), fused=True)


def rate_at(recipe: Recipe, progress: float) -> float:
    """The learning rate when `progress`, from 0 to 1, of the run is done."""
    if recipe.schedule == "exponential":
        return float(recipe.rate * _FINAL_SHARE_OF_RATE**progress)
    if recipe.schedule == "one-cycle":
        return recipe.rate * min(progress / _WARM_UP_SHARE, (1 - progress) / (1 - _WARM_UP_SHARE))
    return recipe.rate
