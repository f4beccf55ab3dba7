"""The co-process: a JSON line in, a JSON line out."""

import json
import sys
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, BinaryIO

from ..core.errors import DropoffError, InputError
from ..core.status import MALFORMED, Problem
from ..files.chunks import Chunk
from ..files.columns import field_named, match_trip_columns
from ..files.csv_table import header_cells
from ..files.json_table import flat, json_object
from ..files.options import ReadOptions
from ..files.times import TimeReader
from ..files.trip_rows import trips_of
from ..files.unpack import MAX_LINE_CHARACTERS
from ..predictor import Predictor
from .answering import answer, suggest_order
from .writers import records

if TYPE_CHECKING:
    from ..dispatch.zones import Zones

_MOST_KEYS_NAMED = 20


class CoProcess:
    """Answers each JSON line at once. No line can stop it."""

    def __init__(
        self, predictor: Predictor, zones: "Zones | None", clock: TimeReader, options: ReadOptions
    ) -> None:
        self._predictor, self._zones, self._clock = predictor, zones, clock
        # A live caller's `destination` is meant. An archive's columns still need their option.
        self._takes_columns = options.known_destinations
        self._options = replace(options, known_destinations=True)

    def serve(self, stream: BinaryIO) -> bytes | None:
        """Until the stream ends, unless it turns out to be CSV: then, return its header line."""
        has_seen_json = False
        for line in filter(bytes.strip, _bounded_lines(stream)):
            has_seen_json = has_seen_json or line.lstrip(BOM_UTF8 + b" ").startswith((b"{", b"["))
            if not has_seen_json and self._is_header(line):
                return line
            sys.stdout.write(json.dumps(self._reply(line)) + "\n")
            sys.stdout.flush()
        return None

    def _is_header(self, line: bytes) -> bool:
        text = line[:100_000].decode("utf-8-sig", "replace").partition("\r")[0]
        names = header_cells(text)[1]
        known = [*filter(field_named, names if len(names) > 1 else text.split())]
        try:
            return len(known) > 2 or match_trip_columns(names, (), self._options) is not None
        except InputError:
            return True  # The file reader will say what is wrong with it.

    def _reply(self, line: bytes) -> dict[str, Any]:
        if len(line) > MAX_LINE_CHARACTERS:
            return self._refusal({}, f"the line is over {MAX_LINE_CHARACTERS:,} characters long")
        if isinstance(record := json_object(line.decode("utf-8-sig", "surrogateescape")), str):
            return self._refusal({}, record)
        pickup, record = record.pop("pickup", None), flat(record)
        if record.get("type") == "Feature":
            del record["type"]
        try:
            mapping = self._mapping(record)
            chunk = Chunk({field: [record[key]] for field, key in mapping.items()}, {})
            trips = trips_of(chunk, mapping, self._options, self._clock)
            batch = answer(self._predictor, trips, self._zones, pickup)
            suggest_order(batch[0], self._options.latitude_first)
            reply, used = next(records(batch)), set(mapping.values())
        except DropoffError as error:
            reply, used = self._refusal(record, str(error)), set(filter(field_named, record))
        if unused := [f"{key!r:.40}" for key in record if key not in used]:
            more = " and more" if len(unused) > _MOST_KEYS_NAMED else ""
            note = f"not used: {', '.join(unused[:_MOST_KEYS_NAMED])}{more}"
            reply["message"] = "; ".join(filter(None, [reply["message"], note]))
        return reply

    def _mapping(self, record: dict[str, Any]) -> dict[str, str]:
        keys = list(record)
        places = match_trip_columns(keys, (), self._options)
        places = places or match_trip_columns(keys, [[v] for v in record.values()], self._options)
        if not places or "polyline" not in places:
            raise InputError('the line has no "points"')
        return {
            field: keys[place]
            for field, place in places.items()
            if self._takes_columns
            or not field.startswith("destination_")
            or keys[place].startswith("destination.")
        }

    def _refusal(self, record: dict[str, Any], why: str) -> dict[str, Any]:
        cells = {name: [record.get(name)] for name in ("trip_id", "taxi_id")}
        chunk = Chunk({"polyline": [None], **cells}, {0: Problem(MALFORMED, why)})
        trips = trips_of(chunk, {}, self._options, self._clock)
        return next(records(answer(self._predictor, trips, None)))


def _bounded_lines(stream: BinaryIO) -> Iterator[bytes]:
    """Each line as it arrives. Of one past the limit, only enough is kept to refuse it."""
    while line := stream.readline(MAX_LINE_CHARACTERS + 1):
        rest = line
        while len(rest) > MAX_LINE_CHARACTERS and not rest.endswith(b"\n"):
            rest = stream.readline(MAX_LINE_CHARACTERS + 1)
        yield line
