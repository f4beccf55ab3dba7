"""A fleet's settings."""

from dataclasses import dataclass

from ..core.errors import InputError


@dataclass(frozen=True, slots=True)
class Rules:
    stale_after_s: float
    expire_after_s: float
    max_cabs: int
    keep_flickers: bool

    def __post_init__(self) -> None:
        if not 0 < self.stale_after_s <= self.expire_after_s:
            raise InputError("stale_after_s must be above 0, and at most expire_after_s")
        if self.max_cabs < 1:
            raise InputError("max_cabs must be 1 or more")
