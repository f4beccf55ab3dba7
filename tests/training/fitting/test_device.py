import pytest
import torch

from runtime import DeviceError
from training.fitting.device import choose_device, training_arithmetic

from ...helpers import python


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine on which CUDA fails")
def test_a_card_that_is_found_but_cannot_run_is_not_used(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert choose_device("auto").type == "cpu"
    with pytest.raises(DeviceError, match=r"cannot run on the CUDA device .* --device cpu"):
        choose_device("cuda")


def test_compile_with_no_compiler_is_refused_in_one_line(workshop, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", str(tmp_path / "no-compiler"))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "cache"))
    options = ("--out", tmp_path / "run", "--device", "cpu", "--compile")
    result = python("-m", "training.train", workshop.trips_file, *options)
    result.assert_refused("C++ compiler", "--compile")
    assert not (tmp_path / "run").exists()


def test_training_is_in_full_precision_and_leaves_the_hosts_choice_as_it_was():
    torch.set_float32_matmul_precision("high")
    try:
        with training_arithmetic():
            assert torch.get_float32_matmul_precision() == "highest"
            assert not torch.backends.cudnn.allow_tf32
        assert torch.get_float32_matmul_precision() == "high"
    finally:
        torch.set_float32_matmul_precision("highest")
