"""`--demo`: a made-up fleet and its dispatcher, which use the service as any host would."""

import http.client
import json
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from .shift import Shift
from .town import Town

__all__ = ["Town", "running"]

_STEP_S, _CATCH_UP_STEP_S = 3.0, 15.0
_HEAD_START_S = 1200.0  # So that the map opens on a shift in full swing.
_TIMEOUT_S = 10
_EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}

log = logging.getLogger(__name__)


@contextmanager
def running(url: str, token: str | None, town: Town) -> Iterator[None]:
    """Drive the service that listens at `url`, from a thread, for as long as the block lasts."""
    log.warning("this is a demo: its cabs and jobs are simulated. Open %s", url)
    stop = threading.Event()
    shift = Shift(town, partial(_post, url, token))
    threading.Thread(target=_keep_up, args=(shift, stop), name="demo", daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def _keep_up(shift: Shift, stop: threading.Event) -> None:
    clock_s = 0.0
    while not stop.is_set():
        now_s = time.time()
        clock_s = max(clock_s, now_s - _HEAD_START_S)
        step_s = _CATCH_UP_STEP_S if now_s - clock_s > _CATCH_UP_STEP_S else _STEP_S
        clock_s += step_s
        if stop.wait(min(max(clock_s - now_s, 0), _STEP_S)):
            return
        try:
            shift.advance(round(clock_s), step_s)
        except (OSError, http.client.HTTPException) as error:
            if not stop.wait(_STEP_S):
                log.warning("the demo missed a step: %s", error)


def _post(url: str, token: str | None, route: str, body: dict[str, Any]) -> Any:
    address = urlsplit(url)
    host = address.hostname or ""
    headers = {"Content-Type": "application/json"}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    # Not urllib, which would send this to a proxy if the environment names one.
    connection = http.client.HTTPConnection(_EVERYWHERE.get(host, host), address.port, _TIMEOUT_S)
    with closing(connection):
        connection.request("POST", route, json.dumps(body).encode(), headers)
        reply = connection.getresponse()
        content = json.load(reply)
    if reply.status != 200:
        raise http.client.HTTPException(content["message"])
    return content
