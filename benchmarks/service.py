"""The HTTP service with its state file: its rates, its waits, and a simulated day's memory."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import chain, count, islice, product
from pathlib import Path
from typing import Any

import click
import numpy as np
import psutil

if not __package__:  # Run by its path.
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import common, inputs
from runtime import Fleet, Predictor
from runtime.commands import cli
from runtime.predictor import model_of

START_S, RANKED_CABS, BATCH = 1_408_000_000, 448, 500
SENDERS, STADIUM_SPREAD = 16, 0.002  # Degrees: about 200 m.
RIDE_S, CYCLE_S = 720, 1200  # Each cab is hired for 12 minutes in every 20.

Event = dict[str, Any]


class Client:
    """Sends ready-made bytes on one kept connection, so that the times are the server's."""

    def __init__(self, port: int, process: psutil.Process, folder: Path) -> None:
        self.port, self.process, self.folder = port, process, folder
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._replies = self._socket.makefile("rb")

    def another(self) -> "Client":
        return Client(self.port, self.process, self.folder)

    def send(self, request: bytes, expected: int = 200) -> None:
        self.begin(request)
        self.finish(expected)

    def begin(self, request: bytes) -> None:
        self._socket.sendall(request)

    def finish(self, expected: int = 200) -> None:
        status, length = self._replies.readline(), 0
        while line := self._replies.readline().strip():
            if line.startswith(b"content-length"):
                length = int(line.partition(b":")[2])
        body = self._replies.read(length)
        if b" %d " % expected not in status or b'"refused":[{' in body:
            raise click.ClickException(f"the service answered {status + body[:200]!r}")


def request(path: str, body: object = None) -> bytes:
    if body is None:
        return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
    text = json.dumps(body)
    headers = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(text)}"
    return f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n{text}".encode()


def posted(events: list[Event]) -> bytes:
    return request("/v1/events", {"events": events})


EMPTY = request("/healthz")


