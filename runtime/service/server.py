"""The process: its socket, its signals and its log."""

import asyncio
import logging
import signal
import socket
import traceback
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import anyio.to_thread
import uvicorn
from starlette.types import ASGIApp

from ..core.errors import InputError
from .guard import is_loopback
from .sidecar import Sidecar

_QUERIES_AT_ONCE = 4  # Each holds a forecast of the whole fleet.
_GRACE_S = 10
_KEEP_ALIVE_S = 75  # Longer than clients' and proxies' own, so that they are the ones to hang up.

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


def serve(app: ASGIApp, listener: socket.socket, sidecar: Sidecar) -> None:
    """Until SIGTERM or SIGINT, and then until the requests under way are answered."""
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="warning",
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

    async def run() -> None:
        anyio.to_thread.current_default_thread_limiter().total_tokens = _QUERIES_AT_ONCE
        if hasattr(signal, "SIGHUP"):
            asyncio.get_running_loop().add_signal_handler(
                signal.SIGHUP, reloader.submit, sidecar.reload
            )
        log.info("listening on %s", url_of(listener))
        await server.serve([listener])

    with (
        ThreadPoolExecutor(1) as reloader,
        asyncio.Runner(loop_factory=config.get_loop_factory()) as runner,
    ):
        runner.run(run())


def start_log() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Discreet("%(levelname)s %(message)s"))
    logging.basicConfig(level=logging.INFO, handlers=[handler])


class _Discreet(logging.Formatter):
    """Says where an exception arose and its kind, but not its text, which can quote a request."""

    def formatException(self, ei: Any) -> str:  # noqa: N802
        return "".join(traceback.format_tb(ei[2])) + str(ei[0].__name__)
