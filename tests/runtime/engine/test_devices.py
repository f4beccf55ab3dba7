import pytest

from runtime import DeviceError, Predictor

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
