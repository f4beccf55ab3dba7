"""A log of fixes, and the trips that are cut from it.

A fleet must decide as each fix arrives, and has events to say where a trip ends. A log is whole,
and has only its gaps to tell an ending from a lost signal. So each cuts its own trips, by the same
rules for flickers and ties, which are in `core`.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.arrays import Bools, Floats, Ints, spans
from ..core.errors import InputError
from ..core.fix_order import standing_rows
from ..core.geo import GLOBE, Area
from ..core.log_span import believed_span, moment_of_export, spells_of
from ..core.meter import flickers
from ..core.trips import LABEL_FIELDS, Trips, concatenate
from .chunks import Table
from .fix_rows import FixReader
from .fixes import NO_LABEL, Fixes, Piles, take
from .options import ReadOptions
from .times import TimeReader

# After a longer silence, a trip id is being used again, as a timetable does each day.
_ID_REUSED_AFTER_S = 4 * 3600
_CITY_KM = 200.0
_MISDATED = "fixes were skipped, as they are dated far from the rest of the log (see --at)"
_INVALID = "fixes were skipped, as they are marked invalid (--column valid= uses them)"
_CLASHING = "fixes were skipped, as another of the cab has the same time"
_FLICKERING = "flags were mended, as they flicker for one fix (--keep-flickers believes them)"
_AHEAD = "cabs report after the others' end, so their clocks are taken to be fast (see --at)"
_NEEDS = {
    "time": "a log needs a time column: name it with --column time=NAME",
    "taxi_id": "a log with an occupancy flag needs a vehicle, to tell the cabs' fixes apart: "
    "name it with --column taxi_id=NAME, or use --taxi-from-filename",
    "trip_id": "a log needs a trip id or an occupancy flag, because positions alone do not show "
    "where a passenger got in and out: name one with --column trip_id=NAME or occupied=NAME",
}


class _Runs(NamedTuple):
    """Some cabs' fixes in order of cab and time, and their unbroken runs of hired fixes."""

    fixes: Fixes
    starts: Ints
    lasts: Ints
    # From each row to the next of its cab (or, with no flag, of its trip id). The last is infinite.
    silence_s: Floats


