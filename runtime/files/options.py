"""What a user can tell the readers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    hired: tuple[str, ...] = ()
    vacant: tuple[str, ...] = ()
    input_timezone: str | None = None
    time_format: str | None = None
    max_gap_s: float = 600.0
    notify: Callable[[str], None] = field(default=lambda _: None, repr=False)
