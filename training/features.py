"""From the runtime's inputs to the numbers that the trunk sees. All of it is exported."""

import math
from itertools import accumulate, pairwise

import torch
from torch import Tensor, nn

from runtime.clock import CALENDAR_FIELDS
from runtime.spec import Spec
from runtime.window import Slot

from .recipes import Recipe

FIRST: Slot = (0.0, 0)
LAST: Slot = (1.0, 0)
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_CLOCK_DROPOUT = 0.05


def selector(slots: tuple[Slot, ...], slot: Slot | None) -> Tensor:
    """`window @ selector` is that slot's position, or for None the origin.

    Picking and subtracting fixes by matrix lets many such steps share one node of the graph.
    """
    matrix = torch.zeros(len(slots), 2, 2)
    if slot is not None:
        matrix[slots.index(slot)] = torch.eye(2)
    return matrix.flatten(0, 1)


def waves(count: int, shortest_km: float, longest_km: float) -> tuple[Tensor, Tensor]:
    """Frequencies and phases for sin(position @ frequencies + phases): each wave, and its cosine."""
    wavelengths_km = torch.logspace(math.log10(shortest_km), math.log10(longest_km), count)
    angles = torch.arange(count) * _GOLDEN_ANGLE
    frequencies = torch.stack([angles.cos(), angles.sin()]) * 2 * math.pi / wavelengths_km
    return frequencies.repeat(1, 2), torch.tensor([0, math.pi / 2]).repeat_interleave(count)


class Coordinates(nn.Module):
    """The window itself, standardised."""

    mean_km: Tensor
    deviation_km: Tensor

    def __init__(self, slots: tuple[Slot, ...]) -> None:
        super().__init__()
        self.width = 2 * len(slots)
        self.register_buffer("mean_km", torch.zeros(self.width))
        self.register_buffer("deviation_km", torch.ones(self.width))

    def fit(self, fixes_km: Tensor) -> None:
        self.mean_km.copy_(fixes_km.mean(0).repeat(len(self.mean_km) // 2))
        self.deviation_km.copy_(fixes_km.std(0).clamp(min=0.01).repeat(len(self.mean_km) // 2))

    def forward(self, window_km: Tensor, elapsed_s: Tensor) -> Tensor:
        return (window_km - self.mean_km) / self.deviation_km


class Recurrent(Coordinates):
    """The final states of a bidirectional GRU that reads the window in order."""

    def __init__(self, slots: tuple[Slot, ...], state_width: int = 48) -> None:
        super().__init__(slots)
        self.width = 2 * state_width
        self.gru = nn.GRU(2, state_width, batch_first=True, bidirectional=True)

    def forward(self, window_km: Tensor, elapsed_s: Tensor) -> Tensor:
        _, states = self.gru(super().forward(window_km, elapsed_s).unflatten(1, (-1, 2)))
        return torch.cat([states[0], states[1]], dim=1)


class Geometry(nn.Module):
    """Directions and log lengths of legs along the path, and waves over its two ends.

    None grows faster than a logarithm, so a cab far out of town still looks familiar.
    """

    legs: Tensor
    pair_sums: Tensor
    frequencies: Tensor
    phases: Tensor

    _STANDING_KM = 0.02  # A shorter leg is GPS noise, so its direction fades out.

    def __init__(self, slots: tuple[Slot, ...]) -> None:
        super().__init__()
        quarters: list[Slot] = [FIRST, (0.25, 0), (0.5, 0), (0.75, 0), (0.875, 0)]
        behind: list[Slot] = [(1.0, -steps) for steps in (1, 2, 3, 4, 8, 16)]
        legs: list[tuple[Slot | None, Slot]] = [
            *((start, LAST) for start in (None, FIRST, (0.5, 0), (0.75, 0), *behind)),
            *((None, FIRST), (FIRST, (0.0, 2)), (FIRST, (0.0, 6))),
            *pairwise(quarters),
            *pairwise(behind[2::-1]),
        ]
        columns = [selector(slots, end) - selector(slots, start) for start, end in legs]
        self.register_buffer("legs", torch.cat(columns, dim=1))
        self.register_buffer("pair_sums", torch.block_diag(*[torch.ones(2, 2)] * len(legs)))

        banks = [(LAST, waves(40, 0.4, 20)), (FIRST, waves(16, 0.8, 20)), (LAST, waves(2, 80, 80))]
        self.register_buffer(
            "frequencies", torch.cat([selector(slots, s) @ f for s, (f, _) in banks], dim=1)
        )
        self.register_buffer("phases", torch.cat([phases for _, (_, phases) in banks]))
        self.width = 3 * len(legs) + len(self.phases) + 1

    def forward(self, window_km: Tensor, elapsed_s: Tensor) -> Tensor:
        legs_km = window_km @ self.legs
        lengths_km = ((legs_km * legs_km) @ self.pair_sums + self._STANDING_KM**2).sqrt()
        sizes = torch.cat([lengths_km[:, ::2], elapsed_s / 300 + 0.05], dim=1)
        places = torch.addmm(self.phases, window_km, self.frequencies).sin()
        return torch.cat([legs_km / lengths_km, sizes.log(), places], dim=1)


class Embeddings(nn.Module):
    """A table for each id. Row 0 stands for an unknown one, and dropout is what trains it."""

    offsets: Tensor
    is_clock: Tensor

    def __init__(self, recipe: Recipe, spec: Spec) -> None:
        super().__init__()
        fields, self._dropout = spec.info.inputs, recipe.id_dropout
        sizes = [1 + (CALENDAR_FIELDS.get(name) or len(spec.vocabularies[name])) for name in fields]
        self.width = len(fields) * recipe.embedding_width
        sigma = 0.01 if recipe.weight_sigma else 0.1
        self.tables = nn.ParameterList(
            sigma * torch.randn(n, recipe.embedding_width) for n in sizes
        )
        if recipe.features == "geometry" and "quarter_hour" in fields:
            # Smooth and fixed, since free rows would help the network to recognise single trips.
            table = self.tables[fields.index("quarter_hour")].requires_grad_(False)
            harmonics = torch.arange(1, recipe.embedding_width // 2 + 1)
            angles = torch.arange(len(table))[:, None] * harmonics * 2 * math.pi / (len(table) - 1)
            table.copy_(torch.cat([angles.sin(), angles.cos()], dim=1))[0] = 0
        self.register_buffer(
            "offsets", torch.tensor([0, *accumulate(sizes)][:-1]), persistent=False
        )
        self.register_buffer(
            "is_clock", torch.tensor([name in CALENDAR_FIELDS for name in fields]), persistent=False
        )

    def forward(self, ids: Tensor) -> Tensor:
        if self.training and self._dropout:
            draws = torch.rand(len(ids), ids.shape[1] + 1, device=ids.device)
            # A trip with no start time lacks the whole calendar, so those fields drop together.
            ids = ids * torch.where(
                self.is_clock, draws[:, -1:] > _CLOCK_DROPOUT, draws[:, :-1] > self._dropout
            )
        return nn.functional.embedding(ids + self.offsets, torch.cat(list(self.tables))).flatten(1)


FEATURES: dict[str, type[Coordinates | Geometry]] = {
    "coordinates": Coordinates,
    "recurrent": Recurrent,
    "geometry": Geometry,
}
