import math
import shutil

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import inputs, live
from export import standalone
from export.graphs import Graph, Value, described_as
from export.standalone import NUMBERS
from export.standalone_host import Host, require_agreement
from runtime import Trip
from runtime.core.clock import LATEST_S
from runtime.engine.checksum import verify
from runtime.engine.loop import encoded
from runtime.engine.model import Model
from runtime.predictor import BUNDLED_MODEL, model_of

from .. import city
from ..helpers import ROOT, TINY_MODEL, as_columns, command
from .vectors import assert_passes_the_vectors, each_model, standalone_of

RELEASE = ROOT / "reference" / "release-0.1.0"
(TRIP,) = city.simulate(1)


@pytest.fixture(scope="module")
def host():
    return Host(standalone_of(TINY_MODEL))


def assert_agrees(answer, expected):
    assert answer["status"] == expected.status
    for name, tolerance in zip(NUMBERS, (1e-5, 1e-5, 1, 0.5, 0.5, 0.5), strict=True):
        number = math.nan if getattr(expected, name) is None else getattr(expected, name)
        assert answer[name] == pytest.approx(number, abs=tolerance, nan_ok=True), name


@each_model
def test_the_reference_vectors(model):
    host = Host(standalone_of(model))
    assert_passes_the_vectors(model, lambda trips: [host.predict(Trip(**of)) for of in trips])


@pytest.mark.real_data
def test_it_agrees_with_the_runtime_on_real_traces(real_data, porto):
    even = inputs.porto_cases(real_data).trips.between(0, 1500)
    for trips in (even, live.with_uneven_times(even, 15)):
        objects = inputs.as_objects(trips)
        assert require_agreement(standalone_of(BUNDLED_MODEL), model_of(porto), objects) < 5


@pytest.mark.parametrize("path", [TINY_MODEL, BUNDLED_MODEL], ids=["tiny", "porto"])
def test_it_bounds_far_points_and_wide_radii_alike(path):
    """The network is made to give radii 20 times too wide."""
    whole, spec = onnx.load(path), Model.load(path).spec
    for node in whole.graph.node:
        node.output[:] = ["sound_km" if name == "radius_km" else name for name in node.output]
    graph = Graph(whole.graph, "test/")
    graph.give("radius_km", Value(graph, "sound_km") * np.float32(20))
    model, random = Model(described_as(whole, spec), "cpu"), np.random.default_rng(0)

    lasts_km = random.normal(size=(100, 2)) * np.geomspace(1, 150, 100)[:, None]
    trips = [
        Trip(model.plane.to_degrees(np.outer([0, 1], km)), times=[1e9, 1e9 + 30 * np.hypot(*km)])
        for km in lasts_km
    ]
    (said_km,) = model.session.run(["radius_km"], encoded(spec, as_columns(trips))[0])
    assert (model.predict_batch(trips).radius_m < 900 * said_km[:, 0]).sum() > 10  # Some are cut.
    assert require_agreement(standalone.standalone_graph(model), model, trips) < 5


def mostly(usual, *faults):
    return st.integers(0, 7).flatmap(lambda roll: usual if roll else st.sampled_from(faults))


NEAR = st.tuples(st.floats(9.99, 10.01), st.floats(49.99, 50.01))
PLACES = mostly(
    NEAR,
    (0, 0),
    (10.7, 50),
    (10.7, 50.001),
    (11.5, 50),
    (11.5, 50.001),
    (14, 50),
    (10, 56.5),
    (50, 10),
)
SECONDS = mostly(st.integers(0, 600).map(lambda s: 1.4e9 + s / 2), 0, 5, 1.4e9 + 14_400, 2e9)


@settings(max_examples=400)
@given(st.lists(st.tuples(PLACES, SECONDS), max_size=8), st.booleans(), st.none() | SECONDS)
def test_it_passes_over_the_same_stray_fixes(host, tiny, fixes, has_times, start_time):
    times = [time for _, time in fixes] if has_times else None
    trip = Trip([point for point, _ in fixes], times=times, start_time=start_time)
    expected, feed = tiny.predict(trip), host.feed(trip)
    if expected.ok and expected.as_of is not None and start_time is None:
        # The offset is the host's to give, and this one would go by a fix that is passed over.
        feed["utc_offset_s"] = host.feed(Trip([], start_time=expected.as_of))["utc_offset_s"]
    assert_agrees(host.run(feed), expected)


