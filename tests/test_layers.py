"""`make lint` runs lint-imports, which must refuse an import against the layers."""

import os
import shutil
import subprocess
import sysconfig

import pytest

from .helpers import ROOT

# Each breaks one contract, and no other.
UPWARD_IMPORTS = {
    "Packages": ("runtime/core/stray.py", "import training.recipes"),
    "Layers of runtime": ("runtime/engine/stray.py", "from .. import predictor"),
    "Readers and writers need no model": ("runtime/files/stray.py", "from ..engine import spec"),
    "Layers of training": (
        "training/data/stray.py",
        "def late():\n    from ..model import network",
    ),
}


@pytest.fixture
def lint(tmp_path):
    """Lints a copy of the source, with one more file in it."""
    for package in ("runtime", "training", "export", "benchmarks"):
        shutil.copytree(
            ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("*.onnx", "*.pyc")
        )
    shutil.copy(ROOT / "pyproject.toml", tmp_path)

    def with_file(path, text):
        (tmp_path / path).write_text(text)
        done = subprocess.run(
            [shutil.which("lint-imports", path=sysconfig.get_path("scripts")), "--no-cache"],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONUTF8": "1"},
            capture_output=True,
            encoding="utf-8",
        )
        return done.returncode, done.stdout

    return with_file


def test_an_import_along_the_layers_passes(lint):
    code, report = lint("runtime/engine/stray.py", "from ..core import geo")
    assert code == 0, report


@pytest.mark.parametrize("contract", UPWARD_IMPORTS)
def test_an_import_against_the_layers_fails(lint, contract):
    code, report = lint(*UPWARD_IMPORTS[contract])
    assert (code, f"{contract} BROKEN" in report) == (1, True), report


def test_a_module_outside_every_layer_fails(lint):
    code, report = lint("runtime/stray.py", "")
    assert (code, "runtime.stray" in report) == (1, True), report
