"""JSON Lines, JSON documents and GeoJSON. A nested value is a column with a dotted name."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from ..core.errors import InputError
from ..core.trips import LABEL_FIELDS
from .cells import json_value
from .chunks import MAX_CHUNK_CHARACTERS, SAMPLE_ROWS, Chunk, NoHeaderError, Row, Table, chunk_rows
from .columns import DESTINATION_FIELDS, Matcher, plain
from .geometry import is_geojson

# An object, or what is wrong with the line that should have held one.
Record = dict[str, Any] | str

_HEAD_RECORDS = 50
_CHARACTERS_IN_A_FIX = 100
# A record leaves out what it lacks, so these may first appear on any line.
_OPTIONAL_FIELDS = (*LABEL_FIELDS, *DESTINATION_FIELDS, "times", "start_time", "valid")


def json_object(line: str | bytes) -> Record:
    """One line of JSON Lines."""
    try:
        return _record(json_value(line))
    except ValueError as error:
        return f"the line is not JSON: {error}"


def flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Each value under its dotted path. A GeoJSON feature's properties keep their own names."""
    if not prefix and dict not in map(type, record.values()):
        return record
    values: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict) and not is_geojson(value):
            is_lifted = key == "properties" and record.get("type") == "Feature"
            values |= flat(value, prefix if is_lifted else f"{prefix}{key}.")
        else:
            values[prefix + key] = value
    return values


def json_table(name: str, records: Iterator[Record], match: Matcher) -> Table:
    """Of the records themselves or, if they only wrap a list of records, of those."""
    records = (flat(r) if isinstance(r, dict) else r for r in records)
    head = list(islice(records, _HEAD_RECORDS))
    try:
        return _table(name, head, records, match)
    except InputError:
        if not any(map(_wrapped_keys, head)):
            raise
    return json_table(name, chain.from_iterable(map(_unwrapped, chain(head, records))), match)


def document_records(document: Any) -> Iterator[Record]:
    return map(_record, document if isinstance(document, list) else [document])


def _record(value: Any) -> Record:
    return value if isinstance(value, dict) else "the line is not a JSON object"


def _wrapped_keys(record: Record) -> list[str]:
    if isinstance(record, str):
        return []
    return [k for k, v in record.items() if isinstance(v, list) and v and isinstance(v[0], dict)]


def _unwrapped(record: Record) -> Iterable[Record]:
    """A wrapper's other values, such as the vehicle of a batch of fixes, hold for all inside."""
    if isinstance(record, str) or not (keys := _wrapped_keys(record)):
        return [record]
    key = max(keys, key=lambda key: len(record[key]))
    shared = {name: value for name, value in record.items() if name not in keys}
    return (shared | item if isinstance(item, dict) else _record(item) for item in record[key])


def _table(name: str, head: list[Record], rest: Iterator[Record], match: Matcher) -> Table:
    objects = [record for record in head if isinstance(record, dict)]
    seen = {plain(key): key for record in objects for key in record}

    def mapped(names: list[str]) -> dict[str, str]:
        samples = [[*islice((r[key] for r in objects if key in r), SAMPLE_ROWS)] for key in names]
        return {field: names[place] for field, place in (match(names, samples) or {}).items()}

    @lru_cache(maxsize=256)
    def keys_of_fields(keys: tuple[str, ...]) -> list[str | None]:
        try:
            found = mapped(list((seen | {plain(key): key for key in keys}).values()))
        except InputError:  # The record may spell a field in another way than the first ones did.
            found = mapped(list(keys))
        return list(map(found.get, places))

    if not (mapping := mapped(list(seen.values()))):
        faults = [record for record in head if isinstance(record, str)]
        raise NoHeaderError(f"the keys are {[*seen.values()]!r:.500}" if objects else faults[0])
    places = {field: place for place, field in enumerate(dict.fromkeys(_OPTIONAL_FIELDS) | mapping)}

    def chunks(records: Iterator[Any]) -> Iterator[Chunk]:
        rows, size, most, trace = list[Row](), 0, chunk_rows(mapping), places.get("polyline")
        for row in records:
            if isinstance(row, dict):
                row = list(map(row.get, keys_of_fields(tuple(row))))
                if trace is not None and isinstance(cell := row[trace], str | list):
                    size += len(cell) * (1 if isinstance(cell, str) else _CHARACTERS_IN_A_FIX)
            rows.append(row)
            if len(rows) == most or size > MAX_CHUNK_CHARACTERS:
                yield Chunk.of_rows(rows, places)
                rows, size = [], 0
        if rows:
            yield Chunk.of_rows(rows, places)

    return Table(name, mapping, chunks(chain(head, rest)))
