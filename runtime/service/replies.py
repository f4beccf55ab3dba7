"""What the routes give. The library's own classes stand for themselves."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NotRequired

from pydantic import ConfigDict, with_config
from pydantic_core import to_json
from starlette.responses import Response
from typing_extensions import TypedDict

from .. import Advice, Cab, Prediction, Step
from ..engine.spec import ModelInfo

_documented = with_config(ConfigDict(use_attribute_docstrings=True))


class Json(Response):
    """Written in one pass, with null for NaN. FastAPI would first check every row again."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return to_json(content, inf_nan_mode="null")


class Problem(TypedDict):
    """Why a whole request was refused."""

    message: str


def problem(status: int, message: str, headers: Mapping[str, str] | None = None) -> Json:
    return Json(Problem(message=message), status, headers)


@_documented
class Warned(TypedDict, total=False):
    warning: str
    """Only while the feed is of another area, Traccar's meter is missing or the archive fails."""


class Health(Warned):
    status: Literal["ok", "degraded"]


class Refusal(TypedDict):
    index: int
    message: str


@_documented
class Receipt(Warned):
    """Every event that is not listed as refused was taken."""

    accepted: int
    refused: list[Refusal]


class PredictReply(TypedDict):
    predictions: list[Prediction]


@_documented
class _AsOf(Warned):
    now: float


class FleetReply(_AsOf):
    cabs: list[Cab]


class LikelyArea(TypedDict):
    latitude: float
    longitude: float
    probability: float


@_documented
class CabReply(_AsOf):
    """A `Cab`, and the trip that it is on."""

    taxi_id: str
    state: str
    latitude: float | None
    longitude: float | None
    as_of: float | None
    message: str | None
    prediction: Prediction | None
    troubles: list[str]
    job_id: str | None
    pickup: list[float] | None
    arrival_s: float | None
    arrival_low_s: float | None
    arrival_high_s: float | None
    trace: list[list[float]]
    """Longitude first."""
    likely_areas: list[LikelyArea]


@_documented
class TimesUsed(TypedDict):
    travel_times: Literal["model", "osrm"]
    message: str | None
    """Why OSRM's times were not used, if they were wanted."""


class RankedCab(TypedDict):
    taxi_id: str
    arrival_s: float
    arrival_low_s: float
    arrival_high_s: float
    busy: bool


class RankReply(_AsOf, TimesUsed):
    cabs: list[RankedCab]


class AssignReply(_AsOf, TimesUsed):
    steps: list[Step]


class AdviseReply(_AsOf, TimesUsed):
    advice: list[Advice]


class PlannedJob(TypedDict):
    job_id: str | None
    latitude: float | None
    longitude: float | None
    requested_at: float | None
    pickup_at: float | None


class PlanReply(TypedDict):
    """A step for each job. `now` is null until there has been a plan."""

    now: float | None
    jobs: list[PlannedJob]
    steps: list[Step]


class ZoneSupply(TypedDict):
    name: str
    idle: int
    expected: float
    pickups: float | None


class SupplyReply(_AsOf):
    zones: list[ZoneSupply]


class ZoneName(TypedDict):
    name: str


class ZoneFeature(TypedDict):
    type: Literal["Feature"]
    properties: ZoneName
    geometry: dict[str, Any]


class ZonesReply(TypedDict):
    """GeoJSON."""

    type: Literal["FeatureCollection"]
    features: list[ZoneFeature]


@_documented
@dataclass
class ShadowStats:
    """The model of `--shadow`, on the same trips as the one that serves."""

    model_id: str
    verdict: str
    """too_few_trips, better, worse or no_different."""
    trips_scored: int
    mean_error_m: float | None = None
    difference_m: float | None = None
    """Its mean error less the serving model's. The next two are the 95% interval."""
    difference_low_m: float | None = None
    difference_high_m: float | None = None


class StatsReply(_AsOf):
    """`Fleet.stats`, and the model that is serving."""

    cabs: dict[str, int]
    troubles: dict[str, int]
    events_taken: int
    events_refused: int
    unknown_id_share: dict[str, float]
    model_age_s: float | None
    trips_scored: int
    mean_error_m: float | None
    median_error_m: float | None
    radius_coverage: float | None
    band_coverage: float | None
    pickups_scored: int
    arrival_error_s: float | None
    arrival_coverage: float | None
    last_position_error_m: float | None
    model_state: Literal["too_few_trips", "fine", "retrain"]
    model: ModelInfo
    shadow: NotRequired[ShadowStats]
