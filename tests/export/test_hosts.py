"""The hosts of the standalone graph, in examples/. `make test-hosts` sets up what they need."""

import json
import math
import os
import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from export.standalone import NUMBERS, STATUSES
from runtime import Predictor, Trip
from runtime.core.geo import haversine_km
from runtime.core.ids import ID_FIELDS, id_key
from runtime.predictor import BUNDLED_MODEL

from ..browser import LAPTOP, PHONE, TABLET, chromium, new_tab, overflow_px  # noqa: F401
from ..helpers import ROOT
from .vectors import assert_passes_the_vectors, each_model, standalone_of

EXAMPLES = ROOT / "examples"


@pytest.mark.parametrize("source", ["browser/dropoff.js", "c/predict.c"])
def test_a_host_numbers_the_statuses_as_the_graph_does(source):
    listed = re.search(r"STATUSES[^=]*= [\[{](.*?)[\]}]", (EXAMPLES / source).read_text(), re.S)
    assert tuple(re.findall(r"\w+", listed[1])) == STATUSES


@pytest.fixture(scope="module")
def onnxruntime_web():
    if not (EXAMPLES / "browser" / "node_modules").exists():
        pytest.skip("run npm ci in examples/browser")


@each_model
def test_node_passes_the_vectors(onnxruntime_web, model, tmp_path):
    (graph := tmp_path / "standalone.onnx").write_bytes(standalone_of(model))

    def answer_all(trips):
        done = subprocess.run(
            ["node", EXAMPLES / "node" / "predict.mjs", graph, Predictor(model).info.timezone],
            input="\n".join(map(json.dumps, trips)),
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        for answer in map(json.loads, done.stdout.splitlines()):
            yield {name: math.nan if value is None else value for name, value in answer.items()}

    assert_passes_the_vectors(model, answer_all)


@pytest.fixture(scope="module")
def site(onnxruntime_web):
    handler = partial(SimpleHTTPRequestHandler, directory=EXAMPLES / "browser")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def tab(site, chromium):  # noqa: F811
    """One for all the tests, as the model takes seconds to load. Each gives it a trace first."""
    with new_tab(chromium, has_touch=True, viewport=PHONE) as tab:
        tab.route("**/porto.onnx", lambda route: route.fulfill(body=standalone_of(BUNDLED_MODEL)))
        tab.goto(site)
        tab.get_by_text("Fix 1 of").wait_for(timeout=120_000)
        tab.made_up_trip = tab.get_by_role("textbox").input_value()
        yield tab


@each_model
def test_the_browser_passes_the_vectors(tab, model):
    tab.route("**/model.onnx", lambda route: route.fulfill(body=standalone_of(model)))
    script = """async ([zone, trips]) => {
        const predict = await (await import("./dropoff.js")).open("model.onnx", zone);
        const answers = [];
        for (const trip of trips) answers.push(await predict(trip));
        return answers;
    }"""
    zone = Predictor(model).info.timezone
    assert_passes_the_vectors(model, lambda trips: tab.evaluate(script, [zone, trips]))
    bad = [{}, {"points": [[1]]}, {"points": [[1, 2]], "times": [1e30]}]
    statuses = [answer["status"] for answer in tab.evaluate(script, [zone, bad])]
    assert statuses == ["empty_trace", "not_finite", "bad_time"]


def says(tab, words):
    (status := tab.get_by_role("status")).filter(has_text=words).wait_for()
    return status.inner_text()


def paste(tab, text, words):
    tab.get_by_role("textbox").fill("")
    says(tab, "empty_trace")
    tab.get_by_role("textbox").fill(text)
    return says(tab, words)


def pasted_fixes(tab):
    return np.loadtxt(tab.get_by_role("textbox").input_value().splitlines(), delimiter=",", ndmin=2)


def ring_m(tab):
    """As a reader would measure it, against the scale."""
    number, unit = tab.locator("#scale text").text_content().split()
    bar_px = tab.locator("#scale path").evaluate("path => path.getBBox().width")
    metres = float(number) * {"m": 1, "km": 1000}[unit]
    return float(tab.locator("#ring").get_attribute("r")) / bar_px * metres


def assert_cab_and_ring_are_in_view(tab):
    view = tab.locator("#map").bounding_box()
    for box in (tab.locator(mark).bounding_box() for mark in ("#cab", "#ring")):
        for start, length in (("x", "width"), ("y", "height")):
            assert 0 <= box[start] - view[start] <= view[length] - box[length]


def test_a_trip_plays_and_pauses_by_keyboard_and_its_ring_narrows(tab):
    paste(tab, tab.made_up_trip, "Fix 35 of 35")
    tab.get_by_role("slider").press("Home")
    says(tab, "Fix 1 of")
    first_m = ring_m(tab)
    tab.get_by_role("button", name="Play").press("Enter")
    says(tab, re.compile("Fix ([3-9]|1.) of"))
    tab.keyboard.press("Space")
    paused_at = tab.get_by_role("slider").input_value()
    tab.wait_for_timeout(500)
    assert tab.get_by_role("slider").input_value() == paused_at != "35"

    tab.get_by_role("slider").fill("32")
    tab.get_by_role("button", name="Play").tap()
    says(tab, "Fix 35 of")
    tab.get_by_role("button", name="Play").wait_for()
    assert ring_m(tab) < first_m / 2


NORTHWARD = [[-8.62, round(41.16 + fix / 300, 5)] for fix in range(60)]
TIMED = [[*point, 1_402_675_200 + 20 * fix] for fix, point in enumerate(NORTHWARD)]


def lines(fixes, separator=","):
    return "\n".join(separator.join(map(str, fix)) for fix in fixes)


@pytest.mark.parametrize(
    ("text", "is_timed"),
    [
        (lines(NORTHWARD, "\t"), False),
        (json.dumps(NORTHWARD), False),
        (json.dumps({"type": "LineString", "coordinates": [[*p, 90] for p in NORTHWARD]}), False),
        (f"lon,lat,time\r\n{lines(TIMED[::-1])}\r\n", True),
    ],
    ids=["lines", "pairs", "GeoJSON with altitudes", "CSV, newest first"],
)
def test_a_pasted_trace_gets_the_answer_of_python_drawn_to_scale(tab, text, is_timed):
    times = [fix[2] for fix in TIMED] if is_timed else None
    answer = Predictor().predict(Trip(NORTHWARD, times=times))
    assert f"free in {answer.remaining_s / 60:.0f} min" in paste(tab, text, "Fix 60 of 60")
    assert ring_m(tab) == pytest.approx(answer.radius_m, rel=0.01)


@pytest.mark.parametrize("size", [LAPTOP, TABLET, PHONE])
def test_the_view_follows_a_loaded_trace_far_out_of_town(tab, size):
    paste(tab, "", "empty_trace")
    tab.set_viewport_size(size)
    file = {"name": "trip.csv", "mimeType": "text/csv", "buffer": lines(TIMED).encode("utf-8-sig")}
    tab.get_by_label("from a file").set_input_files([])
    tab.get_by_label("from a file").set_input_files(file)
    says(tab, "Fix 60 of")
    for fixes in (1, 20, 40, 60):
        tab.get_by_role("slider").fill(str(fixes))
        says(tab, f"Fix {fixes} of")
        assert_cab_and_ring_are_in_view(tab)
    assert (tab.locator("#key svg").count(), overflow_px(tab)) == (3, 0)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("41.15, -8.61", "(outside_area): no fix is near Porto. Are the axes swapped?"),
        ("532000, 4555000", "(out_of_range)"),
        ("-8.61, 41.15, 1e30", "(bad_time)"),
        ("-8.61, 41.15\n-8.61,", "(malformed): fix 2 is not"),
        ("[[-8.61, 41.15], null]", "(malformed): fix 2 is not"),
        ("[<b>x</b>]", "<b>x</b>"),
        ('{"type": "Point"}', "(malformed)"),
    ],
)
def test_a_bad_trace_shows_its_status_as_text_and_no_old_answer(tab, text, words):
    paste(tab, lines(NORTHWARD), "Fix 60 of")
    tab.get_by_role("textbox").fill(text)
    assert words in says(tab, "No answer")
    assert (tab.locator("#ring").is_visible(), tab.locator("#answer *").count()) == (False, 0)