@contextmanager
def service(model: Path, checkout: Path = common.ROOT, *, learns: bool = False) -> Iterator[Client]:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--port", "0", "--model", str(model.resolve()), "--state", f"{folder}/fleet.db"]
        options += ["--archive", f"{folder}/trips", "--shadow", str(model.resolve())] * learns
        with subprocess.Popen(
            [sys.executable, "-m", "runtime.serve", *options],
            cwd=checkout,
            env={key: value for key, value in os.environ.items() if key != "DROPOFF_TOKEN"},
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                line = next((line for line in process.stderr or () if "listening" in line), None)
                if not line:
                    raise click.ClickException("the service did not start")
                yield Client(
                    int(line.rpartition(":")[2]), psutil.Process(process.pid), Path(folder)
                )
            finally:
                process.kill()


def rounds(centre: tuple[float, float], cabs: int, interval_s: int) -> Iterator[list[Event]]:
    """A fix from every cab, again and again. They drive in circles, each at its own phase."""
    random = np.random.default_rng(0)
    hubs, phases_s = random.normal(centre, 0.01, (cabs, 2)), random.uniform(0, CYCLE_S, cabs)
    for time_s in count(START_S, interval_s):
        angles = (time_s + 7 * phases_s) / 250
        points = (hubs + 0.015 * np.column_stack([np.cos(angles), np.sin(angles)])).round(6)
        hired = ((time_s + phases_s) % CYCLE_S < RIDE_S).tolist()
        yield [
            {"type": "fix", "taxi_id": str(cab), "time": time_s, "occupied": hired[cab]}
            | {"latitude": latitude, "longitude": longitude}
            for cab, (longitude, latitude) in enumerate(points.tolist())
        ]


def timed_s(work: Callable[..., object], *arguments: object) -> float:
    began_s = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began_s


def event_rates(
    model: Path, centre: tuple[float, float], turns: int, checkouts: dict[str, Path]
) -> None:
    """Total times, so that snapshots are paid for. The services take turns."""
    events = chain.from_iterable(rounds(centre, RANKED_CABS, 15))
    # What to send, how often in a turn, from how many senders at once, and what each counts for.
    cases: dict[str, tuple[Callable[[], bytes], int, int, int]] = {
        "Empty route": (lambda: EMPTY, 200, 1, 1),
        "Single events": (lambda: posted([next(events)]), 100, 1, 1),
        f"Single events, {SENDERS} senders": (lambda: posted([next(events)]), 10, SENDERS, 1),
        f"Batches of {BATCH}": (lambda: posted(list(islice(events, BATCH))), 4, 1, BATCH),
    }

    def together(clients: list[Client], requests: list[bytes]) -> None:
        for client, ready in zip(clients, requests, strict=False):
            client.begin(ready)
        for client in clients[: len(requests)]:
            client.finish()

    names = [*checkouts, "With archive and shadow"]
    spent_s = np.zeros((len(cases), len(names)))
    with ExitStack() as stack:
        firsts = [stack.enter_context(service(model, root)) for root in checkouts.values()]
        firsts.append(stack.enter_context(service(model, learns=True)))
        crowds = [[first.another() for _ in range(SENDERS)] for first in firsts]
        for _ in range(turns):
            for row, (make, times, senders, _) in enumerate(cases.values()):
                waves = [[make() for _ in range(senders)] for _ in range(times)]
                spent_s[row] += [sum(timed_s(together, c, wave) for wave in waves) for c in crowds]
    rates = turns * np.prod([case[1:] for case in cases.values()], axis=1)[:, None] / spent_s
    ratios = np.column_stack([rates[:, :1] / rates[:, 1:-1], rates[:, -1] / rates[:, 0]])
    rows = [
        [name, *(f"{rate:,.0f}" for rate in row), *(f"{ratio:.2f}" for ratio in its_ratios)]
        for name, row, its_ratios in zip(cases, rates, ratios, strict=True)
    ]
    header = ["A second", *names, *["This ÷ other"] * (len(checkouts) - 1), "Share kept"]
    common.print_table(header, rows)


def waits(model: Path, centre: tuple[float, float], crowd: int, checkouts: dict[str, Path]) -> None:
    """While one client waits for something large, another posts an event every 10 ms."""
    feed = rounds(centre, crowd, 15)
    history = list(islice(feed, 20))
    now_s, random = history[-1][0]["time"], np.random.default_rng(0)
    jobs = [
        {"job_id": job, "longitude": x, "latitude": y, "requested_at": now_s - job % 600}
        for job, (x, y) in enumerate(random.normal(centre, STADIUM_SPREAD, (crowd, 2)).tolist())
    ]
    single, junk = posted(history[-1][:1]), {f"k{key}": 0 for key in range(600 * crowd)}
    cases = {
        f"A plan of {crowd:,} by {crowd:,}": (
            request("/v1/assign", {"jobs": jobs, "now": now_s}),
            200,
        ),
        f"Refusing {len(junk):,} unknown keys": (request("/v1/events", junk), 422),
    }
    rows = []
    for (case, large), (name, root) in product(cases.items(), checkouts.items()):
        with service(model, root) as client, ThreadPoolExecutor(1) as pool:
            for events in history:
                client.send(posted(events))
            waits_s: list[float] = []
            large_s = pool.submit(timed_s, client.another().send, *large)
            while not (large_s.done() and waits_s):
                waits_s.append(timed_s(client.send, single))
                time.sleep(0.01)
            times_s = large_s.result(), max(waits_s)
            rows.append([f"{case}: {name}", *(f"{s:.3f}" for s in times_s), len(waits_s)])
    common.print_table(["During", "Its time, s", "Slowest event, s", "Events"], rows)


def ranking_times(model: Path, centre: tuple[float, float], turns: int) -> None:
    """A fleet remembers its answers, so the same ranking costs less the second time."""
    fleet, pickup = Fleet(Predictor(model)), {"longitude": centre[0], "latitude": centre[1]}
    times_s: dict[str, list[list[float]]] = {"Every cab has moved": [], "None has": []}

    def library(now_s: float) -> None:
        # Reading it works out the bands, which the route's reply has too.
        list(fleet.forecast(now=now_s).rank(longitude=centre[0], latitude=centre[1]))

    with service(model) as client:
        for turn, events in enumerate(islice(rounds(centre, RANKED_CABS, 15), turns + 50)):
            client.send(posted(events))
            for event in events:
                fleet.fix(**{key: value for key, value in event.items() if key != "type"})
            for rows in times_s.values() if turn >= 50 else ():
                now_s = events[0]["time"] + (rows is times_s["None has"])  # A second later.
                ranking = request("/v1/rank", {**pickup, "now": now_s})
                rows.append(
                    [
                        timed_s(client.send, ranking),
                        timed_s(library, now_s),
                        timed_s(client.send, EMPTY),
                    ]
                )
    table = []
    for name, rows in times_s.items():
        route_ms, library_ms, empty_ms = medians_ms = np.median(rows, axis=0) * 1000
        ratio = route_ms / (library_ms + empty_ms)
        table.append([name, *(f"{value:.2f}" for value in [*medians_ms, ratio])])
    header = ["Route, ms", "Library, ms", "Empty, ms", "Route ÷ (library + empty)"]
    common.print_table([f"Ranking {RANKED_CABS} cabs", *header], table)


def day(model: Path, centre: tuple[float, float], cabs: int, interval_s: int, hours: int) -> None:
    """With a plan every five minutes. Each row has the peaks of its hours."""
    jobs = [{"job_id": job, "longitude": centre[0], "latitude": centre[1]} for job in range(20)]
    feed, rows, step = rounds(centre, cabs, interval_s), [], max(hours // 8, 1)
    with service(model) as client:
        for hour in range(0, hours, step):
            samples = []
            for events in islice(feed, step * 3600 // interval_s):
                wait_s = timed_s(client.send, posted(events))
                if (now_s := events[0]["time"]) % 300 < interval_s:
                    client.send(request("/v1/assign", {"jobs": jobs, "now": now_s}))
                file_bytes = sum(path.stat().st_size for path in client.folder.iterdir())
                samples.append([client.process.memory_info().rss / 1e6, file_bytes / 1e6, wait_s])
            rows.append(
                [f"{hour}-{hour + step}", *(f"{peak:.1f}" for peak in np.max(samples, axis=0))]
            )
    common.print_table(["Hours", "Resident MB", "State file, MB", "Slowest batch, s"], rows)


@click.command(help=__doc__)
@inputs.model_option
@click.option("--only", type=click.Choice(["speed", "waits", "day"]))
@click.option("--against", type=cli.FOLDER, help="Another checkout, to measure in the same run.")
@click.option("--crowd", type=click.IntRange(1, 2000), default=2000, show_default=True)
@click.option("--turns", type=click.IntRange(min=1), default=150, show_default=True)
@click.option("--cabs", type=click.IntRange(1, 100_000), default=5000, show_default=True)
@click.option("--interval-s", type=click.IntRange(1, 300), default=30, show_default=True)
@click.option("--hours", type=click.IntRange(min=1), default=24, show_default=True)
def main(
    model: Path,
    only: str | None,
    against: Path | None,
    crowd: int,
    turns: int,
    cabs: int,
    interval_s: int,
    hours: int,
) -> None:
    print(common.hardware(), end="\n\n")
    centre = model_of(Predictor(model)).spec.origin
    checkouts = {"This": common.ROOT} | ({"Other": against} if against else {})
    if only in (None, "speed"):
        event_rates(model, centre, turns, checkouts)
        ranking_times(model, centre, turns)
    if only in (None, "waits"):
        waits(model, centre, crowd, checkouts)
    if only in (None, "day"):
        day(model, centre, cabs, interval_s, hours)


if __name__ == "__main__":
    cli.run(main)
