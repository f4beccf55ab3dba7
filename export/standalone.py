"""Wrap a model in a graph that does a host's work too: a raw trace in, degrees and seconds out.

The steps are those of runtime/engine/loop.py, which tests hold it to. A graph cannot stop
early, so a bad trace is swapped for a harmless one, and its answer for NaN.
"""

import json
import math
from dataclasses import asdict
from datetime import date
from typing import NamedTuple

import numpy as np
import onnx

from runtime.core import status
from runtime.core.clock import LATEST_S, QUARTER_HOUR_S
from runtime.core.geo import GLOBE, Area, km_per_degree
from runtime.core.ids import ID_FIELDS, UNKNOWN_ROW
from runtime.core.trips import MAX_FIXES
from runtime.engine import spec
from runtime.engine.model import Model

from .graphs import Graph, Value, finished

FORMAT_VERSION = 1
NUMBERS = (
    "latitude",
    "longitude",
    "radius_m",
    "remaining_s",
    "remaining_low_s",
    "remaining_high_s",
)
# The `status` output is a place in this list, so the list only ever grows at its end.
STATUSES = (
    status.OK,
    status.BAD_TIME,
    status.EMPTY_TRACE,
    status.TOO_MANY_FIXES,
    status.NOT_FINITE,
    status.OUT_OF_RANGE,
    status.OUTSIDE_AREA,
)

_NETWORK = "network/"
_ML_OPSET = 2
_NEIGHBOURS = (-2, -1, 1, 2)
_DAY_S = 86_400
_MAX_UTC_OFFSET_S = 18 * 3600.0
_A_MONDAY = date(1968, 1, 1)  # Early enough that no local time counts back from it.


class _Trace(NamedTuple):
    points: Value
    times: Value

    def only(self, keep: Value) -> "_Trace":
        return _Trace(self.points.only(keep), self.times.only(keep))


def standalone_graph(model: Model) -> bytes:
    whole = onnx.load_from_string(model.graph)
    network = onnx.compose.add_prefix_graph(whole.graph, _NETWORK)
    whole.graph.CopyFrom(onnx.GraphProto(name="dropoff"))
    whole.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", _ML_OPSET))
    graph, info = Graph(whole.graph, "host/"), model.spec.info
    points = graph.input("points", np.float64, ["fixes", 2])
    times = graph.input("times", np.float64, ["fixes"])
    start_s = graph.input("start_time", np.float64, [1])[0]
    utc_offset_s = graph.input("utc_offset_s", np.float64, [1])[0]
    ids = graph.input("ids", object, [len(ID_FIELDS)])

    code, trace, has_times = _screened(points, times, start_s, utc_offset_s, model.spec)
    trace = _in_time_order(trace)
    trace = trace.only(_holds(info.area.grown(spec.WILD_BEYOND_KM), trace.points))
    keep, is_undecided = _on_one_clock(trace.times, start_s)
    code = is_undecided.choose(STATUSES.index(status.BAD_TIME), code)
    trace = trace.only(keep)
    trace = trace.only(_without_jumps(trace, info.area))
    is_ok = code.equals(0)

    began_s = start_s.or_else(has_times.choose(trace.times[0], math.nan))
    trace = trace.only(_without_leaps(trace, info.area))
    rows = _calendar(is_ok.choose(began_s + utc_offset_s, math.nan)) | _id_rows(ids, model.spec)
    id_rows = graph.constant(np.empty(0, np.int64)).then(*(rows[name] for name in info.inputs))
    feed = {
        spec.WINDOW: _window_km(trace, model.spec).astype(np.float32),
        spec.ELAPSED: (trace.times[[-1]] - trace.times[0]).astype(np.float32),
        spec.IDS: id_rows,
    }
    for name, row in feed.items():
        graph.give(_NETWORK + name, graph.op("Unsqueeze", row, [0]))
    whole.graph.node.extend(network.node)
    whole.graph.initializer.extend(network.initializer)

    answer = _answer(
        graph, model, (trace.points[-1] - model.plane.origin) * model.plane.km_per_degree
    )
    for name in NUMBERS:
        graph.output(name, is_ok.choose(answer.get(name, math.nan), math.nan), np.float64, [1])
    graph.output("status", code, np.int32, [1])
    described = {"format_version": FORMAT_VERSION, "statuses": STATUSES, "info": asdict(info)}
    return finished(whole, {spec.STANDALONE_KEY: json.dumps(described)})


def _holds(area: Area, points: Value) -> Value:
    return ((points >= [area.west, area.south]) & (points <= [area.east, area.north])).all()


