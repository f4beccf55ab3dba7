"""The state file and the signals."""

import http.client
import itertools
import json
import random
import re
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from runtime import Fleet
from runtime.predictor import BUNDLED_MODEL

from ...helpers import ROOT, TINY_MODEL, command
from ..relabelled import relabelled
from .sidecar import (
    NOW,
    PICKUP,
    START,
    Service,
    as_json,
    event,
    fix,
    fleet_of,
    free_port,
    morning,
    until,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")
SAMPLE = ROOT / "reference" / "state-1"


@pytest.fixture
def state(tmp_path):
    return tmp_path / "fleet.db"


def taxi_ids(service):
    return {cab["taxi_id"] for cab in service.ask(f"/v1/fleet?now={START}")["cabs"]}


def size_bytes(state):
    return sum(path.stat().st_size for path in state.parent.glob(f"{state.name}*"))


def test_kill_at_random_moments_loses_no_acknowledged_event(state, porto):
    """Each event names a new cab, at length, so that snapshots fall due among the kills."""
    chance, numbers, acknowledged = random.Random(0), itertools.count(), set()

    def send_until_killed(service, size):
        while True:
            names = [f"{next(numbers):x>250}" for _ in range(size)]
            try:
                service.send([event("trip_ended", name) for name in names])
            except (OSError, http.client.HTTPException):
                return
            acknowledged.update(names)
            if len(acknowledged) >= enough:
                ready.set()

    for _ in range(5):
        with Service("--state", state) as service, ThreadPoolExecutor() as pool:
            assert acknowledged <= taxi_ids(service)
            ready, enough = threading.Event(), len(acknowledged) + chance.randrange(3000, 5000)
            senders = [pool.submit(send_until_killed, service, size) for size in (1, 20, 1100)]
            ready.wait(120)
            threading.Event().wait(chance.uniform(0, 0.05))
            service.process.kill()
            for sender in senders:
                sender.result()
    with Service("--state", state) as service:
        assert len(acknowledged) > 15_000
        assert acknowledged <= taxi_ids(service)
    with closing(sqlite3.connect(state)) as database:
        parts = [data for (data,) in database.execute("SELECT data FROM snapshot ORDER BY part")]
    assert acknowledged <= Fleet.restore(b"".join(parts), porto).states(now=START).keys()


def test_each_port_keeps_its_fleet_with_no_option(tmp_path):
    def serving(port, *options):
        return Service("--port", port, *options, home=tmp_path)

    with serving(port := free_port()) as first, serving(free_port()) as second:
        first.send([fix("first")])
        second.send([fix("second")])
        assert f"keeping the fleet in {tmp_path}/dropoff/fleet-{port}.db\n" in first.log
    assert stat.S_IMODE((tmp_path / "dropoff").stat().st_mode) == 0o700
    with serving(port) as again:
        assert taxi_ids(again) == {"first"}


@pytest.mark.parametrize("options", [["--no-state"], ["--demo"], ["--port", 0]], ids=str)
def test_what_keeps_nothing(tmp_path, options):
    with Service("--port", free_port(), *options, home=tmp_path) as service:
        service.send([fix("7")])
        assert "nothing is kept" in service.log
    assert not list(tmp_path.rglob("*.db*"))


def test_a_state_folder_that_cannot_be_written_stops_it(tmp_path, monkeypatch):
    (blocked := tmp_path / "a file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(blocked))
    result = command("runtime.serve", "--port", free_port())
    result.assert_refused(str(blocked), "cannot be written", "--state FILE", "--no-state")


@pytest.mark.parametrize("version", [1, 2])
def test_another_citys_state_stops_it(state, version):
    shutil.copy(ROOT / "reference" / f"state-{version}" / "fleet.db", state)
    before = state.read_bytes()
    result = command("runtime.serve", "--port", 0, "--state", state, "--model", TINY_MODEL)
    result.assert_refused(str(state), "another city's, at 41.1", "--model", "--state FILE")
    assert state.read_bytes() == before


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_receipt_waits_for_the_disk(state, tmp_path):
    with Service("--state", state) as service:
        calls, pid = tmp_path / "calls", service.process.pid
        watch = f"strace -f -y -e trace=fsync,fdatasync,write,writev,sendto -p {pid} -o"
        with subprocess.Popen([*watch.split(), calls], stderr=subprocess.PIPE, text=True) as strace:
            try:
                if "attached" not in (said := strace.stderr.readline()):
                    pytest.skip(said)
                service.send([fix("7")])
                until(lambda: "200 OK" in calls.read_text())
            finally:
                strace.terminate()
    assert re.search(r"sync\(\d+<[^>]*fleet\.db>.*200 OK", calls.read_text(), re.DOTALL)


def test_a_stop_and_a_kill_change_no_answer(state, porto):
    events = morning()
    with Service("--state", state) as service:
        service.send(events[:100])
        assert {stat.S_IMODE(path.stat().st_mode) for path in state.parent.iterdir()} == {0o600}
        command("runtime.serve", "--port", 0, "--state", state).assert_refused("another process")
        service.process.terminate()
        assert service.process.wait(120) == 0
        assert service.log.splitlines()[-1] == "INFO stopped"
        assert "nothing is kept" not in service.log
    assert [path for path in state.parent.iterdir() if path.stat().st_size] == [state]
    with Service("--state", state) as service:
        service.send(events[100:])
    with Service("--state", state) as service:
        fleet = fleet_of(porto, events)
        assert service.ask(f"/v1/fleet?now={NOW}")["cabs"] == as_json(fleet.cabs(now=NOW))
        assert service.ask(f"/v1/stats?now={NOW}").items() >= as_json(fleet.stats(now=NOW)).items()

        # Prometheus would take a counter that came back lower, but not at 0, for a burst.
        service.ask("/v1/events", {"events": [fix("7"), fix("7", latitude=99), "unreadable"]})
        counted = service.metrics()
        assert [counted[f"dropoff_events_{kind}_total"] for kind in ("taken", "refused")] == [1, 2]


def test_a_request_under_way_is_answered_before_the_stop():
    body = json.dumps({"events": [fix("7")]}).encode()
    with Service() as service, service.connect() as connection:
        headers = {"Content-Type": "application/json", "Content-Length": len(body)}
        connection.request("POST", "/v1/events", body[:10], headers)
        service.ask("/healthz")
        service.process.terminate()
        threading.Event().wait(0.3)
        connection.send(body[10:])
        assert json.load(connection.getresponse())["accepted"] == 1
        assert service.process.wait(120) == 0


def test_a_full_disk_is_an_error_and_passes(state):
    import resource

    def allow(size):
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with Service("--state", state) as service:
        allow(40_000)
        names = [f"{number:x>250}" for number in range(100)]
        replies = {name: service.request("/v1/events", {"events": [fix(name)]}) for name in names}
        kept = {name for name, reply in replies.items() if reply.status == 200}
        assert 0 < len(kept) < 100
        replies[names[-1]].assert_refused(503, "state file cannot be written")
        service.request("/healthz").assert_refused(503, "state file")
        assert taxi_ids(service) == kept
        assert service.metrics()["dropoff_state_failed"] == 1
        assert service.log.count("cannot be written") == 1

        allow(resource.RLIM_INFINITY)
        assert service.ask("/healthz") == {"status": "ok"}
        moved = state.rename(state.with_name("moved"))
        service.request("/v1/events", {"events": [fix("no")]}).assert_refused(503, "was moved")
        moved.rename(state)
        service.send([fix("afterwards")])
        allow(10_000)
        service.process.terminate()
        service.wait_for("keeps its events")
        assert service.process.wait(120) == 0
    with Service("--state", state) as service:
        assert taxi_ids(service) == kept | {"afterwards"}


def test_the_file_is_bounded(state):
    sizes, repeated = [], [event("trip_ended", f"{cab:x>250}") for cab in range(1000)]
    with Service("--state", state) as service:
        for _ in range(80):  # 25 MB in all.
            service.send(repeated)
            sizes.append(size_bytes(state))
    assert max(sizes) < 12 << 20
    assert max(sizes[40:]) < 1.1 * max(sizes[:40])


def test_the_first_format_still_opens_and_becomes_private(state):
    shutil.copy(SAMPLE / "fleet.db", state)
    state.chmod(0o644)
    expected = json.loads((SAMPLE / "cabs.json").read_text())
    with Service("--state", state) as service:
        cabs = service.ask(f"/v1/fleet?now={expected['now']}")["cabs"]
        assert [{key: cab[key] for key in expected["cabs"][0]} for cab in cabs] == expected["cabs"]
        assert service.ask("/v1/stats")["events_taken"] == expected["events_taken"]
        assert {stat.S_IMODE(path.stat().st_mode) for path in state.parent.iterdir()} == {0o600}


def test_damage_after_a_kill_is_named_and_counted(state):
    with Service("--state", state) as service:
        for first in range(0, 1200, 100):
            service.send([fix(f"cab {n}") for n in range(first, first + 100)])
    assert [path for path in state.parent.iterdir() if path.stat().st_size] == [state]
    state.write_bytes(state.read_bytes().replace(b'"cab 1199"', b'"cab 1198"'))
    result = command("runtime.serve", "--port", 0, "--state", state)
    result.assert_refused("damaged: 100 of the 1,200 events since", "Move it aside")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("PRAGMA user_version = 3", "upgrade Dropoff"),
        ("PRAGMA application_id = 7", "another program's"),
        ("UPDATE snapshot SET data = substr(data, 1, 100)", "damaged"),
        ("UPDATE batches SET events = substr(events, 1, 10)", "damaged"),
        ("""UPDATE batches SET events = '[{"type": "nap"}]'""", "damaged"),
        (b"taxi,time\n7,1408039000\n", "not a database"),
        (SAMPLE / "fleet.db", "malformed"),
    ],
    ids=["newer", "foreign", "snapshot", "cut batch", "odd batch", "text", "cut file"],
)
def test_a_file_that_cannot_be_used_is_left_alone(state, change, words):
    if isinstance(change, str):
        shutil.copy(SAMPLE / "fleet.db", state)
        with closing(sqlite3.connect(state, isolation_level=None)) as database:
            database.execute(change)
    else:
        state.write_bytes(change if isinstance(change, bytes) else change.read_bytes()[:6000])
    before = state.read_bytes()
    command("runtime.serve", "--port", 0, "--state", state).assert_refused(str(state), words)
    assert state.read_bytes() == before