def test_a_trip_is_drawn_under_a_finger(tab):
    tab.set_viewport_size(PHONE)
    paste(tab, tab.made_up_trip, "Fix 35 of")
    tab.get_by_role("button", name="Draw a trip").tap()
    says(tab, "Drag or tap")
    view, screen = tab.locator("#map").bounding_box(), tab.context.new_cdp_session(tab)
    x, y = view["x"] + 100, view["y"] + 200
    for kind, right in (("touchStart", 0), ("touchMove", 40), ("touchMove", 120)):
        points = [{"x": x + right, "y": y - right}]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    tab.wait_for_function(f"document.getElementById('cab').getBoundingClientRect().x > {x + 100}")
    cab = tab.locator("#cab").bounding_box()
    assert (cab["x"] + 6, cab["y"] + 6) == pytest.approx((x + 120, y - 120), abs=6)
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    dragged = pasted_fixes(tab)
    assert (np.diff(dragged, axis=0) > 0).all()  # To the north-east.
    tab.locator("#map").tap(position={"x": 20, "y": 150})
    tab.get_by_role("button", name="Stop drawing").tap()
    drawn = pasted_fixes(tab)
    assert drawn[-1, 0] < dragged[-1, 0]
    assert haversine_km(drawn[:-1], drawn[1:]) == pytest.approx(0.12, abs=0.003)


