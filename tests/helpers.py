import csv
import importlib
import io
import subprocess
import sys
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from runtime.commands import cli
from runtime.core.geo import haversine_km
from runtime.core.predictions import points_of
from runtime.core.trips import LABEL_FIELDS
from runtime.engine.loop import packed

ROOT = Path(__file__).parent.parent
FORMAT_1_MODEL = ROOT / "reference" / "format-1" / "model.onnx"
TINY_MODEL = ROOT / "reference" / "format-2" / "model.onnx"


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.code == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out)))

    def assert_refused(self, *words):
        """One line that names the cause, and nothing else."""
        complaints = [line for line in self.err.splitlines() if line.startswith("error: ")]
        assert (self.code != 0, self.out, len(complaints)) == (True, "", 1), self
        assert self.err.splitlines()[-1] == complaints[0]
        for word in words:
            assert word in complaints[0]


def command(module, *arguments, stdin=None):
    """Run `python -m module` inside this process, which saves importing everything again."""
    main = importlib.import_module("export.__main__" if module == "export" else module).main
    with pytest.MonkeyPatch.context() as patch, CliRunner().isolation(stdin) as (out, err, _):
        patch.setattr(sys, "argv", [module, *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            cli.run(main)
        sys.stdout.flush()
        sys.stderr.flush()
        return Result(stopped.value.code, out.getvalue().decode(), err.getvalue().decode())


def predict(*arguments, stdin=None):
    return command("runtime.predict", "--model", TINY_MODEL, *arguments, stdin=stdin)


def python(*arguments, **options):
    """Run a new interpreter in the checkout."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=ROOT, capture_output=True, text=True, **options
    )
    return Result(done.returncode, done.stdout, done.stderr)


def as_columns(trips):
    """The same trips as one `Trips`."""
    names = ("start_time", "destination", *LABEL_FIELDS)
    columns = {name: [getattr(trip, name) for trip in trips] for name in names}
    given = {name: of for name, of in columns.items() if any(value is not None for value in of)}
    return packed(trips, **given)


def errors_km(predictions, destinations):
    return haversine_km(points_of(predictions), np.asarray(destinations))


def assert_same(actual, expected):
    """Equal but for float32 rounding: within a metre, and a fraction of a second."""
    actual, expected = list(actual), list(expected)
    assert len(actual) == len(expected)
    tolerances = (0, 0, 9e-6, 9e-6, 1, 0.5, 0.5, 0.5, 1e-3, 0, 0)
    for first, second in zip(actual, expected, strict=True):
        for one, other, tolerance in zip(astuple(first), astuple(second), tolerances, strict=True):
            assert one == pytest.approx(other, abs=tolerance), (first, second)
