"""With only the packages that docs/edge.md lists, `Predictor` and `Fleet` work in full."""

import os
import re
from importlib.metadata import distribution, packages_distributions

import pytest

from runtime.predictor import BUNDLED_MODEL

from ..helpers import ROOT, python

PAGE = (ROOT / "docs" / "edge.md").read_text("utf-8")
LEAST = re.search(r"pip install --no-deps \. (.*)", PAGE)[1].split()


@pytest.fixture(scope="module")
def least(tmp_path_factory):
    """Runs a Python that can import those packages and no other."""
    site = tmp_path_factory.mktemp("site")
    for name in LEAST:
        installed = distribution(packages_distributions()[name][0])
        for top in {file.parts[0] for file in installed.files} - {".."}:
            (site / top).symlink_to(installed.locate_file(top))
    return lambda *arguments: python("-S", *arguments, env=os.environ | {"PYTHONPATH": str(site)})


def test_it_passes_the_vectors(least, tmp_path):
    vectors = ROOT / "reference" / "porto-vectors.json"
    result = least("-m", "reference.check_vectors", BUNDLED_MODEL, vectors)
    assert (result.code, result.out.partition(": ")[2]) == (0, "0 figures are off\n"), result

    moved = tmp_path / "moved.json"
    moved.write_text(vectors.read_text().replace('"latitude": 41.', '"latitude": 42.', 1))
    result = least("-m", "reference.check_vectors", BUNDLED_MODEL, moved)
    assert (result.code, "latitude is 41." in result.err) == (1, True)


def test_it_runs_a_fleet(least):
    program = """
from runtime import Fleet, Job, Predictor
fleet, here = Fleet(Predictor()), {"latitude": 41.15, "longitude": -8.61}
fleet.trip_started("busy", time=1e9)
fleet.trip_ended("idle", time=1e9)
for cab in ("busy", "idle"):
    fleet.fix(cab, time=1e9, **here)
forecast = Fleet.restore(fleet.snapshot(), Predictor()).forecast(now=1e9)
print(*forecast.rank(**here).taxi_id, forecast.assign([Job("a", **here)])[0].taxi_id)
"""
    result = least("-c", program)
    assert result.out == "idle busy idle\n", result.err


@pytest.mark.parametrize(
    ("arguments", "package"),
    [(("-c", "import runtime.zones"), "shapely"), (("-m", "runtime.predict", "-"), "click")],
)
def test_what_is_missing_is_named(least, arguments, package):
    result = least(*arguments)
    assert result.code == 1
    assert package in result.err.splitlines()[-1]
