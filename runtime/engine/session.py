"""The one module that touches onnxruntime."""

import contextlib
import functools
import io
import threading
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from ..core.arrays import Floats
from ..core.errors import DeviceError, ModelError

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
_MOST_BINDINGS = 128  # On a GPU, each holds a copy of its inputs.
_PRELOADING = threading.Lock()

Feed = dict[str, NDArray[Any]]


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


class BoundRun:
    """Runs the graph on the first rows of some tensors, in place. It has one user at a time."""

    def __init__(
        self, session: Session, tensors: Feed, inputs: Iterable[str], outputs: Iterable[str]
    ) -> None:
        self._session, self._on_gpu = session._session, session.device != "cpu"
        self._inputs = {name: tensors[name] for name in inputs}
        self._outputs = {name: tensors[name] for name in outputs}
        self._bindings: dict[int, Any] = {}

    def run(self, rows: int) -> None:
        try:
            binding = self._bindings.get(rows) or self._bind(rows)
            if self._on_gpu:  # There, binding is what copies an input.
                self._bind_inputs(binding, rows)
            self._session.run_with_iobinding(binding)
            if self._on_gpu:
                binding.synchronize_outputs()
        except Exception as error:
            raise _run_error(error) from None

    def _bind(self, rows: int) -> Any:
        if len(self._bindings) >= _MOST_BINDINGS:
            self._bindings.clear()
        binding = self._session.io_binding()
        self._bind_inputs(binding, rows)
        for name, tensor in self._outputs.items():
            binding.bind_output(name, "cpu", 0, np.float32, tensor[:rows].shape, tensor.ctypes.data)
        self._bindings[rows] = binding
        return binding

    def _bind_inputs(self, binding: Any, rows: int) -> None:
        for name, tensor in self._inputs.items():
            binding.bind_cpu_input(name, tensor[:rows])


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
    if b"MatMulInteger" in graph:  # CUDA has no kernel for uint8, and would hand it to the CPU.
        raise DeviceError("an int8 model does not run on CUDA: use the CPU, or the float32 model")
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
