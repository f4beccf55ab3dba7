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

import pytest

from export.standalone import NUMBERS, STATUSES
from runtime import Predictor
from runtime.core.ids import ID_FIELDS, id_key
from runtime.predictor import BUNDLED_MODEL

from ..browser import chromium, page  # noqa: F401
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


@pytest.fixture
def tab(site, page):  # noqa: F811
    page.set_default_timeout(120_000)
    page.route("**/porto.onnx", lambda route: route.fulfill(body=standalone_of(BUNDLED_MODEL)))
    page.goto(site)
    page.get_by_text("Fix 1:").wait_for()
    return page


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


def test_the_ring_narrows_as_the_trip_plays(tab):
    first_m = float(tab.locator("#ring").get_attribute("r"))
    tab.get_by_role("button", name="Play").click()
    tab.get_by_text("Fix 32:").wait_for()
    assert float(tab.locator("#ring").get_attribute("r")) < first_m / 2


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
