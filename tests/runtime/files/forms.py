"""Simulated trips, saved in each form that fleets export. Each writer returns the arguments."""

import json
import struct
from datetime import UTC, datetime
from functools import partial
from itertools import groupby
from operator import itemgetter
from zoneinfo import ZoneInfo

import duckdb
import polyline
import shapely

from ... import city

HEADER = ["taxi_id", "time", "latitude", "longitude", "occupied"]
DAY = "2014-06-02"


def simulate(count, seed, *, every_s=600):
    """With five decimals, which every form can hold."""
    trips = city.simulate(count, seed)
    for row, trip in enumerate(trips):
        trip.points = [[round(value, 5) for value in point] for point in trip.points]
        trip.start_time = city.FIRST_START + 3600 + row * every_s
    return trips


def _local(time):
    return datetime.fromtimestamp(time, ZoneInfo(city.ZONE))


def _csv(header, spell, *arguments, **dialect):
    def write(folder, rows):
        spelled = [spell(*row) for row in rows]
        lines = [header.split(), *spelled] if header else spelled
        return [city.write_rows(folder / "form.csv", lines, **dialect), *arguments]

    return write


def _text(whole, spell, *arguments):
    def write(folder, rows):
        (path := folder / "form.txt").write_text(whole([spell(*row) for row in rows]))
        return [path, *arguments]

    return write


def _under(header):
    return lambda lines: "\n".join([header, *lines])


def _json_lines(records):
    return "\n".join(map(json.dumps, records))


def _collection(**layout):
    return lambda features: json.dumps(
        {"type": "FeatureCollection", "features": features}, **layout
    )


def _feature(kind, coordinates, **properties):
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _parquet(text_form, select, options=""):
    def write(folder, rows):
        text, path = text_form(folder, rows)[0], folder / "form.parquet"
        duckdb.sql(f"COPY (SELECT {select} FROM '{text}') TO '{path}' (FORMAT parquet {options})")
        return [path]

    return write


def _file_for_each_cab(folder, rows):
    (folder := folder / "cabs").mkdir()
    for cab, own in groupby(sorted(rows, reverse=True), itemgetter(0)):
        lines = [f"{lat} {lon} {flag} {time}\n" for _, time, lat, lon, flag in own]
        (folder / f"{cab}.txt").write_text("".join(lines))
    for name, text in {"silent.txt": "", "README": "Cabs", "_index.txt": "<cab/>"}.items():
        (folder / name).write_text(text)
    return [folder, "--header", "latitude,longitude,occupied,time", "--taxi-from-filename"]


def _with_rows(more):
    """The clean log, and the bad rows that `more` makes from its last."""
    return lambda folder, rows: clean_log(folder, [*rows, *more(*rows[-1])])


def _flickering(folder, rows):
    rows = [list(row) for row in rows]
    for _, run in groupby(rows, itemgetter(0, 4)):
        if len(run := list(run)) > 6:
            run[3][4] = 0
    return clean_log(folder, rows)


def _marked_invalid(folder, rows, words=("true", "false")):
    marked = [[*row, words[0]] for row in rows]
    marked += [
        [cab, time + 1, 50.3, 10.3, flag, words[1]] for cab, time, *_, flag in rows[::5] if flag
    ]
    return [city.write_rows(folder / "form.csv", [[*HEADER, "valid"], *marked])]


def _point(lon, lat):
    return shapely.Point(lon, lat)


def _postgis(shape):
    return shapely.to_wkb(shapely.set_srid(shape, 4326), hex=True, include_srid=True)


_ADDRESSES = ["", "Markt", "1 Markt, Altstadt", "Am Tor, 12, 97421, Schweinfurt, DE"]
_NAMES = ("--header", ",".join(HEADER))
_SPLIT = "taxi_id date time latitude longitude occupied"
_SHAPED = "taxi_id time geometry occupied"
clean_log = _csv(" ".join(HEADER), lambda *row: row)
_hex_log = _csv(_SHAPED, lambda c, t, y, x, f: [c, t, "x" + _point(x, y).wkb_hex, f])

