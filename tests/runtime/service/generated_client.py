"""Run by `make test-client`, which first installs the example's packages."""

import os
import re
import subprocess

from ...helpers import ROOT
from .sidecar import TOKEN, Service


def test_a_generated_typescript_client_sends_events_and_gets_a_plan():
    with Service(token=TOKEN) as service:
        done = subprocess.run(
            ["npm", "start"],
            cwd=ROOT / "examples" / "typescript",
            env=os.environ | {"DROPOFF_URL": service.url, "DROPOFF_TOKEN": service.token},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert re.search(r"job a: send cab 7, there in \d+ s", done.stdout)
        states = {cab["taxi_id"]: cab["state"] for cab in service.ask("/v1/fleet")["cabs"]}
        assert states == {"7": "en_route", "9": "busy"}
