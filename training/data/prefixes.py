"""The training trips as tensors on the device, and the prefixes that are cut from them.

A prefix is a trip from its start up to one of its fixes: what a live cab would have shown by then.
"""

import numpy as np
import torch
from torch import Tensor

from runtime.core.arrays import Floats, Ints
from runtime.core.trips import Trips
from runtime.engine.loop import encoded
from runtime.engine.screening import in_time_order
from runtime.engine.spec import IDS, STEP_TOLERANCE, Spec

from ..recipes import Recipe
from .augmentation import Augmentation
from .batch import AHEAD_S, Batch
from .clustering import soft_labels
from .dataset import Dataset
from .reserve import Reserve

# The focused head's losses give back the weight that the cap takes from trips up to this long.
_FULL_WEIGHT_FIXES = 300
_LATE_START_SHARE = 0.1


class Prefixes:
    """Nothing here reads a value back from the device, so a GPU never waits for the host."""

    def __init__(
        self, data: Dataset, spec: Spec, recipe: Recipe, centres_km: Floats, device: torch.device
    ) -> None:
        def tensor(values: object, dtype: torch.dtype) -> Tensor:
            return torch.as_tensor(values, dtype=dtype).to(device)

        plane, self._interval_s = spec.plane, spec.info.interval_s
        lengths = data.column(lambda part: part.lengths)
        self._lengths = tensor(lengths, torch.int64)
        self._starts = self._lengths.cumsum(0) - self._lengths
        self._ids = tensor(data.column(lambda part: _ids(part, spec)), torch.int64)
        self._fractions = tensor([fraction for fraction, _ in spec.slots], torch.float64)
        self._offsets = tensor([offset for _, offset in spec.slots], torch.int64)

        points_km, filled = np.empty((lengths.sum(), 2), dtype=np.float32), 0
        for part in data.training:
            points_km[filled : (filled := filled + len(part.points))] = plane.to_km(part.points)
        self._points_km = tensor(points_km, torch.float32)

        self._timeline_s = None
        if any(part.times is not None for part in data.training):
            self._timeline_s = tensor(_timeline_s(data, int(lengths.sum())), torch.float64)

        # A long trip counts for no more than its cap, or a few of them would be learnt by heart.
        shares = np.minimum(lengths, recipe.max_prefixes_per_trip)
        reserve = Reserve(data, spec, recipe.reserve)
        tickets = (shares * reserve.emphasis()).round().cumsum()
        self._share_ends, self._shares_total = tensor(tickets, torch.int64), int(tickets[-1])
        self._weight = tensor(
            np.minimum(lengths, _FULL_WEIGHT_FIXES) / shares, torch.float32
        ).clamp(min=1)
        self._ahead_s = tensor(AHEAD_S, torch.float64)
        self._augment = (
            Augmentation(recipe, spec, reserve.far_km, device) if recipe.augment else None
        )
        destinations_km = plane.to_km(data.destinations())
        clusters, weights = soft_labels(destinations_km, centres_km, recipe.label_clusters or 1)
        self._clusters, self._label_weights = (
            tensor(clusters, torch.int64),
            tensor(weights, torch.float32),
        )

    def draw(self, count: int) -> Batch:
        device = self._lengths.device
        tickets = torch.randint(self._shares_total, (count,), device=device)
        trips = torch.searchsorted(self._share_ends, tickets, right=True)
        last = torch.randint(1 << 62, (count,), device=device) % self._lengths[trips]
        if not self._augment:
            return self.cut(trips, last)
        # Some traces lose their beginning, as after a host's restart.
        is_late, how_late = torch.rand(2, count, device=device)
        skipped = (how_late * last * (is_late < _LATE_START_SHARE)).long()
        return self._augment(self.cut(trips, last, skipped))

    def cut(self, trips: Tensor, last: Tensor, skipped: Tensor | int = 0) -> Batch:
        """Each trip from fix `skipped` to fix `last`: the tensor form of the runtime's window."""
        first, last = self._starts[trips] + skipped, last - skipped
        final = self._starts[trips] + self._lengths[trips] - 1
        if self._timeline_s is None:
            window_km = self._points_km[first[:, None] + self._steps(last)]
            elapsed_s, remaining_s = (
                last * self._interval_s,
                (final - first - last) * self._interval_s,
            )
            later = (first + last)[:, None] + (self._ahead_s / self._interval_s).ceil().long()
            later_km = self._points_km[later.minimum(final[:, None])]
        else:
            now_s = self._timeline_s[first + last]
            elapsed_s, remaining_s = (
                now_s - self._timeline_s[first],
                self._timeline_s[final] - now_s,
            )
            steps = (elapsed_s / self._interval_s - STEP_TOLERANCE).ceil().long()
            ago_s = ((steps[:, None] - self._steps(steps)) * self._interval_s).minimum(
                elapsed_s[:, None]
            )
            window_km = self._positions(
                self._timeline_s, now_s[:, None] - ago_s, first, first + last
            )
            later_s = now_s[:, None] + self._ahead_s
            later_km = self._positions(self._timeline_s, later_s, first, final)
        return Batch(
            window_km.flatten(1),
            elapsed_s.float()[:, None],
            self._ids[trips],
            self._points_km[final],
            remaining_s.float()[:, None],
            self._clusters[trips],
            self._label_weights[trips],
            self._weight[trips],
            later_km - self._points_km[first + last, None],
        )

    def _steps(self, last: Tensor) -> Tensor:
        steps = (last[:, None] * self._fractions).long() + self._offsets
        return steps.clamp(min=0).minimum(last[:, None])

    def _positions(
        self, timeline_s: Tensor, wanted_s: Tensor, first: Tensor, last: Tensor
    ) -> Tensor:
        """Straight lines between fixes, never using one past `last`."""
        before = (torch.searchsorted(timeline_s, wanted_s, right=True) - 1).clamp(
            first[:, None], last[:, None]
        )
        after = (before + 1).minimum(last[:, None])
        span_s = (timeline_s[after] - timeline_s[before]).clamp(min=1e-6)
        share = ((wanted_s - timeline_s[before]) / span_s).clamp(0, 1).float()
        return self._points_km[before].lerp(self._points_km[after], share[..., None])


def _ids(trips: Trips, spec: Spec) -> Ints:
    """They do not depend on the trace, so one fix stands for it."""
    points, lengths = np.tile(spec.origin, (len(trips), 1)), np.ones_like(trips.lengths)
    stubs = Trips(points, lengths, start_time=trips.start_time, **trips.labels)
    ids: Ints = encoded(spec, stubs)[0][IDS]
    return ids


def _timeline_s(data: Dataset, fixes: int) -> Floats:
    """The trips end to end on one clock, so that one search serves a whole batch."""
    steps_s, filled = np.empty(fixes), 0
    for part in data.training:
        times = in_time_order(part, data.city.interval_s).times
        assert times is not None
        of_part = steps_s[filled : (filled := filled + len(times))]
        of_part[1:] = np.diff(times)
        of_part[part.starts] = 1
    return np.cumsum(steps_s, out=steps_s)