def test_a_trip_is_drawn_by_keyboard(tab):
    paste(tab, "", "empty_trace")
    tab.get_by_role("button", name="Draw a trip").press("Enter")
    for key in ["ArrowRight"] * 4 + ["ArrowUp"] * 2:
        tab.keyboard.press(key)
    says(tab, "Fix 6 of 6")
    assert np.sign(np.diff(pasted_fixes(tab), axis=0)).tolist() == [[1, 0]] * 3 + [[0, 1]] * 2
    assert_cab_and_ring_are_in_view(tab)


def test_a_page_that_cannot_load_says_so(site, chromium):  # noqa: F811
    with new_tab(chromium) as tab:
        tab.route("**/node_modules/**", lambda route: route.fulfill(status=404))
        tab.goto(site)
        assert "make browser" in says(tab, "did not load")


@pytest.fixture(scope="module")
def c_host(tmp_path_factory):
    if not os.environ.get("ONNXRUNTIME"):
        pytest.skip("ONNXRUNTIME does not name a folder with onnxruntime's C library")
    folder = shutil.copytree(EXAMPLES / "c", tmp_path_factory.mktemp("host") / "c")
    subprocess.run(["make", "--always-make", "CC=cc -Werror"], cwd=folder, check=True)

    def run(model, *arguments, fixes):
        if not (path := folder / model.parent.name).exists():
            path.write_bytes(standalone_of(model))
        command = [folder / "predict", path, *arguments]
        environment = os.environ | {"TZ": Predictor(model).info.timezone}
        return subprocess.run(command, input=fixes, env=environment, capture_output=True, text=True)

    return run


@each_model
def test_the_c_host_passes_the_vectors(c_host, model):
    def answer(trip):
        times = trip.get("times") or [math.nan] * len(trip["points"])
        fixes = "".join(f"{x} {y} {t}\n" for (x, y), t in zip(trip["points"], times, strict=True))
        ids = (id_key(trip.get(name)) or "" for name in ID_FIELDS)
        done = c_host(model, str(trip.get("start_time") or math.nan), *ids, fixes=fixes)
        assert done.returncode == 0, done.stderr
        printed = dict(map(str.split, done.stdout.splitlines()))
        return printed | {name: float(printed[name]) for name in NUMBERS}

    assert_passes_the_vectors(model, partial(map, answer))


@pytest.mark.parametrize(
    ("start", "fixes"), [("nan", "-8.6 41.1"), ("nan", "-8.6,41.1,0"), ("2014-08-14", "")]
)
def test_the_c_host_refuses_what_it_cannot_read(c_host, start, fixes):
    done = c_host(BUNDLED_MODEL, start, fixes=fixes)
    assert (done.returncode, done.stdout, done.stderr[:7]) == (1, "", "error: ")
