"""A fleet as bytes. docs/formats.md specifies the format, and every later release must read it."""

import json
import struct
import zlib
from array import array
from dataclasses import asdict
from math import inf
from typing import Any

import numpy as np

from ..core.arrays import Floats
from ..core.errors import InputError
from ..predictor import Predictor
from . import duty as kinds
from .cab_log import CabLog
from .duty import Duty, Errand, Mark, Ride
from .outbox import Finished, Outbox
from .outcomes import Outcome, Pickup
from .roster import Resting, Roster
from .rules import Rules
from .scores import Score

FORMAT_VERSION = 2

_MAGIC = b"DROPOFF FLEET\n"
_HEAD = struct.Struct(f"<{len(_MAGIC)}sHIQ")  # With the version, the CRC and the JSON's length.
_FLOAT = np.dtype("<f8")
_KINDS = {
    "trip_started": kinds.START,
    "trip_ended": kinds.END,
    "destination_known": kinds.DESTINATION,
    "unavailable": kinds.UNAVAILABLE,
    "available": kinds.AVAILABLE,
    "sent": kinds.SENT,
    "released": kinds.RELEASED,
    "off_duty": kinds.OFF_DUTY,
}
_KIND_NAMES = {kind: name for name, kind in _KINDS.items()}
_BLANK_DUTY = asdict(Duty())


def encode(roster: Roster, asked_s: float) -> bytes:
    """`asked_s` is the `now` of the latest query."""
    logs, outcomes = roster.logs.values(), roster.outcomes
    finished = roster.outbox.trips if roster.outbox else []
    index = {
        "settings": asdict(roster.rules),
        "events": {"taken": roster.taken, "refused": roster.refused},
        "asked_s": None if asked_s == -inf else asked_s,
        "cabs": [_cab_entry(log) for log in logs],
        "resting": {
            name: (rest.heard_s, _duty_entry(rest.duty)) for name, rest in roster.resting.items()
        },
        "outcomes": [_outcome_entry(outcome) for outcome in outcomes],
        "pickups": [pickup._asdict() for pickup in roster.pickups],
        "scores": roster.scores,
        "outbox_spans": roster.outbox and roster.outbox.spans,
        "finished": [_trip_entry(trip) for trip in finished],
    }
    text = json.dumps(index, separators=(",", ":")).encode()
    traces: list[Any] = [*(log.track for log in logs), *outcomes, *finished]
    floats = b"".join([*(each.times for each in traces), *(each.points for each in traces)])
    parts: list[bytes | memoryview] = [
        text,
        np.frombuffer(floats).astype(_FLOAT, copy=False).data,
        b"".join(log.track.flags for log in logs),
    ]
    crc = 0
    for part in parts:
        crc = zlib.crc32(part, crc)
    return b"".join([_HEAD.pack(_MAGIC, FORMAT_VERSION, crc, len(text)), *parts])


def decode(data: bytes, predictor: Predictor, clock_s: float) -> tuple[Roster, float]:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InputError(f"a snapshot is bytes, not {type(data).__name__}")
    if len(data) < _HEAD.size or data[: len(_MAGIC)] != _MAGIC:
        raise InputError("these bytes are not a snapshot of a fleet")
    _, version, crc, text_bytes = _HEAD.unpack_from(data)
    if not 0 < version <= FORMAT_VERSION:
        raise InputError(
            f"the snapshot has format {version}, and this Dropoff reads up to {FORMAT_VERSION}: "
            "upgrade Dropoff"
        )
    body = memoryview(data)[_HEAD.size :]
    if zlib.crc32(body) != crc:
        raise InputError("the snapshot is damaged or cut short: it does not match its checksum")
    try:
        index = json.loads(bytes(body[:text_bytes]))
        if version == 1:
            _upgrade(index, clock_s)
        asked_s = -inf if index["asked_s"] is None else index["asked_s"]
        return _roster(index, body[text_bytes:], predictor), asked_s
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"the snapshot is damaged ({error!r:.80})") from None


def _upgrade(index: dict[str, Any], clock_s: float) -> None:
    """Format 1 knew no clock, so all that it holds counts as heard now."""
    for duty in [*(cab["origin"] for cab in index["cabs"]), *index["resting"].values()]:
        duty["destination_s"] = duty["since_s"]
    for cab in index["cabs"]:
        cab["heard_s"] = clock_s
    for outcome in index["outcomes"]:
        outcome["heard_s"] = clock_s
    index["resting"] = {name: (clock_s, duty) for name, duty in index["resting"].items()}
    index.update(pickups=[], scores=[], outbox_spans=None, finished=[])


