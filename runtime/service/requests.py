"""What the routes take. These types check the shape; the library judges the values."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal, NotRequired, TypeVar

from fastapi import HTTPException
from pydantic import (
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    PlainValidator,
    SkipValidation,
    TypeAdapter,
    ValidationError,
    WrapValidator,
    with_config,
)
from typing_extensions import TypedDict

from ..dispatch.jobs import MAX_JOBS
from .limits import MAX_BATCH, MAX_ID_CHARACTERS, MAX_OBJECT_KEYS

_SPACE_FOR_PLUS = re.compile(r"(T[\d:.]+) (?=\d)")  # How "+01:00" arrives in a query.

_Shape = TypeVar("_Shape")

EVENT_TYPES = (
    *("fix", "meter", "trip_started", "trip_ended", "destination_known"),
    *("sent", "released", "unavailable", "off_duty", "available"),
)
_BAD_TYPE = f"type: give {', '.join(EVENT_TYPES[:-1])} or {EVENT_TYPES[-1]}"
# In JSON's terms, where pydantic's own are Python's.
_COMPLAINTS = {
    "missing": "this is needed",
    "extra_forbidden": "there is no such key",
    **dict.fromkeys(("union_tag_invalid", "union_tag_not_found"), _BAD_TYPE),
    **dict.fromkeys(("dict_type", "model_attributes_type"), "give a JSON object"),
    "list_type": "give a JSON array",
    **dict.fromkeys(("float_type", "float_parsing"), "give a number"),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "give a whole number"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "give true or false"),
}


def seconds(value: object) -> float:
    with suppress(ValueError, OverflowError):
        if type(value) in (int, float, str):
            return float(value)  # type: ignore[arg-type]
    with suppress(ValueError, OverflowError):
        if isinstance(value, str):
            instant = datetime.fromisoformat(_SPACE_FOR_PLUS.sub(r"\1+", value[:100].strip()))
            if instant.tzinfo:
                return instant.timestamp()
    raise ValueError("give Unix seconds, or ISO 8601 with an offset, such as 2014-08-14T18:00:00Z")


def _id(value: Any) -> Any:
    if type(value) not in (str, int, float) or len(str(value)) > MAX_ID_CHARACTERS:
        raise ValueError(f"give a number, or text of at most {MAX_ID_CHARACTERS} characters")
    if isinstance(value, str):
        value.encode()  # Half of a surrogate pair is legal in JSON, and cannot be written back.
    return value


Time = Annotated[
    float,
    PlainValidator(seconds, json_schema_input_type=float | str),
    Field(description="Unix seconds, or ISO 8601 with an offset."),
]
Id = Annotated[str, PlainValidator(_id, json_schema_input_type=str | int)]
Ids = Annotated[list[Id], Field(fail_fast=True)]
Point = Annotated[list[float], Field(min_length=2, max_length=2, description="Longitude first.")]

# A misspelt key must not pass for one that was left out.
closed = with_config(ConfigDict(extra="forbid", use_attribute_docstrings=True))


@dataclass(frozen=True)
class Unreadable:
    """Stands in a batch for an item of the wrong shape, so that the others are still taken."""

    given: object
    message: str

    def label(self, key: str) -> Any:
        """One of the item's ids, if that much can be read."""
        with suppress(LookupError, TypeError, ValueError):
            return _id(self.given[key])  # type: ignore[index]
        return None


def describe(errors: Sequence[Any], *, skip: int = 0) -> str:
    """pydantic's first few complaints in one line, less the `skip` outermost steps to each."""
    lines = []
    for error in errors[:3]:
        place = ".".join(str(step)[:40] for step in error["loc"][skip:])
        why = _COMPLAINTS.get(error["type"]) or error["msg"].removeprefix("Value error, ")[:200]
        lines.append(f"{place}: {why}" if place else why)
    return "; ".join(lines).encode(errors="replace").decode()


def _few_keys(value: object) -> object:
    """pydantic would word a complaint of its own for each of a million unknown keys."""
    if isinstance(value, dict) and len(value) > MAX_OBJECT_KEYS:
        raise ValueError(f"most of its {len(value):,} keys are unknown")
    return value


Narrow = Annotated[_Shape, BeforeValidator(_few_keys)]
# Described, and left for `Items`. SkipValidation would cost its type its name in the description.
_Item = Annotated[_Shape, WrapValidator(lambda item, _: item)]


class Items:
    """Checks a batch's items one by one, on any thread. FastAPI would hold up the event loop."""

    def __init__(self, kind: Any, *, skip: int = 0) -> None:
        self._validate, self._skip = TypeAdapter(kind).validator.validate_python, skip

    def read(self, items: Iterable[object]) -> list[Any]:
        """Each as its type, or as an `Unreadable`."""
        return list(map(self._read, items))

    def _read(self, item: object) -> Any:
        try:
            return self._validate(_few_keys(item))
        except ValidationError as error:
            errors = error.errors(include_url=False, include_context=False, include_input=False)
            return Unreadable(item, describe(errors, skip=self._skip))
        except ValueError as error:
            return Unreadable(item, str(error))


