"""The dispatcher's page: static files that draw what the routes under /v1 answer."""

import re
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from fastapi import APIRouter, FastAPI, HTTPException
from starlette.responses import FileResponse
from typing_extensions import TypedDict
from xstatic.pkg import leaflet

from ...core.clock import required_seconds
from ...core.errors import InputError, ModelError
from ...dispatch.forecast import expected_pickups
from ...dispatch.results import Advice
from ...predictor import model_of
from ..replies import Json
from ..requests import Time
from ..sidecar import Sidecar

_PAGE = Path(__file__).parent / "page"
# Stated here, since Windows' registry can call a script plain text.
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {
    path.name: path
    for path in (*_PAGE.iterdir(), *Path(leaflet.BASE_DIR).glob("leaflet.*"))
    if path.suffix in _MEDIA_TYPES
}
_ASK_AGAIN = {"cache-control": "no-cache"}  # Or an upgrade would mix old scripts with new.
_DEMAND_WITHIN_S = 1800
_TILE_ORIGIN = re.compile(r"https?://(\{s\}\.)?[\w.-]+(:\d+)?(?=/)", re.ASCII)


@dataclass(frozen=True)
class MapOptions:
    tiles: str | None = None
    tiles_credit: str | None = None
    demo: bool = False

    def __post_init__(self) -> None:
        self.tile_origin()

    def tile_origin(self) -> str:
        """Where the page may load tiles from, as a content security policy writes it."""
        if self.tiles is None:
            return ""
        origin = _TILE_ORIGIN.match(self.tiles)
        if not origin or {*re.findall(r"\{(.*?)\}", self.tiles)} - {"s", "r"} != {"x", "y", "z"}:
            raise InputError("--tiles must be like https://tiles.example.org/{z}/{x}/{y}.png")
        return origin[0].replace("{s}", "*")


class MapReply(TypedDict):
    """The page's settings, the model's common destinations and the stands, longitude first."""

    tiles: str | None
    tiles_credit: str | None
    demo: bool
    centre: list[float]
    places: list[list[float]]
    stands: dict[str, list[float]]


class OutlookReply(TypedDict):
    """`demand` has rows of longitude, latitude and the pickups expected there in `within_s`."""

    within_s: float
    demand: list[list[float]]
    advice: list[Advice]


def mount_page(app: FastAPI, options: MapOptions) -> None:
    policy = (
        f"default-src 'self'; img-src 'self' data: {options.tile_origin()}; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        headers = {"content-security-policy": policy, **_ASK_AGAIN}
        return FileResponse(_PAGE / "index.html", media_type="text/html", headers=headers)

    @app.get("/map/{name}", include_in_schema=False)
    def page_file(name: str) -> FileResponse:
        if not (path := _FILES.get(name)):
            raise HTTPException(404, "the page has no such file")
        return FileResponse(path, media_type=_MEDIA_TYPES[path.suffix], headers=_ASK_AGAIN)


def map_routes(sidecar: Sidecar, options: MapOptions) -> APIRouter:
    router = APIRouter(prefix="/v1/map")

    # Behind the token, as a tile URL can hold a key.
    @router.get("", response_model=MapReply)
    def map_settings() -> Json:
        """What the live map draws beneath the fleet."""
        model, places = model_of(sidecar.predictor), []
        with suppress(ModelError):  # Some recipes have no clusters.
            places = model.clusters.centres.round(5).tolist()
        ground = {"centre": model.spec.origin, "places": places, "stands": sidecar.stands or {}}
        return Json(asdict(options) | ground)

    @router.get("/outlook", response_model=OutlookReply)
    def map_outlook(now: Time | None = None) -> Json:
        """The live map's demand and advice. Both are empty if the model has learnt no demand."""
        now_s = time.time() if now is None else required_seconds(now)
        demand, advice = [], []
        with suppress(ModelError):
            forecast = sidecar.intake.fleet.forecast(now=now_s)
            demand = expected_pickups(forecast, _DEMAND_WITHIN_S).round(5).tolist()
            # By the model's times: an open map must not overload the router that plans need.
            advice = forecast.advise(stands=sidecar.stands, previous=sidecar.latest_advice)
        return Json({"within_s": _DEMAND_WITHIN_S, "demand": demand, "advice": advice})

    return router
