"""The one network: features, a trunk, a softmax over clusters, and a head that gives the point.

Whatever depends on weights alone is computed once, at export.
"""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from runtime.engine.spec import TIME_LEVELS, Spec

from ..recipes import Recipe
from .features import FEATURES, FIRST, LAST, Coordinates, Embeddings, Grid, selector, waves


class Outputs(NamedTuple):
    point_km: Tensor
    logits: Tensor | None = None
    probabilities: Tensor | None = None
    radius_km: Tensor | None = None
    remaining_s: Tensor | None = None


class Network(nn.Module):
    centres_km: Tensor
    spreads_km: Tensor
    # Both are 1 until calibration. `scales` holds the radius, then each step between quantiles.
    sharpness: Tensor
    scales: Tensor

    def __init__(self, recipe: Recipe, spec: Spec, centres_km: Tensor) -> None:
        super().__init__()
        self.recipe = recipe
        self.features = FEATURES[recipe.features](recipe)
        self.embeddings = Embeddings(recipe, spec)
        self.grid = Grid(spec.slots, recipe.grid, recipe.embedding_width) if recipe.grid else None
        inputs = sum(part.width for part in (self.features, self.grid, self.embeddings) if part)
        widths = (inputs, *recipe.hidden)
        self.trunk = nn.ModuleList(nn.Linear(*shape) for shape in pairwise(widths))

        # The centroid layer. As a buffer it is frozen: no optimiser ever sees it.
        if recipe.learn_centres:
            self.centres_km = nn.Parameter(centres_km.clone())
        else:
            self.register_buffer("centres_km", centres_km.clone())
        self.register_buffer("spreads_km", torch.zeros(len(centres_km)))
        self.register_buffer("sharpness", torch.ones(()))
        self.register_buffer("scales", torch.ones(1 + len(TIME_LEVELS)))

        scored = recipe.bottleneck or widths[-1]
        self.output = nn.Linear(scored, 2 if recipe.head == "direct" else len(centres_km))
        self.bottleneck = (
            Bottleneck(widths[-1], scored, centres_km, spec) if recipe.bottleneck else None
        )
        self.focus = Focus(widths[-1], spec) if recipe.head == "focused" else None

    @torch.no_grad()
    def initialise(self, fixes_km: Tensor, sizes: Tensor, spreads_km: Tensor) -> None:
        """Set what a new network takes from its data: a sample of fixes, and the clusters."""
        self.spreads_km.copy_(spreads_km)
        if isinstance(self.features, Coordinates):
            self.features.fit(fixes_km)
        if self.recipe.weight_sigma is None:
            self.output.weight.normal_(std=0.02)
            self.output.bias.copy_(((sizes + 1) / (sizes + 1).mean()).log())
            return
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                layer.weight.normal_(std=self.recipe.weight_sigma)
                layer.bias.zero_()

    def forward(self, window_km: Tensor, elapsed_s: Tensor, ids: Tensor) -> Outputs:
        ids = self.embeddings.thinned(ids)
        hidden = self.represent(window_km, elapsed_s, ids)
        if self.recipe.head == "direct":
            return Outputs(self.output(hidden))

        logits = self._logits(hidden, ids)
        probabilities = logits.softmax(dim=1)
        if self.recipe.head == "likeliest":
            return Outputs(self.centres_km[logits.argmax(dim=1)], logits, probabilities)
        if self.focus is None:
            return Outputs(probabilities @ self.centres_km, logits, probabilities)
        point_km, radius_km, remaining_s = self.focus(
            hidden, window_km, probabilities, self.centres_km, self.scales
        )
        return Outputs(point_km, logits, probabilities, radius_km, remaining_s)

    def represent(self, window_km: Tensor, elapsed_s: Tensor, ids: Tensor) -> Tensor:
        """The last hidden layer."""
        parts: list[Tensor] = self.features(window_km, elapsed_s)
        if self.grid:
            parts.append(self.grid(window_km))
        if self.embeddings.width:  # Last, so that a refreshed network can gain inputs.
            parts.append(self.embeddings(ids))
        hidden = torch.cat(parts, dim=1)
        for depth, layer in enumerate(self.trunk):
            hidden = layer(hidden).relu()
            if self.training and self.recipe.dropout and depth == 0:
                hidden = nn.functional.dropout(hidden, self.recipe.dropout)
        return hidden

    def _logits(self, hidden: Tensor, ids: Tensor) -> Tensor:
        weight: Tensor = self.output.weight
        bias: Tensor = self.output.bias
        if self.bottleneck is not None:
            hidden, weight = self.bottleneck(hidden, ids), weight + self.bottleneck.shared_weight()
        if not self.training:
            weight, bias = weight * self.sharpness, bias * self.sharpness
        return nn.functional.linear(hidden, weight, bias)


