"""The one path from a trip to the graph's inputs, and from its outputs to an answer.

This is plain Python, which Cython compiles with the C types in loop.pxd. It leaves every index
checked, so no input can make it read out of bounds.
"""

from collections.abc import Iterable, Mapping
from math import exp, inf, log, nan, sqrt
from typing import Any

import numpy as np

from ..core import status
from ..core.arrays import Floats, Ints, as_float
from ..core.clock import CALENDAR_FIELDS, LATEST_S, QUARTER_HOUR_S, calendar, time_zone
from ..core.geo import GLOBE, Area, km_per_degree
from ..core.ids import Vocabulary, id_text
from ..core.predictions import NUMBER_FIELDS, Prediction, Predictions
from ..core.status import BadTripError, Problem
from ..core.trips import MAX_FIXES, NOT_PAIRS, TOO_LONG, Trip, Trips, as_destination, as_time
from . import faults, spec
from .spec import Spec

# Compiled, these are C numbers. Other modules take them from `spec`.
_LATEST_S, _WILD_GAP_S, _STEP_TOLERANCE = LATEST_S, spec.WILD_GAP_S, spec.STEP_TOLERANCE
_JUMP_ALLOWANCE_KM, _MAX_SPEED_KM_PER_S = spec.JUMP_ALLOWANCE_KM, spec.MAX_SPEED_KM_PER_S
_LOW, _MEDIAN, _HIGH = spec.LOW, spec.MEDIAN, spec.HIGH
_QUARTER_HOUR_S, _MAX_FIXES, _NAN = QUARTER_HOUR_S, MAX_FIXES, nan
_LEAP_KM, _QUICKEST_S_PER_KM = spec.LEAP_KM, spec.QUICKEST_S_PER_KM
_TOWN_KM, _NEAR_KM = spec.TOWN_KM, spec.NEAR_KM
_PLAIN_RADIUS_KM, _OUTSIDE_RADIUS = spec.PLAIN_RADIUS_KM, 1 - spec.RADIUS_COVERAGE

_LOG_ODDS = [log(level / (1 - level)) for level in spec.TIME_LEVELS]
_QUARTERS_KEPT = 8192
_FAR_BEYOND_SEEN = 2.0
_LEAST_LOG_MEDIAN, _MOST_LOG_MEDIAN = spec.RIDE_LOG_MEDIAN_LIMITS
_LEAST_LOG_SCALE, _MOST_LOG_SCALE = spec.RIDE_LOG_SCALE_LIMITS
_ON_NUMBERS = exp, log, min, max


class Box:
    """An `Area` in C numbers."""

    def __init__(self, area: Area) -> None:
        self.west, self.south, self.east, self.north = area.west, area.south, area.east, area.north

    def holds(self, longitude: float, latitude: float) -> bool:
        return self.west <= longitude <= self.east and self.south <= latitude <= self.north


