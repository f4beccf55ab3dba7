"""From a request's bytes to the typed body and the query that its route names."""

import asyncio
import inspect
import json
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError

from .requests import describe

_SMALL_BODY_BYTES = 1 << 18
_Handler = Callable[[Request], Coroutine[Any, Any, Response]]


class JsonRoute(APIRoute):
    def get_route_handler(self) -> _Handler:
        """Refuses a query key that the route would ignore: a lost `now` gives a wrong answer."""
        answer, keys = self._reader(), {field.alias for field in self.dependant.query_params}

        async def checked(request: Request) -> Response:
            if request.scope["query_string"] and (stray := request.query_params.keys() - keys):
                raise HTTPException(422, f"{min(stray):.40}: there is no such key in this query")
            return await answer(request)

        return checked

    def _reader(self) -> _Handler:
        """Reads the body for an endpoint that takes `body` and `request`.

        FastAPI's general way costs more than a whole event does, and reads even the largest body
        on the event loop, where nothing else is answered meanwhile.
        """
        if not (kind := self.endpoint.__annotations__.get("body")):
            return super().get_route_handler()
        endpoint: Callable[..., Any] = self.endpoint
        adapter = TypeAdapter(kind)

        async def on_loop(request: Request) -> Any:
            if len(data := await request.body()) <= _SMALL_BODY_BYTES:
                return await endpoint(_read(adapter, data), request)
            return await endpoint(await asyncio.to_thread(_read, adapter, data), request)

        async def on_thread(request: Request) -> Any:
            data = await request.body()
            return await run_in_threadpool(lambda: endpoint(_read(adapter, data), request))

        return on_loop if inspect.iscoroutinefunction(endpoint) else on_thread


def _read(adapter: TypeAdapter[Any], data: bytes) -> Any:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"the body is not JSON: {error}") from None
    if not isinstance(document, dict):
        raise HTTPException(422, "the body must be a JSON object")
    try:
        return adapter.validate_python(document)
    except ValidationError as error:
        raise HTTPException(422, describe(error.errors(include_url=False))) from None
