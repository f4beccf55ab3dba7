"""Too much at once: large requests, silent connections and a queue of plans."""

import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from .sidecar import NOW, PICKUP, TOKEN, Service, fix, morning, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits")
MB = 1 << 20
HEADERS = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def capped():
    """It may open the usual 1,024 files, and take 400 MB more than it starts with."""
    import resource

    psutil = pytest.importorskip("psutil")
    with Service(token=TOKEN) as service:
        process = psutil.Process(service.process.pid)
        process.rlimit(resource.RLIMIT_DATA, [process.memory_info().data + 400 * MB] * 2)
        process.rlimit(resource.RLIMIT_NOFILE, [1024] * 2)
        yield service
        assert service.ask("/healthz") == {"status": "ok"}
        assert "ERROR" not in service.log


def dial(service):
    return socket.create_connection(("127.0.0.1", service.port), timeout=120)


def unknown_keys(count, colon=":"):
    return "{" + ",".join(f'"k{number}"{colon}0' for number in range(count)) + "}"


@pytest.mark.parametrize("line", [b"x" * MB, b"x-padding: xxxx\r\n" * 60_000], ids=["one", "many"])
def test_endless_headers_are_cut_off(capped, line):
    sent_mb = 0
    with dial(capped) as connection, suppress(ConnectionError):
        connection.sendall(b"GET /healthz HTTP/1.1\r\nx-first: ")
        for sent_mb in range(600):  # noqa: B007
            connection.sendall(line)
    assert sent_mb < 50  # The kernel's buffers take some.
    assert capped.request("/healthz", headers={"Cookie": "x" * 60_000}).status == 200


@pytest.mark.parametrize(
    "said",
    [
        b"",
        b"GET /healthz HT",
        b"POST /v1/events HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\n"
        b"Authorization: Bearer %s\r\nContent-Length: 9\r\n\r\n{" % TOKEN.encode(),
    ],
    ids=["nothing", "half a line", "half a body"],
)
def test_silent_connections_make_way(capped, said):
    import resource

    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with ExitStack() as crowd, capped.connect() as regular:
        for number in range(1100):
            crowd.enter_context(dial(capped)).sendall(said)
            if number % 100 == 0:
                regular.request("GET", "/healthz")
                assert json.load(regular.getresponse()) == {"status": "ok"}
        assert capped.ask("/healthz") == {"status": "ok"}
        capped.send([fix("7")])


def test_a_large_body_is_refused_before_it_is_sent(capped):
    reply = capped.request("/v1/events", b"", {"Content-Length": str(32 * MB + 1)})
    reply.assert_refused(413, "32 MB")


def test_a_large_body_of_no_stated_length_is_refused(capped):
    capped.request("/v1/events", (b" " * MB for _ in range(33))).assert_refused(413, "32 MB")


@pytest.mark.parametrize(
    ("path", "key", "limit"),
    [("events", "events", 100_000), ("predict", "trips", 100_000), ("assign", "jobs", 5_000)],
)
def test_a_large_batch_is_refused(capped, path, key, limit):
    reply = capped.request(f"/v1/{path}", {key: [0] * (limit + 1)})
    reply.assert_refused(413, f"at most {limit:,} {key}")


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (lambda: unknown_keys(1_300_000), 422, "keys are unknown"),
        (lambda: unknown_keys(1_300_000, "\n:"), 422, "keys are unknown"),
        (lambda: '{"a": [' + "{}," * 50_000 + "0]," + unknown_keys(10**6)[1:], 422, "are unknown"),
        (lambda: f'{{"events": [{",".join([unknown_keys(20)] * 99_000)}]}}', 413, "1,200,000 keys"),
        (lambda: '{"events": [' + "[]," * (10 * MB) + "[]]}", 413, "arrays and objects"),
    ],
    ids=["keys", "spaced keys", "keys after objects", "keys in events", "arrays"],
)
def test_a_body_that_would_swell_is_refused_in_few_words(capped, body, status, words):
    reply = capped.request("/v1/events", body())
    reply.assert_refused(status, words)
    assert len(reply.text) < 200


def test_an_event_of_unknown_keys_is_refused_alone(capped):
    wide = unknown_keys(5000).replace("{", '{"type": "fix",')
    receipt = capped.ask("/v1/events", f'{{"events": [{wide}, {json.dumps(fix("7"))}]}}')
    assert receipt["accepted"] == 1
    assert receipt["refused"] == [{"index": 0, "message": "most of its 5,001 keys are unknown"}]


def test_large_bodies_take_turns(capped):
    body = json.dumps({"events": [fix("7")]}).encode().ljust(30 * MB)
    with ThreadPoolExecutor(16) as pool:
        receipts = list(pool.map(capped.ask, ["/v1/events"] * 16, [body] * 16))
    assert receipts == [{"accepted": 1, "refused": []}] * 16


def test_a_plan_holds_up_nothing_else_and_an_abandoned_one_is_dropped():
    def plan(job_id, padding=0):
        return json.dumps({"jobs": [{"job_id": job_id, **PICKUP}], "now": NOW}) + " " * padding

    def abandoned():
        return service.metrics().get('dropoff_requests_total{route="/v1/assign",status="499"}')

    # A road server that never answers holds the first plan for as long as the test likes.
    with socket.create_server(("127.0.0.1", 0)) as roads, ThreadPoolExecutor() as pool:
        roads.settimeout(120)
        url = f"http://127.0.0.1:{roads.getsockname()[1]}"
        with Service("--osrm", url, "--osrm-timeout-s", 600) as service:
            service.send(morning())
            first = pool.submit(service.ask, "/v1/assign", plan("first"))
            with roads.accept()[0]:
                for number, padding in enumerate([0, 0, 0, 100_000, MB, 0], start=1):
                    with service.connect() as connection:
                        connection.request("POST", "/v1/assign", plan("left", padding), HEADERS)
                        service.send([fix("7")])
                        assert service.ask("/healthz") == {"status": "ok"}
                        assert service.ask(f"/v1/fleet?now={NOW}")["cabs"]
                    until(lambda: abandoned() == number)  # noqa: B023
                roads.close()
            assert first.result()["steps"][0]["job_id"] == "first"
            assert service.ask("/v1/plan")["steps"][0]["job_id"] == "first"
            service.ask("/v1/assign", plan("last"))
            assert service.metrics()["dropoff_osrm_fallbacks_total"] == 2  # One for each solved.
