"""Positions as the Traccar tracking server forwards them, with `forward.type` set to json.

A message tells two things: where the cab was at `fixTime`, and its meter at `deviceTime`. One
that only reports a status repeats the last fix, with a new `deviceTime`.
"""

import logging
from dataclasses import dataclass, field
from typing import Any, NotRequired

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from .requests import Id, Time

_COARSE_M = 200  # GPS does better than this, and a cell tower worse.
_RESTING_S, _STANDING_KNOTS = 60, 5  # A tracker stops taking fixes when its cab is parked.
_UNSET_CLOCK_S = 365 * 86_400  # Behind the server's, as before its first fix.
_MOST_CABS = 100_000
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
    # Each cab's latest `fixTime`, and whether it has been hired since, and so may be anywhere.
    _last_fixes: dict[str, tuple[float, bool]] = field(default_factory=dict, init=False)

    def events(self, forwarded: TraccarRequest) -> list[dict[str, Any]]:
        if not (position := forwarded.get("position")):
            return []
        device: Any = forwarded["device"]
        name, attributes = device.get(self.id_key), position.get("attributes") or {}
        fix_s, received_s = position["fixTime"], position.get("serverTime")
        meter_s = max(position.get("deviceTime") or 0, fix_s)
        if received_s and meter_s < received_s - _UNSET_CLOCK_S and not position["valid"]:
            meter_s = received_s

        sender, occupied = {"taxi_id": name, "received_at": received_s}, self._occupied(attributes)
        meter = {"type": "meter", "time": meter_s, "occupied": occupied, **sender}
        is_coarse = (position.get("accuracy") or 0) > _COARSE_M or attributes.get("approximate")
        if is_coarse or not position["valid"]:
            return [meter]
        place = {"latitude": position["latitude"], "longitude": position["longitude"]}
        fix = {"type": "fix", "time": fix_s, **place, **sender}
        if len(self._last_fixes) > _MOST_CABS:
            self._last_fixes.clear()
        known_s, may_have_moved = self._last_fixes.get(name, (fix_s, False))
        is_old, is_repeat = meter_s - fix_s > _RESTING_S, fix_s == known_s
        may_have_moved = is_repeat and (may_have_moved or (is_old and bool(occupied)))
        is_first = name not in self._last_fixes
        self._last_fixes[name] = fix_s, may_have_moved

        if is_old and is_repeat:
            if may_have_moved or (position.get("speed") or 0) > _STANDING_KNOTS:
                return [fix, meter] if is_first else [meter]
            return [meter | place | {"type": "fix"}]
        if position.get("outdated"):
            return [meter]
        if meter_s == fix_s:
            return [meter | fix]
        return [meter | fix if is_old else fix, meter]  # A new fix that seems old has two clocks.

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
