"""Change each prefix a little, so that a network cannot tell which trip it was cut from."""

import math

import torch
from torch import Tensor

from runtime.core.clock import CALENDAR_FIELDS
from runtime.engine.spec import Spec

from ..recipes import Recipe
from .batch import Batch

_JITTER_QUARTERS = 1.5
_FAR_STRETCH, _FAR_JITTER_KM, _FAR_ID_DROPOUT = 0.15, 0.5, 0.8
_EXILE_KM = (20.0, 250.0)


class Augmentation:
    def __init__(self, recipe: Recipe, spec: Spec, far_km: float, device: torch.device) -> None:
        """Few trips go over `far_km` from the origin."""
        self._recipe, self._far_km = recipe, far_km
        is_quarter = [name == "quarter_hour" for name in spec.info.inputs]
        self._is_quarter = torch.tensor(is_quarter, dtype=torch.bool, device=device)

    def __call__(self, batch: Batch) -> Batch:
        batch = self._jittered(batch)
        if self._recipe.blur_far:
            batch = self._far_ones_blurred(batch)
        return self._with_exiles(batch) if self._recipe.exiled_share else batch

    def _jittered(self, batch: Batch) -> Batch:
        """In space, and in time of day."""
        quarters = (_JITTER_QUARTERS * torch.randn_like(batch.elapsed_s)).round().long()
        moved = (batch.ids + quarters - 1) % CALENDAR_FIELDS["quarter_hour"] + 1
        ids = torch.where(self._is_quarter & (batch.ids > 0), moved, batch.ids)
        shift_km = self._recipe.jitter_km * torch.randn_like(batch.destination_km)
        return _moved(batch, shift_km[:, None])._replace(ids=ids)

    def _far_ones_blurred(self, batch: Batch) -> Batch:
        """Far trips are so few that they are the first to be learnt by heart.

        So the map beyond the town is stretched at random, and a cab out there is moved further
        than others, and mostly loses its ids.
        """
        path_km = _path_km(batch)
        beyond = (1 - self._far_km / path_km.norm(dim=2, keepdim=True)).clamp(min=0)
        east, north, jitter = torch.randn(3, len(path_km), 1, 2, device=path_km.device)
        stretch_km = _FAR_STRETCH * beyond * (path_km[..., :1] * east + path_km[..., 1:] * north)
        is_far = beyond[:, -2] > 0
        is_hidden = is_far & (torch.rand_like(batch.elapsed_s) < _FAR_ID_DROPOUT)
        batch = _moved(batch, stretch_km + _FAR_JITTER_KM * is_far[..., None] * jitter)
        return batch._replace(ids=batch.ids * ~is_hidden)

    def _with_exiles(self, batch: Batch) -> Batch:
        """A small fleet has too few far trips to learn that a cab out there seldom ends in town.

        So some trips are moved there. Their clusters are left behind, and teach nothing.
        """
        chance, reach, turn = torch.rand(3, len(batch.ids), 1, device=batch.ids.device)
        is_exiled, (nearest_km, farthest_km) = chance < self._recipe.exiled_share, _EXILE_KM
        away_km = is_exiled * nearest_km * (farthest_km / nearest_km) ** reach
        heading = torch.cat([(math.tau * turn).cos(), (math.tau * turn).sin()], dim=1)
        batch = _moved(batch, (away_km * heading)[:, None])
        return batch._replace(label_weights=batch.label_weights * ~is_exiled)


def _path_km(batch: Batch) -> Tensor:
    """(prefix, position, 2): the window, and then the destination."""
    return torch.cat([batch.window_km, batch.destination_km], dim=1).view(len(batch.ids), -1, 2)


def _moved(batch: Batch, shift_km: Tensor) -> Batch:
    path_km = _path_km(batch) + shift_km
    return batch._replace(window_km=path_km[:, :-1].flatten(1), destination_km=path_km[:, -1])