@settings(max_examples=200)
@given(st.floats(0, LATEST_S - 3600) | st.integers(0, 129).map(lambda year: year * 31_556_952))
def test_it_keeps_the_same_calendar(host, tiny, start_time):
    trip = Trip(TRIP.points[:5], start_time=start_time)
    assert_agrees(host.predict(trip), tiny.predict(trip))


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ({"points": np.empty((0, 2)), "times": []}, "empty_trace"),
        ({"points": [[10, 50], [math.nan, 50]]}, "not_finite"),
        ({"points": [[10, 50], [10, -math.inf]]}, "not_finite"),
        ({"points": [[10, 50], [1e308, 50]]}, "out_of_range"),
        ({"points": [[50, 10], [50, 10]]}, "outside_area"),
        ({"points": [[10, 50]] * 100_001, "times": [1e9] * 100_001}, "too_many_fixes"),
        ({"times": [1e9]}, "bad_time"),
        ({"times": [1e9] * 3}, "bad_time"),
        ({"times": []}, "bad_time"),
        ({"times": [1e9, math.nan]}, "bad_time"),
        ({"times": [1e9, math.inf]}, "bad_time"),
        ({"times": [1e12, 1e12]}, "bad_time"),
        ({"start_time": [-math.inf]}, "bad_time"),
        ({"utc_offset_s": [3_600_000]}, "bad_time"),
    ],
)
def test_bad_input_gets_a_status_and_no_number(host, fault, status):
    feed = host.feed(Trip([(10, 50)] * 2, times=[1e9, 1e9 + 15]))
    answer = host.run(feed | {name: np.array(of, np.float64) for name, of in fault.items()})
    assert answer.pop("status") == status
    assert np.isnan([*answer.values()]).all()


def test_its_interface_is_the_documented_one():
    verify(graph := standalone_of(BUNDLED_MODEL))
    model = onnx.load_from_string(graph)
    assert [of.name for of in model.graph.input] == [
        "points",
        "times",
        "start_time",
        "utc_offset_s",
        "ids",
    ]
    assert [of.name for of in model.graph.output] == [*NUMBERS, "status"]
    assert {node.domain for node in model.graph.node} == {"", "ai.onnx.ml"}
    page = (ROOT / "docs" / "edge.md").read_text("utf-8")
    assert all(f"{code} `{name}`" in page for code, name in enumerate(standalone.STATUSES))


@pytest.mark.parametrize("source", [RELEASE / "paper.onnx", RELEASE / "map-squares"])
def test_the_command_takes_a_model_or_a_run(source, tmp_path):
    result = command("export", source, "--standalone", "-o", out := tmp_path / "alone.onnx")
    assert "m of the runtime" in result.out, result
    expected = Model.load(source.with_suffix(".onnx")).predict(TRIP)
    assert_agrees(Host(out.read_bytes()).predict(TRIP), expected)


def test_a_graph_that_disagrees_is_not_written(monkeypatch, tmp_path):
    monkeypatch.setattr(standalone.spec, "STEP_TOLERANCE", 0.9)
    result = command("export", TINY_MODEL, "--standalone", "-o", tmp_path / "alone.onnx")
    result.assert_refused("nothing was written", "differs from the runtime")
    assert not any(tmp_path.iterdir())


def test_a_source_that_will_not_do_is_refused(tmp_path):
    model, out = shutil.copy(TINY_MODEL, tmp_path / "model.onnx"), tmp_path / "out.onnx"
    command("export", model, "-o", out).assert_refused("--standalone")
    command("export", model, "--standalone", "-o", model).assert_refused("also an input")
    command("export", tmp_path / "no.onnx", "--standalone", "-o", out).assert_refused("no.onnx")
    model.write_bytes(standalone_of(TINY_MODEL))
    result = command("export", model, "--standalone", "-o", out)
    result.assert_refused("cannot load", "is a standalone graph")
