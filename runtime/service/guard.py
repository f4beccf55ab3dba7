"""Who may ask: every request passes here before a route sees it."""

import hmac
import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .replies import problem

# These carry no fleet data. Anything else needs the token, routes yet to be written included.
OPEN_PATHS = frozenset({"/", "/healthz", "/openapi.json"})
_OPEN_FOLDER = "/map/"

_PROXY_HEADERS = frozenset(
    b"forwarded via x-forwarded-for x-forwarded-host x-forwarded-proto x-real-ip".split()
)
_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-frame-options", b"DENY"),
]
_PRIVATE_HEADERS = [*_HEADERS, (b"cache-control", b"no-store")]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token.encode() if token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_open = scope["path"] in OPEN_PATHS or scope["path"].startswith(_OPEN_FOLDER)

        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = message["headers"] + (
                    _HEADERS if is_open else _PRIVATE_HEADERS
                )
            await send(message)

        if refusal := self._refusal(scope, is_open):
            challenge = {"www-authenticate": "Bearer"} if refusal[0] == 401 else None
            return await problem(*refusal, challenge)(scope, receive, send_marked)
        return await self._app(scope, receive, send_marked)

    def _refusal(self, scope: Scope, is_open: bool) -> tuple[int, str] | None:
        headers: dict[bytes, bytes] = dict(scope["headers"])
        # A foreign page can point its own name at 127.0.0.1, and so pass for our origin.
        if not self._token and not _names_loopback(headers.get(b"host", b"localhost")):
            return 403, "without DROPOFF_TOKEN, the service answers only to a loopback name"
        if not self._token and not _PROXY_HEADERS.isdisjoint(headers):
            return 403, "set DROPOFF_TOKEN to serve through a proxy: this serves live positions"
        is_followed_link = scope["path"] == "/" and headers.get(b"sec-fetch-mode") == b"navigate"
        if _is_cross_origin(headers) and not is_followed_link:
            return 403, "web pages from other origins may not use this service"
        if self._token and not is_open:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if not (
                hmac.compare_digest(token.strip(), self._token) and scheme.lower() == b"bearer"
            ):
                return 401, "send the token as 'Authorization: Bearer TOKEN'"
        # No browser sends this type across origins without asking first, and we never agree.
        media_type = headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
        if scope["method"] == "POST" and media_type != b"application/json":
            return 415, "send JSON, with 'Content-Type: application/json'"
        if headers.get(b"content-encoding", b"identity") != b"identity":
            return 415, "send the body uncompressed"
        return None


@lru_cache(maxsize=16)
def _names_loopback(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit("//" + host.decode()).hostname or "")
    except ValueError:
        return False


def _is_cross_origin(headers: dict[bytes, bytes]) -> bool:
    """Browsers set both headers themselves; old ones, and plain HTTP, give only the second."""
    if site := headers.get(b"sec-fetch-site"):
        return site not in (b"same-origin", b"none")
    origin = headers.get(b"origin")
    return origin is not None and origin.partition(b"://")[2] != headers.get(b"host")
