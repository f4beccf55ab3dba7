"""What one request may hold. The library itself limits the cabs and the jobs."""

import asyncio
from collections import defaultdict
from contextlib import AsyncExitStack

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_HEAD_BYTES = 64 << 10
MAX_BODY_BYTES = 32 << 20
MAX_BATCH = 100_000  # Events or trips.
MAX_ID_CHARACTERS = 256
MAX_OBJECT_KEYS = 32  # Far more than any object of a request has, but for Traccar's.
_SPARE_KEYS = 10_000
# More than the largest batch needs. Once parsed, each takes some 100 bytes, however short it was.
_MAX_KEYS, _MAX_ARRAYS_AND_OBJECTS = 1_200_000, 2_000_000

_LARGE_BODY_BYTES, _LARGE_BODIES_AT_ONCE = 1 << 18, 2
_SILENCE_S = 30


class Limited:
    """Measures a body as it arrives, and so refuses one before it has cost much."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        # For each route apart, so that events never wait for a plan.
        self._turns = defaultdict[str, asyncio.Semaphore](
            lambda: asyncio.Semaphore(_LARGE_BODIES_AT_ONCE)
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size_bytes = keys = brackets = 0
        is_whole = False

        async def measured() -> Message:
            nonlocal size_bytes, keys, brackets, is_whole
            if is_whole:
                return await receive()
            _check(int(dict(scope["headers"]).get(b"content-length", 0)))
            try:
                async with asyncio.timeout(_SILENCE_S):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"the body stopped for {_SILENCE_S} s") from None
            part, is_whole = message.get("body", b""), not message.get("more_body")
            was_small = size_bytes <= _LARGE_BODY_BYTES
            size_bytes += len(part)
            keys += part.translate(None, b" \t\r\n\0").count(b'":')
            brackets += part.count(b"[") + part.count(b"{")
            _check(size_bytes, keys, brackets)
            if was_small and size_bytes > _LARGE_BODY_BYTES:
                await held.enter_async_context(self._turns[scope["path"]])
            return message

        async with AsyncExitStack() as held:
            await self._app(scope, measured, send)


def _check(size_bytes: int, keys: int = 0, brackets: int = 0) -> None:
    if size_bytes > MAX_BODY_BYTES:
        raise HTTPException(413, f"a body may be at most {MAX_BODY_BYTES >> 20} MB")
    if keys > MAX_OBJECT_KEYS * brackets + _SPARE_KEYS:
        raise HTTPException(422, f"most of the body's first {keys:,} keys are unknown")
    if keys > _MAX_KEYS:
        raise HTTPException(413, f"a body may hold at most {_MAX_KEYS:,} keys")
    if brackets > _MAX_ARRAYS_AND_OBJECTS:
        most = f"{_MAX_ARRAYS_AND_OBJECTS:,} arrays and objects"
        raise HTTPException(413, f"a body may hold at most {most}")
