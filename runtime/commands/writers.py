"""The four output formats."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from ..core.arrays import Floats
from ..core.predictions import FIELDS, Predictions

# Answers, and any further columns by name.
Batch = tuple[Predictions, dict[str, list[Any]]]

_DECIMALS = {"latitude": 6, "longitude": 6, "as_of": 3}
_FORMULA = re.compile(r"[=+@]|-(?!\d+$)")


@dataclass
class _Rows:
    """Ends rows with a newline. Told to do so itself, `csv` leaves carriage returns unquoted."""

    out: IO[str]

    def write(self, row: str) -> None:
        self.out.write(row.removesuffix("\r\n") + "\n")


def rounded(values: Floats, decimals: int) -> list[Any]:
    """Plain numbers, with None for NaN and no ".0" on whole ones."""
    values = values.round(decimals)
    column, whole = values.astype(object), values % 1 == 0
    column[whole] = values[whole].astype(np.int64)
    column[np.isnan(values)] = None
    listed: list[Any] = column.tolist()
    return listed


def columns_of(batch: Batch) -> dict[str, list[Any]]:
    predictions, extra = batch
    columns = {name: getattr(predictions, name) for name in FIELDS}
    return {
        name: column.tolist() if column.dtype == object else rounded(column, _DECIMALS.get(name, 0))
        for name, column in columns.items()
    } | extra


def records(batch: Batch) -> Iterator[dict[str, Any]]:
    columns = columns_of(batch)
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def write_csv(batches: Iterable[Batch], out: IO[str]) -> None:
    writer = csv.writer(_Rows(out))
    header: list[str] = []
    for batch in batches:
        columns = columns_of(batch)
        for name in ("trip_id", "taxi_id", "message"):
            columns[name] = _inert(columns[name])
        if zones := columns.pop("zones", None):
            columns |= {f"zone:{name}": [row[name] for row in zones] for name in zones[0]}
        if not header and len(batch[0]):
            writer.writerow(header := list(columns))
        writer.writerows(zip(*columns.values(), strict=True))
    if not header:
        writer.writerow(FIELDS)


def write_kaggle(batches: Iterable[Batch], out: IO[str]) -> None:
    writer = csv.writer(_Rows(out))
    writer.writerow(["TRIP_ID", "LATITUDE", "LONGITUDE"])
    for columns in map(columns_of, batches):
        ids = _inert(columns["trip_id"])
        writer.writerows(zip(ids, columns["latitude"], columns["longitude"], strict=True))


def write_jsonl(batches: Iterable[Batch], out: IO[str]) -> None:
    for batch in batches:
        out.writelines(json.dumps(record) + "\n" for record in records(batch))


def write_geojson(batches: Iterable[Batch], out: IO[str]) -> None:
    out.write('{"type": "FeatureCollection", "features": [')
    separator = "\n"
    for batch in batches:
        for record in records(batch):
            point = [record.pop("longitude"), record.pop("latitude")]
            geometry = None if None in point else {"type": "Point", "coordinates": point}
            feature = {"type": "Feature", "geometry": geometry, "properties": record}
            out.write(separator + json.dumps(feature))
            separator = ",\n"
    out.write("\n]}\n")


def _inert(texts: list[str | None]) -> list[str | None]:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return [f"'{text}" if text and _FORMULA.match(text) else text for text in texts]


WRITERS: dict[str, Callable[[Iterable[Batch], IO[str]], None]] = {
    "csv": write_csv,
    "kaggle": write_kaggle,
    "jsonl": write_jsonl,
    "geojson": write_geojson,
}
