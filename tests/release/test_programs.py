"""The two promises, from outside: programs written for a release see what they saw then.

Each program in `programs` uses only what release 0.1.0 documented, and writes down what it gets.
`reference/release-0.1.0` holds what they got from the release itself. Neither is ever edited.
With DROPOFF_RELEASE naming a checkout of that release, these tests run on it instead.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ..helpers import ROOT

PROGRAMS, RECORDS = Path(__file__).parent / "programs", ROOT / "reference" / "release-0.1.0"
CHECKOUT = Path(os.environ.get("DROPOFF_RELEASE", ROOT)).resolve()
# Room for float32's rounding on another CPU: a metre, or a second.
TOLERANCES = {"latitude": 1e-5, "longitude": 1e-5, "coordinates": 1e-5, "as_of": 1e-3}
TOLERANCES |= dict.fromkeys(("radius_m", "remaining_s", "remaining_low_s", "remaining_high_s"), 1)
# Results that were wrong in the release, by the start of their path, and why.
CORRECTED = {}


def differences(now, then, path=()):
    """What a program would notice. A new key is nothing that it reads."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then:
            yield from differences(now.get(key, "<missing>"), then[key], (*path, key))
    elif isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        for pair in zip(now, then, strict=True):
            yield from differences(*pair, path)
    elif now != _roughly(then, path[-1].lower()):
        yield f"{' > '.join(path)}: {now!r:.200} was {then!r:.200}"


def _roughly(value, field):
    if type(value) not in (int, float):
        return value
    margin = {"abs": TOLERANCES[field]} if field in TOLERANCES else {"rel": 2e-3, "abs": 2e-3}
    return pytest.approx(value, nan_ok=True, **margin)


@pytest.mark.parametrize("program", ["library", "predict_command", "training_commands"])
def test_a_program_of_the_release_sees_what_it_saw(program, tmp_path):
    done = subprocess.run(
        [sys.executable, "-B", PROGRAMS / f"{program}.py", "seen.json"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(CHECKOUT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    now = json.loads((tmp_path / "seen.json").read_text())
    then = json.loads((RECORDS / f"{program}.json").read_text())
    changes = [line for line in differences(now, then) if not line.startswith(tuple(CORRECTED))]
    assert not changes, "\n".join(changes)


@pytest.mark.parametrize(
    ("now", "count"),
    [
        ({"rows": [{"latitude": 50.000001, "status": "ok", "new": 1}]}, 0),
        ({"rows": [{"latitude": 50.0001, "status": "ok"}]}, 1),
        ({"rows": [{"lat": 50.0, "status": "OK"}]}, 2),
        ({"rows": []}, 1),
    ],
)
def test_only_what_a_program_would_notice_is_a_difference(now, count):
    assert len([*differences(now, {"rows": [{"latitude": 50.0, "status": "ok"}]})]) == count
