"""Learn what the power law misses from a drive's two ends: runtime.engine.drive_map as tensors."""

import numpy as np
import torch
from torch import Tensor, nn

from runtime.core.arrays import Floats, Ints
from runtime.core.geo import Plane
from runtime.engine.drive_map import (
    HEADING,
    HOURLY,
    OWN,
    PAIRED,
    REACH_KM,
    SHORT,
    TERMS,
    DriveMap,
    rows_of,
    square_keys,
)
from runtime.engine.spec import HOURS_IN_WEEK, Spec

from .stretches import Stretches

LEAST_TRIPS = 5  # A square with fewer could be somebody's home.
_MOST_SQUARES = 6000  # 600 KB.
_BATCH, _RATE = 4096, 0.02
_EPOCHS, _LEAST_BATCHES, _MOST_STEPS = 4, 25, 1000
# Every term is pulled to zero by this many trips' worth, which leaves a small fleet its power law.
_PRIOR_TRIPS = 30.0
_PAIRED_GAIN = 3.0**0.5  # A product of two small terms is tiny, so these get a looser prior.
_SMOOTH_WITHIN = 0.1  # Beyond it the loss is that of a median.


def fit_map(stretches: Stretches, spec: Spec) -> DriveMap | None:
    """`spec` has the power law. None if no square has enough trips."""
    assert spec.drive is not None
    keys = busy_squares(stretches, plane := spec.plane)
    seen = np.flatnonzero(stretches.apart_km <= spec.drive.seen_km)
    if not (len(keys) and len(seen)):
        return None
    misses = torch.from_numpy(stretches.log_misses(spec)).float()
    order = np.random.default_rng(0).permutation(seen)
    batches = np.array_split(order, min(max(-(-len(order) // _BATCH), _LEAST_BATCHES), len(order)))
    steps = min(_EPOCHS * len(batches), _MOST_STEPS)

    terms = MapTerms(keys)
    decay = _PRIOR_TRIPS / len(np.unique(stretches.trips))
    optimiser = torch.optim.Adam(terms.parameters(), _RATE, weight_decay=decay, fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = _RATE * (1 - step / steps)
        optimiser.zero_grad()
        rows = batches[step % len(batches)]
        ends_km = plane.to_km(stretches.origins[rows]), plane.to_km(stretches.ends[rows])
        logs = terms(*ends_km, stretches.hours[rows])
        loss = nn.functional.smooth_l1_loss(logs, misses[rows], beta=_SMOOTH_WITHIN)
        torch.autograd.backward(loss)
        optimiser.step()
    return terms.stored()


class MapTerms(nn.Module):
    def __init__(self, keys: Ints) -> None:
        super().__init__()
        self._keys, random = keys, torch.Generator().manual_seed(0)
        # The last two squares are everywhere and nowhere.
        terms = 0.02 * torch.randn(2, len(keys) + 2, TERMS, generator=random)
        terms[..., : HOURLY.start], terms[:, -1] = 0, 0
        self.ends = nn.ParameterList(terms.clone().unbind())
        self.by_hour = nn.Parameter(0.3 * torch.randn(2 * 24, 2, generator=random))

    def forward(self, origins_km: Floats, ends_km: Floats, hours: Ints) -> Tensor:
        origin, end = (
            nn.functional.embedding_bag(
                torch.from_numpy(rows_of(km, self._keys).T), terms, mode="sum", padding_idx=-1
            )
            for km, terms in zip((origins_km, ends_km), self.ends, strict=True)
        )
        both, way_km = origin + end, torch.from_numpy(ends_km - origins_km).float()
        fading = REACH_KM * both[:, SHORT] + (both[:, HEADING] * way_km).sum(1)
        hourly = self._hourly()
        hourly = torch.cat([hourly, hourly.mean(0, keepdim=True)])[hours]
        logs: Tensor = both[:, OWN] + fading / (way_km.norm(dim=1) + REACH_KM)
        logs = logs + (both[:, HOURLY] * hourly).sum(1)
        return logs + _PAIRED_GAIN**2 * (origin[:, PAIRED] * end[:, PAIRED]).sum(1)

    @torch.no_grad()
    def stored(self) -> DriveMap:
        terms = torch.stack([*self.ends])[:, :-1]
        terms[..., PAIRED] *= _PAIRED_GAIN
        return DriveMap.of(self._keys, terms.numpy(), self._hourly().numpy())

    def _hourly(self) -> Tensor:
        """The weekdays are alike, and so are the two days of the weekend."""
        hours = torch.arange(HOURS_IN_WEEK)
        return self.by_hour[hours % 24 + 24 * (hours >= 5 * 24)]


def busy_squares(stretches: Stretches, plane: Plane) -> Ints:
    """A trip counts at most once in each."""
    once = stretches.one_from_each_trip()
    origins, ends = square_keys(plane.to_km(once.origins)), square_keys(plane.to_km(once.ends))
    keys, trips = np.unique(np.append(origins[origins != ends], ends), return_counts=True)
    busiest = (-trips).argsort(kind="stable")[:_MOST_SQUARES]
    return np.sort(keys[busiest[trips[busiest] >= LEAST_TRIPS]])
