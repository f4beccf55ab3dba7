"""The routes, the guard and the metrics as one application, and its OpenAPI description."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp

from ..core.errors import InputError, ModelError
from ..dispatch.jobs import HOLD, SEND, WAIT
from . import routes
from .guard import OPEN_PATHS, Guard
from .journal import StorageError
from .limits import Limited
from .map import MapOptions, map_routes, mount_page
from .metrics import Measured, registry_of
from .replies import Health, Json, Problem, problem
from .requests import describe
from .sidecar import Sidecar

_STATUSES = {InputError: 422, ModelError: 409, ClientDisconnect: 499, StorageError: 503}
_FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "Refused: the same request would fail again."},
    "5XX": {"model": Problem, "description": "Not done: send it again later."},
}


def application(sidecar: Sidecar, token: str | None, map_options: MapOptions) -> ASGIApp:
    app = FastAPI(
        title="Dropoff",
        summary="Where and when each cab will come free, and which to send to which job.",
        version="1",
        docs_url=None,  # Both pages load their scripts from the internet.
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        responses=_FAILURES,
        exception_handlers=dict.fromkeys(
            (*_STATUSES, HTTPException, RequestValidationError, Exception), _explain
        ),
        # An OpenTelemetry agent on the host would otherwise be handed requests.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.sidecar = sidecar
    registry = registry_of(sidecar)

    @app.head("/healthz", include_in_schema=False)
    @app.get("/healthz", response_model=Health)
    async def health() -> Json:
        """Whether events can be taken, and are of the model's city."""
        if sidecar.intake.storage_fault:  # Try again: the senders may have stopped.
            await sidecar.intake.take([])
        return Json({"status": "degraded" if sidecar.warning else "ok", **sidecar.warning})

    app.include_router(routes.router)

    @app.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    app.include_router(map_routes(sidecar, map_options), dependencies=routes.router.dependencies)
    mount_page(app, map_options)
    paths = _complete(app.openapi())
    return Measured(Guard(Limited(app), token), registry, {*paths, *OPEN_PATHS})


def _complete(description: dict[str, Any]) -> list[str]:
    """Add what FastAPI cannot see: the guard's token, and that a step has every key."""
    step = description["components"]["schemas"]["Step"]
    step["required"] = list(step["properties"])
    step["properties"]["action"]["enum"] = [SEND, HOLD, WAIT]
    description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for path, operations in description["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if path in OPEN_PATHS else [{"token": []}]
    return list(description["paths"])


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        if (first := error.errors()[0])["type"] == "json_invalid":
            where = f"{first['ctx']['error']}, at character {first['loc'][1]}"
            return problem(400, f"the body is not JSON: {where}")
        if first["loc"] == ("body",) and first["type"] != "value_error":
            return problem(
                400 if first["type"] == "missing" else 422, "the body must be a JSON object"
            )
        return problem(422, describe(error.errors(), skip=1))
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return problem(status, str(error))
    return problem(500, "the service has a fault: see its log")
