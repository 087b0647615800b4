"""The ASGI application: `/mcp`, `/api`, the dashboard and its WebSocket. Its server must send lifespan events."""

import os
import re
from collections.abc import Awaitable
from typing import Any

from django.core.asgi import get_asgi_application
from starlette.types import ASGIApp, Receive, Scope, Send

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "govsite.settings")
pages: Any = get_asgi_application()

# These import models, which Django allows only once it is set up.
from channels.auth import AuthMiddlewareStack  # noqa: E402
from channels.routing import ProtocolTypeRouter, URLRouter  # noqa: E402

from gateway.mcp.hooks import hooks_api  # noqa: E402
from gateway.mcp.launchers import launcher_api  # noqa: E402
from gateway.telemetry.access import PAGES, observed  # noqa: E402
from gateway.web.live_updates import websocket_urlpatterns  # noqa: E402
from govsite import lifespan, probes  # noqa: E402
from govsite.hosts import known_host_only, same_origin_only  # noqa: E402

_http: dict[str, ASGIApp] = {
    r"mcp/?": observed("/mcp", known_host_only(same_origin_only(lifespan.mcp))),
    r"api/runs(?:/.*)?": observed("/api/runs", known_host_only(same_origin_only(launcher_api))),
    r"api/hooks(?:/.*)?": observed("/api/hooks", known_host_only(same_origin_only(hooks_api))),
    # Load balancers probe by address, and the answer tells a stranger nothing.
    r"healthz/?": lifespan.health,
    r"livez/?": probes.live,
    r"readyz/?": probes.ready,
    # Prometheus scrapes by address too. A page that rebinds a name to this one has no token.
    r"metrics/?": observed("/metrics", probes.metrics),
}
_pages = observed(PAGES, known_host_only(pages))
_routes = [(re.compile(pattern), target) for pattern, target in _http.items()]
_sockets: Any = AuthMiddlewareStack(URLRouter(websocket_urlpatterns))


def _route(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
    path = scope["path"].removeprefix(scope.get("root_path", "")).lstrip("/")
    for pattern, target in _routes:
        if pattern.fullmatch(path):
            return target(scope, receive, send)
    return _pages(scope, receive, send)


application = ProtocolTypeRouter(
    {
        "lifespan": lifespan.lifespan,
        "http": _route,
        "websocket": known_host_only(same_origin_only(_sockets)),
    }
)
