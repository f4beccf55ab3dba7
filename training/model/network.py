"""The one network: features, a trunk, a softmax over clusters, and a head that gives the point.

Whatever depends on weights alone is computed once, at export.
"""

from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from runtime.engine.spec import Spec

from ..recipes import Recipe
from .blocks import gated_blocks
from .discounted_focus import DiscountedFocus
from .features import FEATURES, Coordinates, Embeddings, waves
from .focus import Focus
from .grid import Grid
from .lookahead import lookahead_layer
from .tilted_focus import TiltedFocus


class Outputs(NamedTuple):
    point_km: Tensor
    logits: Tensor | None = None
    probabilities: Tensor | None = None
    radius_km: Tensor | None = None
    remaining_s: Tensor | None = None
    ride_terms: Tensor | None = None
    lookahead: Tensor | None = None  # Only in training.


class Network(nn.Module):
    centres_km: Tensor
    spreads_km: Tensor
    sharpness: Tensor  # A factor on the logits, which is 1 until calibration.
    in_bfloat16 = False  # For the large products, where a CPU can train much faster so.

    def __init__(self, recipe: Recipe, spec: Spec, centres_km: Tensor) -> None:
        super().__init__()
        self.recipe = recipe
        self.features = FEATURES[recipe.features](recipe)
        self.embeddings = Embeddings(recipe, spec)
        self.grid = Grid(recipe) if recipe.grid else None
        inputs = sum(part.width for part in (self.features, self.grid, self.embeddings) if part)
        widths = (inputs, *recipe.hidden)
        self.trunk = nn.ModuleList(nn.Linear(*shape) for shape in pairwise(widths))
        self.blocks = (
            gated_blocks(widths[-1], recipe.blocks, recipe.dropout) if recipe.blocks else None
        )

        # The centroid layer. As a buffer it is frozen: no optimiser ever sees it.
        if recipe.learn_centres:
            self.centres_km = nn.Parameter(centres_km.clone())
        else:
            self.register_buffer("centres_km", centres_km.clone())
        self.register_buffer("spreads_km", torch.zeros(len(centres_km)))
        self.register_buffer("sharpness", torch.ones(()))

        scored = recipe.bottleneck or widths[-1]
        self.output = nn.Linear(scored, 2 if recipe.head == "direct" else len(centres_km))
        self.bottleneck = (
            Bottleneck(widths[-1], scored, centres_km, spec) if recipe.bottleneck else None
        )
        self.focus: Focus | None = None
        if recipe.head == "tilted":
            self.focus = TiltedFocus(widths[-1], recipe, centres_km)
        elif recipe.head == "focused":
            self.focus = DiscountedFocus(widths[-1], recipe)
        self.lookahead = lookahead_layer(widths[-1]) if recipe.lookahead_weight else None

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

    def hidden_matrices(self) -> list[Tensor]:
        layers = filter(None, (self.trunk, self.blocks, self.bottleneck and self.bottleneck.narrow))
        return [weight for layer in layers for weight in layer.parameters() if weight.ndim == 2]

    def forward(self, window_km: Tensor, elapsed_s: Tensor, ids: Tensor) -> Outputs:
        ids = self.embeddings.thinned(ids)
        hidden = self.represent(window_km, elapsed_s, ids)
        if self.recipe.head == "direct":
            return Outputs(self.output(hidden))

        with self._large_products():
            logits = self._logits(hidden, ids).float()
            lookahead = self.lookahead(hidden).float() if self.lookahead and self.training else None
        probabilities = logits.softmax(dim=1)
        if self.recipe.head == "likeliest":
            return Outputs(self.centres_km[logits.argmax(dim=1)], logits, probabilities)
        if self.focus is None:
            return Outputs(probabilities @ self.centres_km, logits, probabilities)
        point_km, radius_km, remaining_s, ride_terms = self.focus(
            hidden, window_km, logits, self.centres_km
        )
        return Outputs(
            point_km, logits, probabilities, radius_km, remaining_s, ride_terms, lookahead
        )

    def represent(self, window_km: Tensor, elapsed_s: Tensor, ids: Tensor) -> Tensor:
        """The last hidden layer."""
        parts: list[Tensor] = self.features(window_km, elapsed_s)
        if self.grid:
            parts.append(self.grid(window_km))
        if self.embeddings.width:  # Last, so that a refreshed network can gain inputs.
            parts.append(self.embeddings(ids))
        with self._large_products():
            return self._through_trunk(torch.cat(parts, dim=1)).float()

    def _large_products(self) -> AbstractContextManager[object]:
        return torch.autocast("cpu", torch.bfloat16) if self.in_bfloat16 else nullcontext()

    def _through_trunk(self, hidden: Tensor) -> Tensor:
        if self.blocks:
            deep: Tensor = self.blocks(self.trunk[0](hidden))
            return deep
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
    they learn. Each taxi adds a vector of its own, its `habits`, for the places that it favours.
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
