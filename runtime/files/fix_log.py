"""Files with a row for each fix, and the trips that are cut from them."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from math import isnan
from typing import Any, NamedTuple

import numpy as np

from ..core import status
from ..core.arrays import Bools, Floats, Ints, spans
from ..core.errors import InputError
from ..core.geo import GLOBE
from ..core.ids import id_key, id_text
from ..core.status import Problem
from ..core.trips import LABEL_FIELDS, Trips, convert_each
from .cells import FALSE_WORDS, TRUE_WORDS, TimeReader, number
from .options import ReadOptions
from .tables import Chunk, Table

HIRED_WORDS = TRUE_WORDS | {"HIRED", "OCCUPIED", "BUSY"}
VACANT_WORDS = FALSE_WORDS | {"VACANT", "FREE", "EMPTY", "IDLE", "AVAILABLE"}
_NO_LABEL = 0
# After a longer silence, a trip id is being used again, as a timetable does each day.
_ID_REUSED_AFTER_S = 4 * 3600
_ROUNDED_ID = re.compile(r"\d[.,]?\d*[eE]\+\d+")


class _Runs(NamedTuple):
    """The log sorted by cab and time, and its unbroken runs of hired fixes."""

    columns: dict[str, Any]
    starts: Ints
    lengths: Ints
    # From a run's last fix to the next row of its cab (or, with no flag, of its trip id).
    silence_s: Floats


class FixLog:
    """Gathers rows in any order, from any number of files."""

    def __init__(self, options: ReadOptions, clock: TimeReader) -> None:
        self._options, self._clock = options, clock
        hired, vacant = set(map(id_key, options.hired)), set(map(id_key, options.vacant))
        if hired & vacant:
            raise InputError("--hired and --vacant share a code")
        self._flags = dict.fromkeys(vacant or VACANT_WORDS - hired, False)
        self._flags |= dict.fromkeys(hired or HIRED_WORDS - vacant, True)
        self._has_flag: bool | None = None
        self._parts: defaultdict[str, list[Any]] = defaultdict(list)
        self._codes: dict[str | None, int] = {None: _NO_LABEL}

    def __bool__(self) -> bool:
        return bool(self._parts)

    def add(self, table: Table) -> None:
        mapping = table.mapping
        has_flag = "occupied" in mapping
        if "time" not in mapping:
            raise InputError("a log needs a time column: name it with --column time=NAME")
        if ("taxi_id" if has_flag else "trip_id") not in mapping:
            raise InputError(
                "a log needs a trip id, or a vehicle and an occupancy flag: name them with "
                "--column trip_id=NAME, or --column taxi_id=NAME --column occupied=NAME"
            )
        if self._has_flag not in (None, has_flag):
            raise InputError("some files have an occupancy flag and some do not")
        self._has_flag = has_flag

        rows = faults = 0
        first_fault = ""
        for chunk in table.chunks():
            problems = self._add_chunk(chunk, mapping)
            if problems and not faults:
                first_fault = f"row {rows + min(problems) + 1}: {problems[min(problems)].message}"
            rows, faults = rows + len(chunk.columns["time"]), faults + len(problems)
        if faults and faults == rows:
            raise InputError(f"no row can be read; {first_fault}")
        if faults:
            self._options.notify(
                f"note: {table.name}: {faults:,} of {rows:,} fixes were skipped, "
                f"first {first_fault}"
            )

    def finished_trips(self, left_out: Counter[str]) -> Trips:
        runs = self._runs(np.inf)
        times = runs.columns["time"]
        after_gap = runs.silence_s > self._options.max_gap_s
        if self._has_flag:
            cut_off = np.isinf(runs.silence_s)
            broken = after_gap & ~cut_off
        else:
            # Nothing marks the end of a trip, so one that was still reporting may have gone on.
            steps_s = np.delete(np.diff(times), runs.starts[1:] - 1)
            usual_step_s = np.median(steps_s) if len(steps_s) else 0
            cut_off = (
                times.max(initial=0) - times[runs.starts + runs.lengths - 1] <= 2 * usual_step_s
            )
            broken = after_gap & (runs.silence_s < _ID_REUSED_AFTER_S)
        left_out += Counter(
            {"cut off by the log's end": int(cut_off.sum()), "ending in a gap": int(broken.sum())}
        )
        return self._trips(runs, ~(cut_off | broken))

    def trips_at(self, at_s: float | None) -> tuple[Trips, float | None]:
        """The trips to predict and, if a flag says that they are under way, the instant."""
        runs = self._runs(np.inf if at_s is None else at_s)
        if not self._has_flag:
            return self._trips(runs, np.ones(len(runs.starts), dtype=bool)), at_s
        if at_s is None:
            before_s, at_s = map(float, np.sort(np.append(runs.columns["time"], [0, 0]))[-2:])
            if before_s and at_s - before_s > self._options.max_gap_s:
                self._options.notify(
                    f"note: the log's last row comes {at_s - before_s:,.0f} s after all others; "
                    "if its time is wrong, give the true end with --at"
                )
        return self._trips(runs, np.isinf(runs.silence_s)), at_s

    def _add_chunk(self, chunk: Chunk, mapping: dict[str, str]) -> dict[int, Problem]:
        cells = chunk.columns
        problems = {row: Problem(status.MALFORMED, why) for row, why in chunk.broken.items()}
        times = convert_each(
            lambda cell: self._clock.seconds(cell, mapping["time"]), cells["time"], np.nan, problems
        )
        columns: dict[str, Any] = {
            name: self._coded(cells[name]) if name in cells else np.zeros(len(times), np.int32)
            for name in LABEL_FIELDS
        }
        key = "taxi_id" if self._has_flag else "trip_id"
        if rounded := next(filter(_ROUNDED_ID.fullmatch, set(map(str, cells[key]))), None):
            raise InputError(
                f"column {mapping[key]!r} holds {rounded[:30]!r}: a spreadsheet has rounded these "
                "ids, so their rows cannot be told apart; export them as text"
            )
        columns["time"] = np.array(times)
        columns["point"] = np.array(
            [list(map(number, cells[k])) for k in ("longitude", "latitude")]
        ).T
        unplaced = {
            mapping["time"]: np.isnan(columns["time"]),
            mapping[key]: columns[key] == _NO_LABEL,
        }
        if self._has_flag:
            # A row of units or totals has no time, and its flag is no code.
            codes = [None if isnan(t) else c for c, t in zip(cells["occupied"], times, strict=True)]
            flags = self._hired(codes, mapping["occupied"])
            columns["hired"] = flags == 1
            unplaced[mapping["occupied"]] = np.isnan(flags)
        else:
            columns["hired"] = np.ones(len(times), dtype=bool)

        faults = {f"{name!r} is empty": rows for name, rows in unplaced.items()}
        # A row with no position is kept for now, as it still says whether the cab was hired.
        faults["it has no valid position"] = ~GLOBE.holds(columns["point"])
        for fault, rows in faults.items():
            for row in np.flatnonzero(rows).tolist():
                problems.setdefault(row, Problem(status.MALFORMED, fault))
        placed = ~np.any(list(unplaced.values()), axis=0)
        for name, column in columns.items():
            self._parts[name].append(column[placed])
        return problems

    def _coded(self, cells: Sequence[Any]) -> Ints:
        texts = [cell if cell is None or type(cell) is str else str(cell) for cell in cells]
        code = {t: self._codes.setdefault(id_text(t), len(self._codes)) for t in set(texts)}
        return np.array([code[text] for text in texts], dtype=np.int32)

    def _hired(self, cells: Sequence[Any], column: str) -> Floats:
        texts = list(map(str, cells))
        keys = {text: id_key(text) for text in set(texts)}
        if unknown := sorted(key for key in keys.values() if key and key not in self._flags):
            raise InputError(
                f"column {column!r} holds the unknown code {unknown[0][:20]!r}: "
                "list the codes with --hired and --vacant"
            )
        flag = {text: self._flags[key] if key else np.nan for text, key in keys.items()}
        return np.array([flag[text] for text in texts], dtype=np.float64)

    def _runs(self, until_s: float) -> _Runs:
        columns, cab = self._sorted(until_s)
        hired = columns["hired"]
        # Each of these says how a row stands to the next.
        silence_s = np.where(np.diff(cab, append=-1), np.inf, np.diff(columns["time"], append=0))
        no_gap = np.isfinite(silence_s) & (silence_s <= self._options.max_gap_s)
        goes_on = no_gap & hired & np.roll(hired, -1)
        trip = _carried_forward(columns["trip_id"], ~np.roll(goes_on, 1))
        goes_on &= (trip == _NO_LABEL) | (trip == np.roll(trip, -1))

        begins = ~np.roll(goes_on, 1)
        columns |= {name: _carried_forward(columns[name], begins) for name in LABEL_FIELDS}
        starts, lasts = np.flatnonzero(hired & begins), np.flatnonzero(hired & ~goes_on)
        return _Runs(columns, starts, lasts - starts + 1, silence_s[lasts])

    def _sorted(self, until_s: float) -> tuple[dict[str, Any], Ints]:
        """One row for each cab and instant, in that order, and a number for each row's cab."""
        columns = {name: np.concatenate(parts) for name, parts in self._parts.items()}
        # Sorting on every column, with ids in the order of their text, undoes any shuffle.
        rank = np.argsort(np.argsort(np.array([text or "" for text in self._codes], dtype=object)))
        if self._has_flag:
            cab = rank[columns["taxi_id"]]
        else:
            columns["taxi_id"] = _only_taxi(columns["taxi_id"], columns["trip_id"])
            cab = rank[columns["taxi_id"]] * len(rank) + rank[columns["trip_id"]]
        times, points = columns["time"], np.nan_to_num(columns["point"], nan=-1000)
        order = np.lexsort((*points.T, columns["hired"], times, cab))
        order = order[times[order] <= until_s]

        is_kept = (np.diff(cab[order], append=-1) != 0) | (np.diff(times[order], append=0) > 0)
        outvoted = np.flatnonzero(~is_kept)
        if clashes := int(
            (points[order[outvoted]] != points[order[outvoted + 1]]).any(axis=1).sum()
        ):
            if clashes > len(order) / 10 and not (times % 60).any():
                raise InputError(
                    "the log's times have lost their seconds, so its fixes have no order"
                )
            self._options.notify(
                f"note: {clashes:,} fixes were skipped, as another of the cab has the same time"
            )
        order = order[is_kept]
        return {name: column[order] for name, column in columns.items()}, cab[order]

    def _trips(self, runs: _Runs, chosen: Bools) -> Trips:
        starts, lengths = runs.starts[chosen], runs.lengths[chosen]
        fixes = spans(starts, lengths)
        usable = GLOBE.holds(runs.columns["point"][fixes])
        owners = np.repeat(np.arange(len(starts)), lengths)[usable]
        texts = np.array(list(self._codes), dtype=object)
        return Trips(
            runs.columns["point"][fixes[usable]],
            np.bincount(owners, minlength=len(starts)),
            times=runs.columns["time"][fixes[usable]],
            start_time=runs.columns["time"][starts],
            **{name: texts[runs.columns[name][starts + lengths - 1]] for name in LABEL_FIELDS},
        )


def _carried_forward(labels: Ints, begins: Bools) -> Ints:
    """A blank label takes the one before it, but not from before a row in `begins`."""
    sources = np.where((labels != _NO_LABEL) | begins, np.arange(len(labels)), 0)
    carried: Ints = labels[np.maximum.accumulate(sources)]
    return carried


def _only_taxi(taxis: Ints, trips: Ints) -> Ints:
    """A blank vehicle is its trip's, if the trip has just the one."""
    named = taxis != _NO_LABEL
    of_trip = np.zeros(trips.max(initial=0) + 1, dtype=taxis.dtype)
    of_trip[trips[named]] = taxis[named]
    of_trip[trips[named & (of_trip[trips] != taxis)]] = _NO_LABEL
    return np.where(named, taxis, of_trip[trips])
