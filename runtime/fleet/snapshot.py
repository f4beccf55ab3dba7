"""A fleet as bytes. docs/fleet.md specifies the format, and every later release must read it."""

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
from .cab_log import CabLog
from .duty import AVAILABLE, DESTINATION, END, START, UNAVAILABLE, Duty, Mark, Ride
from .outcomes import Outcome
from .roster import Roster
from .rules import Rules

FORMAT_VERSION = 1

_MAGIC = b"DROPOFF FLEET\n"
_HEAD = struct.Struct(f"<{len(_MAGIC)}sHIQ")  # With the version, the CRC and the JSON's length.
_FLOAT = np.dtype("<f8")
_KINDS = {
    "trip_started": START,
    "trip_ended": END,
    "destination_known": DESTINATION,
    "unavailable": UNAVAILABLE,
    "available": AVAILABLE,
}
_KIND_NAMES = {kind: name for name, kind in _KINDS.items()}
_COUNTS = ("taken", "refused", "round_began", "round_ends")


def encode(roster: Roster, asked_s: float) -> bytes:
    """`asked_s` is the `now` of the latest query."""
    logs, outcomes = roster.logs.values(), roster.outcomes
    index = {
        "settings": asdict(roster.rules),
        "events": {name: getattr(roster, name) for name in _COUNTS},
        "asked_s": _time(asked_s),
        "cabs": [_cab_entry(log) for log in logs],
        "resting": {name: _duty_entry(duty) for name, duty in roster.resting.items()},
        "outcomes": [_outcome_entry(outcome) for outcome in outcomes],
    }
    text = json.dumps(index, separators=(",", ":")).encode()
    traces: list[Any] = [*(log.track for log in logs), *outcomes]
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


def decode(data: bytes) -> tuple[Roster, float]:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InputError(f"a snapshot is bytes, not {type(data).__name__}")
    if len(data) < _HEAD.size or data[: len(_MAGIC)] != _MAGIC:
        raise InputError("these bytes are not a snapshot of a fleet")
    _, version, crc, text_bytes = _HEAD.unpack_from(data)
    if version != FORMAT_VERSION:
        raise InputError(
            f"the snapshot has format {version}, and this Dropoff reads format {FORMAT_VERSION}: "
            "upgrade Dropoff"
        )
    body = memoryview(data)[_HEAD.size :]
    if zlib.crc32(body) != crc:
        raise InputError("the snapshot is damaged or cut short: it does not match its checksum")
    try:
        index = json.loads(bytes(body[:text_bytes]))
        return _roster(index, body[text_bytes:]), _seconds(index["asked_s"])
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"the snapshot is damaged ({error!r:.80})") from None


def _roster(index: dict[str, Any], fixes: memoryview) -> Roster:
    roster = Roster(Rules(**index["settings"]))
    for name in _COUNTS:
        setattr(roster, name, index["events"][name])
    roster.resting = {name: _duty(entry) for name, entry in index["resting"].items()}

    total = sum(entry["fixes"] for entry in index["cabs"] + index["outcomes"])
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
    for entry in index["outcomes"]:
        ride, end = Ride(**entry["ride"]), tuple(entry["end"])
        roster.outcomes.append(
            Outcome(entry["end_s"], entry["taxi_id"], ride, end, *next_trace(entry))
        )
    return roster


def _cab_entry(log: CabLog) -> dict[str, Any]:
    return {
        "taxi_id": log.name,
        "heard_at": log.heard_at,
        "said_s": log.said_s,
        "said_earliest_s": log.said_earliest_s,
        "origin": _duty_entry(log.origin),
        "marks": [
            (time_s, _KIND_NAMES[kind], trip_id, detail)
            for (time_s, kind, trip_id), detail in log.marks.items()
        ],
        "fixes": len(log.track),
    }


def _cab(entry: dict[str, Any]) -> CabLog:
    log = CabLog(entry["taxi_id"], _duty(entry["origin"]))
    log.heard_at, log.said_s = entry["heard_at"], entry["said_s"]
    log.said_earliest_s = entry["said_earliest_s"]
    for time_s, kind_name, trip_id, detail in entry["marks"]:
        mark = Mark(time_s, _KINDS[kind_name], trip_id)
        log.marks[mark] = tuple(detail) if mark.kind == DESTINATION else detail
    return log


def _duty_entry(duty: Duty) -> dict[str, Any]:
    return {
        "since_s": _time(duty.since_s),
        "marked_s": _time(duty.marked_s),
        "ride": duty.ride and duty.ride._asdict(),
        "destination": duty.destination,
        "is_known": duty.is_known,
        "is_unavailable": duty.is_unavailable,
        "flag": duty.flag,
    }


def _duty(entry: dict[str, Any]) -> Duty:
    duty = Duty(**entry)
    duty.since_s, duty.marked_s = _seconds(entry["since_s"]), _seconds(entry["marked_s"])
    duty.ride = entry["ride"] and Ride(**entry["ride"])
    duty.destination = entry["destination"] and tuple(entry["destination"])
    return duty


def _outcome_entry(outcome: Outcome) -> dict[str, Any]:
    return {
        "taxi_id": outcome.taxi_id,
        "ride": outcome.ride._asdict(),
        "end_s": outcome.end_s,
        "end": outcome.end,
        "fixes": len(outcome.times),
    }


def _time(seconds: float) -> float | None:
    return None if seconds == -inf else seconds


def _seconds(time: float | None) -> float:
    return -inf if time is None else time
