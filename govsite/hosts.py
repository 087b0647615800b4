"""Host and Origin checks. Without them any web page could reach a gateway on loopback, by DNS rebinding."""

from functools import lru_cache

from django.conf import settings
from django.http.request import split_domain_port, validate_host
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

_REMEDY = "If this is the gateway's address, set GOVSITE_PUBLIC_URL to it, as in https://govsite.example.com.\n"


def known_host_only(application: ASGIApp) -> ASGIApp:
    async def check(scope: Scope, receive: Receive, send: Send) -> None:
        if _is_known(_first(b"host", scope) or "", *settings.ALLOWED_HOSTS):
            await application(scope, receive, send)
        else:
            await _refuse(421, "The Host header names another site.", scope, receive, send)

    return check


@lru_cache(maxsize=64)
def _is_known(host: str, *allowed: str) -> bool:
    domain, _ = split_domain_port(host)
    return bool(domain) and validate_host(domain, allowed)


def same_origin_only(application: ASGIApp) -> ASGIApp:
    """An MCP client need send no Origin. The WebSocket rests on a cookie, so it always needs one."""

    async def check(scope: Scope, receive: Receive, send: Send) -> None:
        origin = _first(b"origin", scope)
        allowed = scope["type"] == "http" if origin is None else _is_own(origin, scope)
        if allowed:
            await application(scope, receive, send)
        else:
            await _refuse(403, "The Origin header names another site.", scope, receive, send)

    return check


def _first(header: bytes, scope: Scope) -> str | None:
    value: bytes | None = dict(reversed(scope["headers"])).get(header)
    return None if value is None else value.decode("latin-1")


def _is_own(origin: str, scope: Scope) -> bool:
    scheme = "https" if scope["scheme"] in ("https", "wss") else "http"
    return origin in {f"{scheme}://{_first(b'host', scope)}", settings.GOVSITE_PUBLIC_URL} - {""}


async def _refuse(status: int, why: str, scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close"})
    else:
        await PlainTextResponse(f"{why} {_REMEDY}", status)(scope, receive, send)
