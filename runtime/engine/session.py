"""The one module that touches onnxruntime."""

import contextlib
import functools
import io
import os
import struct
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.arrays import Floats
from ..core.errors import DeviceError, ModelError
from .encoder import Feed

# Only this variable, set before the import, stops all of onnxruntime's telemetry.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

ONNXRUNTIME_VERSION: str = onnxruntime.__version__
DEVICES = ("cpu", "cuda", "auto")
PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
GPU_SETUP = (
    "pip uninstall -y onnxruntime onnxruntime-gpu && "
    'pip install "onnxruntime-gpu[cuda,cudnn]>=1.28"'
)
# On a CPU, a chunk's activations stay in the cache. On either device, chunks bound the memory.
CHUNK_ROWS = {"cpu": 512, "cuda": 8192}
_DTYPES = {"tensor(float)": np.float32, "tensor(int64)": np.int64}
_FATAL_ONLY = 4
_PRELOADING = threading.Lock()

# For each tensor of one row, its `struct` type code and its width.
Layout = dict[str, tuple[str, int]]


class Session:
    """A graph on one device. Any number of threads may share it."""

    def __init__(self, graph: bytes, device: str) -> None:
        if device not in DEVICES:
            raise DeviceError(f"unknown device {device!r}: choose from {', '.join(DEVICES)}")
        # The CPU goes first in any case, so that a bad file is never blamed on the GPU.
        try:
            self._session, self.device = _open(graph, PROVIDERS["cpu"]), "cpu"
        except Exception as error:  # Its exceptions have no common base.
            raise ModelError(f"it is not a whole ONNX file ({_first_line(error)})") from None
        if device != "cpu":
            try:
                self._session, self.device = _proven(_open_on_gpu(graph)), "cuda"
            except DeviceError:
                if device == "cuda":
                    raise
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self.widths = {out.name: out.shape[-1] for out in self._session.get_outputs() if out.shape}

    def run(self, names: Sequence[str], feed: Feed) -> list[Floats]:
        try:
            outputs: list[Floats] = self._session.run(names, feed)
        except Exception as error:
            raise _run_error(error) from None
        return outputs

    def run_in_chunks(self, names: Sequence[str], feed: Feed) -> list[Floats]:
        """`run` for any number of rows."""
        rows, step = len(next(iter(feed.values()))), CHUNK_ROWS[self.device]
        if rows <= step:
            return self.run(names, feed)
        chunks = [
            self.run(names, {name: tensor[first : first + step] for name, tensor in feed.items()})
            for first in range(0, rows, step)
        ]
        return list(map(np.concatenate, zip(*chunks, strict=True)))


class BoundCall:
    """Runs a few rows through buffers that are bound once. It has one user at a time."""

    def __init__(self, session: Session, rows: int, inputs: Layout, outputs: Sequence[str]) -> None:
        self._session = session._session
        self._binding = self._session.io_binding()
        self._on_gpu = session.device != "cpu"
        self._given = struct.Struct("".join(f"{rows * n}{code}" for code, n in inputs.values()))
        self._taken = struct.Struct(f"{rows * sum(session.widths[name] for name in outputs)}f")
        self._input, self._output = bytearray(self._given.size), bytearray(self._taken.size)
        self._feed = _views(self._input, rows, inputs)
        self._bind_inputs()
        layout = {name: ("f", session.widths[name]) for name in outputs}
        for name, view in _views(self._output, rows, layout).items():
            self._binding.bind_output(name, "cpu", 0, np.float32, view.shape, view.ctypes.data)

    def __call__(self, values: list[float]) -> tuple[float, ...]:
        """From the input tensors end to end, to the outputs likewise."""
        self._given.pack_into(self._input, 0, *values)
        try:
            if self._on_gpu:  # There, binding is what copies an input.
                self._bind_inputs()
            self._session.run_with_iobinding(self._binding)
            if self._on_gpu:
                self._binding.synchronize_outputs()
        except Exception as error:
            raise _run_error(error) from None
        return self._taken.unpack(self._output)

    def _bind_inputs(self) -> None:
        for name, view in self._feed.items():
            self._binding.bind_cpu_input(name, view)


def _views(buffer: bytearray, rows: int, layout: Layout) -> Feed:
    views, offset = {}, 0
    for name, (code, count) in layout.items():
        dtype = {"f": np.float32, "q": np.int64}[code]
        views[name] = np.frombuffer(buffer, dtype, rows * count, offset).reshape(rows, count)
        offset += views[name].nbytes
    return views


def _run_error(error: Exception) -> ModelError:
    return ModelError(f"the model failed to run ({_first_line(error)})")


def silence_onnxruntime() -> None:
    """For commands, which own their process and report a failure in one line."""
    onnxruntime.set_default_logger_severity(_FATAL_ONLY)


def _open(graph: bytes, provider: Any) -> Any:
    options = onnxruntime.SessionOptions()
    # With one thread there is no pool to spin while idle, or to lose in a fork.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    session = onnxruntime.InferenceSession(graph, options, [provider], enable_fallback=False)
    session.disable_fallback()
    return session


def _open_on_gpu(graph: bytes) -> Any:
    provider = PROVIDERS["cuda"]
    if provider not in onnxruntime.get_available_providers():
        raise DeviceError(
            f"onnxruntime's CPU build is installed, or overwrote its GPU build; run: {GPU_SETUP}"
        )
    try:
        with _PRELOADING:
            _preload_nvidia_libraries()
        session = _open(graph, (provider, {"use_tf32": "0"}))  # TF32 keeps ten bits of a position.
    except Exception as error:
        raise DeviceError(f"CUDA did not start ({_first_line(error)})") from None
    if provider not in session.get_providers():
        raise DeviceError("CUDA did not start: it needs an NVIDIA GPU and a driver for CUDA 13")
    return session


def _proven(session: Any) -> Any:
    """CUDA can open and then be unable to run, as on a card too old for the wheel's kernels."""
    try:
        feed = {
            tensor.name: np.zeros((1, *tensor.shape[1:]), _DTYPES[tensor.type])
            for tensor in session.get_inputs()
        }
        session.run(None, feed)
    except Exception as error:
        raise DeviceError(
            f"CUDA started, but cannot run the model ({_first_line(error)})"
        ) from None
    return session


@functools.cache
def _preload_nvidia_libraries() -> None:
    # It prints, and stdout is for results. The redirection is the whole process's, so just once.
    with contextlib.redirect_stdout(io.StringIO()):
        onnxruntime.preload_dlls()


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:300]
