"""The dispatcher's page: static files that draw what the routes under /v1 answer."""

import re
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from fastapi import FastAPI, HTTPException
from starlette.responses import FileResponse
from typing_extensions import TypedDict
from xstatic.pkg import leaflet

from ...core.errors import InputError, ModelError
from ...predictor import Predictor, model_of
from ..replies import Json

_PAGE = Path(__file__).parent / "page"
# Stated here, since Windows' registry can call a script plain text.
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {
    path.name: path
    for path in (*_PAGE.iterdir(), *Path(leaflet.BASE_DIR).glob("leaflet.*"))
    if path.suffix in _MEDIA_TYPES
}
_ASK_AGAIN = {"cache-control": "no-cache"}  # Or an upgrade would mix old scripts with new.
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
    """The page's settings, and the model's common destinations, longitude first."""

    tiles: str | None
    tiles_credit: str | None
    demo: bool
    centre: list[float]
    places: list[list[float]]


def mount_map(app: FastAPI, predictor: Predictor, options: MapOptions) -> None:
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

    # Behind the token, as a tile URL can hold a key.
    @app.get("/v1/map", response_model=MapReply)
    def map_settings() -> Json:
        """What the live map draws beneath the fleet."""
        model, places = model_of(predictor), []
        with suppress(ModelError):  # Some recipes have no clusters.
            places = model.clusters.centres.round(5).tolist()
        return Json({**asdict(options), "centre": model.spec.origin, "places": places})
