"""OSRM's table service as its docs/http.md and src/engine/plugins/table.cpp describe it.

The roads are a grid, so a drive is the Manhattan distance at one speed. Nothing leads to or from
the island, and a point off the map is moved to its edge.
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import numpy as np

from runtime.core.geo import Area, haversine_km, km_per_degree

MAP = Area(west=-9.5, south=40.0, east=-7.0, north=42.5)
ISLAND = Area(west=-8.70, south=41.10, east=-8.69, north=41.11)
ON_THE_ISLAND = (-8.695, 41.105)
SECONDS_PER_KM = 150
MAX_URL_BYTES = 8192  # nginx's default, for a server behind a proxy.


def road_times(origins, pickups):
    """What the mock answers, with NaN for null."""
    origins, pickups = np.round(origins, 5), np.round(pickups, 5)
    km = (np.abs(origins[:, None] - pickups) * km_per_degree(41.15)).sum(axis=2)
    apart = ISLAND.holds(origins)[:, None] != ISLAND.holds(pickups)
    return np.where(apart, np.nan, (km * SECONDS_PER_KM).round(1))


def table(target, max_table_size):
    path, _, query = target.partition("?")
    number = r"-?\d+(\.\d+)?"
    if not (found := re.search(rf"/table/v1/\w+/(({number},{number};?)+)(\.json)?$", path)):
        return {"code": "InvalidUrl", "message": f"URL string malformed: {target}"}
    asked = np.array([pair.split(",") for pair in found[1].split(";")], dtype=float)
    options = {"sources": "all", "destinations": "all", "generate_hints": "true", "radiuses": ""}
    if (given := dict(parse_qsl(query))).keys() - options.keys():
        return {"code": "InvalidQuery", "message": "Query string malformed"}
    sides = {
        side: range(len(asked)) if places == "all" else list(map(int, places.split(";")))
        for side in ("sources", "destinations")
        for places in [(options | given)[side]]
    }
    if len(asked) < 2 or max(map(max, sides.values())) >= len(asked):
        return {
            "code": "InvalidOptions",
            "message": "Number of coordinates needs to be at least two.",
        }
    if len(sides["sources"]) * len(sides["destinations"]) > max_table_size**2:
        return {"code": "TooBig", "message": "Too many table coordinates"}
    snapped = asked.clip([MAP.west, MAP.south], [MAP.east, MAP.north])
    moved_m = haversine_km(asked, snapped) * 1000
    seconds = road_times(*(snapped[list(places)] for places in sides.values()))
    waypoints = {
        side: [{"name": "", "location": list(snapped[i]), "distance": moved_m[i]} for i in places]
        for side, places in sides.items()
    }
    return {
        "code": "Ok",
        "durations": np.where(np.isnan(seconds), None, seconds).tolist(),
    } | waypoints


class MockOsrm(ThreadingHTTPServer):
    """Serves on a loopback port of its own while it is entered.

    `delay_s` holds each reply back, `drip_s` each 100 bytes of it, and `reply` replaces it.
    """

    def __init__(self, max_table_size=100):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.max_table_size = max_table_size
        self.delay_s, self.drip_s, self.reply, self.targets = 0, 0, None, []
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that has given up is no fault."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        mock = self.server
        mock.targets.append(self.path)
        mock.closing.wait(mock.delay_s)
        if mock.reply:
            status, body = mock.reply
        elif len(self.path) > MAX_URL_BYTES:
            status, body = 414, b"<h1>414 Request-URI Too Large</h1>"
        else:
            answer = table(self.path, mock.max_table_size)
            status, body = 200 if answer["code"] == "Ok" else 400, json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json; charset=UTF-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        size = 100 if mock.drip_s else len(body)
        for first in range(0, len(body), size):
            self.wfile.write(body[first : first + size])
            mock.closing.wait(mock.drip_s)

    def log_message(self, *_):
        pass
