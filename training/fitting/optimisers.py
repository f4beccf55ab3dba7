"""Optimisers, and how their rate moves over a run."""

from typing import Any

import torch

from ..model.network import Network
from ..recipes import Recipe
from .muon import Muon

_MOMENTUM = 0.9
_WARM_UP_SHARE = 0.05
_FINAL_SHARE_OF_RATE = 0.01


class Optimiser:
    """One of PyTorch's; or Muon for the hidden layers' matrices, and AdamW for the rest."""

    def __init__(self, network: Network, recipe: Recipe) -> None:
        matrices = network.hidden_matrices() if recipe.optimiser == "muon" else []
        others = [p for p in network.parameters() if not any(p is matrix for matrix in matrices)]
        rate, decay = recipe.rate, recipe.weight_decay
        groups = [
            {"params": [p for p in others if p.ndim > 1], "weight_decay": decay},
            {"params": [p for p in others if p.ndim <= 1], "weight_decay": 0.0},
        ]
        self._parts: list[torch.optim.Optimizer]
        if recipe.optimiser == "sgd":
            self._parts = [torch.optim.SGD(groups, rate, momentum=_MOMENTUM, fused=True)]
        elif recipe.optimiser == "adagrad":
            self._parts = [torch.optim.Adagrad(groups, rate)]
        else:
            self._parts = [torch.optim.AdamW(groups, rate, betas=(_MOMENTUM, 0.99), fused=True)]
        if matrices:
            self._parts.append(Muon(matrices, rate, decay))

    def step(self, rate: float) -> None:
        """Follow the gradients, and clear them."""
        for part in self._parts:
            for group in part.param_groups:
                group["lr"] = rate
            part.step()
            part.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        first, *muon = (part.state_dict() for part in self._parts)
        return first | {"muon": muon}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for part, stored in zip(self._parts, [state, *state.get("muon", [])], strict=True):
            part.load_state_dict(stored)


def rate_at(recipe: Recipe, progress: float) -> float:
    """The learning rate when `progress`, from 0 to 1, of the run is done."""
    if recipe.schedule == "exponential":
        return float(recipe.rate * _FINAL_SHARE_OF_RATE**progress)
    if recipe.schedule == "one-cycle":
        return recipe.rate * min(progress / _WARM_UP_SHARE, (1 - progress) / (1 - _WARM_UP_SHARE))
    return recipe.rate
