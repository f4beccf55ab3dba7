import csv
import io
import json
import subprocess
import sys

import pytest

from runtime import Trip

from ... import city
from ...helpers import ROOT, TINY_MODEL, command, predict, python

TRIPS = city.simulate(5, 4)
COLUMNS = (
    "trip_id,taxi_id,latitude,longitude,radius_m,"
    "remaining_s,remaining_low_s,remaining_high_s,as_of,status,message"
)
EVERYWHERE = {"type": "Polygon", "coordinates": [[[9, 49], [11, 49], [11, 51], [9, 51], [9, 49]]]}


@pytest.fixture
def trips_file(tmp_path):
    return city.write_rows(
        tmp_path / "trips.csv", city.trip_rows([*TRIPS, Trip([], trip_id="none")])
    )


@pytest.fixture
def zones_file(tmp_path):
    feature = {"type": "Feature", "properties": {"name": "=all"}, "geometry": EVERYWHERE}
    (path := tmp_path / "zones.geojson").write_text(json.dumps(feature))
    return path


def test_the_four_formats_hold_the_librarys_answers(tiny, trips_file):
    expected = [[round(a.longitude, 6), round(a.latitude, 6)] for a in tiny.predict_batch(TRIPS)]
    table, kaggle, lines, geojson = (
        predict(trips_file, "--format", form) for form in ("csv", "kaggle", "jsonl", "geojson")
    )
    assert table.out.splitlines()[0] == COLUMNS
    assert table.out.splitlines()[-1] == "none,,,,,,,,,empty_trace,the trace has no fixes"
    assert [[float(row["longitude"]), float(row["latitude"])] for row in table.rows[:5]] == expected
    assert kaggle.out.splitlines()[:2] == [
        "TRIP_ID,LATITUDE,LONGITUDE",
        f"t0,{expected[0][1]},{expected[0][0]}",
    ]
    records = list(map(json.loads, lines.out.splitlines()))
    assert ",".join(records[0]) == COLUMNS
    assert [[record["longitude"], record["latitude"]] for record in records] == [
        *expected,
        [None, None],
    ]
    assert records[0]["taxi_id"] == "100"
    geometries = [feature["geometry"] for feature in json.loads(geojson.out)["features"]]
    assert geometries == [*({"type": "Point", "coordinates": point} for point in expected), None]


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_table_can_be_piped_in(trips_file, form):
    assert predict("-", "--format", form, stdin=trips_file.read_bytes()) == predict(
        trips_file, "--format", form
    )


def test_a_header_alone_gives_a_header_alone():
    assert predict(stdin="POLYLINE\n").out == COLUMNS + "\n"
    assert json.loads(predict("--format", "geojson", stdin="POLYLINE\n").out)["features"] == []


def test_ids_stay_text_and_never_become_formulas(tmp_path, zones_file):
    ids = ["=1+1", "@x", "+1", "-a", "-5", "007", "1372636858620000589", 'a,"b"\nc', "táxi"]
    path = city.write_rows(
        tmp_path / "ids.csv", [["trip_id", "polyline"], *([i, "[[10,50]]"] for i in ids)]
    )
    rows = predict(path, "--zones", zones_file).rows
    assert [row["trip_id"] for row in rows] == ["'=1+1", "'@x", "'+1", "'-a", *ids[4:]]
    assert rows[0]["zone:=all"] == "1"
    assert [
        json.loads(line)["trip_id"] for line in predict(path, "--format", "jsonl").out.splitlines()
    ] == ids


def test_a_file_that_fails_late_leaves_no_output(tmp_path):
    (path := tmp_path / "trips.csv").write_bytes(
        b"polyline\n" + b'"[[10,50]]"\n' * 5000 + b"\xff\n"
    )
    (out := tmp_path / "out.csv").write_text("yesterday")
    predict(path).assert_refused("UTF-8")
    predict(path, "-o", out).assert_refused("UTF-8")
    assert out.read_text() == "yesterday"
    assert sorted(tmp_path.iterdir()) == [out, path]