def _screened(
    points: Value, times: Value, start_s: Value, utc_offset_s: Value, model: spec.Spec
) -> tuple[Value, _Trace, Value]:
    """The status, a trace with at least one fix and a time for each, and whether those are real."""

    def is_time(seconds: Value) -> Value:
        return (seconds >= 0.0) & (seconds <= float(LATEST_S))

    # One more fix, at the origin, stands in for a bad trace, and leaves no tensor empty.
    count, points = points.length(), points.then([model.origin])
    fixes = points.rows()
    is_given = fixes < count
    is_paired = times.length().equals(count)
    times = times.then([math.nan])[fixes.at_most(times.length())]
    has_times = (~times.is_nan()).any()

    bad_start = ~is_time(start_s.or_else(0.0)) | (abs(utc_offset_s) > _MAX_UTC_OFFSET_S)
    faults = {  # The first that applies is the status.
        status.BAD_TIME: bad_start | ~is_paired | has_times & (is_given & ~is_time(times)).any(),
        status.EMPTY_TRACE: count.equals(0),
        status.TOO_MANY_FIXES: count > MAX_FIXES,
        status.NOT_FINITE: ~(abs(points) < math.inf).all().all(),
        status.OUT_OF_RANGE: ~_holds(GLOBE, points).all(),
        status.OUTSIDE_AREA: ~(is_given & _holds(model.info.area, points)).any(),
    }
    code = points.graph.constant(0)
    for name, applies in reversed(faults.items()):
        code = applies.choose(STATUSES.index(name), code)

    is_ok = code.equals(0)
    evenly_s = fixes.astype(np.float64) * float(model.info.interval_s) + start_s.or_else(0.0)
    times = is_ok.choose(has_times.choose(times, evenly_s), 0.0)
    return code, _Trace(points, times).only(is_given.equals(is_ok)), has_times


def _in_time_order(trace: _Trace) -> _Trace:
    """TopK keeps the order of ties."""
    count = trace.times.length().reshape(1)
    times, order = count.graph.ops(2, "TopK", trace.times, count, largest=0)
    return _Trace(trace.points[order], times)


def _on_one_clock(times: Value, start_s: Value) -> tuple[Value, Value]:
    """The longest run with no wild gap, and whether another is just as good."""
    fixes = times.rows()
    firsts, stops = _runs(times - times[(fixes - 1).at_least(0)] > spec.WILD_GAP_S)
    sizes = stops - firsts
    from_start_s = abs(times[firsts] - start_s).or_else(0.0)
    merit = sizes.equals(sizes[sizes.argmax()]).choose(from_start_s * -1.0, -math.inf)
    best = merit.argmax()
    return (fixes >= firsts[best]) & (fixes < stops[best]), merit.equals(merit[best]).count() > 1


def _without_jumps(trace: _Trace, area: Area) -> Value:
    """The fixes that a cab could drive to or from a nearby fix, or else the first in the area."""
    fixes = trace.times.rows()
    own = fixes.reshape(-1, 1)
    wanted = own + _NEIGHBOURS
    neighbours = wanted.at_least(0).at_most(fixes[-1])
    can_drive = _are_within(spec.JUMP_ALLOWANCE_KM, own, neighbours, trace, area)
    keep = (neighbours.equals(wanted) & can_drive).any()
    return keep | ~keep.any() & fixes.equals(_holds(area, trace.points).argmax())


def _without_leaps(trace: _Trace, area: Area) -> Value:
    """The run with most fixes in the area, and the fixes that are no leap from its nearer end."""
    fixes = trace.times.rows()
    goes_on = _are_within(spec.LEAP_KM, fixes, (fixes - 1).at_least(0), trace, area)
    firsts, stops = _runs(~goes_on)
    so_far = fixes.graph.op(
        "CumSum", fixes[[0]].then(_holds(area, trace.points).astype(np.int64)), 0
    )
    best = (so_far[stops] - so_far[firsts]).argmax()
    nearest = fixes.at_least(firsts[best]).at_most(stops[best] - 1)
    return _are_within(spec.LEAP_KM, fixes, nearest, trace, area)


def _runs(follows_a_break: Value) -> tuple[Value, Value]:
    """The first fix of each, and the one after its last."""
    fixes = follows_a_break.rows()
    firsts = fixes.only(fixes.equals(0) | follows_a_break)
    return firsts, firsts.then(fixes.length().reshape(1))[firsts.rows() + 1]