def _at_most(count: int, what: str) -> BeforeValidator:
    def check(items: object) -> object:
        if isinstance(items, list) and len(items) > count:
            raise HTTPException(413, f"a request may hold at most {count:,} {what}")
        return items

    return BeforeValidator(check)


class _Event(TypedDict):
    taxi_id: Id
    time: Time


class _Ride(TypedDict, total=False):
    trip_id: Id | None
    call_type: Id | None
    caller_id: Id | None
    stand_id: Id | None
    day_type: Id | None


class _Place(TypedDict):
    latitude: float
    longitude: float


@with_config(ConfigDict(use_attribute_docstrings=True))
class _Report(_Event, total=False):
    occupied: bool | None
    """The meter, for a feed with no trip events. A change starts or ends a trip."""
    received_at: Time | None
    """The server's clock by default. A `time` over two minutes later is replaced by it."""


@closed
class Fix(_Report, _Place):
    """Where a cab is."""

    type: Literal["fix"]
    measured_at: NotRequired[Time | None]
    """For an old position that a parked cab's tracker repeats."""


@closed
class Meter(_Report):
    """A tracker's report with no position to trust."""

    type: Literal["meter"]


@closed
class TripStarted(_Event, _Ride):
    """The cab is hired."""

    type: Literal["trip_started"]


@closed
class TripEnded(_Event):
    """The cab is idle. This also announces a cab that has had no trip yet."""

    type: Literal["trip_ended"]
    trip_id: NotRequired[Id | None]


@closed
class DestinationKnown(_Event, _Place):
    """Where the trip under way will end."""

    type: Literal["destination_known"]


@closed
class Sent(_Event, _Place):
    """The cab has this job, with its pickup, in place of any other."""

    type: Literal["sent"]
    job_id: Id


@closed
class Released(_Event):
    """The job was declined or cancelled, or nobody was there."""

    type: Literal["released"]
    job_id: Id


@closed
class OffDuty(_Event):
    """The cab gets no job until `available`, whatever its meter does."""

    type: Literal["off_duty"]


@closed
class Unavailable(_Event):
    """The cab gets no job until `available`, or until a trip of its own starts or ends."""

    type: Literal["unavailable"]


@closed
class Available(_Event):
    """The cab can be given jobs again."""

    type: Literal["available"]


Event = Annotated[
    Fix
    | Meter
    | TripStarted
    | TripEnded
    | DestinationKnown
    | Sent
    | Released
    | Unavailable
    | OffDuty
    | Available,
    Discriminator("type"),
]


@closed
class EventsRequest(TypedDict):
    events: Annotated[
        list[_Item[Event]], Field(max_length=MAX_BATCH), _at_most(MAX_BATCH, "events")
    ]


def _seconds_if_readable(value: object) -> object:
    """Anything else is left for the library, which answers such a trip with `bad_time`."""
    if isinstance(value, str):
        for read in seconds, datetime.fromisoformat:  # The library asks for a missing time zone.
            with suppress(ValueError):
                return read(value)
    return value


_TripTime = Annotated[Any, PlainValidator(_seconds_if_readable, json_schema_input_type=Time)]


@closed
class Trip(_Ride):
    """A cab's trace so far, and what else is known of the ride."""

    points: SkipValidation[list[Point]]
    times: NotRequired[list[_TripTime] | None]
    """One for each point. Without them, the points are the model's interval apart."""
    start_time: NotRequired[_TripTime | None]
    taxi_id: NotRequired[Id | None]
    destination: NotRequired[SkipValidation[Point | None]]


@closed
class PredictRequest(TypedDict):
    trips: Annotated[
        list[_Item[Trip]],
        Field(max_length=MAX_BATCH),
        _at_most(MAX_BATCH, "trips"),
    ]


class _Query(TypedDict):
    now: NotRequired[Time | None]


@closed
class RankRequest(_Place, _Query):
    limit: NotRequired[Annotated[int, Field(ge=0)] | None]
    """Give only so many of the first cabs."""
    allowed: NotRequired[Ids | None]
    """The only cabs to rank."""
    excluded: NotRequired[Ids | None]


@closed
class Job(_Place):
    """A customer who is waiting, or has booked."""

    job_id: Id
    requested_at: NotRequired[Time | None]
    pickup_at: NotRequired[Time | None]
    """For a booking."""
    allowed: NotRequired[Ids | None]
    """The only cabs that may take the job."""
    excluded: NotRequired[Ids | None]
    """Cabs that may not, such as one that has declined it."""
    priority: NotRequired[int | None]
    """0 by default. Higher goes first."""


@closed
class AssignRequest(_Query):
    jobs: Annotated[
        list[_Item[Job]],
        Field(max_length=MAX_JOBS),
        _at_most(MAX_JOBS, "jobs"),
    ]
    empty_weight: NotRequired[float | None]
    """Higher saves empty driving, and makes customers wait longer."""
    max_drive_s: NotRequired[float | None]
    """No cab is sent further, except to a booking. 3600 if left out; null is no limit."""


@closed
class AdviseRequest(_Query):
    empty_weight: NotRequired[float | None]
    """Higher moves fewer cabs."""


EVENTS, TRIPS, JOBS = Items(Event, skip=1), Items(Trip), Items(Job)
