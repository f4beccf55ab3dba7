"""JSON Lines, JSON documents and GeoJSON. A nested value is a column with a dotted name."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from ..core.errors import InputError
from ..core.trips import LABEL_FIELDS
from .cells import json_value
from .chunks import CHUNK_ROWS, SAMPLE_ROWS, Chunk, NoHeaderError, Row, Table
from .columns import DESTINATION_FIELDS, Matcher, plain
from .geometry import is_geojson

_HEAD_RECORDS = 50
_NO_OBJECT = "the line is not a JSON object"
# A record leaves out what it lacks, so these may first appear on any line.
_OPTIONAL_FIELDS = (*LABEL_FIELDS, *DESTINATION_FIELDS, "times", "start_time", "valid")


def json_object(line: str) -> dict[str, Any] | str:
    """One line of JSON Lines, or what is wrong with it."""
    try:
        value = json_value(line.strip().removesuffix(","))
        return value if isinstance(value, dict) else _NO_OBJECT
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


def json_table(name: str, blocks: Iterator[list[Any]], match: Matcher) -> Table:
    """Of the records themselves or, if they only wrap a list of records, of those."""
    blocks, head = ([flat(r) if isinstance(r, dict) else r for r in b] for b in blocks), list[Any]()
    while len(head) < _HEAD_RECORDS and (block := next(blocks, None)) is not None:
        head += block
    objects = [record for record in head[:_HEAD_RECORDS] if isinstance(record, dict)]
    if not objects:
        raise NoHeaderError(head[0] if head else "it has no records")
    try:
        return _table(name, objects, chain([head], blocks), match)
    except InputError:
        if not any(map(_wrapped_keys, objects)):
            raise
    unwrapped = ([*chain.from_iterable(map(_unwrapped, b))] for b in chain([head], blocks))
    return json_table(name, unwrapped, match)


def _wrapped_keys(record: dict[str, Any]) -> list[str]:
    return [k for k, v in record.items() if isinstance(v, list) and v and isinstance(v[0], dict)]


def _unwrapped(record: Any) -> list[Any]:
    """A wrapper's other values, such as the vehicle of a batch of fixes, hold for all inside."""
    if not (isinstance(record, dict) and (keys := _wrapped_keys(record))):
        return [record]
    shared = {name: value for name, value in record.items() if name not in keys}
    items = max((record[key] for key in keys), key=len)
    return [shared | item if isinstance(item, dict) else item for item in items]


def _table(
    name: str, objects: list[dict[str, Any]], blocks: Iterator[list[Any]], match: Matcher
) -> Table:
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
        raise NoHeaderError(f"the keys are {[*seen.values()]!r:.500}")
    places = {field: place for place, field in enumerate(dict.fromkeys(_OPTIONAL_FIELDS) | mapping)}

    def row(record: Any) -> Row:
        if isinstance(record, dict):
            return list(map(record.get, keys_of_fields(tuple(record))))
        return record if isinstance(record, str) else _NO_OBJECT

    def chunks() -> Iterator[Chunk]:
        for rows in (map(row, block) for block in blocks):
            while some := list(islice(rows, CHUNK_ROWS)):
                yield Chunk.of_rows(some, places)

    return Table(name, mapping, chunks)
