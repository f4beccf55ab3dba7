"""What the benchmarks share."""

import atexit
import importlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

from runtime import InputError
from runtime.engine import LOOP

ROOT = Path(__file__).resolve().parent.parent


def hardware() -> str:
    name, cpuinfo = platform.processor() or platform.machine(), Path("/proc/cpuinfo")
    if cpuinfo.exists():
        lines = cpuinfo.read_text().splitlines()
        name = next((line.partition(": ")[2] for line in lines if "model name" in line), name)
    python = f"Python {platform.python_version()}, {LOOP} loop"
    return f"{name}, {os.cpu_count()} cores, {platform.system()}, {python}"


def gpu_name() -> str:
    if not shutil.which("nvidia-smi"):
        return "an NVIDIA GPU"
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    return subprocess.check_output(query, text=True).partition("\n")[0]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, padded so that it also reads well in a terminal."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |")
    print(flush=True)


def peak_memory_mb() -> float:
    """Of this process. NaN on Windows."""
    if sys.platform == "win32":
        return float("nan")
    if sys.platform == "linux":  # There, getrusage starts from the parent's peak.
        status = Path("/proc/self/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def other_release(checkout: Path) -> ModuleType:
    """Its `runtime` package, from a copy: a process can load a compiled module's file only once."""
    if not (checkout / "runtime" / "__init__.py").is_file():
        raise InputError(f"{checkout} is not a checkout of Dropoff: it has no runtime package")
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    shutil.copytree(checkout / "runtime", Path(folder, "runtime"))
    # A compiled loop finds its neighbours by their full names, so ours step aside meanwhile.
    rest = {name: of for name, of in sys.modules.items() if name.partition(".")[0] != "runtime"}
    with patch.dict(sys.modules, rest, clear=True), patch("sys.path", [folder, *sys.path]):
        package = importlib.import_module("runtime")
        for name in package.__all__:  # They load on first use.
            getattr(package, name)
    return package
