import gzip
import json
import re

import pytest

from ...helpers import command, python
from .sidecar import NOW, PICKUP, START, TOKEN, Service, event, fix, morning

OPEN = {"/healthz"}


@pytest.fixture(scope="module")
def open_service():
    with Service() as running:
        yield running


@pytest.fixture(scope="module")
def locked():
    with Service(token=TOKEN) as running:
        running.send(morning())
        yield running


def operations(service):
    paths = service.ask("/openapi.json")["paths"]
    return [(path, method.upper(), paths[path][method]) for path in paths for method in paths[path]]


def test_it_listens_on_loopback_and_says_that_nothing_is_kept(open_service):
    psutil = pytest.importorskip("psutil")
    sockets = psutil.Process(open_service.process.pid).net_connections()
    assert {one.laddr for one in sockets if one.status == "LISTEN"} == {
        ("127.0.0.1", open_service.port)
    }
    assert "nothing is kept" in open_service.log


@pytest.mark.parametrize("token", ["", "  ", "x", "x" * 15, " x" + " " * 20])
def test_it_refuses_to_start_on_a_blank_or_short_token(monkeypatch, token):
    monkeypatch.setenv("DROPOFF_TOKEN", token)
    monkeypatch.delattr("socket.create_server")
    command("runtime.serve", "--port", 0).assert_refused("at least 16", "openssl rand")


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0"])
def test_it_refuses_to_listen_elsewhere_without_a_token(monkeypatch, host):
    monkeypatch.delattr("socket.create_server")  # A broken refusal must not open a port.
    command("runtime.serve", "--host", host, "--port", 0).assert_refused("set DROPOFF_TOKEN")


def test_a_port_in_use(open_service):
    command("runtime.serve", "--port", open_service.port).assert_refused("already in use")


def test_the_extra_is_named_when_it_is_missing():
    hide = "import runpy, sys; sys.modules.update(dict.fromkeys(['anyio', 'uvicorn', 'fastapi']))"
    result = python("-c", f"{hide}; runpy.run_module('runtime.serve', run_name='__main__')")
    result.assert_refused('pip install ".[serve]"')


@pytest.mark.parametrize(
    "credential",
    [None, "Bearer", f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", "é"],
)
def test_all_fleet_data_needs_the_token(locked, credential):
    described = operations(locked)
    assert len(described) >= 13
    for path, method, operation in described:
        body = {} if method == "POST" else None
        reply = locked.request(f"{path}?token={TOKEN}", body, {"Authorization": credential})
        assert bool(operation["security"]) == (path not in OPEN)
        if path in OPEN:
            assert reply.json == {"status": "ok"}
        else:
            reply.assert_refused(401, "Bearer")
            assert reply.headers["WWW-Authenticate"] == "Bearer"


@pytest.mark.parametrize(
    "path", ["/map/../v1/fleet", "/map/%2e%2e/v1/fleet", "//v1/fleet", "/v1/fleet/"]
)
def test_other_spellings_of_a_route_give_nothing(locked, path):
    assert locked.request(path, headers={"Authorization": None}).status in (401, 404)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "navigate"},
    ],
    ids=str,
)
def test_another_origin_can_neither_post_nor_read(open_service, locked, headers):
    for service in open_service, locked:
        replies = [
            service.request("/v1/events", {"events": [fix("foreign")]}, headers),
            service.request("/v1/fleet", None, headers),
            service.request("/v1/events", None, headers, method="OPTIONS"),
        ]
        for reply in replies:
            reply.assert_refused(403, "other origins")
            assert not [name for name in reply.headers if name.lower().startswith("access-control")]
        assert "foreign" not in service.request(f"/v1/fleet?now={START}").text


@pytest.mark.parametrize("kind", [None, "text/plain", "application/x-www-form-urlencoded"])
def test_what_a_form_can_send_is_refused(open_service, kind):
    reply = open_service.request("/v1/events", {"events": [fix("form")]}, {"Content-Type": kind})
    reply.assert_refused(415, "Content-Type: application/json")


