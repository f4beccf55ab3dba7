"""What the dispatch queries return."""

from collections.abc import Callable, Iterator
from dataclasses import InitVar, dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.arrays import Bools, Floats, Ints, Objects


@dataclass(frozen=True)
class LikelyAreas:
    """Arrays of (cab, area), likeliest area first."""

    latitude: Floats
    longitude: Floats
    probability: Floats


class RankedCab(NamedTuple):
    taxi_id: str | None
    arrival_s: float
    busy: bool
    row: int
    arrival_low_s: float
    arrival_high_s: float


@dataclass(frozen=True)
class Ranking:
    """Cabs in order of expected arrival. `row` is the place in `predictions`, or -1 if idle."""

    taxi_id: Objects
    arrival_s: Floats
    busy: Bools
    row: Ints
    # The bands cost several times the rest, so they are worked out only if they are read.
    bands: InitVar[Callable[[], Floats] | None] = None

    def __post_init__(self, bands: Callable[[], Floats] | None) -> None:
        vars(self)["_bands"] = bands

    # A long tail can put the mean outside the band, which then stretches to hold it.
    @property
    def arrival_low_s(self) -> Floats:
        return np.fmin(self._bands_s[:, 0], self.arrival_s)

    @property
    def arrival_high_s(self) -> Floats:
        return np.fmax(self._bands_s[:, -1], self.arrival_s)

    @cached_property
    def _bands_s(self) -> Floats:
        bands = vars(self)["_bands"]
        return bands() if bands else np.full((len(self), 1), np.nan)

    def __getstate__(self) -> dict[str, object]:
        return {"_bands_s": self._bands_s, **vars(self), "_bands": None}

    def __len__(self) -> int:
        return len(self.row)

    def __iter__(self) -> Iterator[RankedCab]:
        return map(RankedCab, *(getattr(self, name).tolist() for name in RankedCab._fields))


@dataclass(frozen=True)
class Arrivals:
    """`arrival_s` is (cab, job): infinite where the cab cannot take the job, NaN for a bad job."""

    taxi_id: Objects
    busy: Bools
    arrival_s: Floats


class ZoneSupply(NamedTuple):
    name: str
    idle: int
    expected: float


@dataclass(frozen=True)
class Supply:
    """For each zone, the cabs that are idle in it, and those plus the busy ones expected there.

    `pickups` is how many fares are expected there meanwhile: NaN if the model has no demand.
    """

    name: tuple[str, ...]
    idle: Ints
    expected: Floats
    pickups: Floats

    def __len__(self) -> int:
        return len(self.name)

    def __iter__(self) -> Iterator[ZoneSupply]:
        return map(ZoneSupply, self.name, self.idle.tolist(), self.expected.tolist())


@dataclass(frozen=True, slots=True)
class Advice:
    """For one idle cab: "stay" or "move". The position is where to wait, either way."""

    taxi_id: str | None
    action: str
    latitude: float
    longitude: float
    stand: str | None
    drive_s: float
    reason: str
