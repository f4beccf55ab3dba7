"""Where training runs, proved by real calls before any trip is read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch

from runtime.core.errors import DeviceError

from ..model.network import Network

CPU = torch.device("cpu")


def choose_device(name: str) -> torch.device:
    """With "auto", the CPU wherever "cuda" would fail."""
    if name == "cpu":
        return CPU
    if (fault := _cuda_fault()) is None:
        return torch.device("cuda")
    if name == "cuda":
        raise DeviceError(f"{fault}: use --device cpu, or install a CUDA build that suits the card")
    return CPU


def require_compiler(device: torch.device) -> None:
    """torch.compile finds out that it has no compiler only at the first call."""
    try:
        torch.compile(lambda values: values.sin() + 1)(torch.ones(2, device=device))
    except RuntimeError as error:
        raise DeviceError(
            f"torch.compile does not work here ({_first_line(error)}): install a C++ compiler, "
            "and Triton for a GPU, or leave out --compile"
        ) from None


@contextmanager
def within_gpu_memory() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise DeviceError(
            "the GPU ran out of memory: start again with a smaller --batch-size, or --device cpu"
        ) from None


@contextmanager
def training_arithmetic() -> Iterator[None]:
    """Full float32, since TF32 moves a point by hundreds of metres; and no denormal numbers,
    which tiny probabilities become and which slow a CPU severalfold.
    """
    precision, convolutions = torch.get_float32_matmul_precision(), torch.backends.cudnn.allow_tf32
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.backends.cudnn.allow_tf32 = convolutions
        torch.set_float32_matmul_precision(precision)


@contextmanager
def in_bfloat16_where_faster(networks: Sequence[Network], device: torch.device) -> Iterator[None]:
    """For the trunk and the logits alone, on a CPU that has instructions for it."""
    is_faster = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    for network in networks:
        network.in_bfloat16 = is_faster and network.focus is not None
    try:
        yield
    finally:
        for network in networks:
            network.in_bfloat16 = False


def _cuda_fault() -> str | None:
    """A card may be found, and yet be full, busy or too old for the build's kernels."""
    if not torch.cuda.is_available():
        return "PyTorch finds no CUDA device"
    try:
        square = torch.ones(2, 2, device="cuda")
        (square @ square).sum().item()
    except (RuntimeError, AssertionError) as error:  # The second is a build with no CUDA.
        return f"PyTorch cannot run on the CUDA device ({_first_line(error)})"
    return None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200]
