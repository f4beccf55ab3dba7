"""The OpenAPI description and the manual are true of the running service."""

import json
import re
import shutil
import subprocess
import sys
import time

import pytest

from ...helpers import ROOT
from .sidecar import TOKEN, ZONES, Service, morning

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance,ignored_auth"
)


def test_schemathesis_finds_no_server_error_and_no_reply_off_its_schema(tmp_path):
    pytest.importorskip("schemathesis")
    zones = tmp_path / "zones.geojson"
    zones.write_text(json.dumps(ZONES))
    options = ["--zones", zones, "--state", tmp_path / "fleet.db", "--traccar-meter", "in1"]
    with Service(*options, token=TOKEN) as service:
        service.send(morning(start=time.time() - 300))
        arguments = (
            f"run {service.url}/openapi.json --checks {CHECKS} --phases examples,fuzzing --seed 1 "
            "--max-examples 25 --generation-database none --suppress-health-check all --no-color"
        )
        done = subprocess.run(
            [
                sys.executable,
                "-m",
                "schemathesis.cli",
                *arguments.split(),
                "-H",
                f"Authorization: Bearer {TOKEN}",
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr + service.log
        assert "ERROR" not in service.log
        answered = {name for name in service.metrics() if 'status="200"' in name}
        description = service.ask("/openapi.json")
        assert len(answered) >= len(description["paths"])
        # Generated clients name their classes after these.
        assert {"Fix", "Job", "Step", "Trip"} <= description["components"]["schemas"].keys()


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_manual_gets_from_nothing_to_a_plan():
    page = (ROOT / "docs" / "service.md").read_text()
    script = "".join(re.findall(r"```sh\n((?:post|curl)[^`]+)```", page))
    with Service() as service:
        script = script.replace("http://127.0.0.1:8080", service.url)
        printed = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=True)
    first, plan, sent, cab = map(json.loads, printed.stdout.splitlines())
    assert (cab["state"], cab["job_id"]) == ("en_route", "a")
    assert first["refused"] == sent["refused"] == []
    assert [(step["action"], step["taxi_id"]) for step in plan["steps"]] == [("send", "7")]
    shown = [json.loads(block) for block in re.findall(r"```json\n([^`]+)```", page)][1]
    assert (shown.keys(), shown["steps"][0].keys()) == (plan.keys(), plan["steps"][0].keys())


def test_the_flags_and_routes_are_a_promise():
    from runtime.service.command import main
    from runtime.service.routes import router

    flags = "model host port state stale-after-s zones osrm osrm-timeout-s traccar-meter traccar-id"
    assert {flag[2:] for option in main.params for flag in option.opts} >= set(flags.split())
    routes = "events traccar predict fleet cab rank assign plan supply zones stats"
    assert {route.name for route in router.routes} >= set(routes.split())
