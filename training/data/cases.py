"""Partial trips whose endings are known."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from runtime.core.arrays import Floats, Ints
from runtime.core.errors import InputError
from runtime.core.geo import GLOBE
from runtime.core.ids import id_text
from runtime.core.trips import Trips
from runtime.engine.screening import in_time_order
from runtime.files.cells import number
from runtime.files.columns import ALIASES, plain
from runtime.files.tables import open_table

MAX_CASES = 50_000
_MAX_FIXES_IN_CASES = 20_000_000
_ANSWER_COLUMNS = {name: ALIASES[name] for name in ("trip_id", "latitude", "longitude")} | {
    "remaining_s": "remainings",
    "source": "sourcetrip",
}


@dataclass
class Cases:
    trips: Trips
    destinations: Floats
    remaining_s: Floats  # NaN where it is not known.
    sources: Ints  # Cases cut from one trip share a number, and their errors are not independent.

    def __len__(self) -> int:
        return len(self.trips)

    def last_positions(self) -> Floats:
        """NaN for an empty trace."""
        positions = np.full((len(self), 2), np.nan)
        traced = self.trips.lengths > 0
        positions[traced] = self.trips.points[self.trips.ends[traced] - 1]
        return positions

    def elapsed_s(self, interval_s: float) -> Floats:
        """0 for a trace that is empty, or has times that cannot be."""
        ordered = in_time_order(self.trips, interval_s)
        usable, elapsed_s = np.flatnonzero(ordered.lengths), np.zeros(len(self))
        elapsed_s[usable] = ordered.take(usable).durations_s(interval_s)
        return elapsed_s


def cut(
    finished: Trips,
    interval_s: float,
    *,
    left_out: Counter[str] | None = None,
    max_cases: int = MAX_CASES,
) -> Cases:
    """Ask at evenly spaced moments of all the driving, each time with the fixes seen by then.

    Nothing is cleaned. Only a trip with no destination, or no order to its fixes, is passed over.
    """
    ordered = in_time_order(finished, interval_s)
    usable = ordered.lengths > 0
    usable[usable] = GLOBE.holds(finished.points[finished.ends[usable] - 1])
    if not usable.any():
        raise InputError("there is no finished trip to score")
    if left_out is not None and not usable.all():
        left_out["empty or unreadable"] += int((~usable).sum())
    rows = np.flatnonzero(usable)
    ordered = ordered.take(rows)
    finished = finished.take(rows) if finished.times is None else ordered
    assert ordered.times is not None

    # A fix stands until the next one, and a trip's last for one interval.
    stands_s = np.diff(ordered.times, append=0)
    stands_s[finished.ends - 1] = interval_s
    ends_s = np.cumsum(stands_s)
    mean_length = np.square(finished.lengths).sum() / finished.lengths.sum() / 2
    count = int(min(max_cases, len(stands_s), _MAX_FIXES_IN_CASES / mean_length))
    fixes = ends_s.searchsorted((np.arange(count) + 0.5) * ends_s[-1] / count)
    return at_fixes(finished, fixes, ordered.times)


def at_fixes(finished: Trips, fixes: Ints, times: Floats) -> Cases:
    """A case that ends at each of `fixes`, given the time of every fix."""
    rows = finished.ends.searchsorted(fixes, "right")
    finals = finished.ends[rows] - 1
    trips = finished.take(rows, fixes - finished.starts[rows] + 1)
    return Cases(trips, finished.points[finals], times[finals] - times[fixes], rows)


def with_answers(trips: Trips, path: Path) -> Cases:
    """Pair partial trips with a file of TRIP_ID, LATITUDE and LONGITUDE."""
    cells: dict[str, list[object]] = {name: [] for name in _ANSWER_COLUMNS}
    with open_table(path, _match_answers, "TRIP_ID, LATITUDE and LONGITUDE columns") as table:
        for chunk in table.chunks():
            for name, column in cells.items():
                column += chunk.columns.get(name, [None] * len(chunk.columns["trip_id"]))
    asked = list(map(id_text, trips.labels.get("trip_id", [None] * len(trips))))
    answered = list(map(id_text, cells["trip_id"]))
    if not asked:
        raise InputError("there is no trip to score")

    rows = np.arange(len(asked))
    if asked != answered:  # Ids may repeat, as long as the two files are in the same order.
        if repeated := [name for name, count in Counter(answered).items() if name and count > 1]:
            raise InputError(f"{path} answers trip {repeated[0]!r} more than once")
        row_of = {name: row for row, name in enumerate(answered) if name}
        if missing := [name for name in asked if name not in row_of]:
            raise InputError(
                f"{path} has no answer for {len(missing)} trips, such as {missing[0]!r}"
            )
        rows = np.array([row_of[name] for name in asked if name])

    def numbers(name: str) -> Floats:
        return np.array(list(map(number, cells[name])))[rows]

    destinations = np.column_stack([numbers("longitude"), numbers("latitude")])
    if not (valid := GLOBE.holds(destinations)).all():
        raise InputError(f"{path} has no valid position for trip {asked[valid.argmin()]!r}")
    sources = [id_text(cells["source"][row]) or f"case {row}" for row in rows]
    return Cases(
        trips, destinations, numbers("remaining_s"), np.unique(sources, return_inverse=True)[1]
    )


def _match_answers(header: Sequence[str], _samples: object) -> dict[str, int] | None:
    places = {
        field: place
        for field, aliases in _ANSWER_COLUMNS.items()
        for place, name in enumerate(header)
        if plain(name) in aliases.split()
    }
    return places if {"trip_id", "latitude", "longitude"} <= places.keys() else None
