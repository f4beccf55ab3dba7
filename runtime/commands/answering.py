"""Answers for the `predict` command: to a chunk of a file, or to a line of a co-process."""

import json
import sys
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO

from ..core.errors import DropoffError, InputError
from ..core.trips import Trips
from ..files.cells import TimeReader
from ..files.columns import match_trip_columns
from ..files.tables import Chunk, find_header, json_object
from ..files.trip_rows import trips_of
from ..files.unpack import MAX_LINE_CHARACTERS
from ..files.writers import Batch, records, rounded
from ..predictor import Predictor

if TYPE_CHECKING:
    from ..dispatch.zones import Zones

_PROBABILITY_DECIMALS = 4


def answer(predictor: Predictor, trips: Trips, zones: "Zones | None", pickup: Any = None) -> Batch:
    if zones is None and pickup is None:
        return predictor.predict_batch(trips), {}
    forecast = predictor.forecast(trips)
    extra: dict[str, list[Any]] = {}
    if zones is not None:
        rows = rounded(forecast.probability_in(zones), _PROBABILITY_DECIMALS)
        extra["zones"] = [dict(zip(zones.names, row, strict=True)) for row in rows]
    if pickup is not None:
        required = {"latitude", "longitude"}
        if not (isinstance(pickup, dict) and required <= pickup.keys() <= {*required, "within_m"}):
            raise InputError('a pickup is {"latitude": ..., "longitude": ..., "within_m": 1000}')
        near = forecast.probability_near(**pickup)
        extra["pickup_probability"] = rounded(near, _PROBABILITY_DECIMALS)
    return forecast.predictions, extra


@dataclass
class CoProcess:
    """Answers each JSON line at once. No line can stop it."""

    predictor: Predictor
    zones: "Zones | None"
    clock: TimeReader
    columns: dict[str, str]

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
        try:
            return find_header(text, partial(match_trip_columns, chosen=self.columns)) is not None
        except InputError:
            return True  # The file reader will say what is wrong with it.

    def _reply(self, line: bytes) -> dict[str, Any]:
        if len(line) > MAX_LINE_CHARACTERS:
            return self._refusal({}, f"the line is over {MAX_LINE_CHARACTERS:,} characters long")
        if isinstance(record := json_object(line), str):
            return self._refusal({}, record)
        keys = list(record)
        try:
            if "polyline" not in (places := match_trip_columns(keys, self.columns) or {}):
                raise InputError('the line has no "points"')
            mapping = {field: keys[place] for field, place in places.items()}
            chunk = Chunk({field: [record[key]] for field, key in mapping.items()}, {})
            trips = trips_of(chunk, mapping, self.clock)
            return next(records(answer(self.predictor, trips, self.zones, record.get("pickup"))))
        except DropoffError as error:
            return self._refusal(record, str(error))

    def _refusal(self, record: dict[str, Any], why: str) -> dict[str, Any]:
        cells = {name: [record.get(name)] for name in ("trip_id", "taxi_id")}
        trips = trips_of(Chunk({"polyline": [None], **cells}, {0: why}), {}, self.clock)
        return next(records(answer(self.predictor, trips, None)))


def _bounded_lines(stream: BinaryIO) -> Iterator[bytes]:
    """Each line as it arrives. Of one past the limit, only enough is kept to refuse it."""
    while line := stream.readline(MAX_LINE_CHARACTERS + 1):
        rest = line
        while len(rest) > MAX_LINE_CHARACTERS and not rest.endswith(b"\n"):
            rest = stream.readline(MAX_LINE_CHARACTERS + 1)
        yield line