def _are_within(
    allowance_km: float, fixes: Value, others: Value, trace: _Trace, area: Area
) -> Value:
    points, times = trace
    apart_km = (points[others] - points[fixes]) * km_per_degree((area.south + area.north) / 2)
    reach_km = abs(times[others] - times[fixes]) * spec.MAX_SPEED_KM_PER_S + allowance_km
    return (apart_km * apart_km).sum() <= reach_km * reach_km


def _window_km(trace: _Trace, model: spec.Spec) -> Value:
    def floor(value: Value) -> Value:
        return value.astype(np.int64).astype(np.float64)

    points, times = trace
    interval_s, first_s, last_s = float(model.info.interval_s), times[0], times[-1]
    fractions, offsets = np.array(model.slots, dtype=np.float64).T
    span = (last_s - first_s) / interval_s - spec.STEP_TOLERANCE
    steps = floor(span) + (span > floor(span)).astype(np.float64)
    step = (floor(steps * fractions) + offsets).at_least(0.0).at_most(steps)
    wanted_s = (last_s - (steps - step) * interval_s).at_least(first_s)

    before = (times <= wanted_s.reshape(-1, 1)).count() - 1
    after = (before + 1).at_most(times.length() - 1)
    share = ((wanted_s - times[before]) / (times[after] - times[before])).or_else(0.0)
    window = points[before] + (points[after] - points[before]) * share.reshape(-1, 1)
    window_km: Value = (window - model.plane.origin) * model.plane.km_per_degree
    return window_km.reshape(-1)


def _calendar(local_s: Value) -> dict[str, Value]:
    """Each calendar id, from seconds since 1970 on the city's clock."""
    since_monday_s = local_s.or_else(0.0) + (date(1970, 1, 1) - _A_MONDAY).total_seconds()
    seconds = since_monday_s.astype(np.int64)
    day = seconds // _DAY_S
    thursday = day - day % 7 + 3  # It decides an ISO week's year.
    years = range(_A_MONDAY.year, 2101)
    new_years = local_s.graph.constant([(date(year, 1, 1) - _A_MONDAY).days for year in years])
    from_zero = {
        "week": (thursday - new_years[(new_years <= thursday).count() - 1]) // 7,
        "weekday": day % 7,
        "quarter_hour": seconds % _DAY_S // QUARTER_HOUR_S,
    }
    return {
        name: local_s.is_nan().choose(UNKNOWN_ROW, value + 1).reshape(1)
        for name, value in from_zero.items()
    }


def _id_rows(ids: Value, model: spec.Spec) -> dict[str, Value]:
    return {
        name: ids.graph.op(
            "LabelEncoder",
            ids[[ID_FIELDS.index(name)]],
            keys_strings=known,
            values_int64s=range(1, len(known) + 1),
            default_int64=UNKNOWN_ROW,
        )
        for name, known in model.vocabularies.items()
    }


def _answer(graph: Graph, model: Model, last_km: Value) -> dict[str, Value]:
    def output(name: str) -> Value:
        return Value(graph, _NETWORK + name)[0].astype(np.float64)

    point_km, answer = output(spec.POINT), {}
    if model.has_uncertainty:
        remaining_s, way_km = output(spec.REMAINING), point_km - last_km
        reaches_km = remaining_s / spec.QUICKEST_S_PER_KM
        away_km = graph.op("Sqrt", (way_km * way_km).sum())
        reach_km = reaches_km[spec.MEDIAN] + spec.JUMP_ALLOWANCE_KM
        point_km = last_km + way_km * reach_km / away_km.at_least(reach_km)
        radius_km = output(spec.RADIUS).at_least(away_km - reach_km)
        most_km = away_km.at_most(reach_km) + reaches_km[spec.HIGH]
        if spec.PROBABILITIES in model.output_widths:
            gaps_km = point_km - model.clusters.centres_km
            squares_km2 = (gaps_km * gaps_km).sum() + 2 * model.clusters.spreads_km**2
            mean_km2 = (squares_km2 * output(spec.PROBABILITIES)).sum()
            most_km = most_km.at_most(graph.op("Sqrt", mean_km2 / (1 - spec.RADIUS_COVERAGE)))
        answer = {
            "radius_m": radius_km.at_most(most_km.at_least(spec.PLAIN_RADIUS_KM)) * 1000.0,
            "remaining_s": remaining_s[spec.MEDIAN],
            "remaining_low_s": remaining_s[spec.LOW],
            "remaining_high_s": remaining_s[spec.HIGH],
        }
    point = point_km / model.plane.km_per_degree + model.plane.origin
    point = point.at_least([GLOBE.west, GLOBE.south]).at_most([GLOBE.east, GLOBE.north])
    return answer | {"longitude": point[0], "latitude": point[1]}
