"""From the runtime's inputs to the numbers that the trunk sees. All of it is exported.

A slot is a place along the trace, and a leg is the straight line between two. A wave is a sine of a
position along one direction: waves of many lengths let a small network tell near places apart.
tests/training/model/formulas.py has the plain arithmetic that the matrices here fold together.
"""

import math
from itertools import accumulate, pairwise

import torch
from torch import Tensor, nn

from runtime.core.clock import CALENDAR_FIELDS
from runtime.engine.spec import Slot, Spec

from ..recipes import Recipe
from .slots import FIRST, LAST, selector

_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))

_BEHIND: list[Slot] = [(1.0, -steps) for steps in (1, 2, 3, 4, 8, 16)]
# From the first slot of each pair, or for None from the city's origin, to the second.
LEGS: list[tuple[Slot | None, Slot]] = [
    *((start, LAST) for start in (None, FIRST, (0.5, 0), (0.75, 0), *_BEHIND)),
    *((None, FIRST), (FIRST, (0.0, 2)), (FIRST, (0.0, 6))),
    *pairwise([FIRST, (0.25, 0), (0.5, 0), (0.75, 0), (0.875, 0)]),
    *pairwise(_BEHIND[2::-1]),
]
STANDING_KM = 0.02  # A shorter leg is GPS noise, so its direction fades out.
UNIT_ELAPSED_S, ELAPSED_FLOOR = 300.0, 0.05
Bank = tuple[int, float, float]  # A number of waves, and their shortest and longest length in km.


def wave_banks(recipe: Recipe) -> list[tuple[Slot, Bank]]:
    """The start's come first."""
    at_start, at_cab, on_route = recipe.waves
    return [
        (FIRST, (at_start, 0.8, 20.0)),
        (LAST, (at_cab, 0.5, 20.0)),
        (LAST, (2, 80.0, 80.0)),
        *((slot, (on_route, 0.6, 12.0)) for slot in recipe.route if on_route),
    ]


def wave_numbers(count: int, shortest_km: float, longest_km: float) -> Tensor:
    """(wave, 2): cycles per km east and north, in directions that are evenly spread."""
    lengths_km = torch.logspace(math.log10(shortest_km), math.log10(longest_km), count)
    angles = torch.arange(count) * _GOLDEN_ANGLE
    return torch.stack([angles.cos(), angles.sin()], dim=1) / lengths_km[:, None]


def waves(count: int, shortest_km: float, longest_km: float) -> tuple[Tensor, Tensor]:
    """The terms of sin(position @ frequencies + phases): each wave, and then its cosine."""
    frequencies = 2 * math.pi * wave_numbers(count, shortest_km, longest_km).T
    return frequencies.repeat(1, 2), torch.tensor([0, math.pi / 2]).repeat_interleave(count)


class Coordinates(nn.Module):
    """The window itself, standardised."""

    mean_km: Tensor
    deviation_km: Tensor

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.width = 2 * len(recipe.slots)
        self.register_buffer("mean_km", torch.zeros(self.width))
        self.register_buffer("deviation_km", torch.ones(self.width))

    def fit(self, fixes_km: Tensor) -> None:
        self.mean_km.copy_(fixes_km.mean(0).repeat(len(self.mean_km) // 2))
        self.deviation_km.copy_(fixes_km.std(0).clamp(min=0.01).repeat(len(self.mean_km) // 2))

    def forward(self, window_km: Tensor, elapsed_s: Tensor) -> list[Tensor]:
        return [(window_km - self.mean_km) / self.deviation_km]


class Recurrent(Coordinates):
    """The final states of a bidirectional GRU that reads the window in order."""

    def __init__(self, recipe: Recipe, state_width: int = 48) -> None:
        super().__init__(recipe)
        self.width = 2 * state_width
        self.gru = nn.GRU(2, state_width, batch_first=True, bidirectional=True)

    def forward(self, window_km: Tensor, elapsed_s: Tensor) -> list[Tensor]:
        _, states = self.gru(super().forward(window_km, elapsed_s)[0].unflatten(1, (-1, 2)))
        return [states[0], states[1]]


class Geometry(nn.Module):
    """Directions and log lengths of legs along the path, and waves over places on it.

    None grows faster than a logarithm, so a cab far out of town still looks familiar.
    """

    legs: Tensor
    sums: Tensor
    floors: Tensor
    frequencies: Tensor
    phases: Tensor
    is_start_wave: Tensor

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        slots, self._dropout = recipe.slots, recipe.id_dropout
        columns = [selector(slots, end) - selector(slots, start) for start, end in LEGS]
        self.register_buffer("legs", torch.cat(columns, dim=1))

        # One product and one root give all that is divided by, and all that takes a logarithm.
        # Their input is the square of each leg's east and north, and then the elapsed time.
        add_axes = torch.block_diag(*[torch.ones(2, 1)] * len(LEGS))
        to_logs = torch.block_diag(add_axes, torch.tensor([1 / UNIT_ELAPSED_S]))
        to_divisors = to_logs[:, :-1].repeat_interleave(2, dim=1)  # A length for either axis.
        self.register_buffer("sums", torch.cat([to_divisors, to_logs], dim=1))
        floors = torch.full((self.sums.shape[1],), STANDING_KM**2)
        floors[-1] = ELAPSED_FLOOR
        self.register_buffer("floors", floors)

        banks = [(slot, waves(*bank)) for slot, bank in wave_banks(recipe)]
        frequencies = [selector(slots, slot) @ bank for slot, (bank, _) in banks]
        self.register_buffer("frequencies", torch.cat(frequencies, dim=1))
        self.register_buffer("phases", torch.cat([phases for _, (_, phases) in banks]))
        self.register_buffer(
            "is_start_wave", torch.arange(len(self.phases)) < frequencies[0].shape[1]
        )
        self.width = len(floors) + len(self.phases)

    def forward(self, window_km: Tensor, elapsed_s: Tensor) -> list[Tensor]:
        legs_km = window_km @ self.legs
        squares = torch.cat([legs_km * legs_km, elapsed_s], dim=1)
        lengths_km, sizes = (
            torch.addmm(self.floors, squares, self.sums).sqrt().split(self.legs.shape[1], dim=1)
        )
        places = torch.addmm(self.phases, window_km, self.frequencies).sin()
        if self.training:  # The exact start is the easiest way to recognise a training trip.
            places = places.masked_fill(
                self.is_start_wave & (torch.rand_like(elapsed_s) < self._dropout), 0
            )
        return [legs_km / lengths_km, sizes.log(), places]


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
            "is_clock",
            torch.tensor([name in CALENDAR_FIELDS for name in fields], dtype=torch.bool),
            persistent=False,
        )

    def thinned(self, ids: Tensor) -> Tensor:
        """In training, `ids` with some made unknown."""
        if not (self.training and self._dropout):
            return ids
        draws = torch.rand(len(ids), ids.shape[1] + 1, device=ids.device)
        # A trip with no start time lacks the whole calendar, so those fields drop together.
        return ids * (torch.where(self.is_clock, draws[:, -1:], draws[:, :-1]) > self._dropout)

    def forward(self, ids: Tensor) -> Tensor:
        return nn.functional.embedding(ids + self.offsets, torch.cat(list(self.tables))).flatten(1)


FEATURES: dict[str, type[Coordinates | Geometry]] = {
    "coordinates": Coordinates,
    "recurrent": Recurrent,
    "geometry": Geometry,
}
