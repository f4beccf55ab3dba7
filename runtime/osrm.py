"""Road times from an OSRM server, in the form that `Forecast.assign` takes."""

import http.client
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import product
from typing import Any
from urllib.parse import quote, urlsplit

import numpy as np
from numpy.typing import ArrayLike

from .core.arrays import Floats, Ints
from .core.errors import DropoffError, InputError
from .core.geo import GLOBE

__all__ = ["Osrm", "OsrmError"]

_DEFAULT_CELLS = 100**2  # OSRM allows the square of its --max-table-size.
_MAX_POINTS = 280  # Keeps the URL under the 8 kB that proxies allow.
_REQUESTS_AT_ONCE = 4
_DECIMALS = 5  # About a metre.
# OSRM moves every point to the nearest road on its map, however far away that is.
_OFF_THE_MAP_M = 1000
_CONNECTIONS = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}


class OsrmError(DropoffError):
    """The server is down, slow or refuses. The text holds no position."""


class _TooBigError(OsrmError):
    pass


class Osrm:
    """`travel_times` by OSRM's table service, in as many requests as the server's limit needs.

    `timeout_s` is for the whole matrix. Threads may share it.
    """

    def __init__(self, url: str, *, timeout_s: float = 2.0) -> None:
        try:
            parts = urlsplit(url)
            self._connection = _CONNECTIONS[parts.scheme]
            self._address = (parts.hostname or "").encode("idna").decode(), parts.port
            if not parts.hostname or parts.query or parts.username or " " in url:
                raise ValueError
        except (KeyError, ValueError):
            raise InputError("OSRM's address must look like http://127.0.0.1:5000") from None
        if not 0 < timeout_s <= 3600:
            raise InputError("timeout_s must be above 0, and at most an hour")
        # A server has one profile, and ignores its name here.
        self._path = quote(parts.path.rstrip("/"), "/%") + "/table/v1/driving/"
        self._timeout_s = timeout_s
        self._max_cells = _DEFAULT_CELLS

    def __call__(self, origins: ArrayLike, pickups: ArrayLike) -> Floats:
        """(origin, pickup) seconds between (longitude, latitude) rows. NaN is no way."""
        deadline_s = time.monotonic() + self._timeout_s
        (sources, rows), (targets, columns) = _distinct(origins), _distinct(pickups)
        if not (len(sources) and len(targets)):
            return np.empty((len(rows), len(columns)))
        while True:
            cells = self._max_cells
            try:
                seconds = self._matrix(sources, targets, cells, deadline_s)
                return seconds.take(rows, axis=0).take(columns, axis=1)
            except _TooBigError:
                if cells == 1:
                    raise
                self._max_cells = cells // 2  # OSRM does not say what its limit is.

    def _matrix(self, sources: Floats, targets: Floats, cells: int, deadline_s: float) -> Floats:
        width = min(len(targets), int(cells**0.5))
        height = min(cells // width, _MAX_POINTS - width)
        seconds = np.empty((len(sources), len(targets)))

        def fill(corner: tuple[int, int]) -> None:
            rows, columns = (
                slice(corner[0], corner[0] + height),
                slice(corner[1], corner[1] + width),
            )
            seconds[rows, columns] = self._table(sources[rows], targets[columns], deadline_s)

        corners = product(range(0, len(sources), height), range(0, len(targets), width))
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            list(pool.map(fill, corners))  # The first failure cancels the rest.
        return seconds

    def _table(self, sources: Floats, targets: Floats, deadline_s: float) -> Floats:
        points = np.concatenate([sources, targets]).tolist()
        places = list(map(str, range(len(points))))
        status, body = self._get(
            ";".join(f"{lon:.{_DECIMALS}f},{lat:.{_DECIMALS}f}" for lon, lat in points)
            + f"?sources={';'.join(places[: len(sources)])}"
            + f"&destinations={';'.join(places[len(sources) :])}&generate_hints=false",
            deadline_s,
        )
        try:
            return _seconds(json.loads(body), (len(sources), len(targets)))
        except (AttributeError, LookupError, TypeError, ValueError):
            raise OsrmError(f"OSRM's reply (HTTP {status}) is not a table") from None

    def _get(self, query: str, deadline_s: float) -> tuple[int, bytes]:
        def left_s() -> float:
            if (seconds := deadline_s - time.monotonic()) <= 0:
                raise TimeoutError
            return seconds

        # Unlike urllib, http.client follows no redirect or proxy setting with people's positions.
        try:
            with closing(self._connection(*self._address, timeout=left_s())) as connection:
                connection.request("GET", self._path + query)
                socket, chunks = connection.sock, []
                with connection.getresponse() as reply:
                    while not reply.isclosed() and reply.length != 0:
                        socket.settimeout(left_s())
                        if not (chunk := reply.read1()):
                            break
                        chunks.append(chunk)
                    return reply.status, b"".join(chunks)
        except TimeoutError:
            raise OsrmError(f"OSRM took over {self._timeout_s:g} s") from None
        except (OSError, http.client.HTTPException) as error:
            reason = getattr(error, "strerror", None) or type(error).__name__
            raise OsrmError(f"cannot reach OSRM: {reason}") from None


def _distinct(points: ArrayLike) -> tuple[Floats, Ints]:
    """Each position once, and where each of `points` is among them."""
    try:
        pairs = np.asarray(points, dtype=np.float64)
        if (pairs.shape[1:] == (2,) or not pairs.size) and GLOBE.holds(pairs.reshape(-1, 2)).all():
            kept, places = np.unique(
                pairs.reshape(-1, 2).round(_DECIMALS), axis=0, return_inverse=True
            )
            return kept, places.ravel()
    except (TypeError, ValueError):
        pass
    raise InputError("origins and pickups must be rows of (longitude, latitude)")


def _seconds(reply: dict[str, Any], shape: tuple[int, int]) -> Floats:
    if reply["code"] == "NoTable":
        return np.full(shape, np.nan)
    if reply["code"] != "Ok":  # Its message is left out, since that can quote the request.
        error = _TooBigError if reply["code"] == "TooBig" else OsrmError
        raise error(f"OSRM answered {reply['code']:.40}")
    seconds = np.array(reply["durations"], dtype=np.float64).reshape(shape)  # null becomes NaN.
    for lines, side in ((seconds, "sources"), (seconds.T, "destinations")):
        lines[[point.get("distance", 0) > _OFF_THE_MAP_M for point in reply[side]]] = np.nan
    return np.maximum(seconds, 0)