def _roster(index: dict[str, Any], fixes: memoryview, predictor: Predictor) -> Roster:
    roster = Roster(Rules(**index["settings"]), predictor)
    roster.taken, roster.refused = index["events"]["taken"], index["events"]["refused"]
    for name, (heard_s, entry) in index["resting"].items():
        roster.resting[name] = Resting(heard_s, _duty(entry))
    roster.pickups = [Pickup(**_with_pairs(entry)) for entry in index["pickups"]]
    roster.scores = [Score(*row) for row in index["scores"]]

    total = sum(entry["fixes"] for entry in index["cabs"] + index["outcomes"] + index["finished"])
    floats = np.frombuffer(fixes, _FLOAT, 3 * total)
    times, points, flags = floats[:total], floats[total:].reshape(-1, 2), fixes[floats.nbytes :]
    rows = slice(0, 0)

    def next_trace(entry: dict[str, Any]) -> tuple[Floats, Floats]:
        nonlocal rows
        rows = slice(rows.stop, rows.stop + entry["fixes"])
        return times[rows].astype(np.float64), points[rows].astype(np.float64)

    for entry in index["cabs"]:
        log = roster.logs[entry["taxi_id"]] = _cab(entry)
        log.track.times, log.track.points = (array("d", a.tobytes()) for a in next_trace(entry))
        log.track.flags = bytearray(flags[rows])
        log.track.has_blanks = bool(np.isnan(points[rows]).any())
    for entry in index["outcomes"]:
        head = entry["end_s"], entry["taxi_id"], entry["heard_s"], Ride(**entry["ride"])
        roster.outcomes.append(Outcome(*head, tuple(entry["end"]), *next_trace(entry)))
    if (spans := index["outbox_spans"]) is not None:
        outbox = roster.outbox = Outbox()
        outbox.spans = {name: list(map(_as_pair, pairs)) for name, pairs in spans.items()}
        for entry in index["finished"]:
            outbox.trips.append(
                Finished(entry["taxi_id"], Ride(**entry["ride"]), *next_trace(entry))
            )
    return roster


def _cab_entry(log: CabLog) -> dict[str, Any]:
    return {
        "taxi_id": log.name,
        **{name: getattr(log, name) for name in CabLog.NOTES},
        "origin": _duty_entry(log.origin),
        "marks": [
            (time_s, _KIND_NAMES[kind], name, detail)
            for (time_s, kind, name), detail in log.marks.items()
        ],
        "fixes": len(log.track),
    }


def _cab(entry: dict[str, Any]) -> CabLog:
    log = CabLog(entry["taxi_id"], _duty(entry["origin"]), entry["heard_s"])
    for name in entry.keys() & CabLog.NOTES:
        setattr(log, name, _as_pair(entry[name]))
    for time_s, kind_name, name, detail in entry["marks"]:
        log.marks[Mark(time_s, _KINDS[kind_name], name)] = _as_pair(detail)
    return log


def _duty_entry(duty: Duty) -> dict[str, Any]:
    """Only what differs from a new cab's."""
    values = ((name, getattr(duty, name)) for name in _BLANK_DUTY)
    return {
        name: value._asdict() if isinstance(value, Ride | Errand) else value
        for name, value in values
        if value != _BLANK_DUTY[name]
    }


def _duty(entry: dict[str, Any]) -> Duty:
    given = {name: value for name, value in _with_pairs(entry).items() if value is not None}
    for name, kind in (("ride", Ride), ("errand", Errand)):
        if name in given:
            given[name] = kind(**_with_pairs(given[name]))
    return Duty(**given)


def _outcome_entry(outcome: Outcome) -> dict[str, Any]:
    ending = {"heard_s": outcome.heard_s, "end_s": outcome.end_s, "end": outcome.end}
    return _trip_entry(outcome) | ending


def _trip_entry(trip: Outcome | Finished) -> dict[str, Any]:
    return {"taxi_id": trip.taxi_id, "ride": trip.ride._asdict(), "fixes": len(trip.times)}


def _with_pairs(entry: dict[str, Any]) -> dict[str, Any]:
    return {name: _as_pair(value) for name, value in entry.items()}


def _as_pair(value: Any) -> Any:
    """JSON has no tuples."""
    return tuple(value) if isinstance(value, list) else value
