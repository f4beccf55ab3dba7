"""A customer's request, and what to do about it."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np

from ..core.arrays import Bools, Objects
from ..core.clock import Instant, unix_seconds
from ..core.errors import InputError
from ..core.geo import Area, position
from ..core.ids import Id, id_text
from ..engine.spec import WILD_BEYOND_KM
from .drives import SWAPPED

MAX_JOBS = 5_000
MAX_PRIORITY = 1_000_000_000
SEND, HOLD, WAIT = "send", "hold", "wait"

_NUMBERS = int, float, np.integer, np.floating


@dataclass(frozen=True, slots=True)
class Job:
    """A pickup that has no cab yet. The longer since `requested_at`, the more it counts.

    With `pickup_at` it is booked for then. With `allowed` only those taxi ids may take it, and
    those in `excluded` never do. A higher `priority` chooses its cab first.
    """

    job_id: Id
    _: KW_ONLY
    latitude: float
    longitude: float
    requested_at: Instant | None = None
    pickup_at: Instant | None = None
    allowed: Collection[Id] | None = None
    excluded: Collection[Id] | None = None
    priority: int = 0


@dataclass(frozen=True, slots=True)
class Step:
    """For one job: "send" this idle cab now, "hold" for that busy one, or "wait".

    The times are the cab's arrival at the pickup, in seconds from the forecast's `now`: the
    median, and its 10% and 90% quantiles. `reason` is for a controller to read out.
    """

    job_id: str | None
    taxi_id: str | None
    action: str
    arrival_s: float | None = None
    arrival_low_s: float | None = None
    arrival_high_s: float | None = None
    message: str | None = None
    reason: str = ""


class _Checked(NamedTuple):
    longitude: float
    latitude: float
    priority: float
    waited_s: float
    due_in_s: float  # NaN unless it is booked.


class Jobs:
    """The sound jobs as columns, with their `rows` among all, and the others' `faults`."""

    def __init__(self, jobs: Iterable[Job], area: Area, now_s: float | None) -> None:
        given = list(jobs) if isinstance(jobs, Iterable) else None
        if given is None:
            raise InputError("expected a list of Job objects")
        if len(given) > MAX_JOBS:
            raise InputError(f"at most {MAX_JOBS:,} jobs can be planned at once")
        self._area, self._now_s = area, now_s
        self.ids = [id_text(job.job_id) if isinstance(job, Job) else None for job in given]
        self.faults: dict[int, str] = {}
        self.rows: list[int] = []
        self.choices: dict[int, Choice] = {}  # By column, for the jobs that rule some cab out.

        sound: dict[object, _Checked] = {}
        for row, (job_id, job) in enumerate(zip(self.ids, given, strict=True)):
            try:
                if job_id in sound:  # It would get a second cab.
                    raise InputError("an earlier job has the same id")
                checked = self._checked(job)
                if choice := Choice.of(job.allowed, job.excluded):
                    self.choices[len(sound)] = choice
                sound[job_id or row] = checked
                self.rows.append(row)
            except InputError as error:
                self.faults[row] = str(error)
        table = np.array(list(sound.values())).reshape(-1, len(_Checked._fields))
        self.pickups, (self.priority, self.waited_s, self.due_in_s) = table[:, :2], table[:, 2:].T
        self.is_booked = ~np.isnan(self.due_in_s)

    def __len__(self) -> int:
        return len(self.rows)

    def allow(self, taxi_ids: Objects) -> Bools:
        """(cab, job)"""
        return allow(self.choices, taxi_ids, len(self))

    def _checked(self, job: Job) -> _Checked:
        if not isinstance(job, Job):
            raise InputError(f"expected a Job, not {job!r:.40}")
        pickup = checked_pickup(self._area, longitude=job.longitude, latitude=job.latitude)
        known = *pickup, _priority(job.priority)
        requested_s, pickup_s = unix_seconds(job.requested_at), unix_seconds(job.pickup_at)
        if self._now_s is None:
            if not math.isnan(pickup_s):
                raise InputError("a job with pickup_at needs a forecast that was given `now`")
            return _Checked(*known, 0.0, math.nan)
        waited_s = self._now_s - requested_s
        return _Checked(*known, waited_s if waited_s > 0 else 0.0, pickup_s - self._now_s)


class Choice(NamedTuple):
    """The cabs that may take a job: only the `named` ones, or else all but those."""

    named: set[str]
    are_only: bool

    @classmethod
    def of(cls, allowed: Collection[Id] | None, excluded: Collection[Id] | None) -> "Choice | None":
        """None if any cab may."""
        barred = set() if excluded is None else _taxi_ids("excluded", excluded)
        if allowed is None:
            return cls(barred, are_only=False) if barred else None
        return cls(_taxi_ids("allowed", allowed) - barred, are_only=True)


def checked_pickup(area: Area, *, longitude: float, latitude: float) -> tuple[float, float]:
    pickup = position(longitude=longitude, latitude=latitude)
    if not area.holds_one(pickup):
        if area.holds_one(pickup[::-1]):
            raise InputError(SWAPPED.format(*pickup))
        if not area.grown(WILD_BEYOND_KM).holds_one(pickup):
            raise InputError(f"the pickup is over {WILD_BEYOND_KM:.0f} km from the model's area")
    return pickup


def allow(choices: Mapping[int, Choice], taxi_ids: Objects, jobs: int) -> Bools:
    """(cab, job). A job that has no entry in `choices` takes any cab."""
    is_allowed, rows_of = np.ones((len(taxi_ids), jobs), dtype=bool), defaultdict(list)
    for row, name in enumerate(taxi_ids.tolist() if choices else []):
        rows_of[name].append(row)
    for job, (named, are_only) in choices.items():
        if are_only:
            is_allowed[:, job] = False
        is_allowed[[row for name in named for row in rows_of.get(name, ())], job] = are_only
    return is_allowed


def _taxi_ids(name: str, given: Collection[Id]) -> set[str]:
    # One id as text would otherwise be read letter by letter.
    is_single = isinstance(given, str | bytes) or getattr(given, "ndim", 1) != 1
    if is_single or not isinstance(given, Collection):
        raise InputError(f"{name} must be a list of taxi ids, not {given!r:.40}")
    return set(filter(None, map(id_text, given)))


def _priority(value: object) -> float:
    if isinstance(value, _NUMBERS) and -MAX_PRIORITY <= value <= MAX_PRIORITY and value % 1 == 0:
        return float(value)
    raise InputError(f"priority must be a whole number within {MAX_PRIORITY:,} of 0")
