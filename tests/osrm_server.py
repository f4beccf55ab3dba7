"""The real osrm-routed, on a made-up map of Porto: a grid of streets, and an island off it."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from runtime.core.geo import Plane

from .helpers import ROOT

# What the osrm-bindings wheel unpacks: bin/ and share/profiles/.
HOME = Path(os.environ.get("DROPOFF_OSRM", ROOT / ".venv-osrm" / "osrm"))
PLANE = Plane(longitude=-8.61, latitude=41.1495)
HALF_KM = 6  # The grid reaches this far each way from a crossing at the plane's origin.
ISLAND_KM = np.array([[-8.0, -5.0], [-8.0, -4.75]])
ON_THE_ISLAND = tuple(PLANE.to_degrees(ISLAND_KM.mean(axis=0)).tolist())
SECONDS_PER_KM = 144  # The car profile's 25 km/h on residential streets.
_DEADLINE_S = 60


def build_map(folder, block_km=0.5):
    """Gives the path that `serving` takes."""
    if not (HOME / "bin" / "osrm-routed").exists():
        pytest.skip("OSRM is not installed: run `make .venv-osrm`")
    lines_km = np.arange(-HALF_KM, HALF_KM + block_km / 2, block_km)
    crossings = np.arange(len(lines_km) ** 2).reshape(len(lines_km), -1)
    nodes = PLANE.to_degrees(np.vstack([list(product(lines_km, lines_km)), ISLAND_KM]))
    ways = [*crossings, *crossings.T, crossings.size + np.arange(2)]
    xml = ['<osm version="0.6">']
    xml += [f'<node id="{n}" lon="{x:.7f}" lat="{y:.7f}"/>' for n, (x, y) in enumerate(nodes, 1)]
    for number, way in enumerate(ways, 1):
        refs = "".join(f'<nd ref="{node + 1}"/>' for node in way)
        xml.append(f'<way id="{number}">{refs}<tag k="highway" v="residential"/></way>')
    (folder / "map.osm").write_text("\n".join([*xml, "</osm>"]))

    # By default OSRM moves a point on so small an island to the mainland.
    extract = "map.osm", "--profile", HOME / "share/profiles/car.lua", "--small-component-size=1"
    for step, *arguments in ("extract", *extract), ("partition", "map"), ("customize", "map"):
        command = HOME / "bin" / f"osrm-{step}", "--threads=1", "--verbosity=ERROR", *arguments
        subprocess.run(command, cwd=folder, check=True, timeout=_DEADLINE_S)
    return folder / "map.osrm"


@contextmanager
def serving(built_map, *flags):
    """Gives the URL of a server on a loopback port of its own."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        host, port = spare.getsockname()
    options = f"--ip={host}", f"--port={port}", "--algorithm=MLD", "--verbosity=ERROR", *flags
    with subprocess.Popen([HOME / "bin" / "osrm-routed", built_map, *options]) as server:
        try:
            deadline_s = time.monotonic() + _DEADLINE_S
            while not _is_listening(host, port):
                assert server.poll() is None
                assert time.monotonic() < deadline_s
                time.sleep(0.02)
            yield f"http://{host}:{port}"
        finally:
            server.kill()


def _is_listening(*address):
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0
