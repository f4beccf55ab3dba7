"""What the dispatch queries return."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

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
    arrival_low_s: Floats
    arrival_high_s: Floats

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
    """For each zone, the cabs that are idle in it, and those plus the busy ones expected there."""

    name: tuple[str, ...]
    idle: Ints
    expected: Floats

    def __len__(self) -> int:
        return len(self.name)

    def __iter__(self) -> Iterator[ZoneSupply]:
        return map(ZoneSupply, self.name, self.idle.tolist(), self.expected.tolist())