class FixLog:
    """Gathers rows in any order, from any number of files."""

    def __init__(self, options: ReadOptions, clock: TimeReader, area: Area | None) -> None:
        self._options, self._area = options, area
        self._reader, self.piles = FixReader(options, clock), Piles()
        self._codes, self._has_flag, self._key = self._reader.codes, False, ""
        self._spells: list[Floats] = []
        self.notes: Counter[str] = Counter()

    def add(self, table: Table) -> None:
        if self.piles.rows and self._has_flag != ("occupied" in table.mapping):
            raise InputError("some files have an occupancy flag and some do not")
        self._has_flag = "occupied" in table.mapping
        self._key = "taxi_id" if self._has_flag else "trip_id"
        for field in ("time", self._key):
            if field not in table.mapping:
                raise InputError(_NEEDS[field])
        for fixes in self._reader.read(table, self._key):
            self.piles.add(fixes, self._key)
            self._spells.append(spells_of(fixes["time"], fixes.get("taxi_id", fixes[self._key])))

    def finished_trips(self, left_out: Counter[str]) -> Iterator[Trips]:
        begin_s, end_s = believed_span(np.hstack(self._spells), self._has_flag)
        for runs in self._all_runs(begin_s, end_s, None):
            times, silence_s = runs.fixes["time"], runs.silence_s[runs.lasts]
            cut_off = np.isinf(silence_s)
            broken = (silence_s > self._options.max_gap_s) & ~cut_off
            if not self._has_flag:
                # Nothing marks the end of a trip, so one that was still reporting may have gone on.
                steps_s = np.delete(runs.silence_s, runs.lasts)
                usual_step_s = np.median(steps_s) if len(steps_s) else 0
                cut_off = end_s - times[runs.lasts] <= 2 * usual_step_s
                broken &= silence_s < _ID_REUSED_AFTER_S
            reasons = {"cut off by the log's end": cut_off, "ending in a gap": broken}
            left_out += Counter({reason: int(rows.sum()) for reason, rows in reasons.items()})
            yield self._trips(runs, ~(cut_off | broken))

    def trips_at(self, at_s: float | None) -> tuple[Trips, float | None]:
        """The trips to predict and, if a flag says that they are under way, the instant."""
        begin_s, end_s = believed_span(np.hstack(self._spells), self._has_flag)
        if at_s is not None:  # The user vouches for that time.
            begin_s, end_s = begin_s if at_s >= begin_s else 0, np.inf
        parts, lasts, longest_s, gap_s = [], [], 0.0, self._options.max_gap_s
        for runs in self._all_runs(begin_s, end_s, at_s):
            is_last = np.isinf(runs.silence_s)
            parts.append(self._trips(runs, is_last[runs.lasts] | (not self._has_flag)))
            lasts.append([runs.fixes["time"][is_last], runs.fixes["hired"][is_last]])
            heard_s = np.where(runs.silence_s > gap_s, 0, runs.silence_s).cumsum()[is_last]
            longest_s = np.diff(heard_s, prepend=0).max(initial=longest_s)
        if self._has_flag and at_s is None:
            last_s, hired = np.hstack(lasts)
            # Whatever its clock said, the log lasted as long as any one cab reported.
            at_s = moment_of_export(last_s, hired == 1, begin_s + longest_s, gap_s)
            self.notes[_AHEAD] = int((last_s > at_s).sum())
        trips = concatenate(parts)
        taxis, trip_ids = trips.labels["taxi_id"], trips.labels["trip_id"]
        ids = [(t or "", i or "") for t, i in zip(taxis, trip_ids, strict=True)]
        return trips.take(np.array(sorted(range(len(ids)), key=ids.__getitem__), np.int64)), at_s

    def _all_runs(self, begin_s: float, end_s: float, until_s: float | None) -> Iterator[_Runs]:
        for fixes in self.piles.by(self._key):
            is_kept = (fixes["time"] >= begin_s) & (fixes["time"] <= end_s)
            self.notes[_MISDATED] += int((~is_kept).sum())
            if until_s is not None:
                is_kept &= fixes["time"] <= until_s
            fixes["points"] = np.column_stack([fixes.pop("longitude"), fixes.pop("latitude")])
            if "invalid" in fixes and self._reader.valid_is_a_flag:
                is_invalid = (fixes.pop("invalid") == 1) & is_kept
                self.notes[_INVALID] += int(is_invalid.sum())
                fixes["points"][is_invalid] = np.nan
            for name in ("taxi_id", "trip_id"):
                fixes.setdefault(name, np.zeros(len(is_kept), np.int32))
            yield self._runs(*self._sorted(fixes, is_kept))

    def _sorted(self, fixes: Fixes, is_kept: Bools) -> tuple[Fixes, Floats]:
        """One row for each cab and instant, in that order, and the silence after each."""
        if not self._has_flag:
            fixes["taxi_id"] = _only_taxi(fixes["taxi_id"], fixes["trip_id"])
        ranks = [self._codes.ranks(fixes[key]) for key in dict.fromkeys([self._key, "taxi_id"])]
        order = np.lexsort((fixes["time"], *ranks))
        order = order[is_kept[order]]
        silence_s = np.diff(fixes["time"][order], append=np.inf)
        for rank in ranks:
            silence_s[:-1][np.diff(rank[order]) != 0] = np.inf
        if not (ends_instant := silence_s > 0).all():
            self._settle_ties(fixes, order, ends_instant)
        return take(fixes, order[ends_instant]), silence_s[ends_instant]

    def _settle_ties(self, fixes: Fixes, order: Ints, ends_instant: Bools) -> None:
        """Put each instant's standing fix last in `order`, and count the positions overruled."""
        ties = np.flatnonzero(~(ends_instant & np.roll(ends_instant, 1)))
        tied, is_last = take(fixes, order[ties]), ends_instant[ties]
        instants: Ints = np.cumsum(is_last) - is_last
        rivals = tied["points"]
        points = rivals[standing_rows(rivals, instants, self._area or _city(fixes["points"]))]
        label_ranks = [self._codes.ranks(tied[name]) for name in LABEL_FIELDS if name in tied]
        order[ties] = order[ties][np.lexsort((*label_ranks, tied["hired"], instants))]
        fixes["points"][order[ties[is_last]]] = points

        clashes = int(((rivals != points[instants]).any(axis=1) & GLOBE.holds(rivals)).sum())
        if clashes > len(order) / (2 if (fixes["time"] % 60).any() else 10):
            raise InputError("the log's fixes share their times, or have lost their seconds")
        self.notes[_CLASHING] += clashes

    def _runs(self, fixes: Fixes, silence_s: Floats) -> _Runs:
        no_gap, hired, trip = silence_s <= self._options.max_gap_s, fixes["hired"], fixes["trip_id"]
        if self._has_flag and not self._options.keep_flickers:
            rows = flickers(fixes["time"], fixes["points"], hired, np.roll(no_gap, 1))
            before, after = trip[rows - 1], trip[rows + 1]
            parts_trips = ~hired[rows] & (before != after) & (np.minimum(before, after) != NO_LABEL)
            rows = rows[~parts_trips]
            hired[rows] ^= True
            trip[rows] = np.where(hired[rows], trip[rows - 1], trip[rows])
            self.notes[_FLICKERING] += len(rows)

        goes_on = no_gap & hired & np.roll(hired, -1)
        if trip.any():
            trip = trip[_latest((trip != NO_LABEL) | ~np.roll(goes_on, 1))]
            goes_on &= (trip == NO_LABEL) | (trip == np.roll(trip, -1))
        starts = np.flatnonzero(hired & ~np.roll(goes_on, 1))
        return _Runs(fixes, starts, np.flatnonzero(hired & ~goes_on), silence_s)

    def _trips(self, runs: _Runs, chosen: Bools) -> Trips:
        fixes, starts, lasts = runs.fixes, runs.starts[chosen], runs.lasts[chosen]
        rows = spans(starts, lasts - starts + 1)
        rows = rows[GLOBE.holds(fixes["points"])[rows]]

        def last_known(name: str, is_known: Bools) -> Ints:
            return fixes[name][np.maximum(_latest(is_known)[lasts], starts)]

        texts, labels = np.array(self._codes.texts, object), [n for n in LABEL_FIELDS if n in fixes]
        columns = {name: texts[last_known(name, fixes[name] != NO_LABEL)] for name in labels}
        if self._options.known_destinations:
            ends = [last_known(n, ~np.isnan(fixes[n])) for n in ("to_longitude", "to_latitude")]
            columns["destination"] = np.column_stack(ends)
        return Trips(
            fixes["points"].take(rows, axis=0),
            rows.searchsorted(lasts, "right") - rows.searchsorted(starts),
            times=fixes["time"][rows],
            start_time=fixes["time"][starts],
            **columns,
        )


def _latest(is_marked: Bools) -> Ints:
    """For each row, the latest marked row up to it."""
    return np.maximum.accumulate(np.where(is_marked, np.arange(len(is_marked)), 0))


def _only_taxi(taxis: Ints, trips: Ints) -> Ints:
    """A blank vehicle is its trip's, if the trip has just the one."""
    named = taxis != NO_LABEL
    of_trip = np.zeros(trips.max(initial=0) + 1, dtype=taxis.dtype)
    of_trip[trips[named]] = taxis[named]
    of_trip[trips[named & (of_trip[trips] != taxis)]] = NO_LABEL
    return np.where(named, taxis, of_trip[trips])


def _city(points: Floats) -> Area:
    """Where most of the fixes are, for a log that has no model yet."""
    points = points[GLOBE.holds(points) & points.any(axis=1)]
    longitude, latitude = np.median(points, axis=0).tolist() if len(points) else (0.0, 0.0)
    return Area(longitude, latitude, longitude, latitude).grown(_CITY_KM)