def test_sighup_swaps_the_model_unless_the_new_one_is_bad(tmp_path, porto):
    onnx = pytest.importorskip("onnx")
    retrained = relabelled(BUNDLED_MODEL, id="retrained")
    graph = onnx.load_from_string(retrained)
    graph.graph.output.remove(next(o for o in graph.graph.output if o.name == "ride_terms"))
    model = shutil.copy(BUNDLED_MODEL, tmp_path / "model.onnx")

    with Service("--model", model) as service:
        service.send(morning())
        ranking = service.ask("/v1/rank", {**PICKUP, "now": NOW})
        for content, said, serving in [
            (retrained[:-1000], "keeping the model", porto.info.id),
            (TINY_MODEL.read_bytes(), "another city", porto.info.id),
            (relabelled(BUNDLED_MODEL, timezone="UTC"), "--timezone Europe/Lisbon", porto.info.id),
            (graph.SerializeToString(), "place and time together", porto.info.id),
            (retrained, "now serving", "retrained"),
        ]:
            model.write_bytes(content)
            logged = len(service.log)
            service.process.send_signal(signal.SIGHUP)
            service.wait_for(said, after=logged)
            assert service.ask("/v1/stats")["model"]["id"] == serving
            assert service.metrics()["dropoff_reload_failed"] == (serving != "retrained")
            assert service.ask("/v1/rank", {**PICKUP, "now": NOW}) == as_json(ranking)


def test_sighup_during_start_up_waits_its_turn():
    service = Service()
    maps = Path(f"/proc/{service.process.pid}/maps")
    try:
        until(lambda: "pydantic_core" in maps.read_text())  # The command has begun its imports.
        service.process.send_signal(signal.SIGHUP)
    finally:
        with service:
            service.wait_for("now serving")
            assert service.ask("/healthz") == {"status": "ok"}


def test_sighup_while_the_libraries_load_does_no_harm():
    service = Service()
    maps = Path(f"/proc/{service.process.pid}/maps")
    try:
        until(lambda: "numpy" in maps.read_text())
        service.process.send_signal(signal.SIGHUP)
    finally:
        with service:
            assert service.ask("/healthz") == {"status": "ok"}


def test_a_new_setting_outranks_the_stored_one(state):
    shutil.copy(SAMPLE / "fleet.db", state)
    with Service("--state", state, "--stale-after-s", 1200) as service:
        assert service.ask(f"/v1/stats?now={NOW + 900}")["cabs"]["idle"] > 0