class Bottleneck(nn.Module):
    """A narrow layer before the logits, which is what makes the network fast.

    Part of each cluster's output weights is a function of where it lies, so neighbours share what
    they learn. Each taxi adds a vector of its own, for the places that it favours.
    """

    cluster_waves: Tensor

    def __init__(self, width: int, narrow: int, centres_km: Tensor, spec: Spec) -> None:
        super().__init__()
        self.narrow = nn.Linear(width, narrow, bias=False)
        frequencies, phases = waves(32, 0.8, 60)
        self.register_buffer("cluster_waves", (centres_km @ frequencies + phases).sin())
        self.from_place = nn.Linear(len(phases), narrow, bias=False)
        taxis = spec.vocabularies.get("taxi_id", [])
        self._taxi_column = spec.info.inputs.index("taxi_id") if taxis else None
        self.habits = nn.Parameter(torch.zeros(1 + len(taxis), narrow))

    def forward(self, hidden: Tensor, ids: Tensor) -> Tensor:
        habits: Tensor = self.habits
        if self._taxi_column is not None:
            habits = nn.functional.embedding(ids[:, self._taxi_column], habits)
        return torch.addmm(habits, hidden, self.narrow.weight.T)

    def shared_weight(self) -> Tensor:
        weight: Tensor = self.from_place(self.cluster_waves)
        return weight


class Focus(nn.Module):
    """The point, its radius and the time left.

    The point with the least expected distance is a geometric median, and a weighted mean is
    dragged away from it by every far chance. So the mean is taken twice: the second time, each
    cluster is discounted by its squared distance from a focus that the first mean suggests. The
    cab's own path then moves the result, which lets it follow a cab to where there is no cluster.
    """

    strides: Tensor
    rows: Tensor
    pair_sums: Tensor
    steps: Tensor

    _MAX_LOG = 9.0
    _MAX_GATE = 1.3
    _MIN_WIDTH_KM2 = 0.02
    # Widens the focus far from the origin, by more than float32 loses in the expanded square.
    _WIDENING = 1.001

    def __init__(self, width: int, spec: Spec) -> None:
        super().__init__()
        last = selector(spec.slots, LAST)
        scales = {FIRST: 0.3, (0.75, 0): 0.3, (1.0, -4): 1.0}
        strides = [scale * (last - selector(spec.slots, slot)) for slot, scale in scales.items()]
        self.register_buffer("strides", torch.cat(strides, dim=1))
        self.register_buffer("pair_sums", torch.eye(2).repeat(len(strides), 1))
        # From unit outputs to a focus width in km², a radius in km and rising quantiles in seconds.
        rising = torch.ones(len(TIME_LEVELS), len(TIME_LEVELS)).triu()
        self.register_buffer(
            "steps", torch.block_diag(torch.tensor([3.0]), torch.tensor([2.0]), 120 * rising)
        )

        # Two gates and a weight for each stride, each used on both axes; then aim, offset and logs.
        shared, others = 2 + len(strides), 4 + len(self.steps)
        self.controls = nn.Linear(width, shared + others)
        self.register_buffer(
            "rows",
            torch.arange(shared + others).repeat_interleave(
                torch.tensor([2] * shared + [1] * others)
            ),
        )
        self._sizes = [4, 2 * len(strides), 2, 2, len(self.steps)]
        with torch.no_grad():
            self.controls.weight.mul_(0.1)
            self.controls.bias.zero_()[1] = 1.0  # The gate starts near 1.

    @torch.no_grad()
    def stretch_radius(self, weights: Tensor) -> None:
        """Multiply every radius by exp(hidden @ weights)."""
        self.controls.weight[-1 - len(TIME_LEVELS)] += weights

    def forward(
        self,
        hidden: Tensor,
        window_km: Tensor,
        probabilities: Tensor,
        centres_km: Tensor,
        scales: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        controls = nn.functional.linear(
            hidden, self.controls.weight[self.rows], self.controls.bias[self.rows]
        )
        gates, strides, aim_km, offset_km, logs = controls.split(self._sizes, dim=1)
        pull, gate = gates.sigmoid().split(2, dim=1)
        steps = self.steps * torch.cat([scales.new_ones(1), scales])[:, None]
        positives = logs.clamp(-self._MAX_LOG, self._MAX_LOG).exp() @ steps
        width_km2, radius_km, remaining_s = positives.split([1, 1, len(TIME_LEVELS)], dim=1)

        last_km = window_km[:, -2:]
        focus_km = (
            last_km + aim_km + pull * torch.addmm(last_km, probabilities, centres_km, beta=-1)
        )
        # |centre - focus|² + width, expanded so that it is one matrix product.
        ones = torch.ones_like(centres_km[:, :1])
        expansion = torch.cat(
            [-2 * centres_km, self._WIDENING * ones, self._WIDENING * ones, ones], dim=1
        )
        distances_km2 = nn.functional.linear(
            torch.cat([focus_km, focus_km * focus_km, width_km2], dim=1),
            expansion,
            (centres_km * centres_km).sum(dim=1) + self._MIN_WIDTH_KM2,
        )
        # The same number, but in training the product has much the cheaper gradient.
        discounted = (
            probabilities * distances_km2.reciprocal()
            if self.training
            else probabilities / distances_km2
        )
        sums = discounted @ torch.cat([centres_km, ones], dim=1)
        weighted_km, total = sums.split([2, 1], dim=1)

        offset_km = torch.addmm(offset_km, strides * (window_km @ self.strides), self.pair_sums)
        point_km = last_km + offset_km + self._MAX_GATE * gate * (weighted_km / total - last_km)
        return point_km, radius_km, remaining_s
