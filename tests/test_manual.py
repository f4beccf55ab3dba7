"""Each page opens with something to run, and its links lead somewhere."""

import os
import re
import shlex
import subprocess

import pytest

from runtime.commands.dropoff import COMMANDS

from . import city
from .helpers import ROOT, TINY_MODEL, command, python

PAGES = {page.name: page for page in sorted((ROOT / "docs").glob("*.md"))}
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """With the files that the pages name."""
    for name in ("examples", "runtime"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "city.onnx").write_bytes(TINY_MODEL.read_bytes())
    later = city.simulate(120, 1)
    # A quarter of an hour on each of six days is quick to replay.
    for row, trip in enumerate(later):
        trip.start_time = city.FIRST_START + (30 + row // 20) * 86_400 + 45 * (row % 20)
    city.write_rows(tmp_path / "log.csv", city.fix_rows(city.simulate(150)))
    city.write_rows(tmp_path / "later.csv", city.fix_rows(later))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", PAGES)
def test_a_page_opens_with_an_example_that_runs(name, folder):
    text = PAGES[name].read_text("utf-8")
    first = BLOCK.search(text)
    assert len(text[: first.start()].split()) < 40
    if first[1] == "python":
        done = python("-c", first[2])
        assert (done.code, done.err, bool(done.out)) == (0, "", True)
        return
    for line in first[2].splitlines():
        run(*shlex.split(line, comments=True), folder=folder)


def run(program, *arguments, folder):
    if program == "dropoff" and arguments[0] == "serve":
        from .runtime.service.sidecar import Service

        paths = [folder / word if word in ("fleet.db", "trips") else word for word in arguments[1:]]
        with Service(*paths) as service:
            assert service.ask("/healthz") == {"status": "ok"}
    elif program == "dropoff":
        module = COMMANDS[arguments[0]][0].replace("..", "runtime.")
        done = command(module, *map(real, arguments[1:]))
        assert done.code == 0, done.err
    elif program == "python":  # The benchmarks take hours, and their own tests run them in brief.
        done = python(*arguments, *["--help"] * arguments[0].startswith("benchmarks/"))
        assert done.code == 0, done.err
    elif program == "make":  # This is one of them.
        subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, check=True, capture_output=True)
    else:
        assert program == "export" or os.access(ROOT / program, os.X_OK)


def real(argument):
    if not re.fullmatch(r"porto-\w+\.csv", argument):
        return argument
    return os.path.join(os.environ.get("DROPOFF_DATA") or pytest.skip("no DROPOFF_DATA"), argument)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "CHANGELOG.md", *PAGES.values()], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for path, anchor in LINK.findall(page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readmes_example_runs():
    (code,) = (
        code
        for kind, code in BLOCK.findall((ROOT / "README.md").read_text("utf-8"))
        if kind == "python"
    )
    assert len([float(number) for number in python("-c", code).out.split()]) == 4