class Trace:
    """One trip at a time: read it, put it in order, check it, and drop its stray fixes.

    Each step raises BadTripError for a trip that cannot be answered. NaN, which is unequal to
    itself, is an unknown time or destination.
    """

    def __init__(self, area: Area, interval_s: float) -> None:
        self.area, self.interval_s = area, interval_s
        self._town, self._globe = Box(area), Box(GLOBE)
        self._reach = Box(area.grown(spec.WILD_BEYOND_KM))
        self._km_east, self._km_north = km_per_degree((area.south + area.north) / 2).tolist()
        self._make_room(256)
        self._begin(0)

    def read(self, trip: Trip) -> None:
        points, start, times = trip.points, trip.start_time, trip.times
        self._read_points(() if points is None else points)
        if start is not None:
            self.start_s = start if type(start) is float else as_time(start)
        if times is not None:
            self._read_times(times)
        if trip.destination is not None:
            self.end_longitude, self.end_latitude = as_destination(trip.destination)

    def copy(self, points: Any, times: Any, first: int, count: int) -> None:
        """Read a run of fixes from flat buffers of doubles, which have two values to a point."""
        self._begin(count)
        for fix in range(count):
            self.longitudes[fix] = points[2 * (first + fix)]
            self.latitudes[fix] = points[2 * (first + fix) + 1]
        if len(times):
            self.is_timed = True
            for fix in range(count):
                self.times[fix] = times[first + fix]

    def put_in_order(self) -> None:
        """Give every fix a time, and sort by it. A trip with no clock at all counts from 0."""
        unknown, is_sorted, before_s = 0, True, 0.0
        if self.is_timed:
            for fix in range(self.count):
                time_s = self.times[fix]
                if time_s != time_s:
                    unknown += 1
                elif not 0 <= time_s <= _LATEST_S:
                    raise BadTripError(*faults.BAD_TIME)
                elif time_s < before_s:
                    is_sorted = False
                before_s = time_s
        if 0 < unknown < self.count or self.start_s < 0 or self.start_s > _LATEST_S:
            raise BadTripError(*faults.BAD_TIME)
        if unknown or not self.is_timed:
            self.is_timed, first_s = False, self.start_s if self.start_s == self.start_s else 0.0
            for fix in range(self.count):
                self.times[fix] = first_s + fix * self.interval_s
        elif not is_sorted:
            fixes = self.fixes()
            fixes[:] = fixes[fixes[:, 2].argsort(kind="stable")]

    def screen(self) -> None:
        """Every step after reading."""
        if not self.count:
            raise BadTripError(*faults.EMPTY)
        in_town, on_globe = 0, 0
        for fix in range(self.count):
            if self._town.holds(self.longitudes[fix], self.latitudes[fix]):
                in_town += 1
            elif self._globe.holds(self.longitudes[fix], self.latitudes[fix]):
                on_globe += 1
        # Worded before the sort, so that it numbers the fixes as they were given.
        is_lost = not in_town or in_town + on_globe < self.count
        fault = faults.of_trace(self.fixes()[:, :2], self.area) if is_lost else None
        self.put_in_order()
        if fault is not None:
            raise BadTripError(*fault)
        self.check_destination(self.end_longitude, self.end_latitude)
        if on_globe:
            self.drop_wild_places()
        self._drop_wild_times()
        self.drop_jumps()
        if self.is_timed and self.start_s != self.start_s:  # Only now is it a time to trust.
            self.start_s = self.times[0]

    def check_destination(self, longitude: float, latitude: float) -> None:
        is_unknown = longitude != longitude and latitude != latitude
        if is_unknown or self._town.holds(longitude, latitude):
            return
        is_swapped = self._town.holds(latitude, longitude)
        if is_swapped or not self._reach.holds(longitude, latitude):
            raise BadTripError(*faults.of_destination(longitude, latitude, is_swapped))

    def drop_wild_places(self) -> None:
        for fix in range(self.count):
            self._is_kept[fix] = self._reach.holds(self.longitudes[fix], self.latitudes[fix])
        self._close_up()

    def drop_jumps(self) -> None:
        """Keep the fixes that a cab could drive to or from one of the two on either side.

        Two, so that a bad fix does not discredit its neighbour. If there are none, the first in
        the area stays.
        """
        kept, steps, was_reached = 0, 0, False
        for fix in range(self.count):
            drives_on = self._can_drive(fix, fix + 1)
            is_kept = was_reached or drives_on
            is_kept = is_kept or self._can_drive(fix - 2, fix) or self._can_drive(fix, fix + 2)
            self._is_kept[fix], was_reached = is_kept, drives_on
            kept += is_kept
            steps += drives_on
        self._has_jumps = steps < self.count - 1
        if kept < self.count:
            if not kept:
                self._is_kept[self._first_in_town()] = True
            self._close_up()

    def drop_leaps(self) -> None:
        """After `screen`: trust the run between leaps with most fixes in the area, or the first.

        Other fixes stay if they are no leap from that run's nearer end.
        """
        if not self._has_jumps:
            return
        first, in_town, best_first, best_last, most = 0, 0, 0, 0, -1
        for fix in range(self.count):
            in_town += self._town.holds(self.longitudes[fix], self.latitudes[fix])
            if not self._is_within(_LEAP_KM, fix, fix + 1):
                if in_town > most:
                    best_first, best_last, most = first, fix, in_town
                first, in_town = fix + 1, 0
        for fix in range(self.count):
            earlier, later = (fix, best_first) if fix < best_first else (min(fix, best_last), fix)
            self._is_kept[fix] = self._is_within(_LEAP_KM, earlier, later)
        self._close_up()

    def locate(self, time_s: float) -> None:
        """Set `longitude` and `latitude` to the cab's at that time, on a line between two fixes."""
        last, first_s = self.count - 1, self.times[0]
        # Fixes are about evenly spaced, so a guess is seldom more than one out.
        guess = last * (time_s - first_s) / (self.times[last] - first_s + 1)
        fix = int(guess)
        while fix > 0 and self.times[fix] > time_s:
            fix -= 1
        while fix < last and self.times[fix + 1] <= time_s:
            fix += 1
        self.longitude, self.latitude = self.longitudes[fix], self.latitudes[fix]
        if fix < last and time_s > self.times[fix]:
            share = (time_s - self.times[fix]) / (self.times[fix + 1] - self.times[fix])
            self.longitude += share * (self.longitudes[fix + 1] - self.longitude)
            self.latitude += share * (self.latitudes[fix + 1] - self.latitude)

    def fixes(self) -> Floats:
        """Rows of longitude, latitude and time, until the next trip is read."""
        return self._table[: self.count]

    def last_fix(self) -> tuple[float, float, float]:
        """Its time, longitude and latitude."""
        last = self.count - 1
        return self.times[last], self.longitudes[last], self.latitudes[last]

    def _make_room(self, count: int) -> None:
        self._table = np.empty((3, count)).T
        self.longitudes, self.latitudes, self.times = [_view(each) for each in self._table.T]
        self._is_kept, self._room = bytearray(count), count

    def _begin(self, count: int) -> None:
        if count > _MAX_FIXES:
            raise BadTripError(*TOO_LONG)
        if count > self._room:
            self._make_room(2 * count)
        self.count, self.is_timed = count, False
        self.start_s = self.end_longitude = self.end_latitude = _NAN

    def _read_points(self, points: Any) -> None:
        fix = 0
        try:
            self._begin(len(points))
            if type(points) is not list and _is_plain_array(points, (self.count, 2)):
                self._table[: self.count, :2] = points
                return
            for east, north in points:
                self.longitudes[fix] = east if type(east) is float else as_float(east)
                self.latitudes[fix] = north if type(north) is float else as_float(north)
                fix += 1
        except (TypeError, ValueError, LookupError, OverflowError):
            fix = -1
        if fix != self.count:  # Also if the list changed while it was read.
            raise BadTripError(*NOT_PAIRS)

    def _read_times(self, times: Any) -> None:
        fix, self.is_timed = 0, True
        try:
            if type(times) is not list and _is_plain_array(times, (self.count,)):
                self._table[: self.count, 2] = times
                return
            if len(times) == self.count:
                for time in times:
                    is_plain = type(time) is float or type(time) is int
                    self.times[fix] = time if is_plain else as_time(time)
                    fix += 1
            else:
                fix = -1
        except (OverflowError, ValueError):  # A whole number that no double can hold.
            raise BadTripError(*faults.BAD_TIME) from None
        except (TypeError, LookupError):
            fix = -1
        if fix != self.count:
            raise BadTripError(status.BAD_TIME, faults.UNPAIRED_TIMES.format(self.count))

    def _drop_wild_times(self) -> None:
        """Keep the longest run with no wild gap. Between equals the start time must decide."""
        if self.times[self.count - 1] - self.times[0] <= _WILD_GAP_S:
            return
        first, best_first, best_count, best_off_s, is_tied = 0, 0, 0, inf, False
        for stop in range(1, self.count + 1):
            if stop == self.count or self.times[stop] - self.times[stop - 1] > _WILD_GAP_S:
                count = stop - first
                off_s = abs(self.times[first] - self.start_s) if self.start_s >= 0 else 0.0
                if count > best_count or (count == best_count and off_s <= best_off_s):
                    is_tied = count == best_count and off_s == best_off_s
                    best_first, best_count, best_off_s = first, count, off_s
                first = stop
        if is_tied:
            raise BadTripError(*faults.TWO_CLOCKS)
        for fix in range(self.count):
            self._is_kept[fix] = best_first <= fix < best_first + best_count
        self._close_up()

    def _can_drive(self, earlier: int, later: int) -> bool:
        return self._is_within(_JUMP_ALLOWANCE_KM, earlier, later)

    def _is_within(self, allowance_km: float, earlier: int, later: int) -> bool:
        if earlier < 0 or later >= self.count:
            return False
        east_km = (self.longitudes[later] - self.longitudes[earlier]) * self._km_east
        north_km = (self.latitudes[later] - self.latitudes[earlier]) * self._km_north
        seconds = self.times[later] - self.times[earlier]
        reach_km: float = allowance_km + _MAX_SPEED_KM_PER_S * seconds
        apart_km2: float = east_km * east_km + north_km * north_km
        return apart_km2 <= reach_km * reach_km

    def _first_in_town(self) -> int:
        for fix in range(self.count):
            if self._town.holds(self.longitudes[fix], self.latitudes[fix]):
                return fix
        return 0

    def _close_up(self) -> None:
        kept = 0
        for fix in range(self.count):
            if self._is_kept[fix]:
                self.longitudes[kept] = self.longitudes[fix]
                self.latitudes[kept] = self.latitudes[fix]
                self.times[kept] = self.times[fix]
                kept += 1
        self.count = kept


