"""HTTP requests as events, and the log's line for each."""

import logging
from collections.abc import Callable
from functools import partial

from django.conf import settings
from django.contrib.admindocs.views import simplify_regex
from django.urls import Resolver404, resolve
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gateway.telemetry.events import Event, HttpRequest, Observation, observers

logger = logging.getLogger(__name__)

PAGES = "pages"
# nginx's status for a client that hung up before it was answered.
_UNANSWERED = 499


def observed(entrance: str, application: ASGIApp) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if not observers:
            return await application(scope, receive, send)
        client = scope["client"][0] if scope.get("client") else ""
        event = HttpRequest(
            entrance=entrance, method=scope["method"], path=scope["path"], client=client, status=_UNANSWERED
        )

        async def send_and_note(message: Message) -> None:
            if message["type"] == "http.response.start":
                event.status = message["status"]
            await send(message)

        with Observation(event):
            try:
                return await application(scope, receive, send_and_note)
            except Exception:
                event.status = 500
                raise

    return serve


def access_lines(event: Event) -> Callable[[float], None] | None:
    return partial(_log, event) if isinstance(event, HttpRequest) else None


def _log(request: HttpRequest, seconds: float) -> None:
    fields = {"method": request.method, "route": _route_of(request), "status": request.status}
    logger.info("request", extra={"fields": fields | {"seconds": round(seconds, 4), "client": request.client}})


def _route_of(request: HttpRequest) -> str | None:
    """The pattern and not the address, since a query holds OAuth codes and a path can hold a misplaced key."""
    if request.entrance != PAGES:
        return request.entrance
    if request.path.startswith(settings.STATIC_URL):
        return str(settings.STATIC_URL)
    try:
        return simplify_regex(resolve(request.path).route)
    except Resolver404:
        return None