def test_bad_arguments_get_one_line(trips_file, tmp_path):
    predict(tmp_path / "missing.csv").assert_refused("missing.csv", "No such file")
    predict(trips_file, "-o", trips_file).assert_refused("also an input")
    predict(trips_file, "-o", tmp_path / "no" / "out.csv").assert_refused("does not exist")
    predict(trips_file, "--format", "xml").assert_refused("xml")
    predict(trips_file, "--at", "2014-06-02T10:00Z").assert_refused("--at needs a log")
    command("runtime.predict", trips_file, "--model", trips_file).assert_refused("not a whole ONNX")


@pytest.mark.parametrize(
    ("missing", "arguments", "extra"),
    [
        ("matplotlib", ["runtime.predict", "examples/trips.csv", "--plot", "x.png"], "plot"),
        ("torch", ["training.train", "examples/trips.csv", "--out", "x"], "train"),
        ("torch", ["export", "x", "-o", "x.onnx"], "train"),
    ],
)
def test_a_missing_extra_is_named(missing, arguments, extra):
    code = (
        f"import runpy, sys; sys.modules[{missing!r}] = None; del sys.argv[0]; "
        "runpy.run_module(sys.argv[0], run_name='__main__')"
    )
    python("-c", code, *arguments).assert_refused(f'pip install ".[{extra}]"')


def test_a_picture_is_drawn(trips_file, tmp_path):
    image = pytest.importorskip("matplotlib.image")
    assert len(predict(trips_file, "--plot", tmp_path / "out.png").rows) == 6
    assert image.imread(tmp_path / "out.png")[..., :3].std() > 0.01


def test_a_co_process_answers_each_line_at_once_and_outlives_bad_ones(zones_file):
    arguments = [
        "-m",
        "runtime.predict",
        "-",
        "--format",
        "jsonl",
        "--model",
        TINY_MODEL,
        "--zones",
        zones_file,
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, *arguments], cwd=ROOT, **pipes) as process:

        def ask(line):
            process.stdin.write(
                (line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\n"
            )
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        good = {"trip_id": 7, "points": [[10, 50]], "times": ["2014-06-02T10:00:00Z"]}
        for bad in (
            b"hello",
            b"{",
            b"[]",
            b"\xff",
            b"[" * 100_000,
            b"x" * 9_000_000,
            {"points": 3},
        ):
            assert ask(bad)["status"] == "malformed"
        for change in (
            {"pickup": [10, 50]},
            {"pickup": {"latitude": [], "longitude": {}}},
            {"start_time": "03/04/2014 10:00"},
        ):
            assert [ask(good | change)[key] for key in ("trip_id", "status")] == ["7", "malformed"]
        answer = ask(good | {"pickup": {"latitude": 50, "longitude": 10, "within_m": 10**400}})
        assert (answer["trip_id"], answer["status"], answer["as_of"]) == ("7", "ok", 1401703200)
        assert (answer["zones"], answer["pickup_probability"]) == ({"=all": 1}, 1)
    assert process.returncode == 0


@pytest.mark.parametrize("form", ["csv", "kaggle"])
def test_a_carriage_return_stays_inside_its_cell(form):
    line = json.dumps({"trip_id": "a\r=1+1", "points": [[10, 50]]})
    out = predict("--format", form, stdin=line).out
    assert [row[0] for row in csv.reader(io.StringIO(out, newline=""))][1:] == ["a\r=1+1"]


def test_stale_answers_are_drawn_last_and_say_so(tmp_path):
    matplotlib = pytest.importorskip("matplotlib")
    start = city.FIRST_START
    silent = [[f"old{n}", start, 50, 10, 1] for n in range(12)]
    going = [["out", start + step_s, 50, 10, 1] for step_s in range(0, 2001, 100)]
    rows = [["cab", "time", "lat", "lon", "hired"], *silent, *going]
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        result = predict(city.write_rows(tmp_path / "log.csv", rows), "--plot", tmp_path / "a.svg")
    drawing = (tmp_path / "a.svg").read_text()
    assert (drawing.count("stale: no fix for 2000 s"), drawing.count("free in")) == (11, 1)
    assert "12 of 13 trips" in result.err