class Columns:
    """The arrays of a `Trips`, from which a `Trace` reads a row at a time."""

    def __init__(self, trips: Trips) -> None:
        self._problems = trips.problems
        self._points, self._start_times = _flat(trips.points), _flat(trips.start_time)
        self._times = _flat(() if trips.times is None else trips.times)
        self._destinations = _flat(() if trips.destination is None else trips.destination)
        self._starts, self._lengths = _flat(trips.starts, np.int64), _flat(trips.lengths, np.int64)

    def read(self, row: int, trace: Trace) -> None:
        if self._problems and row in self._problems:
            raise BadTripError(*self._problems[row])
        trace.copy(self._points, self._times, self._starts[row], self._lengths[row])
        trace.start_s = self._start_times[row]
        if len(self._destinations):
            trace.end_longitude = self._destinations[2 * row]
            trace.end_latitude = self._destinations[2 * row + 1]


class Batch:
    """The graph's tensors for `size` trips at a time, and their answers. It has one user at a time.

    A bad trip keeps its row, where it leaves whatever harmless inputs were there.
    """

    def __init__(self, model: Spec, size: int, output_widths: Mapping[str, int]) -> None:
        self.run: Any = None  # Given a number of rows, it runs the graph on `tensors` in place.
        self.clusters: Any = None  # If the model has probabilities: rows of east, north and spread.
        self._model, self._size, info, plane = model, size, model.info, model.plane
        self._trace, self._zone = Trace(info.area, info.interval_s), time_zone(info.timezone)
        self._seen_km = model.seen_km
        self._origin_east, self._origin_north = plane.origin.tolist()
        self._km_east, self._km_north = plane.km_per_degree.tolist()
        fractions, offsets = zip(*model.slots, strict=True)
        self._fractions, self._offsets = _flat(fractions), _flat(offsets, np.int64)
        # Each id is a place in the calendar, or a row of a vocabulary.
        self._calendars: dict[int, tuple[int, ...]] = {}
        self._dates: list[tuple[int, int]] = []
        self._labels: list[tuple[int, str, Vocabulary]] = []
        for column, name in enumerate(info.inputs):
            if name in CALENDAR_FIELDS:
                self._dates.append((column, list(CALENDAR_FIELDS).index(name)))
            else:
                self._labels.append((column, name, model.id_rows[name]))

        widths = {spec.WINDOW: 2 * len(model.slots), spec.ELAPSED: 1, **output_widths}
        widths |= {spec.LAST: 2, spec.DESTINATION: 2, spec.OWN: 3}
        self.tensors: dict[str, Any] = {
            name: np.zeros((size, width), np.float32) for name, width in widths.items()
        }
        self.tensors[spec.IDS] = np.zeros((size, len(info.inputs)), np.int64)
        self._table = np.empty((len(NUMBER_FIELDS), size))
        views = {name: _view(tensor) for name, tensor in self.tensors.items()}
        self._window_km, self._elapsed_s, self._ids = [views[name] for name in spec.INPUTS]
        self._last_km, self._destination_km = views[spec.LAST], views[spec.DESTINATION]
        self._numbers, self._has_uncertainty = _view(self._table), spec.RADIUS in views
        if spec.POINT in views:
            self._point_km = views[spec.POINT]
        if spec.RIDE in views:
            self._ride_terms = views[spec.RIDE]
        if spec.PROBABILITIES in views:
            self._probabilities, self._own_place = views[spec.PROBABILITIES], views[spec.OWN]
        if self._has_uncertainty:
            self._radius_km, self._remaining_s = views[spec.RADIUS], views[spec.REMAINING]
        self.problems: dict[int, Problem] = {}
        self._known: list[int] = []  # The rows that have a destination.
        self._notes: dict[int, str] = {}

    def predict(self, trip: Trip) -> Prediction:
        if not isinstance(trip, Trip):
            raise faults.wrong_type("one Trip", trip, ": predict_batch takes many")
        self._predict([trip], 0, 1)
        fields: list[Any] = [id_text(trip.trip_id), id_text(trip.taxi_id)]
        for field in range(len(self._numbers)):
            number = self._numbers[field, 0]
            fields.append(number if number == number else None)
        fields += self.problems[0][:2] if self.problems else (status.OK, self._notes.get(0))
        return Prediction(*fields)

    def predict_many(self, trips: Any, kept: dict[str, Floats] | None) -> Predictions:
        """`kept` has an array, with a row for each trip, for each tensor that is wanted too."""
        labels: dict[str, Any]
        if isinstance(trips, Trips):
            labels = {name: ids.copy() for name, ids in trips.labels.items()}
        else:
            trips = listed(trips)
            labels = {"trip_id": [t.trip_id for t in trips], "taxi_id": [t.taxi_id for t in trips]}
        parts: list[Floats] = []
        problems, notes, first, total = {}, {}, 0, len(trips)
        while first < total or not parts:
            count = min(total - first, self._size)
            self._predict(trips, first, count)
            parts.append(self._table[:, :count].copy())
            for row, problem in self.problems.items():
                problems[first + row] = problem
            for row, note in self._notes.items():
                notes[first + row] = note
            if kept:
                self._keep(kept, first, count)
            first += count
        answers = Predictions(np.hstack(parts) if len(parts) > 1 else parts[0], labels, problems)
        for row, note in notes.items():
            answers.message[row] = note
        return answers

    def _predict(self, trips: Any, first: int, count: int) -> None:
        self.fill(trips, first, count)
        if self._known and spec.RIDE not in self.tensors:
            raise faults.needs_ride_times("a known destination", self._model, self._has_uncertainty)
        if count:  # Some CUDA kernels fail on no rows.
            self.run(count)
            self._write_answers(count)

    def fill(self, trips: Any, first: int, count: int) -> None:
        """Write the inputs for a run of a list of `Trip`s, or of a `Trips`."""
        self.problems, self._known, self._notes, trace = {}, [], {}, self._trace
        columns = None if type(trips) is list else Columns(trips)
        for row in range(count):
            try:
                if columns is None:
                    trace.read(trips[first + row])
                else:
                    columns.read(first + row, trace)
                trace.screen()
                trace.drop_leaps()
            except BadTripError as error:
                self.problems[row] = error.problem
            else:
                self._write_trace(row)

        for column, name, known in self._labels:
            if columns is None:
                for row in range(count):
                    self._ids[row, column] = _row_of(getattr(trips[first + row], name), known)
            else:
                given = trips.labels.get(name)
                labels = [None] * count if given is None else given[first : first + count].tolist()
                for row in range(count):
                    self._ids[row, column] = _row_of(labels[row], known)

    def _write_trace(self, row: int) -> None:
        trace = self._trace
        first_s, last_s = trace.times[0], trace.times[trace.count - 1]
        # The trace is read as if it had a fix at every interval, counting back from its last.
        intervals = (last_s - first_s) / trace.interval_s - _STEP_TOLERANCE
        steps = int(intervals)
        steps += steps < intervals
        for slot in range(len(self._fractions)):
            step = int(self._fractions[slot] * steps)
            step = min(max(step + self._offsets[slot], 0), steps)
            trace.locate(max(last_s - (steps - step) * trace.interval_s, first_s))
            self._place(self._window_km, row, 2 * slot, trace.longitude, trace.latitude)
        self._elapsed_s[row, 0] = last_s - first_s

        local = self._calendar(trace.start_s)
        for column, field in self._dates:
            self._ids[row, column] = local[field]

        trace.locate(last_s)
        self._place(self._last_km, row, 0, trace.longitude, trace.latitude)
        self._place(self._destination_km, row, 0, trace.end_longitude, trace.end_latitude)
        self._numbers[0, row], self._numbers[1, row] = trace.end_latitude, trace.end_longitude
        self._numbers[6, row] = last_s if trace.start_s == trace.start_s else trace.start_s
        if trace.end_longitude == trace.end_longitude:
            self._known.append(row)

    def _calendar(self, time_s: float) -> tuple[int, ...]:
        quarters = time_s / _QUARTER_HOUR_S if time_s == time_s else -1.0
        quarter = int(quarters)
        local = self._calendars.get(quarter)
        if local is None:
            if len(self._calendars) > _QUARTERS_KEPT:
                self._calendars.clear()
            local = self._calendars[quarter] = calendar(time_s, self._zone)
        return local

    def _place(self, km: Any, row: int, column: int, longitude: float, latitude: float) -> None:
        km[row, column] = (longitude - self._origin_east) * self._km_east
        km[row, column + 1] = (latitude - self._origin_north) * self._km_north

    def _write_answers(self, count: int) -> None:
        """From the graph's outputs to `_numbers`, which has a row for each of NUMBER_FIELDS."""
        for row in self._known:
            self._time_the_ride(row)
        for row in range(count):
            if self._destination_km[row, 0] != self._destination_km[row, 0]:
                if self._has_uncertainty:
                    self._bring_within_reach(row)
                latitude = self._origin_north + self._point_km[row, 1] / self._km_north
                longitude = self._origin_east + self._point_km[row, 0] / self._km_east
                self._numbers[0, row] = min(max(latitude, -90.0), 90.0)
                self._numbers[1, row] = min(max(longitude, -180.0), 180.0)
            if self._has_uncertainty:
                radius_km = self._radius_km[row, 0]
                self._numbers[2, row] = 1000 * radius_km
                self._numbers[3, row] = self._remaining_s[row, _MEDIAN]
                self._numbers[4, row] = self._remaining_s[row, _LOW]
                self._numbers[5, row] = self._remaining_s[row, _HIGH]
        if not self._has_uncertainty:
            self._table[2:6, :count] = nan
        for row in self.problems:
            self._table[:, row] = nan

    def _bring_within_reach(self, row: int) -> None:
        """Far from its training trips, a network's point, radius and times can disagree."""
        east_km = self._point_km[row, 0] - self._last_km[row, 0]
        north_km = self._point_km[row, 1] - self._last_km[row, 1]
        away_km2 = east_km * east_km + north_km * north_km
        reach_km = _JUMP_ALLOWANCE_KM + self._remaining_s[row, _MEDIAN] / _QUICKEST_S_PER_KM
        if away_km2 > reach_km * reach_km:
            share, moved_km = reach_km / sqrt(away_km2), sqrt(away_km2) - reach_km
            away_km2 = reach_km * reach_km
            self._radius_km[row, 0] = max(self._radius_km[row, 0], moved_km)
            self._point_km[row, 0] = self._last_km[row, 0] + share * east_km
            self._point_km[row, 1] = self._last_km[row, 1] + share * north_km
        if self._radius_km[row, 0] > _PLAIN_RADIUS_KM:
            most_km = sqrt(away_km2) + self._remaining_s[row, _HIGH] / _QUICKEST_S_PER_KM
            if self.clusters is not None:  # By Chebyshev's inequality.
                most_km = min(most_km, sqrt(self._mean_square_km2(row) / _OUTSIDE_RADIUS))
            self._radius_km[row, 0] = min(self._radius_km[row, 0], max(most_km, _PLAIN_RADIUS_KM))

    def _mean_square_km2(self, row: int) -> float:
        """Of the way from the point to an ending, going by the clusters."""
        clusters, total_km2 = self.clusters, 0.0
        point_east, point_north = self._point_km[row, 0], self._point_km[row, 1]
        for cluster in range(len(clusters)):
            east_km, north_km = (
                clusters[cluster, 0] - point_east,
                clusters[cluster, 1] - point_north,
            )
            spread_km = clusters[cluster, 2]
            square_km2 = east_km * east_km + north_km * north_km + 2 * spread_km * spread_km
            total_km2 += self._probabilities[row, cluster] * square_km2
        return total_km2

    def _time_the_ride(self, row: int) -> None:
        """Where the destination is known, only the time to get there is still in doubt."""
        east_km, north_km = self._destination_km[row, 0], self._destination_km[row, 1]
        east_km, north_km = east_km - self._last_km[row, 0], north_km - self._last_km[row, 1]
        terms = [self._ride_terms[row, term] for term in range(self._ride_terms.shape[1])]
        median_s, scale, away_km = ride(terms, east_km, north_km, self._seen_km, _ON_NUMBERS)
        for level in range(len(_LOG_ODDS)):
            seconds = median_s * exp(scale * _LOG_ODDS[level])
            self._remaining_s[row, level] = max(seconds, away_km * _QUICKEST_S_PER_KM)
        self._radius_km[row, 0] = 0
        if away_km > _FAR_BEYOND_SEEN * self._seen_km:
            self._notes[row] = faults.of_a_far_destination(away_km)

    def _write_own_place(self, row: int) -> None:
        east_km, north_km, chance = self._destination_km[row, 0], self._destination_km[row, 1], 1.0
        if east_km != east_km:
            east_km, north_km, chance = self._point_km[row, 0], self._point_km[row, 1], 0.0
            if east_km * east_km + north_km * north_km > _TOWN_KM * _TOWN_KM:
                lack = 1 - self._chance_near(row, east_km, north_km) / spec.ENOUGH_NEAR
                chance = spec.RADIUS_COVERAGE * max(lack, 0.0)
        self._own_place[row, 0], self._own_place[row, 1] = east_km, north_km
        self._own_place[row, 2] = chance

    def _chance_near(self, row: int, east_km: float, north_km: float) -> float:
        """Each cluster's counts less with its distance, like a Gaussian a little wider than it."""
        clusters, chance = self.clusters, 0.0
        for cluster in range(len(clusters)):
            width_km = clusters[cluster, 2] + _NEAR_KM
            east = (clusters[cluster, 0] - east_km) / width_km
            north = (clusters[cluster, 1] - north_km) / width_km
            if east * east + north * north < 25:
                chance += self._probabilities[row, cluster] * exp(
                    -(east * east + north * north) / 2
                )
        return chance

    def _keep(self, kept: dict[str, Floats], first: int, count: int) -> None:
        if spec.OWN in kept:
            for row in range(count):
                self._write_own_place(row)
        for name, whole in kept.items():
            part = whole[first : first + count]
            part[:] = self.tensors[name][:count]
            if self._known and name == spec.PROBABILITIES:
                part[self._known] = 0
            if self.problems:
                part[list(self.problems)] = nan


