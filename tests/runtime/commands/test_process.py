"""A command as a process: its script, its pipes and signals, and the files that it must spare."""

import os
import signal
import subprocess
import sys
import time
import tomllib

import pytest

from runtime.commands.dropoff import COMMANDS
from runtime.engine import LOOP

from ...helpers import ROOT, TINY_MODEL, command, predict, python

PREDICT = ["-m", "runtime.predict", "--model", TINY_MODEL]
TRIPS = 'polyline\n"[[10,50]]"\n'
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def dropoff(*arguments, stdin=None):
    return command("runtime.commands.dropoff", *arguments, stdin=stdin)


def test_the_script_runs_the_same_commands():
    assert dropoff("predict", "--model", TINY_MODEL, stdin=TRIPS) == predict(stdin=TRIPS)
    dropoff("nonsense").assert_refused("nonsense")


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_its_help(name):
    result = dropoff(name, "--help")
    assert (result.code, result.err) == (0, "")
    assert f"{name} [OPTIONS]" in result.out


def test_the_script_loads_no_command_to_list_them():
    script = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]["dropoff"]
    module, function = script.split(":")
    code = (
        "import sys; sys.modules['training'] = sys.modules['runtime.predict'] = None; "
        f"from {module} import {function}; {function}()"
    )
    result = python("-c", code, "--help")
    assert (result.code, [name for name in COMMANDS if name not in result.out]) == (0, [])


def test_the_version_is_the_installed_one(monkeypatch):
    monkeypatch.setattr("importlib.metadata.version", {"dropoff": "1.2.3"}.get)
    assert dropoff("--version").out == predict("--version").out == f"dropoff 1.2.3 ({LOOP} loop)\n"
    assert dropoff("predict", "--version").out == f"dropoff 1.2.3 ({LOOP} loop)\n"


def test_output_never_replaces_standard_input(tmp_path):
    (path := tmp_path / "in.csv").write_text(TRIPS)
    with path.open() as stdin:
        python(*PREDICT, "-", "-o", path, stdin=stdin).assert_refused("also an input")
    assert path.read_text() == TRIPS


def test_output_never_replaces_a_file_of_an_input_folder(tmp_path):
    (path := tmp_path / "in.csv").write_text(TRIPS)
    predict(tmp_path, "-o", path).assert_refused("also an input")


def test_the_answers_and_the_picture_need_a_file_each(tmp_path):
    (tmp_path / "folder").mkdir()
    outputs = ("-o", tmp_path / "a.png", "--plot", tmp_path / "folder" / ".." / "a.png")
    predict(*outputs, stdin=TRIPS).assert_refused("its own file")


@pytest.mark.skipif(sys.platform == "win32", reason="it has no signal to catch")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_stopped_command_leaves_no_temporary_file(tmp_path, name):
    stop = signal.Signals[name]
    arguments = [sys.executable, *PREDICT, "-", "-o", tmp_path / "out.csv"]
    heed = {"preexec_fn": lambda: signal.signal(stop, signal.SIG_DFL)}  # Even under nohup.
    with subprocess.Popen(arguments, cwd=ROOT, **PIPES, **heed) as process:
        deadline_s = time.monotonic() + 60
        while process.poll() is None and not any(tmp_path.iterdir()):
            assert time.monotonic() < deadline_s, "it never began its output"
            time.sleep(0.02)
        process.send_signal(stop)
        assert (process.wait(60), process.stderr.read()) == (-stop, b"")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("form", ["jsonl", "csv"])
def test_a_closed_pipe_ends_it_quietly(form):
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    arguments = [sys.executable, *PREDICT, "-", "--format", form]
    with subprocess.Popen(arguments, cwd=ROOT, env=buffered, **PIPES) as process:
        process.stdout.close()
        assert process.communicate(b'{"points": [[10, 50]]}\n', timeout=60)[1] == b""
