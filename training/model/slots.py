"""Places along the trace, picked from the window by matrix so that many steps can share a node."""

import torch
from torch import Tensor

from runtime.engine.spec import Slot

FIRST: Slot = (0.0, 0)
LAST: Slot = (1.0, 0)


def selector(slots: tuple[Slot, ...], slot: Slot | None) -> Tensor:
    """`window @ selector` is that slot's position, or for None the origin."""
    matrix = torch.zeros(len(slots), 2, 2)
    if slot is not None:
        matrix[slots.index(slot)] = torch.eye(2)
    return matrix.flatten(0, 1)
