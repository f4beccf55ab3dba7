import numpy as np
import pytest

from export.sealing import sealed
from runtime import ModelError, Predictor, Trip
from runtime.engine.checksum import FIELD
from runtime.predictor import BUNDLED_MODEL

from ...helpers import TINY_MODEL

TRIP = Trip([(10.0, 50.0), (10.01, 50.0)])
GRAPH = TINY_MODEL.read_bytes().rpartition(FIELD)[0]  # Without its checksum.


def opened(tmp_path, graph):
    (tmp_path / "model.onnx").write_bytes(graph)
    return Predictor(tmp_path / "model.onnx")


def test_a_checksum_changes_no_answer(tiny, tmp_path):
    assert opened(tmp_path, sealed(GRAPH)).predict(TRIP) == tiny.predict(TRIP)


def test_any_changed_bit_is_refused(tmp_path):
    for place in np.random.default_rng(0).integers(len(GRAPH), size=40):
        damaged = bytearray(sealed(GRAPH))
        damaged[place] ^= 1
        with pytest.raises(ModelError, match="checksum"):
            opened(tmp_path, damaged)


def test_the_bundled_model_has_one(tmp_path):
    damaged = bytearray(BUNDLED_MODEL.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    with pytest.raises(ModelError, match="checksum"):
        opened(tmp_path, damaged)


def test_other_tools_see_a_plain_property_and_may_add_their_own(tiny, tmp_path):
    onnx = pytest.importorskip("onnx")
    model = onnx.load_from_string(sealed(GRAPH))
    assert [entry.key for entry in model.metadata_props] == ["dropoff", "dropoff_sha256"]
    model.metadata_props.add(key="owner", value="night shift")
    assert opened(tmp_path, model.SerializeToString()).predict(TRIP) == tiny.predict(TRIP)
