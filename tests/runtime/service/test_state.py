"""The state file and the signals."""

import asyncio
import http.client
import itertools
import json
import random
import shutil
import signal
import sqlite3
import stat
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from runtime import Fleet
from runtime.predictor import BUNDLED_MODEL

from ...helpers import ROOT, TINY_MODEL, command
from .sidecar import NOW, PICKUP, START, Service, as_json, event, fix, fleet_of, morning

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")
SAMPLE = ROOT / "reference" / "state-1"


@pytest.fixture
def state(tmp_path):
    return tmp_path / "fleet.db"


def taxi_ids(service):
    return {cab["taxi_id"] for cab in service.ask(f"/v1/fleet?now={START}")["cabs"]}


def size_bytes(state):
    return sum(path.stat().st_size for path in state.parent.glob(f"{state.name}*"))


def test_kill_at_random_moments_loses_no_acknowledged_event(state):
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
        assert database.execute("SELECT count(*) FROM snapshot").fetchone() == (1,)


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
    assert list(state.parent.iterdir()) == [state]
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
        allow(200_000)
        replies = {str(n): service.request("/v1/events", {"events": [fix(n)]}) for n in range(100)}
        kept = {name for name, reply in replies.items() if reply.status == 200}
        assert 0 < len(kept) < 100
        replies["99"].assert_refused(503, "state file cannot be written")
        service.request("/healthz").assert_refused(503, "state file")
        assert taxi_ids(service) == kept
        assert service.metrics()["dropoff_state_failed"] == 1
        assert service.log.count("cannot be written") == 1

        allow(resource.RLIM_INFINITY)
        assert service.ask("/healthz") == {"status": "ok"}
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


def test_the_first_format_still_opens(state):
    shutil.copy(SAMPLE / "fleet.db", state)
    expected = json.loads((SAMPLE / "cabs.json").read_text())
    with Service("--state", state) as service:
        cabs = service.ask(f"/v1/fleet?now={expected['now']}")["cabs"]
        assert [{key: cab[key] for key in expected["cabs"][0]} for cab in cabs] == expected["cabs"]
        assert service.ask("/v1/stats")["events_taken"] == expected["events_taken"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("PRAGMA user_version = 2", "upgrade Dropoff"),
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
    from export.sealing import sealed

    graph = onnx.load(BUNDLED_MODEL)
    kept = {p.key: p.value for p in graph.metadata_props if p.key != "dropoff_sha256"}
    kept["dropoff"] = kept["dropoff"].replace(porto.info.id, "retrained")
    onnx.helper.set_model_props(graph, kept)
    retrained = sealed(graph.SerializeToString())
    graph.graph.output.remove(next(o for o in graph.graph.output if o.name == "ride_terms"))
    model = shutil.copy(BUNDLED_MODEL, tmp_path / "model.onnx")

    with Service("--model", model) as service:
        service.send(morning())
        ranking = service.ask("/v1/rank", {**PICKUP, "now": NOW})
        for content, said, serving in [
            (retrained[:-1000], "keeping the model", porto.info.id),
            (TINY_MODEL.read_bytes(), "another city", porto.info.id),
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


def test_a_fault_in_one_event_stops_neither_its_batch_nor_the_next_start(state, porto, monkeypatch):
    from runtime.service.intake import Intake

    monkeypatch.setattr(Fleet, "available", lambda *_, **__: 1 / 0)
    intake = Intake(porto, state, 300)
    receipt = asyncio.run(intake.take([event("available", "7"), fix("9")]))
    assert (receipt["accepted"], receipt["refused"][0]["index"]) == (1, 0)
    intake._journal.close()  # With no last snapshot, as after a kill.
    with closing(Intake(porto, state, 300)) as again:
        assert list(again.fleet.states(now=START)) == ["9"]


def test_a_new_setting_outranks_the_stored_one(state):
    shutil.copy(SAMPLE / "fleet.db", state)
    with Service("--state", state, "--stale-after-s", 1200) as service:
        assert service.ask(f"/v1/stats?now={NOW + 900}")["cabs"]["idle"] > 0
