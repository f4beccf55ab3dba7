"""Road times from an OSRM server, in the form that `Forecast.assign` takes."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from itertools import product
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector

import numpy as np
from numpy.typing import ArrayLike

from .core.arrays import Floats, Ints
from .core.errors import InputError, OffTheMapError, OsrmError
from .core.geo import GLOBE

__all__ = ["Osrm", "OsrmError"]

_DEFAULT_CELLS = 100**2  # OSRM allows the square of its --max-table-size.
_MAX_POINTS = 220  # Keeps the URL under the 8 kB that proxies allow.
_REQUESTS_AT_ONCE = 4
_DECIMALS = 5  # About a metre.
# OSRM moves every point to the nearest road on its map, however far, and counts no time for that.
_OFF_THE_MAP_M = 1000
_OFF_ROAD_M_PER_S = 4  # As across a car park.


class _TooBigError(OsrmError):
    pass


class _Table(NamedTuple):
    on_road_s: Floats
    sources_m: Floats  # How far each is from a road.
    targets_m: Floats


class Osrm:
    """`travel_times` by OSRM's table service, in as many requests as the server's limit needs.

    `timeout_s` is for the whole matrix. Threads may share it.
    """

    def __init__(self, url: str, *, timeout_s: float = 2.0) -> None:
        if not _is_address(url):
            raise InputError("OSRM's address must look like http://127.0.0.1:5000")
        if not (isinstance(timeout_s, int | float | np.number) and 0 < timeout_s <= 3600):
            raise InputError("timeout_s must be above 0, and at most an hour")
        # A server has one profile, and ignores its name here.
        parts = urlsplit(url)
        path = quote(parts.path.rstrip("/"), "/%")
        self._url = f"{parts.scheme}://{parts.netloc}{path}/table/v1/driving/"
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
                seconds = _door_to_door_s(self._matrix(sources, targets, cells, deadline_s))
                return seconds.take(rows, axis=0).take(columns, axis=1)
            except _TooBigError:
                if cells == 1:
                    raise
                self._max_cells = cells // 2  # OSRM does not say what its limit is.

    def _matrix(self, sources: Floats, targets: Floats, cells: int, deadline_s: float) -> _Table:
        width = min(len(targets), int(cells**0.5))
        height = min(cells // width, _MAX_POINTS - width)
        shape = len(sources), len(targets)
        whole = _Table(np.empty(shape), *map(np.empty, shape))

        def fill(corner: tuple[int, int]) -> None:
            rows, columns = (
                slice(corner[0], corner[0] + height),
                slice(corner[1], corner[1] + width),
            )
            part = self._table(sources[rows], targets[columns])
            whole.on_road_s[rows, columns], whole.sources_m[rows], whole.targets_m[columns] = part

        corners = product(range(0, len(sources), height), range(0, len(targets), width))
        pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
        try:
            list(pool.map(fill, corners, timeout=deadline_s - time.monotonic()))
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, TimeoutError):
                raise OsrmError(f"OSRM took over {self._timeout_s:g} s") from None
            reason = getattr(cause, "strerror", None) or type(cause).__name__
            raise OsrmError(f"cannot reach OSRM: {reason}") from None
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return whole

    def _table(self, sources: Floats, targets: Floats) -> _Table:
        points = np.concatenate([sources, targets]).tolist()
        places = list(map(str, range(len(points))))
        query = (
            ";".join(f"{lon:.{_DECIMALS}f},{lat:.{_DECIMALS}f}" for lon, lat in points)
            + f"?sources={';'.join(places[: len(sources)])}"
            + f"&destinations={';'.join(places[len(sources) :])}&generate_hints=false"
            # Under --default-radius, one far point would otherwise fail the whole table.
            + f"&radiuses={';'.join(['unlimited'] * len(points))}"
        )
        # With only these handlers, people's positions follow no redirect or proxy setting.
        opener = OpenerDirector()
        opener.add_handler(HTTPHandler())
        opener.add_handler(HTTPSHandler())
        with opener.open(self._url + query, timeout=self._timeout_s) as reply:
            body = reply.read()
        try:
            return _read(json.loads(body), (len(sources), len(targets)))
        except (AttributeError, LookupError, TypeError, ValueError):
            raise OsrmError(f"OSRM's reply (HTTP {reply.status}) is not a table") from None


def _is_address(url: object) -> bool:
    if not isinstance(url, str) or " " in url:
        return False
    try:
        parts = urlsplit(url)
        has_host = (parts.hostname or "").encode("idna") and parts.port != 0
    except ValueError:
        return False
    return bool(
        has_host and parts.scheme in ("http", "https") and not (parts.query or parts.username)
    )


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


def _read(reply: dict[str, Any], shape: tuple[int, int]) -> _Table:
    if reply["code"] == "NoTable":
        return _Table(np.full(shape, np.nan), *map(np.zeros, shape))
    if reply["code"] != "Ok":  # Its message is left out, since that can quote the request.
        error = _TooBigError if reply["code"] == "TooBig" else OsrmError
        raise error(f"OSRM answered {reply['code']:.40}")
    seconds = np.array(reply["durations"], dtype=np.float64).reshape(shape)  # null becomes NaN.
    gaps_m = (
        np.array([point.get("distance", 0) for point in reply[side]], np.float64).reshape(count)
        for side, count in zip(("sources", "destinations"), shape, strict=True)
    )
    return _Table(np.maximum(seconds, 0), *gaps_m)


def _door_to_door_s(table: _Table) -> Floats:
    from_s, to_s = (
        np.where(gaps_m > _OFF_THE_MAP_M, np.nan, gaps_m / _OFF_ROAD_M_PER_S)
        for gaps_m in (table.sources_m, table.targets_m)
    )
    if min(np.isnan(from_s).mean(), np.isnan(to_s).mean()) > 0.5:
        raise OffTheMapError(
            "most cabs and pickups are over 1 km from any road that OSRM knows, "
            "so its map may be of another region"
        )
    seconds: Floats = from_s[:, None] + table.on_road_s + to_s
    return seconds
