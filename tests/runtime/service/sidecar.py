"""The real service in a process of its own, and a simulated morning to feed it."""

import http.client
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import asdict, dataclass, is_dataclass
from pathlib import Path

import numpy as np
import pytest

from runtime import Fleet

from ...helpers import ROOT

pytest.importorskip("fastapi")

START = 1_408_039_000
NOW = START + 310
PICKUP = {"latitude": 41.1486, "longitude": -8.5857}
AIRPORT = {"latitude": 41.237, "longitude": -8.67}
TOKEN = "a-token-for-these-tests"
ZONES = {
    "type": "FeatureCollection",
    "features": [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": {
                "type": "Polygon",
                "coordinates": [[[w, 41.1], [e, 41.1], [e, 41.25], [w, 41.25], [w, 41.1]]],
            },
        }
        for name, w, e in [("west", -8.7, -8.61), ("east", -8.61, -8.5)]
    ],
}


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    def assert_refused(self, status, *words):
        assert self.status == status, self.text
        assert all(word in self.json["message"] for word in words), self.text


class Service:
    """`python -m runtime.serve ARGUMENTS` on a loopback port of its own, killed on leaving."""

    def __init__(self, *arguments, token=None, home=None):
        self.token, self._folder = token, tempfile.TemporaryDirectory()
        environment = {key: value for key, value in os.environ.items() if key != "DROPOFF_TOKEN"}
        # The default state file must never be the user's own.
        environment |= dict.fromkeys(("HOME", "XDG_STATE_HOME"), str(home or self._folder.name))
        self._log = Path(self._folder.name) / "log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "runtime.serve", "--port", "0", *map(str, arguments)],
                cwd=ROOT,
                env=environment | ({"DROPOFF_TOKEN": token} if token else {}),
                stdout=log,
                stderr=log,
            )

    def __enter__(self):
        try:
            self.url, port = self.wait_for(r"listening on (http://127\.0\.0\.1:(\d+))\n").groups()
        except BaseException:
            self.__exit__()
            raise
        self.port = int(port)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()

    @property
    def log(self):
        return self._log.read_text()

    def wait_for(self, pattern, after=0):
        """The first match in the log, from the character `after` on."""
        deadline_s = time.monotonic() + 120
        while True:
            is_running = self.process.poll() is None and time.monotonic() < deadline_s
            if found := re.search(pattern, self.log[after:]):
                return found
            assert is_running, self.log
            time.sleep(0.01)

    def connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120))

    def request(self, path, body=None, headers=(), method=None):
        """A POST if there is a body. A header that is None is left out."""
        usual = {
            "Content-Type": None if body is None else "application/json",
            "Authorization": self.token and f"Bearer {self.token}",
        }
        with self.connect() as connection:
            connection.request(
                method or ("GET" if body is None else "POST"),
                path,
                json.dumps(body) if isinstance(body, dict | list) else body,
                {name: value for name, value in (usual | dict(headers)).items() if value},
            )
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read().decode())

    def ask(self, path, body=None):
        reply = self.request(path, body)
        assert reply.status == 200, reply.text + self.log
        return reply.json

    def send(self, events):
        receipt = self.ask("/v1/events", {"events": events})
        assert receipt == {"accepted": len(events), "refused": []}

    def metrics(self):
        lines = self.request("/metrics").text.splitlines()
        samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
        return {name: float(value) for name, _, value in samples}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, timeout_s=120):
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.02)


def event(kind, taxi_id, time=START, **fields):
    return {"type": kind, "taxi_id": taxi_id, "time": time, **fields}


def fix(taxi_id, time=START, **fields):
    return event("fix", taxi_id, time, **PICKUP | fields)


def morning(cabs=12, start=START):
    """Five minutes of cabs in Porto, with every kind of event."""
    random, events = np.random.default_rng(0), []
    for cab in range(cabs):
        name, role = f"cab {cab}", cab % 6
        place, heading = random.uniform([-8.64, 41.15], [-8.59, 41.17]), random.normal(0, 4e-4, 2)
        if role in (0, 1):
            events.append(
                event("trip_started", name, start, trip_id=cab, call_type="B", stand_id=15)
            )
        elif role in (2, 3):
            events.append(event("trip_ended", name, start))
        for step in range(21):
            longitude, latitude = (place + heading * step).round(6).tolist()
            meter = {4: {"occupied": step > 5}, 5: {"occupied": step < 15}}.get(role, {})
            events.append(
                fix(name, start + 15 * step, latitude=latitude, longitude=longitude, **meter)
            )
    return [
        *events,
        event("destination_known", "cab 1", start + 60, **AIRPORT),
        event("unavailable", "cab 2", start + 60),
        event("unavailable", "cab 3", start + 60),
        event("available", "cab 3", start + 120),
    ]


def fleet_of(predictor, events):
    fleet = Fleet(predictor)
    for fields in map(dict, events):
        getattr(fleet, fields.pop("type"))(**fields)
    return fleet


def as_json(value):
    """The library's answer as a client would read it, with room for float32's rounding."""
    if is_dataclass(value):
        return as_json(asdict(value))
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    return pytest.approx(value, rel=1e-6) if isinstance(value, float) else value
