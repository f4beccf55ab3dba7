"""Positions as the Traccar tracking server forwards them, with `forward.type` set to json.

A message tells two things: where the cab was at `fixTime`, and its meter at `deviceTime`. One
that only reports a status repeats the last fix, with a new `deviceTime`.
"""

import logging
from dataclasses import dataclass, field
from typing import Any, NotRequired

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from ..core.clock import LATEST_S
from ..fleet.dating import FAST_CLOCK_S
from .requests import Id, Time

_COARSE_M = 200  # GPS does better than this, and a cell tower worse.
_RESTING_S, _STANDING_KNOTS = 60, 5  # A tracker stops taking fixes when its cab is parked.
_UNSET_CLOCK_S = 365 * 86_400  # Behind the server's, as before its first fix.
_PATIENCE = 5  # Positions. Many trackers leave an input out of some messages.

_FLAG = TypeAdapter[bool | None](bool | None)

log = logging.getLogger(__name__)


class TraccarPosition(TypedDict):
    fixTime: Time
    deviceTime: NotRequired[Time | None]
    serverTime: NotRequired[Time | None]
    latitude: float
    longitude: float
    valid: bool
    accuracy: NotRequired[float | None]
    speed: NotRequired[float | None]
    outdated: NotRequired[bool]
    attributes: NotRequired[dict[str, Any] | None]


class TraccarDevice(TypedDict):
    uniqueId: Id
    name: NotRequired[Id | None]


class TraccarRequest(TypedDict):
    """Traccar's other keys are ignored, and never stored."""

    position: NotRequired[TraccarPosition | None]
    device: TraccarDevice


@dataclass
class Traccar:
    id_key: str
    meter: str | None
    warning: str | None = field(default=None, init=False)
    _positions: int = field(default=0, init=False)
    _has_read_meter: bool = field(default=False, init=False)
    _has_met_other_values: bool = field(default=False, init=False)

    def events(self, forwarded: TraccarRequest) -> list[dict[str, Any]]:
        if not (position := forwarded.get("position")):
            return []
        device: Any = forwarded["device"]
        name, attributes = device.get(self.id_key), position.get("attributes") or {}
        fix_s, meter_s = _times_s(position)
        sender = {"taxi_id": name, "received_at": position.get("serverTime")}
        meter = {"type": "meter", "time": meter_s, "occupied": self._occupied(attributes), **sender}
        is_coarse = (position.get("accuracy") or 0) > _COARSE_M or attributes.get("approximate")
        if is_coarse or not position["valid"]:
            return [meter]
        fix = {"type": "fix", "latitude": position["latitude"], "longitude": position["longitude"]}
        if meter_s - fix_s > _RESTING_S:
            is_parked = (position.get("speed") or 0) <= _STANDING_KNOTS
            return [meter | fix | {"measured_at": fix_s} if is_parked else meter]
        if position.get("outdated"):
            return [meter]
        return [meter | fix] if meter_s == fix_s else [fix | {"time": fix_s, **sender}, meter]

    def _occupied(self, attributes: dict[str, Any]) -> bool | None:
        if not self.meter:
            return None
        try:
            occupied = _FLAG.validate_python(attributes.get(self.meter))
        except ValidationError:
            if not self._has_met_other_values:
                log.warning(
                    "Traccar's %s is not always true or false: other values are ignored", self.meter
                )
            occupied, self._has_met_other_values = None, True
        self._positions += 1
        if occupied is not None:
            self._has_read_meter, self.warning = True, None
        elif self._positions == _PATIENCE and not self._has_read_meter:
            self.warning = (
                f"no position from Traccar has had true or false in {self.meter!r}, so no meter "
                f"is known: check --traccar-meter. The last had {[*attributes]!a:.200}"
            )
            log.warning(self.warning)
        return occupied


def _times_s(position: TraccarPosition) -> tuple[float, float]:
    """Of the fix and of the meter. The server's time stands in for a device's that is wrong."""
    fix_s, received_s = min(position["fixTime"], LATEST_S), position.get("serverTime")
    device_s = min(position.get("deviceTime") or fix_s, LATEST_S)
    if received_s:
        is_unset = not position["valid"] and device_s < received_s - _UNSET_CLOCK_S
        is_slow, is_fast = (
            device_s < fix_s - FAST_CLOCK_S,
            fix_s <= received_s + FAST_CLOCK_S < device_s,
        )
        if is_unset or is_slow or (is_fast and abs(received_s - fix_s) <= _RESTING_S):
            device_s = received_s
    return fix_s, max(device_s, fix_s)
