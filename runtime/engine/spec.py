"""The model file's contract: tensor names, and the metadata that make it self-describing."""

import json
import math
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, TypeVar

from ..core.errors import ModelError
from ..core.geo import Area, Plane
from ..core.ids import Vocabulary
from .demand import Demand
from .drive_map import DriveMap

FORMAT_VERSION = 2
METADATA_KEY, STANDALONE_KEY = "dropoff", "dropoff_standalone"

INPUTS = WINDOW, ELAPSED, IDS = "window_km", "elapsed_s", "ids"
POINT, RADIUS, REMAINING, PROBABILITIES = "point_km", "radius_km", "remaining_s", "probabilities"
RIDE = "ride_terms"
OUTPUTS = POINT, RADIUS, REMAINING, PROBABILITIES, RIDE  # Those with a row for each trip.
CENTRES, SPREADS = "centres_km", "spreads_km"
LAST, DESTINATION, OWN = "last_km", "destination_km", "own_place"  # Beside the graph's tensors.

# A place on the trace: a fraction of its length, plus an offset in fixes.
Slot = tuple[float, int]
# Keeps a rounding error in the times from adding a step to the trace.
STEP_TOLERANCE = 1e-3

# No fare goes this far beyond the service area: such a fix is a receiver's fault, like (0, 0).
WILD_BEYOND_KM = 600.0
# No trip is silent for this long: such a gap is a clock's fault, like a fix dated 1970.
WILD_GAP_S = 4 * 3600.0
# A cab reaches this far at once, which covers GPS error and a few lost fixes, and then this fast.
JUMP_ALLOWANCE_KM = 2.0
MAX_SPEED_KM_PER_S = 200 / 3600
# Lost fixes make a longer jump, which the next fix bears out. None is as long as this.
LEAP_KM = 60.0

RADIUS_COVERAGE = 0.8
PLAIN_RADIUS_KM = 10.0  # Only a wider one is checked against the times and the probabilities.
# Past the town's edge, clusters are too few to follow a cab, but its point can. That takes over
# from them as the chance that they put near it falls from enough to nothing.
TOWN_KM, NEAR_KM, ENOUGH_NEAR = 15.0, 1.0, 0.3
# The columns of REMAINING, and the three of them that a Prediction reports.
TIME_LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9, 0.98)
LOW, MEDIAN, HIGH = (TIME_LEVELS.index(level) for level in (0.1, 0.5, 0.9))

# RIDE has two columns, and four for each reach. ride_time.py says what they mean.
RIDE_REACHES_KM = (0.03, 0.3, 3.0)
RIDE_TERMS = 2 + 4 * len(RIDE_REACHES_KM)
RIDE_LOG_MEDIAN_LIMITS, RIDE_LOG_SCALE_LIMITS = (-3.0, 11.0), (-4.0, 1.0)

HOURS_IN_WEEK = 7 * 24
# For a straight kilometre: beyond the lengths that a model has seen, and at the very quickest.
MOTORWAY_S_PER_KM, QUICKEST_S_PER_KM = 3600 / 85, 3600 / 130
MOTORWAY_SCALE = 0.17
SEEN_KM = 50.0  # For a model that does not say.

_Record = TypeVar("_Record", "Spec", "ModelInfo", "Drive", Area, Demand, DriveMap)


@dataclass(frozen=True)
class ModelInfo:
    """What a model is, and what it was trained on."""

    id: str
    recipe: str
    area: Area
    timezone: str
    first_date: str | None
    last_date: str | None
    interval_s: float
    inputs: tuple[str, ...]
    validation: dict[str, float]
    credit: str


@dataclass(frozen=True)
class Drive:
    """A drive of d straight km takes about `first_km_s * d ** exponent * hourly[hour of week]`."""

    first_km_s: float
    exponent: float
    scale: float  # Of the log-logistic spread around that.
    hourly: tuple[float, ...]
    seen_km: float = SEEN_KM  # The rest of a longer drive is on a motorway.
    map: DriveMap | None = None
    # Rows of (median seconds, scale below the median, scale above it).
    band: list[list[float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        numbers = [self.first_km_s, self.exponent, self.scale, self.seen_km, *self.hourly]
        for seconds, early, late in self.band:
            numbers += seconds, early, late
        if len(self.hourly) != HOURS_IN_WEEK or not all(0 < n < math.inf for n in numbers):
            raise ValueError("the drive time needs positive numbers, and one for each hour")


@dataclass(frozen=True)
class Spec:
    """All that a host needs to turn trips into the graph's inputs, and its outputs into answers."""

    info: ModelInfo
    origin: tuple[float, float]
    slots: tuple[Slot, ...]
    vocabularies: dict[str, list[str]]
    speed_m_per_s: float
    # Rows of (partial trips seen, training loss, validation error in km).
    learning_curve: list[list[float]] = field(default_factory=list)
    # The rest came with format 2.
    drive: Drive | None = None
    # For each group of cases: its trips, and how often the radius and the time band held.
    coverage: dict[str, list[float]] = field(default_factory=dict)
    demand: Demand | None = None

    @cached_property
    def plane(self) -> Plane:
        return Plane(longitude=self.origin[0], latitude=self.origin[1])

    @property
    def seen_km(self) -> float:
        return self.drive.seen_km if self.drive else SEEN_KM

    @cached_property
    def id_rows(self) -> dict[str, Vocabulary]:
        return {name: Vocabulary(ids) for name, ids in self.vocabularies.items()}

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, allow_nan=False)

    @classmethod
    def from_json(cls, text: str) -> "Spec":
        try:
            contents: dict[str, Any] = json.loads(text)
            if (version := contents["format_version"]) not in range(1, FORMAT_VERSION + 1):
                raise ModelError(
                    f"it has format {version}, and this Dropoff reads formats up to "
                    f"{FORMAT_VERSION}: upgrade Dropoff"
                )
            info, drive = contents["info"], contents.get("drive")
            area = _record(Area, info["area"])
            return _record(
                Spec,
                contents,
                info=_record(ModelInfo, info, area=area, inputs=tuple(info["inputs"])),
                origin=tuple(contents["origin"]),
                slots=tuple((fraction, offset) for fraction, offset in contents["slots"]),
                drive=_drive(drive) if drive else None,
                demand=_record(Demand, contents["demand"]) if contents.get("demand") else None,
            )
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ModelError(f"its metadata are damaged ({error!r})") from None


def _drive(stored: dict[str, Any]) -> Drive:
    places = _record(DriveMap, stored["map"]) if stored.get("map") else None
    return _record(Drive, stored, hourly=tuple(stored["hourly"]), map=places)


def _record(kind: type[_Record], stored: dict[str, Any], **parsed: Any) -> _Record:
    """Keys that `kind` lacks are passed over: a later release, or a host, may add its own."""
    known = {field.name for field in fields(kind)}
    return kind(**{name: value for name, value in stored.items() if name in known} | parsed)
