from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest

from export import freeze
from runtime import ModelError, Predictor
from runtime.engine.loop import encoded
from runtime.predictor import BUNDLED_MODEL, model_of
from training.fitting.checkpoint import Checkpoint

from .. import city
from ..helpers import ROOT, TINY_MODEL, as_columns, assert_same, command, points_of

# Each has a float32 or int64 kernel in onnxruntime's CUDA provider, at opset 18.
CUDA_OPERATORS = {
    *("Add", "Cast", "Clip", "Concat", "Div", "Exp", "Floor", "Gather", "Gemm", "Log", "MatMul"),
    *("Mul", "Relu", "Reshape", "Sigmoid", "Sin", "Slice", "Softmax", "Split", "Sqrt", "Sub"),
    *("Max", "Min"),
}


def test_the_papers_point_is_its_softmax_times_the_baked_in_matrix(workshop):
    model, state = onnx.load(workshop.model("paper")), Checkpoint.load(workshop.run("paper"))
    (centres_km,) = (
        onnx.numpy_helper.to_array(i) for i in model.graph.initializer if i.name == "centres_km"
    )
    assert np.array_equal(centres_km, state.network.centres_km)

    (softmax,) = (node.output[0] for node in model.graph.node if node.op_type == "Softmax")
    model.graph.output.add(name=softmax)
    trips = as_columns(city.simulate(30))
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    (weights,) = session.run([softmax], encoded(state.spec, trips)[0])
    served = points_of(Predictor(workshop.model("paper")).predict_batch(trips))
    assert served == pytest.approx(state.spec.plane.to_degrees(weights @ centres_km), abs=1e-7)


def test_a_file_is_portable_and_says_nothing_of_the_machine_that_made_it(workshop):
    for path in (workshop.model(), BUNDLED_MODEL):
        model = onnx.load(path, load_external_data=False)
        assert model.ir_version == 10
        assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 18)]
        assert {node.op_type for node in model.graph.node} <= CUDA_OPERATORS
        assert {i.data_type for i in model.graph.initializer} == {
            onnx.TensorProto.FLOAT,
            onnx.TensorProto.INT64,
        }
        assert all(i.type.tensor_type.shape.dim[0].dim_param for i in model.graph.input)
        assert not any(trace in path.read_bytes() for trace in (bytes(ROOT), b"site-packages"))
    assert BUNDLED_MODEL.stat().st_size <= 4_000_000


def test_a_refit_gives_an_old_model_drives_and_demand_and_keeps_its_network(workshop, tmp_path):
    old, trips = Predictor(TINY_MODEL), city.simulate(300, seed=4)
    once, twice = tmp_path / "once.onnx", tmp_path / "twice.onnx"
    for source, out in (TINY_MODEL, once), (once, twice):
        result = command("export", source, "--refit", "--trips", workshop.trips_file, "-o", out)
        assert "both their ends" in result.out, result
    assert once.read_bytes() == twice.read_bytes()

    new = Predictor(once)
    assert_same(new.predict_batch(trips), old.predict_batch(trips))
    assert new.info == replace(old.info, id=new.info.id) != old.info
    assert model_of(new).spec.demand is not None
    starts, ends = np.array([(trip.points[0], trip.points[-1]) for trip in trips]).swapaxes(0, 1)
    truth_s = [15 * (len(trip.points) - 1) for trip in trips]
    new_s, old_s = (np.abs(of.drive_times(starts, ends).diagonal() - truth_s) for of in (new, old))
    assert np.median(new_s) < 0.8 * np.median(old_s)


def test_a_refit_needs_trips_of_the_models_city(workshop, tmp_path):
    options = BUNDLED_MODEL, "--refit", "-o", tmp_path / "new.onnx"
    command("export", *options).assert_refused("--trips")
    command("export", *options, "--trips", workshop.test_file).assert_refused("outside area")
    assert not list(tmp_path.iterdir())


def test_a_graph_two_metres_off_is_not_written(workshop, tmp_path, monkeypatch):
    graph = workshop.model("direct").read_bytes()

    def drift(state):
        state.network.output.bias.data[0] += 0.002
        return graph

    monkeypatch.setattr(freeze, "freeze", drift)
    command("export", workshop.run("direct"), "-o", tmp_path / "model.onnx").assert_refused(
        "by 2 m"
    )
    assert not list(tmp_path.iterdir())


def test_export_says_how_many_callers_it_stores(workshop, tmp_path):
    assert (
        "holds 12 caller ids"
        in command("export", workshop.run("direct"), "-o", tmp_path / "m.onnx").err
    )


def test_the_window_is_multiplied_once_and_no_constant_is_left_unused(workshop):
    graph = onnx.load(workshop.model("small")).graph
    assert [node.op_type for node in graph.node if "window_km" in node.input] == ["Gemm"]
    used = {name for node in graph.node for name in node.input} | {o.name for o in graph.output}
    assert {constant.name for constant in graph.initializer} <= used


def test_an_export_with_a_changed_weight_is_refused(workshop, tmp_path):
    graph = bytearray(workshop.model("small").read_bytes())
    graph[len(graph) // 2] ^= 1
    (tmp_path / "model.onnx").write_bytes(graph)
    with pytest.raises(ModelError, match="checksum"):
        Predictor(tmp_path / "model.onnx")
