"""Files and rows that cannot be read, and the messages that say why."""

import gzip
import io
import json
import tracemalloc
import zipfile
from itertools import product

import pytest

from runtime.core.errors import InputError
from runtime.files import tables
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader

from ...helpers import predict

LOG = "cab,time,lat,lon,hired\n"
GPX = b'<?xml version="1.0"?>\n<!-- A track -->\n<gpx version="1.1"><trk></trk></gpx>'


def zipped(*names):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, "<sheet/>")
    return packed.getvalue()


LONG_LINE = b'{"points": [' + b"{}," * 30_000 + b"{}]}\n"
WORKBOOK = zipped("[Content_Types].xml", "xl/workbook.xml")


@pytest.mark.parametrize(
    ("name", "contents", "words"),
    [
        ("a.xlsx", WORKBOOK, ["workbook", "CSV"]),
        ("a.csv", WORKBOOK, ["workbook", "CSV"]),
        ("a.zip", WORKBOOK, ["workbook"]),
        ("a.csv.gz", gzip.compress(WORKBOOK), ["workbook"]),
        ("a.ods", zipped("mimetype", "content.xml"), ["workbook"]),
        ("a.csv", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", ["workbook"]),
        ("a.gpx", GPX, ["GPX", "ogr2ogr"]),
        ("a.txt", b"\xef\xbb\xbf" + GPX, ["GPX"]),
        ("a.gpkg", b"SQLite format 3\0\x10\0", ["GeoPackage", "ogr2ogr"]),
        ("a.shp", b"\0\0\x27\x0a\0\0", ["shapefile", "ogr2ogr"]),
        ("a.csv", gzip.compress(b"polyline\n"), [".gz"]),
        ("a.csv", zipped("a.csv"), [".zip"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_of_another_kind_is_named(tmp_path, name, contents, words):
    (tmp_path / name).write_bytes(contents)
    predict(tmp_path / name).assert_refused(*words)


@pytest.mark.parametrize(
    ("text", "arguments", "words"),
    [
        (WORKBOOK, [], ["workbook"]),
        ("a,1401660000,50,10,1\n", [], ["'a,1401660000,50,10,1'", "--header"]),
        ("a,1401660000,POINT(10 50),1\n" * 3, [], ["--header"]),
        ("a,1401660000,50.1,10.1,1\n", ["--header", "cab,time,lat,lon,x,hired"], ["5 cells"]),
        ("a,1401660000,50.1,10.1,1,7\n", ["--header", LOG.strip()], ["--header 5", "every column"]),
        (LOG, ["--column", "taxi_id=car"], ["car", "cab, time, lat, lon, hired"]),
        (LOG, ["--column", "latitude=y"], ["=y", "cab, time, lat, lon, hired"]),
        ('{"a": {"b": 1}, "lat": 5, "lon": 5}', ["--column", "time=a.c"], ["a.c", "a.b"]),
        ("cab,time,lat,lon\n", [], ["trip id or an occupancy flag", "got in and out"]),
        ("time,lat,lon,hired\n", [], ["--taxi-from-filename"]),
        (LOG, ["--taxi-from-filename"], ["a file or a folder"]),
        (LOG + "a,10:00:00,50,10,1", [], ["--date"]),
        ("date," + LOG + "03/04/2014,a,10:00,50,10,1", [], ["03/04/2014 10:00", "--time-format"]),
        (LOG + "a,1899-12-30 10:00:00,50,10,1", [], ["--date"]),
        (LOG + "a,10:00,50,10,1", ["--time-format", "%H:%M"], ["--date"]),
        (LOG + "a,41792.4166,50,10,1", [], ["spreadsheet's count of days"]),
        (LOG + "a,6/2/2014 1:00:00 PM,50,10,1", [], ["%I:%M:%S %p"]),
        (LOG, ["--time-format", "%m/%d/%Y %H:%M %p"], ["AM and PM", "%I"]),
        ('// Cabs\n{\n"coordinates": [\n10,\n50\n]\n}', [], ["JSON", "// Cabs"]),
        (LOG + "a,1401660000,50.147.110,10.616.410,1", [], ["thousands"]),
        (LOG + 'a,1401660000,"5,014,711","1,061,641",1', [], ["thousands"]),
        (LOG + "a,1401660000,50147110,10616410,1", [], ["thousands", "projected"]),
        (
            LOG + "a,1401660000,50.147.110,1.000,1\n" * 2 + "a,1401660001,50.147,1,1",
            [],
            ["thousands"],
        ),
        ("cab,time,wkt,hired\na,1401660000,POINT(37 -122),1", [], ["--latitude-first"]),
        ("id,from,to,cab\n1,POINT(10 50),POINT(10 51),a", [], ["'from' and 'to'", "--column"]),
        ('{"a": {"lat": 1, "lon": 1}, "b": {"lat": 1, "lon": 1}}', [], ["'a.lat' and 'b.lat'"]),
        (
            "address,cab,note,time,lat,lon,hired\nMarkt,Hof,a,late,1401660000,50.1,10.1,1",
            [],
            ["8 cells", "cannot be told"],
        ),
        (
            "cab,time,lat,lon,address,hired,note\na,1401660000,50.1,10.1,Markt,1,Hof,0,late,again",
            [],
            ["cannot be told"],
        ),
        ("cab,time,hired,lat,lon,address\na,1401660000,1,50,1,10,1,Markt", [], ["cannot be told"]),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_the_message_names_the_cause(text, arguments, words):
    predict(*arguments, stdin=text).assert_refused(*words)


def test_an_empty_folder_is_refused(tmp_path):
    predict(tmp_path).assert_refused("no files")


@pytest.mark.parametrize("filler", [b"\n", b",\n"])
def test_a_small_gzip_past_the_limit_is_refused_before_any_of_it_is_parsed(
    tmp_path, monkeypatch, filler
):
    (path := tmp_path / "a.gz").write_bytes(
        gzip.compress(b"id,polyline\n" + filler * (51_000_000 // len(filler)))
    )
    monkeypatch.delattr(tables, "lines_of")
    predict(path).assert_refused("200 times")


@pytest.mark.parametrize(
    "cell",
    [
        "LINESTRING (10 50, 10)",
        "POLYGON ((0 0, 1 1, 1 0, 0 0))",
        "010500000001000000" * 200_000,
        "GEOMETRYCOLLECTION(" * 200_000,
        "~" * 1_000_000 + "??",
        "_p~iF~ps|U_ulL",
        "NONE",
        "[[10, 50, 1, 2]]",
        "[[10, 50, 1401660000, 1401660000]]",
        "[[10, 50, 90], [10, 50]]",
        "[[10, 50, 90], 7]",
    ],
    ids=lambda cell: cell[:30],
)
def test_a_trace_with_no_certain_meaning_costs_only_its_row(cell):
    rows = predict(stdin=f'geometry\n"LINESTRING (10 50, 10 50.001)"\n"{cell}"').rows
    assert [row["status"] for row in rows] == ["ok", "malformed"]


def test_a_swapped_trace_names_the_option():
    text = 'polyline\n"[[50, 10]]"\n"[[10, 50]]"'
    assert "try --latitude-first" in predict(stdin=text).rows[0]["message"]
    assert "leave out" in predict("--latitude-first", stdin=text).rows[1]["message"]


@pytest.mark.parametrize("name", ["a.json.gz", "a.zip"])
@pytest.mark.parametrize(
    ("start", "filler"),
    [(b"[", b"{},"), (b'{"points": [', b"[0,0],"), (b"", LONG_LINE), (b"", b"[],")],
    ids=["records", "fixes", "lines", "cells"],
)
def test_json_that_unpacks_past_the_limit_is_refused_in_little_memory(
    tmp_path, name, start, filler
):
    text = start + filler * (7_000_000 // len(filler)) + b"{}]" + b"}" * (len(start) > 1)
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(text))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.json", text)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="200 times"):
            list(Reader(ReadOptions(), "UTC").finished([tmp_path / name]))
        assert tracemalloc.get_traced_memory()[1] < 40_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "method", [None, zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
)
def test_damage_to_any_byte_of_an_archive_is_harmless_or_refused(tmp_path, method):
    text, path = b'polyline\n"[[10,50]]"\n', tmp_path / ("a.gz" if method is None else "a.zip")
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method or 0) as archive:
        archive.writestr("a", text)
    whole, refusals = gzip.compress(text) if method is None else packed.getvalue(), 0
    for place, byte in product(range(len(whole)), (b"", b"\0", b"/", b"\xff")):
        path.write_bytes(whole[:place] + byte + whole[place + 1 :])
        try:
            (trips,) = Reader(ReadOptions(), "UTC").finished([path])
            assert trips.points.tolist() == [[10, 50]]
        except InputError:
            refusals += 1
    assert refusals > len(whole)


PAIRS = [[10, 50 + step / 1000] for step in range(4)]
PLACES = [{"lat": latitude, "lng": longitude} for longitude, latitude in PAIRS]
TIMED = [place | {"time": 1401660000 + 15 * step} for step, place in enumerate(PLACES)]


@pytest.mark.parametrize("fixes", [PAIRS, PLACES, TIMED])
@pytest.mark.parametrize(
    ("column", "spell"),
    [
        ("gps", lambda fixes: json.dumps({"cab": 7, "gps": fixes})),
        ("gps", lambda fixes: json.dumps({"trips": [{"id": 1, "gps": fixes}]}, indent=1)),
        ("ride.gps", lambda fixes: json.dumps([{"cab": 7, "ride": {"gps": fixes}}])),
        ("gps", lambda fixes: 'cab,gps\n7,"{}"'.format(json.dumps(fixes).replace('"', '""'))),
    ],
)
def test_fixes_under_another_name_get_the_option_that_reads_them(fixes, column, spell):
    predict(stdin=spell(fixes)).assert_refused(f"--column polyline={column}")
    (row,) = predict("--column", f"polyline={column}", stdin=spell(fixes)).rows
    assert row["status"] == "ok"


def test_a_trips_one_time_is_not_given_to_each_of_its_fixes():
    record = {"trip_id": 1, "time": 1401660001, "gps": PLACES}
    predict(stdin=json.dumps(record)).assert_refused("--column polyline=gps")
