"""Positions as the Traccar tracking server forwards them, with `forward.type` set to json."""

import logging
from dataclasses import dataclass, field
from typing import Any, NotRequired

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from .requests import Fix, Id, Time, Unreadable

_FLAG = TypeAdapter[bool | None](bool | None)

log = logging.getLogger(__name__)


class TraccarPosition(TypedDict):
    fixTime: Time
    latitude: float
    longitude: float
    valid: bool
    outdated: NotRequired[bool]
    attributes: NotRequired[dict[str, Any] | None]


class TraccarDevice(TypedDict):
    uniqueId: Id
    name: NotRequired[Id | None]


class TraccarRequest(TypedDict):
    """Traccar's other keys are ignored, and never stored."""

    position: TraccarPosition
    device: TraccarDevice


@dataclass
class Traccar:
    id_key: str
    meter: str | None
    _has_warned: bool = field(default=False, init=False)

    def event(self, forwarded: TraccarRequest) -> Fix | Unreadable:
        position = forwarded["position"]
        if not position["valid"]:
            return Unreadable(None, "Traccar marks this fix as invalid")
        if position.get("outdated"):  # Today's attributes, on an earlier fix's place and time.
            return Unreadable(None, "Traccar marks this fix as outdated")
        device: Any = forwarded["device"]
        return {
            "type": "fix",
            "taxi_id": device.get(self.id_key),
            "time": position["fixTime"],
            "latitude": position["latitude"],
            "longitude": position["longitude"],
            "occupied": self._occupied(position.get("attributes") or {}),
        }

    def _occupied(self, attributes: dict[str, Any]) -> bool | None:
        """Many trackers leave an input out of some messages, which says nothing of the meter."""
        try:
            return _FLAG.validate_python(attributes.get(self.meter)) if self.meter else None
        except ValidationError:
            if not self._has_warned:
                log.warning(
                    "Traccar's %s is not always true or false: other values are ignored", self.meter
                )
            self._has_warned = True
            return None
