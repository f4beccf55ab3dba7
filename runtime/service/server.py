"""The process: its socket, its connections, its signals and its log."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, cast

import anyio.to_thread
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from ..core.errors import InputError
from .guard import is_loopback
from .limits import MAX_HEAD_BYTES

_QUERIES_AT_ONCE = 4  # Each holds a forecast of the whole fleet.
_GRACE_S = 10
_KEEP_ALIVE_S = 75  # Longer than clients' and proxies' own, so that they are the ones to hang up.
_OPEN_FILES = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else 1024
_MAX_CONNECTIONS = min(_OPEN_FILES, 1024) * 3 // 4
_SWITCH_S = 0.001  # A commit waits for the GIL a dozen times, and Python's default is 0.005.

log = logging.getLogger(__name__)


def listen(host: str, port: int, *, has_token: bool) -> socket.socket:
    host = host.strip("[]")
    if not (has_token or is_loopback(host)):
        raise InputError(f"set DROPOFF_TOKEN to listen on {host!r}: this serves live positions")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        address = "127.0.0.1" if host.lower() == "localhost" else host
        listener = socket.create_server((address, port), family=family)
    except (OSError, TypeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(f"cannot listen on {host} port {port}: {reason}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Connection(H11Protocol):
    """When there are too many, the one that has been quiet the longest makes way.

    uvicorn keeps a silent connection for ever, and its own limit turns the newcomer away. This
    builds on h11 because httptools bounds no header, and loses the body of an offer of HTTP/2.
    """

    heard_s = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.heard_s = time.monotonic()
        self.timeout_keep_alive_task = self.loop.call_later(_KEEP_ALIVE_S, transport.close)
        if len(self.connections) > _MAX_CONNECTIONS:
            others = cast(set[_Connection], self.connections)
            quietest = min(others, key=lambda one: (one.awaits_answer, one.heard_s))
            others.discard(quietest)
            quietest.transport.abort()

    def data_received(self, data: bytes) -> None:
        self.heard_s = time.monotonic()
        super().data_received(data)

    @property
    def awaits_answer(self) -> bool:
        if not self.cycle or self.flow.write_paused:
            return False
        return not (self.cycle.more_body or self.cycle.response_started)


def serve(
    app: ASGIApp, listener: socket.socket, hangups: SimpleQueue[int], reload: Callable[[], None]
) -> None:
    """Until SIGTERM or SIGINT, and then until the requests under way are answered."""
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        http=_Connection,
        h11_max_incomplete_event_size=MAX_HEAD_BYTES,
        ws="none",
        log_config=None,
        log_level="error",  # It warns of every request from Java, and of every stranger's junk.
        access_log=False,  # A query can name a cab.
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_S,
        timeout_graceful_shutdown=_GRACE_S,
    )
    server = uvicorn.Server(config)
    # uvicorn raises the signal again once it has stopped, which would skip the last snapshot.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    sys.setswitchinterval(_SWITCH_S)
    gc.freeze()  # Or each full collection would hold every thread up, to look at the libraries.

    def reload_at_each_hangup() -> None:
        while hangups.get():
            reload()

    async def run() -> None:
        anyio.to_thread.current_default_thread_limiter().total_tokens = _QUERIES_AT_ONCE
        log.info("listening on %s", url_of(listener))
        await server.serve([listener])

    reloader = threading.Thread(target=reload_at_each_hangup, name="reload")
    reloader.start()
    try:
        with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
            runner.run(run())
    finally:
        hangups.put(0)
        reloader.join()


def start_log() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Discreet("%(levelname)s %(message)s"))
    logging.basicConfig(level=logging.INFO, handlers=[handler])


class _Discreet(logging.Formatter):
    """Says where an exception arose and its kind, but not its text, which can quote a request."""

    def formatException(self, ei: Any) -> str:  # noqa: N802
        return "".join(traceback.format_tb(ei[2])) + str(ei[0].__name__)
