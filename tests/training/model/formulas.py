"""The network's geometry in plain arithmetic, for one cab at a time.

The modules fold these formulas into a few matrix products, because every node of the exported
graph costs time. test_formulas.py holds the two forms equal.
"""

import math

import torch
from torch import Tensor

from runtime.engine.spec import Slot
from training.model import features, focus, grid, tilted_focus
from training.model.slots import FIRST, LAST
from training.recipes import Recipe

Window = dict[Slot, Tensor]  # Kilometres east and north of the origin, for each slot.


def geometry(window: Window, elapsed_s: float, recipe: Recipe) -> list[Tensor]:
    """Each leg's direction; its log length, and the log of the time driven; and the waves."""
    legs_km = torch.stack(
        [window[end] - (window[start] if start else 0) for start, end in features.LEGS]
    )
    lengths_km = (legs_km.square().sum(1) + features.STANDING_KM**2).sqrt()
    driven = math.sqrt(elapsed_s / features.UNIT_ELAPSED_S + features.ELAPSED_FLOOR)
    places = []
    for slot, bank in features.wave_banks(recipe):
        angles = 2 * math.pi * (features.wave_numbers(*bank) @ window[slot])
        places += [angles.sin(), angles.cos()]
    return [
        (legs_km / lengths_km[:, None]).flatten(),
        torch.cat([lengths_km, torch.tensor([driven])]).log(),
        torch.cat(places),
    ]


def grid_rows(window: Window, recipe: Recipe) -> list[int]:
    """The row that each table gives. They lie end to end."""

    def square(slot: Slot, across: int) -> int:
        shares = window[slot] / grid.SIDE_KM + 0.5
        east, north = (shares * across).floor().clamp(0, across - 1).long().tolist()
        return int(east * across + north)

    fine, coarse = recipe.grid, recipe.grid // 2
    rows, first = [square(LAST, fine), fine**2 + square(FIRST, fine)], 2 * fine**2
    for slot in recipe.route:
        rows.append(first + square(slot, coarse))
        first += coarse**2
    if recipe.route:
        eastward, northward = (window[LAST] >= window[grid.HEADING_FROM]).tolist()
        rows.append(first + 4 * square(LAST, coarse) + 2 * eastward + northward)
    return rows


def focused_point(
    window: Window, controls: Tensor, logits: Tensor, centres_km: Tensor, learnt_tilts: Tensor
) -> Tensor:
    tilts, (gate, *strides), offset, _ = controls.split(tilted_focus.COLUMNS)
    tilt = tilts @ torch.cat([tilted_focus.bell_terms(centres_km), learnt_tilts])
    mean_km = (tilted_focus.POWER * logits + tilt).softmax(0) @ centres_km

    last_km = window[LAST]
    point_km: Tensor = last_km + focus.MAX_GATE * gate.sigmoid() * (mean_km - last_km)
    point_km += tilted_focus.MAX_OFFSET_KM * (offset / 2).tanh()
    for stride, (slot, unit) in zip(strides, focus.STRIDES.items(), strict=True):
        point_km += tilted_focus.MAX_STRIDES * (stride / 2).tanh() * unit * (last_km - window[slot])
    return point_km
