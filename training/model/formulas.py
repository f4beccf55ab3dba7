"""The network's geometry in plain arithmetic, for one cab at a time.

features.py and focus.py fold these formulas into a few matrix products, because every node of the
exported graph costs time. Read them here. Tests hold the two forms equal.
"""

import math

import torch
from torch import Tensor

from runtime.engine.window import Slot

from . import features, focus
from .features import FIRST, LAST

Window = dict[Slot, Tensor]  # Kilometres east and north of the origin, for each slot.


def geometry(window: Window, elapsed_s: float) -> list[Tensor]:
    """Each leg's direction; its log length, and the log of the time driven; and the two places."""
    legs_km = torch.stack(
        [window[end] - (window[start] if start else 0) for start, end in features.LEGS]
    )
    lengths_km = (legs_km.square().sum(1) + features.STANDING_KM**2).sqrt()
    driven = math.sqrt(elapsed_s / features.UNIT_ELAPSED_S + features.ELAPSED_FLOOR)
    places = []
    for slot, bank in features.WAVE_BANKS:
        angles = 2 * math.pi * (features.wave_numbers(*bank) @ window[slot])
        places += [angles.sin(), angles.cos()]
    return [
        (legs_km / lengths_km[:, None]).flatten(),
        torch.cat([lengths_km, torch.tensor([driven])]).log(),
        torch.cat(places),
    ]


def grid_rows(window: Window, across: int) -> list[int]:
    """The table has a row for each square as a last fix's, and then one for each as a first's."""
    rows = []
    for table, slot in enumerate((LAST, FIRST)):
        shares = window[slot] / features.GRID_SIDE_KM + 0.5
        east, north = (shares * across).floor().clamp(0, across - 1).long().tolist()
        rows.append((table * across + east) * across + north)
    return rows


def focused_point(
    window: Window, controls: focus.Controls, probabilities: Tensor, centres_km: Tensor
) -> Tensor:
    last_km = window[LAST]
    pull, gate = controls.gates.sigmoid()
    focus_km = last_km + controls.aim_km + pull * (probabilities @ centres_km - last_km)
    width_km2 = (
        focus.UNIT_WIDTH_KM2 * controls.logs[0].exp()
        + focus.MIN_WIDTH_KM2
        + focus.WIDENING * focus_km.square().sum()
    )
    weights = probabilities / ((centres_km - focus_km).square().sum(1) + width_km2)
    mean_km = weights @ centres_km / weights.sum()

    point_km: Tensor = last_km + controls.offset_km + focus.MAX_GATE * gate * (mean_km - last_km)
    for stride, (slot, unit) in zip(controls.strides, focus.STRIDES.items(), strict=True):
        point_km = point_km + stride * unit * (last_km - window[slot])
    return point_km