def listed(trips: Iterable[Trip]) -> list[Trip]:
    """A list of our own, which no other thread can change."""
    try:
        each = iter(trips)
    except TypeError:
        advice = ": predict takes one" if isinstance(trips, Trip) else ""
        raise faults.wrong_type("many Trip objects, or one Trips", trips, advice) from None
    own = list(each)
    for trip in own:
        if not isinstance(trip, Trip):
            raise faults.wrong_type("each trip to be a Trip", trip)
    return own


def ride(terms: Any, east_km: Any, north_km: Any, seen_km: float, maths: Any) -> tuple[Any, ...]:
    """A ride's median seconds, its scale and its length: for numbers, or for arrays.

    Each reach tells places apart at about its own distance from the cab, both by how far off they
    are and by which way they lie. Past `seen_km` the network has nothing to go by.
    """
    exp, log, least, most = maths
    distance_km = (east_km * east_km + north_km * north_km) ** 0.5
    share = seen_km / most(distance_km, seen_km)
    known_km, east_km, north_km = share * distance_km, share * east_km, share * north_km
    log_median, log_scale, at = terms[0], terms[1], 2
    for reach_km in spec.RIDE_REACHES_KM:
        far, spread, east, north = terms[at], terms[at + 1], terms[at + 2], terms[at + 3]
        padded_km = known_km + reach_km
        log_km = log(padded_km)
        log_median = log_median + far * log_km + (east * east_km + north * north_km) / padded_km
        log_scale = log_scale + spread * log_km
        at += 4
    known_s = exp(least(most(log_median, _LEAST_LOG_MEDIAN), _MOST_LOG_MEDIAN))
    scale = exp(least(most(log_scale, _LEAST_LOG_SCALE), _MOST_LOG_SCALE))
    motorway_s = (distance_km - known_km) * spec.MOTORWAY_S_PER_KM
    median_s = known_s + motorway_s
    return median_s, scale + (spec.MOTORWAY_SCALE - scale) * motorway_s / median_s, distance_km