def test_a_compressed_body_is_refused(open_service):
    reply = open_service.request("/v1/events", gzip.compress(b"{}"), {"Content-Encoding": "gzip"})
    reply.assert_refused(415, "uncompressed")


def test_a_sender_that_hangs_up_is_no_fault(open_service):
    with open_service.connect() as connection:
        headers = {"Content-Type": "application/json", "Content-Length": 100}
        connection.request("POST", "/v1/events", b"{", headers)
        open_service.ask("/healthz")
    assert not [name for name in open_service.metrics() if 'status="5' in name]
    assert "ERROR" not in open_service.log


def test_a_foreign_name_for_loopback_is_refused(open_service, locked):
    for host in ("rebound.example", "127.0.0.1.rebound.example", "localhost.example:80", "["):
        headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
        open_service.request("/v1/fleet", None, headers).assert_refused(403, "loopback name")
        assert locked.request("/v1/fleet", None, headers).status == 200  # As behind a proxy.


@pytest.mark.parametrize("header", ["X-Forwarded-For", "Forwarded", "X-Real-IP", "Via"])
def test_a_proxy_does_not_open_it_to_the_network_without_a_token(open_service, locked, header):
    open_service.request("/v1/fleet", None, {header: "unknown"}).assert_refused(403, "a proxy")
    assert locked.request("/v1/fleet", None, {header: "unknown"}).status == 200


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost", "[::1]"])
def test_its_own_page_is_answered(open_service, name):
    host = f"{name}:{open_service.port}"
    reply = open_service.request("/v1/rank", PICKUP, {"Host": host, "Origin": f"http://{host}"})
    assert reply.status == 200
    assert reply.headers["Cache-Control"] == "no-store"
    assert reply.headers["Cross-Origin-Resource-Policy"] == "same-origin"


def test_the_limit_on_cabs():
    with Service() as service:
        service.send([event("trip_ended", cab) for cab in range(100_000)])
        receipt = service.ask("/v1/events", {"events": [fix("one more"), fix(7)]})
        assert receipt["accepted"] == 1
        assert "100,000" in receipt["refused"][0]["message"]


def test_no_id_or_position_reaches_the_log_or_the_metrics(locked):
    place = {"latitude": 41.123987, "longitude": -8.612987}
    events = [
        event("trip_started", "taxi-987", caller_id="caller-987"),
        fix("taxi-987", START + 1, **place),
        fix("taxi-987", START + 2, latitude=141.123987),
        event("caller-987", "taxi-987"),
    ]
    assert locked.ask("/v1/events", {"events": events})["accepted"] == 2
    locked.ask(f"/v1/cab?taxi_id=taxi-987&now={NOW}")
    locked.ask("/v1/assign", {"jobs": [{"job_id": "caller-987", **place}], "now": NOW})
    locked.request("/v1/rank", {**place, "caller-987": 1})
    locked.request("/v1/events", json.dumps(events)[:-5])
    locked.request("/caller-987/41.123987")
    with locked.connect() as connection:
        connection.send(b"taxi-987 41.123987\r\n\r\n")
        assert b"400" in connection.sock.recv(100)
    assert not re.search(rf"-987|123987|612987|{TOKEN}", locked.log + " ".join(locked.metrics()))
    assert not [value for value in locked.metrics().values() if value in place.values()]


def test_an_exception_is_logged_without_its_text():
    script = """
import logging
from runtime.service.server import start_log
start_log()
try:
    float(str(41 + 0.123987) + " N")
except ValueError:
    logging.exception("a fault")
"""
    log = python("-c", script).err
    assert "a fault" in log
    assert "ValueError" in log
    assert "41.123987" not in log


def test_no_route_takes_a_path_or_a_url(locked):
    description = locked.ask("/openapi.json")
    names = {
        p["name"] for *_, operation in operations(locked) for p in operation.get("parameters", [])
    }
    assert names == {"now", "taxi_id", "within_s"}
    for schema in description["components"]["schemas"].values():
        assert not [
            key for key in schema.get("properties", []) if re.search("path|file|ur[il]", key)
        ]
