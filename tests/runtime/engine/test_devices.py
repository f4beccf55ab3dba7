import pytest

from runtime import DeviceError, Predictor, Trip
from runtime.engine.session import onnxruntime

from ... import city
from ...helpers import TINY_MODEL, assert_same, python


@pytest.fixture(scope="module")
def automatic():
    return Predictor(TINY_MODEL, device="auto")


@pytest.mark.gpu
@pytest.mark.parametrize("count", [1, 2, 300, 20_001])
def test_cuda_agrees_with_the_cpu(tiny, automatic, count):
    if automatic.device != "cuda":
        pytest.skip("onnxruntime finds no GPU")
    trips = (city.simulate(300) * 67)[:count]
    assert_same(automatic.predict_batch(trips), tiny.predict_batch(trips))
    assert_same(map(automatic.predict, trips[:3]), map(tiny.predict, trips[:3]))


def test_without_a_gpu_cuda_fails_clearly_and_auto_is_quiet(automatic):
    if automatic.device == "cuda":
        pytest.skip("there is a GPU")
    with pytest.raises(DeviceError, match=r"onnxruntime-gpu|CUDA did not start"):
        Predictor(device="cuda")
    asked = ("-m", "runtime.predict", "examples/trips.csv", "--device")
    refused = python(*asked, "cuda")
    refused.assert_refused()
    assert len(refused.err.splitlines()) == 1
    assert python(*asked, "auto") == python(*asked, "cpu")


def test_a_card_that_opens_and_cannot_run_counts_as_no_gpu(tiny, monkeypatch):
    real_session = onnxruntime.InferenceSession

    class OldCard(real_session):
        def __init__(self, graph, options, _, **flags):
            super().__init__(graph, options, ["CPUExecutionProvider"], **flags)

        def get_providers(self):
            return ["CUDAExecutionProvider"]

        def run(self, *_):
            raise RuntimeError("no kernel image is available for execution on the device")

        run_with_iobinding = run

    def opened(graph, options, providers, **flags):
        kind = real_session if providers == ["CPUExecutionProvider"] else OldCard
        return kind(graph, options, providers, **flags)

    monkeypatch.setattr(onnxruntime, "InferenceSession", opened)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None, raising=False)
    fallen_back = Predictor(TINY_MODEL, device="auto")
    assert fallen_back.device == "cpu"
    assert fallen_back.predict(Trip([(10, 50)])) == tiny.predict(Trip([(10, 50)]))
    with pytest.raises(DeviceError, match="no kernel image"):
        Predictor(TINY_MODEL, device="cuda")
