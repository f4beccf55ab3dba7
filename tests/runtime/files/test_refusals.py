"""Files and rows that cannot be read, and the messages that say why."""

import gzip
import io
import zipfile

import pytest

from runtime.files import tables

from ...helpers import predict

LOG = "cab,time,lat,lon,hired\n"
GPX = b'<?xml version="1.0"?>\n<!-- A track -->\n<gpx version="1.1"><trk></trk></gpx>'


def zipped(*names):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, "<sheet/>")
    return packed.getvalue()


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
    monkeypatch.delattr(tables, "_text_table")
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