# Each takes rows of cab, time, latitude, longitude and flag.
LOGS = {
    "a row years ahead": _with_rows(lambda c, t, y, x, f: [[99, t + 6 * 10**8, y, x, 0]]),
    "a hired row years ahead": _with_rows(lambda c, t, y, x, f: [[c, t + 6 * 10**8, y, x, 1]]),
    "a row a week ahead": _with_rows(lambda c, t, y, x, f: [[c, t + 7 * 86_400, y, x, 0]]),
    "a clock years behind": _with_rows(
        lambda c, t, y, x, f: [[99, t - 6 * 10**8 + 15 * n, y, x, 1] for n in range(12)]
    ),
    "flickers": _flickering,
    "invalid fixes": _marked_invalid,
    "invalid fixes, from a German spreadsheet": partial(_marked_invalid, words=("WAHR", "FALSCH")),
    "valid holds no flag": _csv(" ".join([*HEADER, "valid"]), lambda *r: [*r, r[1] // 15 % 3]),
    "unquoted address": _text(
        _under("id,taxi_id,protocol,time,latitude,longitude,speed,address,occupied,battery"),
        lambda c, t, y, x, f: f"1,{c},osmand,{t},{y},{x},3.5,{_ADDRESSES[t // 15 % 4]},{f},",
    ),
    "unquoted address, and an empty last cell": _text(
        _under("taxi_id,time,latitude,longitude,address,accuracy,occupied,alarm"),
        lambda c, t, y, x, f: f"{c},{t},{y},{x},Markt, Altstadt,0.0,{f},",
    ),
    "two columns of unquoted text": _text(
        _under("address,taxi_id,driver,time,latitude,longitude,street,occupied,note"),
        lambda c, t, y, x, f: f"Markt, Hof,{c},Ana,{t},{y},{x},Am Tor, 1, Hof,{f},late, again",
    ),
    "two columns of unquoted text, no spaces": _text(
        _under("address,time,taxi_id,occupied,latitude,longitude,note"),
        lambda c, t, y, x, f: f"Markt,Hof,{t},{c},{f},{y},{x},late,again",
    ),
    "unquoted text first": _text(
        _under("comment;taxi_id;time;latitude;longitude;occupied"),
        lambda *row: ";".join(map(str, ["late; again", *row])),
    ),
    "no header": _csv("", lambda *row: row, *_NAMES),
    "no header, tabs": _csv("", lambda *row: row, *_NAMES, delimiter="\t"),
    "no header, a skipped column": _csv(
        "", lambda c, *rest: [c, "x", *rest], "--header", "cab,,time,lat,lon,hired"
    ),
    "no header, ragged spaces": _text(
        "\n".join, lambda c, t, y, x, f: f"  {c}\t{t} {y:<12} {x}  {f} ", *_NAMES
    ),
    "spaces under a header": _csv(" ".join(HEADER), lambda *row: row, delimiter=" "),
    "spaces under a comment's mark": _csv(" ".join(["#", *HEADER]), lambda *r: r, delimiter=" "),
    "spaces, and one in the time": _text(
        "\n".join,
        lambda c, t, y, x, f: f"{c} {_local(t):%Y-%m-%d %H:%M:%S} {y} {x} {f}",
        *("--header", _SPLIT.replace(" ", ",")),
    ),
    "a file for each cab": _file_for_each_cab,
    "date and time": _csv(_SPLIT, lambda c, t, *r: [c, _local(t).date(), _local(t).time(), *r]),
    "a date at midnight": _csv(
        _SPLIT, lambda c, t, *r: [c, f"{_local(t):%Y/%m/%d} 00:00:00", _local(t).time(), *r]
    ),
    **{
        f"a time on {no_date}": _csv(
            _SPLIT, lambda c, t, *r, on=no_date: [c, _local(t).date(), f"{on} {_local(t):%T}", *r]
        )
        for no_date in ("1899-12-30", "1970-01-01")
    },
    "a date with no marks": _csv(
        _SPLIT, lambda c, t, *r: [c, f"{_local(t):%Y%m%d}", _local(t).time(), *r]
    ),
    "a local date and time": _csv(
        _SPLIT,
        lambda c, t, *r: [c, f"{_local(t):%d/%m/%Y}", f"{_local(t):%I:%M:%S %p}", *r],
        *("--time-format", "%d/%m/%Y %I:%M:%S %p"),
    ),
    "a date beside a whole time": _csv(_SPLIT, lambda c, t, *r: [c, "2001-01-01", t, *r]),
    "typed date and time": _parquet(
        _csv(_SPLIT, lambda c, t, *r: [c, _local(t).date(), _local(t).time(), *r]), "*"
    ),
    "unpadded": _csv(
        " ".join(HEADER),
        lambda c, t, *r: [c, "{}-{}-{} {}:{}:{}".format(*_local(t).timetuple()), *r],
    ),
    "offsets": _csv(" ".join(HEADER), lambda c, t, *r: [c, datetime.fromtimestamp(t, UTC), *r]),
    "time of day": _csv(
        " ".join(HEADER), lambda c, t, *r: [c, _local(t).time(), *r], "--date", DAY
    ),
    "time of day, no marks": _csv(
        " ".join(HEADER),
        lambda c, t, *r: [c, f"{_local(t):%H%M%S}", *r],
        *("--date", DAY, "--time-format", "%H%M%S"),
    ),
    "WKT": _csv(_SHAPED, lambda c, t, y, x, f: [c, t, f"POINT ({x} {y})", f]),
    "WKT, each a multipoint": _csv(
        _SHAPED, lambda c, t, y, x, f: [c, t, f"MULTIPOINT(({x} {y}))", f]
    ),
    "WKT, after many rows with none": lambda folder, rows: _csv(_SHAPED, lambda *row: row)(
        folder,
        [[99, rows[0][1] + second, "", 0] for second in range(20)]
        + [[c, t, f"POINT ({x} {y})", f] for c, t, y, x, f in rows],
    ),
    "a bare pair": _csv(
        "taxi_id time location occupied",
        lambda c, t, y, x, f: [c, t, f"{y},{x}", f],
        "--latitude-first",
    ),
    "EWKT under any name": _csv(
        "taxi_id time ort occupied",
        lambda c, t, y, x, f: [c, t, f"SRID=4326;POINT Z({x} {y} 9)", f],
    ),
    "WKT, latitude first, no header": _csv(
        "",
        lambda c, t, y, x, f: [c, t, f"POINT({y} {x})", f],
        *("--header", "cab,time,position,hired", "--latitude-first"),
        delimiter=";",
    ),
    "points under a trace's name": _csv(
        "taxi_id time coordinates occupied", lambda c, t, y, x, f: [c, t, [x, y], f]
    ),
    "PostGIS": _csv(_SHAPED, lambda c, t, y, x, f: [c, t, _postgis(_point(x, y)), f]),
    "big-endian WKB": _csv(
        _SHAPED, lambda c, t, y, x, f: [c, t, "\\x" + struct.pack(">BIdd", 0, 1, x, y).hex(), f]
    ),
    "WKB in Parquet": _parquet(_hex_log, "* REPLACE (unhex(geometry[2:]) AS geometry)"),
    "GeoArrow": _parquet(
        clean_log, "taxi_id, time, occupied, {x: longitude, y: latitude} geometry"
    ),
    "Parquet structs": _parquet(
        clean_log,
        "{id: taxi_id} vehicle, occupied, "
        "{lat: latitude, lng: longitude, ts: to_timestamp(time)} fix",
    ),
    "Hive folders": _parquet(clean_log, "*", ", PARTITION_BY (taxi_id)"),
    "GeoJSON in a cell": _csv(
        _SHAPED, lambda c, t, y, x, f: [c, t, shapely.to_geojson(_point(x, y)), f]
    ),
    **{
        f"GeoJSON points, {layout}": _text(
            whole, lambda c, t, y, x, f: _feature("Point", [x, y, 9], cab=c, time=t, hired=f)
        )
        for layout, whole in {
            "on one line": _collection(),
            "indented": _collection(indent=1),
            "in sequence": lambda features: "".join(f"\x1e{json.dumps(f)}\n" for f in features),
        }.items()
    },
    "nested JSON": _text(
        _json_lines,
        lambda c, t, y, x, f: {
            "device": {"serial": c},
            "timestamp": t * 1000,
            "location": {"lat": y, "lng": x, "speed": 3},
            "state": {"meter": {"on": bool(f)}},
        },
        *("--column", "taxi_id=device.serial", "--column", "occupied=state.meter.on"),
    ),
    "a JSON payload": _text(
        lambda records: json.dumps({"version": "2.0.0", "data": {"telemetry": records}}, indent=1),
        lambda c, t, y, x, f: {
            "vehicle": {"id": c},
            "ts": t,
            "gps": {"lat": y, "lng": x},
            "hired": f,
        },
    ),
    "JSON lines that end in commas": _text(
        lambda records: _json_lines(records).replace("\n", ",\n"),
        lambda *row: dict(zip(HEADER, row, strict=True)),
    ),
    "a JSON array": _text(json.dumps, lambda *row: dict(zip(HEADER, row, strict=True))),
}


def _traces(spell, *arguments, name="geometry"):
    return _csv(f"taxi_id start_time {name}", lambda c, t, p: [c, t, spell(p)], *arguments)


def _timed_traces(spell):
    def row(cab, start, points):
        return [cab, json.dumps([spell(x, y, start + 15 * n) for n, (x, y) in enumerate(points)])]

    return _csv("taxi_id polyline", row)


def _measured(cab, start, points):
    fixes = ", ".join(f"{x} {y} 90 {start + 15 * n}" for n, (x, y) in enumerate(points))
    return [cab, f"LINESTRING ZM ({fixes})"]


def _with_times(cab, start, points):
    fixes = ",".join(f"{x} {y} {start + 15 * n}" for n, (x, y) in enumerate(points))
    return [cab, f"SRID=4326;LINESTRINGM({fixes})"]


clean_trips = _traces(json.dumps, name="polyline")

# Each takes rows of cab, start time and points.
TRIPS = {
    "WKT": _traces(lambda p: shapely.LineString(p).wkt),
    "WKT as the polyline": _traces(lambda p: shapely.MultiLineString([p]).wkt, name="polyline"),
    "WKT under any name": _traces(lambda p: shapely.LineString(p).wkt, name="route"),
    "WKT with measures": _csv("taxi_id geom", _measured),
    "PostGIS's EWKT with times": _csv("taxi_id geom", _with_times),
    "WKT, latitude first": _traces(
        lambda p: shapely.LineString([q[::-1] for q in p]).wkt, "--latitude-first"
    ),
    "JSON, latitude first": _traces(
        lambda p: [q[::-1] for q in p], "--latitude-first", name="polyline"
    ),
    "PostGIS": _traces(lambda p: _postgis(shapely.MultiLineString([p]))),
    "WKB in Parquet": _parquet(
        _traces(lambda p: "x" + shapely.LineString(p).wkb_hex),
        "* REPLACE (unhex(geometry[2:]) AS geometry)",
    ),
    "GeoJSON": _text(
        _collection(indent=1), lambda c, t, p: _feature("LineString", p, cab=c, time=t)
    ),
    "encoded": _traces(lambda p: polyline.encode(p, geojson=True), name="polyline"),
    "encoded to six decimals": _traces(lambda p: polyline.encode(p, 6, geojson=True)),
    "encoded keeps its own order": _traces(
        lambda p: polyline.encode(p, geojson=True), "--latitude-first", name="encoded_polyline"
    ),
    "encoded and nested": _text(
        _json_lines,
        lambda c, t, p: {
            "cab": c,
            "start": t,
            "route": {"points": polyline.encode(p, geojson=True)},
        },
    ),
    "altitude": _traces(lambda p: [[*q, 90] for q in p], name="polyline"),
    "altitude and time": _timed_traces(lambda x, y, t: [x, y, 90, t]),
    "milliseconds and altitude": _timed_traces(lambda x, y, t: [x, y, t * 1000, 90]),
    "ISO times": _timed_traces(lambda x, y, t: [x, y, _local(t).isoformat()]),
    "fixes as objects": _timed_traces(lambda x, y, t: {"lat": y, "lng": x, "time": t}),
    "date and time": _csv(
        "taxi_id date time polyline", lambda c, t, p: [c, _local(t).date(), _local(t).time(), p]
    ),
    "no header": _csv("", lambda *row: row, "--header", "taxi_id,start_time,polyline"),
}


def log_rows(trips):
    return city.fix_rows(trips)[1:]


def trip_rows(trips):
    return [[trip.taxi_id, trip.start_time, trip.points] for trip in trips]
