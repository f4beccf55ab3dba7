"""A log of fixes, and the trips that are cut from it."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from ..core.arrays import Bools, Floats, Ints, spans
from ..core.errors import InputError
from ..core.fix_order import standing_rows
from ..core.geo import GLOBE, Area
from ..core.meter import flickers
from ..core.trips import Trips, concatenate
from .chunks import Table
from .codes import NO_LABEL
from .fix_rows import FixReader
from .fixes import Fixes, Piles
from .log_days import LogDays, days_of
from .options import ReadOptions
from .times import TimeReader

# After a longer silence, a trip id is being used again, as a timetable does each day.
_ID_REUSED_AFTER_S = 4 * 3600
_CITY_KM = 200.0
_MISDATED = "fixes were skipped, as they are dated far from the rest of the log"
_INVALID = "fixes were skipped, as they are marked invalid (--column valid= uses them)"
_CLASHING = "fixes were skipped, as another of the cab has the same time"
_FLICKERING = "flags were mended, as they flicker for one fix (--keep-flickers believes them)"


class _Runs(NamedTuple):
    """Some cabs' fixes in order of cab and time, and their unbroken runs of hired fixes."""

    fixes: Fixes
    starts: Ints
    lasts: Ints
    # From a run's last fix to the next row of its cab (or, with no flag, of its trip id).
    silence_s: Floats


