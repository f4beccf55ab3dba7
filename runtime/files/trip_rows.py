"""Files with a row for each trip."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ..core import status
from ..core.status import BadTripError, Problem
from ..core.trips import LABEL_FIELDS, Trips, convert_each, from_traces
from .cells import TimeReader, is_true, listed, polyline
from .tables import Chunk, Table


def trip_chunks(table: Table, clock: TimeReader, left_out: Counter[str] | None) -> Iterator[Trips]:
    """A trip for each row. Given `left_out`, those flagged as missing data are counted there."""
    for chunk in table.chunks():
        trips = trips_of(chunk, table.mapping, clock)
        if left_out is not None and "missing_data" in chunk.columns:
            flagged = np.array([is_true(cell) for cell in chunk.columns["missing_data"]])
            if flagged.any():
                left_out["flagged as missing data"] += int(flagged.sum())
                trips = trips.take(np.flatnonzero(~flagged))
        yield trips


def trips_of(chunk: Chunk, mapping: dict[str, str], clock: TimeReader) -> Trips:
    columns = chunk.columns
    problems = {row: Problem(status.MALFORMED, why) for row, why in chunk.broken.items()}
    blank = [None] * len(columns["polyline"])

    def fix_times(cell: Any) -> Any:
        cells = listed(cell)
        if not isinstance(cells, list):
            return cells
        return [clock.seconds(one, mapping.get("times", "times")) for one in cells]

    def traces() -> Iterator[Any]:
        # One at a time: a chunk's worth of live lists would keep the garbage collector busy.
        for row, cell in enumerate(columns["polyline"]):
            try:
                yield polyline(cell)
            except BadTripError as error:
                problems.setdefault(row, error.problem)
                yield None

    start_time = partial(clock.seconds, column=mapping.get("start_time", "start_time"))
    return from_traces(
        traces(),
        convert_each(fix_times, columns.get("times", blank), None, problems),
        convert_each(start_time, columns.get("start_time", blank), np.nan, problems),
        {name: columns[name] for name in LABEL_FIELDS if name in columns},
        problems,
    )
