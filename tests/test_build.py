"""The loop is compiled wherever it can be, and works wherever it cannot."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from runtime.engine import LOOP

from .helpers import ROOT

COMPILER = (sysconfig.get_config_var("CC") or "cl").split()[0]
can_compile = pytest.mark.skipif(
    not (shutil.which(COMPILER) and Path(sysconfig.get_path("include"), "Python.h").exists()),
    reason="there is no C compiler, or no Python.h",
)
ASK = """
from runtime import Predictor, Trip, engine
print(engine.LOOP, Predictor().predict(Trip([(-8.61, 41.15), (-8.62, 41.16)])))
"""


def installed(folder, **environment):
    """A wheel of the source, unpacked."""
    source, junk = folder / "source", shutil.ignore_patterns("loop-*", "__pycache__")
    shutil.copytree(ROOT / "runtime", source / "runtime", ignore=junk)
    for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = ["-m", "pip", "wheel", "-q", "--no-deps", "--no-build-isolation", "-w", folder, source]
    subprocess.run([sys.executable, *build], env=os.environ | environment, check=True)
    with zipfile.ZipFile(*folder.glob("*.whl")) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def asked(folder, *others):
    path = {"PYTHONPATH": os.pathsep.join(map(str, others)), "DROPOFF_UNCOMPILED": ""}
    command = [sys.executable, "-c", ASK]
    return subprocess.check_output(command, cwd=folder, env=os.environ | path, text=True).split(
        " ", 1
    )


@can_compile
def test_this_checkout_is_compiled():
    expected = "uncompiled" if os.environ.get("DROPOFF_UNCOMPILED") else "compiled"
    assert expected == LOOP, "run `make build`, which shows the compiler's complaint"


@can_compile
def test_a_wheel_carries_the_build_and_it_serves_only_its_own_source(tmp_path):
    site, (_, answer) = installed(tmp_path, CFLAGS="-O0"), asked(ROOT)
    assert asked(site) == asked(tmp_path / "source", site) == ["compiled", answer]
    with (site / "runtime" / "engine" / "loop.py").open("a") as source:
        source.write("# An edit.\n")
    assert asked(site) == ["uncompiled", answer]


@pytest.mark.skipif(sys.platform == "win32", reason="its builds do not heed CC")
def test_with_no_compiler_it_installs_and_gives_the_same_answer(tmp_path):
    assert asked(installed(tmp_path, CC="no-such-compiler")) == ["uncompiled", asked(ROOT)[1]]
