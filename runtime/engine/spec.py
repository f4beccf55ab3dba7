"""The model file's contract: tensor names, and the metadata that make it self-describing."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from ..core.errors import ModelError
from ..core.geo import Area, Plane
from .window import Slot

FORMAT_VERSION = 1
METADATA_KEY = "dropoff"

INPUTS = WINDOW, ELAPSED, IDS = "window_km", "elapsed_s", "ids"
POINT, RADIUS, REMAINING, PROBABILITIES = "point_km", "radius_km", "remaining_s", "probabilities"
CENTRES, SPREADS = "centres_km", "spreads_km"

RADIUS_COVERAGE = 0.8
# The columns of REMAINING, and the three of them that a Prediction reports.
TIME_LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9, 0.98)
LOW, MEDIAN, HIGH = (TIME_LEVELS.index(level) for level in (0.1, 0.5, 0.9))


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
class Spec:
    """All that a host needs to turn trips into the graph's inputs, and its outputs into answers."""

    info: ModelInfo
    origin: tuple[float, float]
    slots: tuple[Slot, ...]
    vocabularies: dict[str, list[str]]
    speed_m_per_s: float
    # Rows of (prefixes seen, training loss, validation error in km).
    learning_curve: list[list[float]] = field(default_factory=list)

    @property
    def plane(self) -> Plane:
        return Plane(longitude=self.origin[0], latitude=self.origin[1])

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, allow_nan=False)

    @classmethod
    def from_json(cls, text: str) -> "Spec":
        try:
            fields: dict[str, Any] = json.loads(text)
            if (version := fields.pop("format_version")) != FORMAT_VERSION:
                raise ModelError(
                    f"it has format {version}, and this Dropoff reads format {FORMAT_VERSION}: "
                    "upgrade Dropoff"
                )
            info = fields["info"]
            info |= {"area": Area(**info["area"]), "inputs": tuple(info["inputs"])}
            slots = tuple((fraction, offset) for fraction, offset in fields["slots"])
            fields |= {"info": ModelInfo(**info), "origin": tuple(fields["origin"]), "slots": slots}
            return cls(**fields)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ModelError(f"its metadata are damaged ({error!r})") from None