class FixLog:
    """Gathers rows in any order, from any number of files."""

    def __init__(self, options: ReadOptions, clock: TimeReader, area: Area | None) -> None:
        self._options, self._area = options, area
        self._reader = FixReader(options, clock)
        self._codes = self._reader.codes
        self._has_flag = False
        self._piles: Piles | None = None
        self._days = LogDays()
        self._end_s = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._piles:
            self._piles.close()

    def __bool__(self) -> bool:
        return self._piles is not None

    def add(self, table: Table) -> None:
        has_flag = "occupied" in table.mapping
        key = "taxi_id" if has_flag else "trip_id"
        _require_columns(table.mapping, key)
        if self._piles and self._has_flag != has_flag:
            raise InputError("some files have an occupancy flag and some do not")
        self._has_flag = has_flag
        for fixes in self._reader.read(table, key):
            self._piles = self._piles or Piles(self._codes, key)
            self._piles.add(fixes)
            self._days.add(fixes.times, fixes.labels.get("taxi_id", fixes.labels[key]))

    def finished_trips(self, left_out: Counter[str]) -> Iterator[Trips]:
        for runs in self._all_runs(None):
            after_gap = runs.silence_s > self._options.max_gap_s
            if self._has_flag:
                cut_off = np.isinf(runs.silence_s)
                broken = after_gap & ~cut_off
            else:
                # Nothing marks the end of a trip, so one that was still reporting may have gone on.
                steps_s = np.delete(np.diff(runs.fixes.times), runs.starts[1:] - 1)
                usual_step_s = np.median(steps_s) if len(steps_s) else 0
                cut_off = self._end_s - runs.fixes.times[runs.lasts] <= 2 * usual_step_s
                broken = after_gap & (runs.silence_s < _ID_REUSED_AFTER_S)
            reasons = {"cut off by the log's end": cut_off, "ending in a gap": broken}
            left_out += Counter({reason: int(rows.sum()) for reason, rows in reasons.items()})
            yield self._trips(runs, ~(cut_off | broken))

    def trips_at(self, at_s: float | None) -> tuple[Trips, float | None]:
        """The trips to predict and, if a flag says that they are under way, the instant."""
        parts, latest_s = [], np.zeros(2)
        for runs in self._all_runs(at_s):
            parts.append(self._trips(runs, np.isinf(runs.silence_s) | (not self._has_flag)))
            latest_s = np.partition(np.append(runs.fixes.times, latest_s), -2)[-2:]
        trips = parts[0] if len(parts) == 1 else _in_order_of_ids(concatenate(parts))
        if self._has_flag and at_s is None:
            before_s, at_s = map(float, latest_s)
            if before_s and at_s - before_s > self._options.max_gap_s:
                self._options.notify(
                    f"note: the log's last row comes {at_s - before_s:,.0f} s after all others; "
                    "if its time is wrong, give the true end with --at"
                )
        return trips, at_s

    def _all_runs(self, until_s: float | None) -> Iterator[_Runs]:
        is_stray = self._days.strays()
        if until_s is not None and is_stray[days_of(np.array(until_s))]:
            is_stray[:] = False  # The user vouches for that day.
        self._end_s = self._days.end_s(is_stray)
        has_valid_flag = np.array(self._reader.has_valid_flag)
        mended: Counter[str] = Counter()
        for fixes in self._piles or ():
            is_kept = ~is_stray[days_of(fixes.times)]
            mended[_MISDATED] += len(fixes) - int(is_kept.sum())
            if until_s is not None:
                is_kept &= fixes.times <= until_s
            is_invalid = has_valid_flag[fixes.invalid_in] & is_kept
            mended[_INVALID] += int(is_invalid.sum())
            fixes.points[is_invalid] = np.nan
            yield self._runs(*self._sorted(fixes, is_kept, mended), mended)
        for what, count in (+mended).items():
            self._options.notify(f"note: {count:,} {what}")

    def _sorted(self, fixes: Fixes, is_kept: Bools, mended: Counter[str]) -> tuple[Fixes, Bools]:
        """One row for each cab and instant, in that order, and which rows are a cab's last."""
        if not self._has_flag:
            fixes.labels["taxi_id"] = _only_taxi(fixes.label("taxi_id"), fixes.label("trip_id"))
        keys = ["taxi_id"] if self._has_flag else ["trip_id", "taxi_id"]
        ranks = [self._codes.ranks(fixes.label(key)) for key in keys]
        order = np.lexsort((fixes.times, *ranks))
        order = order[is_kept[order]]
        ends_cab = np.zeros(len(order), dtype=bool)
        ends_cab[-1:] = True
        for rank in ranks:
            ends_cab[:-1] |= np.diff(rank[order]) != 0
        ends_instant = ends_cab | (np.diff(fixes.times[order], append=0) > 0)
        if not ends_instant.all():
            mended[_CLASHING] += self._settle_ties(fixes, order, ends_instant)
        return fixes.take(order[ends_instant]), ends_cab[ends_instant]

    def _settle_ties(self, fixes: Fixes, order: Ints, ends_instant: Bools) -> int:
        """Put each instant's standing fix last in `order`, and count the positions overruled."""
        ties = np.flatnonzero(~(ends_instant & np.roll(ends_instant, 1)))
        tied, is_last = fixes.take(order[ties]), ends_instant[ties]
        instants: Ints = np.cumsum(is_last) - is_last
        points = tied.points[
            standing_rows(tied.points, instants, self._area or _city(fixes.points))
        ]
        label_ranks = [self._codes.ranks(codes) for _, codes in sorted(tied.labels.items())]
        order[ties] = order[ties][np.lexsort((*label_ranks, tied.hired, instants))]
        fixes.points[order[ties[is_last]]] = points

        clashes = int(
            ((tied.points != points[instants]).any(axis=1) & GLOBE.holds(tied.points)).sum()
        )
        if clashes > len(order) / 10 and not (fixes.times % 60).any():
            raise InputError("the log's times have lost their seconds, so its fixes have no order")
        return clashes

    def _runs(self, fixes: Fixes, ends_cab: Bools, mended: Counter[str]) -> _Runs:
        # Each of these says how a row stands to the next.
        silence_s = np.where(ends_cab, np.inf, np.diff(fixes.times, append=0))
        no_gap = ~ends_cab & (silence_s <= self._options.max_gap_s)
        hired, trip = fixes.hired, fixes.label("trip_id")
        if self._has_flag and not self._options.keep_flickers:
            rows = flickers(fixes.times, fixes.points, hired, np.roll(no_gap, 1))
            before, after = trip[rows - 1], trip[rows + 1]
            parts_trips = ~hired[rows] & (before != after) & (np.minimum(before, after) != NO_LABEL)
            rows = rows[~parts_trips]
            hired[rows] ^= True
            trip[rows] = np.where(hired[rows], trip[rows - 1], trip[rows])
            mended[_FLICKERING] += len(rows)

        goes_on = no_gap & hired & np.roll(hired, -1)
        if "trip_id" in fixes.labels:
            trip = trip[_latest_known(trip != NO_LABEL, ~np.roll(goes_on, 1))]
            goes_on &= (trip == NO_LABEL) | (trip == np.roll(trip, -1))
        lasts = np.flatnonzero(hired & ~goes_on)
        return _Runs(fixes, np.flatnonzero(hired & ~np.roll(goes_on, 1)), lasts, silence_s[lasts])

    def _trips(self, runs: _Runs, chosen: Bools) -> Trips:
        fixes, starts, lasts = runs.fixes, runs.starts[chosen], runs.lasts[chosen]
        lengths = lasts - starts + 1
        rows = spans(starts, lengths)
        if not (is_usable := GLOBE.holds(fixes.points)[rows]).all():
            lengths = np.add.reduceat(is_usable, lengths.cumsum() - lengths, dtype=np.int64)
            rows = rows[is_usable]

        def last_known(is_known: Bools) -> Ints:
            if is_known[lasts].all():
                return lasts
            return np.maximum(_latest_known(is_known, is_known)[lasts], starts)

        labels = {"trip_id": fixes.label("trip_id")} | fixes.labels
        ends = fixes.destinations
        return Trips(
            fixes.points.take(rows, axis=0),
            lengths,
            times=fixes.times[rows],
            start_time=fixes.times[starts],
            destination=ends[last_known(~np.isnan(ends[:, 0]))] if ends.shape[1] else None,
            **{
                name: self._codes.text_of(codes[last_known(codes != NO_LABEL)])
                for name, codes in labels.items()
            },
        )


def _require_columns(mapping: dict[str, str], key: str) -> None:
    if "time" not in mapping:
        raise InputError("a log needs a time column: name it with --column time=NAME")
    if key == "taxi_id" and key not in mapping:
        raise InputError(
            "a log with an occupancy flag needs a vehicle, to tell the cabs' fixes apart: name it "
            "with --column taxi_id=NAME, or use --taxi-from-filename"
        )
    if key not in mapping:
        raise InputError(
            "a log needs a trip id or an occupancy flag, because positions alone do not show "
            "where a passenger got in and out: name one with --column trip_id=NAME or "
            "--column occupied=NAME"
        )


def _latest_known(is_known: Bools, begins: Bools) -> Ints:
    """For each row, the latest row that is known, looking back no further than one in `begins`."""
    return np.maximum.accumulate(np.where(is_known | begins, np.arange(len(is_known)), 0))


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


def _in_order_of_ids(trips: Trips) -> Trips:
    taxis, trip_ids = (trips.labels[name] for name in ("taxi_id", "trip_id"))
    order = sorted(range(len(trips)), key=lambda row: (taxis[row] or "", trip_ids[row] or ""))
    return trips.take(np.array(order, dtype=np.int64))
