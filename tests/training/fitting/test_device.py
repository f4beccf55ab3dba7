import pytest
import torch

from runtime import DeviceError
from training.fitting.checkpoint import Checkpoint
from training.fitting.device import (
    CPU,
    choose_device,
    in_bfloat16_where_faster,
    training_arithmetic,
)
from training.fitting.loop import Trainer

from ...helpers import ROOT, command, python


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine on which CUDA fails")
def test_a_card_that_is_found_but_cannot_run_is_not_used(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert choose_device("auto").type == "cpu"
    with pytest.raises(DeviceError, match=r"cannot run on the CUDA device .* --device cpu"):
        choose_device("cuda")


def test_running_out_of_gpu_memory_is_one_line(workshop, tmp_path, monkeypatch):
    def exhaust(_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 GiB")

    monkeypatch.setattr(Trainer, "train_block", exhaust)
    workshop.train(tmp_path / "run", files=[workshop.test_file]).assert_refused("--batch-size")
    sweep = ("--batch-size", 10**6, "--plot", tmp_path / "rates.png")
    command("training.sweep", workshop.test_file, *sweep).assert_refused("--batch-size")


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


@torch.no_grad()
def test_bfloat16_moves_a_point_little_and_only_where_the_cpu_has_it(monkeypatch):
    network = Checkpoint.load(ROOT / "reference" / "format-2" / "tilted").network.eval()
    torch.manual_seed(0)
    window_km = (0.2 * torch.randn(50, 14, 2)).cumsum(1).flatten(1)
    ids = torch.zeros(50, len(network.embeddings.tables), dtype=torch.int64)
    exact_km = network(window_km, torch.full((50, 1), 200.0), ids).point_km

    def moved_km(has_it):
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_it})
        with in_bfloat16_where_faster([network], CPU):
            point_km = network(window_km, torch.full((50, 1), 200.0), ids).point_km
        return (point_km - exact_km).norm(dim=1).median()

    assert 0 < moved_km(True) < 0.05
    assert moved_km(False) == 0
