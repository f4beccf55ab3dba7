"""Learnt vectors for squares of the map, which know the ranks and roads too fine for waves.

A look-up costs little time however large its table, so this is where a fast network keeps detail.
"""

import math
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor, nn

from runtime.engine.spec import Slot

from ..recipes import Recipe
from .slots import FIRST, LAST, selector

# With a power of two across it too, every device rounds a fix into the same square.
SIDE_KM = 16
HEADING_FROM: Slot = (1.0, -2)


class _Axes(NamedTuple):
    """East and north of a table: `window @ matrix + middle`, rounded down and kept in range."""

    matrix: Tensor
    middle: float
    least: int
    across: int


class Grid(nn.Module):
    """A table each for the last fix and the first. With a route, also a coarser one for each slot
    of it, and one for the last fix and the quarter of the compass that the cab is heading in.

    Beyond the map's edge, the border squares go on for ever.
    """

    to_squares: Tensor
    middle: Tensor
    least: Tensor
    most: Tensor
    to_rows: Tensor
    first_rows: Tensor

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        slots, fine, coarse = recipe.slots, recipe.grid, recipe.grid // 2

        def square(slot: Slot, across: int) -> _Axes:
            return _Axes(selector(slots, slot) * across / SIDE_KM, across / 2, 0, across)

        tables = [[square(LAST, fine)], [square(FIRST, fine)]]
        if recipe.route:
            heading = _Axes(selector(slots, LAST) - selector(slots, HEADING_FROM), 0, -1, 2)
            tables += [[square(slot, coarse)] for slot in recipe.route]
            tables += [[square(LAST, coarse), heading]]

        pairs = [axes for table in tables for axes in table]
        middle, least, counts = torch.tensor([of[1:] for of in pairs]).repeat_interleave(2, 0).T
        self.register_buffer("to_squares", torch.cat([of.matrix for of in pairs], dim=1))
        self.register_buffer("middle", middle.contiguous())
        self.register_buffer("least", least.contiguous(), persistent=False)
        self.register_buffer("most", least + counts - 1, persistent=False)

        # The tables lie end to end, each in row-major order.
        shapes = [[of.across for of in table for _ in "en"] for table in tables]
        steps = [[[float(math.prod(of[axis + 1 :]))] for axis in range(len(of))] for of in shapes]
        *firsts, rows = accumulate(map(math.prod, shapes), initial=0)
        self.register_buffer("to_rows", torch.block_diag(*map(torch.tensor, steps)))
        self.register_buffer("first_rows", torch.tensor(firsts) - least @ self.to_rows)
        self.table = nn.Parameter(0.02 * torch.randn(rows, recipe.embedding_width))
        self.width = len(tables) * recipe.embedding_width

    def forward(self, window_km: Tensor) -> Tensor:
        squares = torch.addmm(self.middle, window_km, self.to_squares).floor()
        squares = squares.maximum(self.least).minimum(self.most)
        rows = torch.addmm(self.first_rows, squares, self.to_rows).long()
        return nn.functional.embedding(rows, self.table).flatten(1)