def encoded(model: Spec, trips: Trips) -> tuple[dict[str, Any], Ints]:
    """The graph's inputs for the trips that can be answered, and their rows in `trips`."""
    batch = Batch(model, len(trips), {})
    batch.fill(trips, 0, len(trips))
    rows = np.delete(np.arange(len(trips)), list(batch.problems))
    return {name: batch.tensors[name][rows] for name in spec.INPUTS}, rows


def packed(trips: Iterable[Trip], **columns: Any) -> Trips:
    """The traces and times of `trips` as arrays. One that cannot be read is left with no fixes."""
    trace, problems, is_timed = Trace(GLOBE, 1.0), {}, []
    traces: list[Floats] = []
    for trip in trips:
        try:
            trace.read(trip)
        except BadTripError as error:
            problems[len(traces)], trace.count = error.problem, 0
        traces.append(trace.fixes().copy("K"))
        is_timed.append(trip.times is not None)
    whole = joined(traces, any(is_timed), **columns)
    if whole.times is not None:
        whole.times[~np.repeat(is_timed, whole.lengths)] = nan
    whole.problems |= problems
    return whole


def joined(traces: list[Floats], has_times: bool, **columns: Any) -> Trips:
    """From what `Trace.fixes` gave for each trip."""
    longitudes, latitudes, times = np.concatenate([np.empty((0, 3)), *traces]).T
    points, lengths = np.column_stack([longitudes, latitudes]), [len(each) for each in traces]
    return Trips(points, lengths, times=times.copy() if has_times else None, **columns)


def _row_of(label: object, known: Vocabulary) -> int:
    is_tidy = type(label) is str or type(label) is int or label is None
    row = known.get(label) if is_tidy else None
    return known.row(label) if row is None else row


def _is_plain_array(values: object, shape: tuple[int, ...]) -> bool:
    return isinstance(values, np.ndarray) and values.shape == shape and values.dtype.kind in "fiu"


def _flat(values: Any, dtype: type = np.float64) -> Any:
    return _view(np.require(values, dtype, ("C", "ALIGNED")).reshape(-1))


def _view(array: Any) -> Any:
    """Uncompiled, this is what makes an element a Python number, and quick to reach."""
    return memoryview(array)
