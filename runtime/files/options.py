"""What a user can tell the readers."""

import datetime
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ..core.errors import InputError
from ..core.ids import id_key

# A spreadsheet saves TRUE and FALSE in its own language.
TRUE_WORDS = {"1", "TRUE", "T", "YES", "Y"}
TRUE_WORDS |= {"WAHR", "VRAI", "VERDADEIRO", "VERDADERO", "VERO", "WAAR"}
FALSE_WORDS = {"0", "FALSE", "F", "NO", "N", "FALSCH", "FAUX", "FALSO", "ONWAAR"}
HIRED_WORDS = TRUE_WORDS | {"HIRED", "OCCUPIED", "BUSY"}
VACANT_WORDS = FALSE_WORDS | {"VACANT", "FREE", "EMPTY", "IDLE", "AVAILABLE"}


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    header: tuple[str, ...] = ()
    taxi_from_filename: bool = False
    latitude_first: bool = False
    known_destinations: bool = False
    hired: tuple[str, ...] = ()
    vacant: tuple[str, ...] = ()
    keep_flickers: bool = False
    date: datetime.date | None = None
    input_timezone: str | None = None
    time_format: str | None = None
    max_gap_s: float = 600.0
    notify: Callable[[str], None] = field(default=lambda _: None, repr=False)

    def __post_init__(self) -> None:
        if set(map(id_key, self.hired)) & set(map(id_key, self.vacant)):
            raise InputError("--hired and --vacant share a code")
        if self.time_format and "%p" in self.time_format and "%H" in self.time_format:
            raise InputError("--time-format would ignore AM and PM: with %p, the hour is %I")

    @cached_property
    def is_hired(self) -> dict[str | None, bool]:
        """What each code in an occupancy column means."""
        hired, vacant = set(map(id_key, self.hired)), set(map(id_key, self.vacant))
        vacant_codes = dict.fromkeys(vacant or VACANT_WORDS - hired, False)
        return vacant_codes | dict.fromkeys(hired or HIRED_WORDS - vacant, True)
