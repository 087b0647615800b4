"""The ASGI application: `/mcp`, `/api`, the dashboard and its WebSocket. Its server must send lifespan events."""

import os
from typing import Any

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "govsite.settings")
pages: Any = get_asgi_application()

# These import models, which Django allows only once it is set up.
from channels.auth import AuthMiddlewareStack  # noqa: E402
from channels.routing import ProtocolTypeRouter, URLRouter  # noqa: E402
from django.urls import re_path  # noqa: E402

from gateway.mcp.hooks import hooks_api  # noqa: E402
from gateway.mcp.launchers import launcher_api  # noqa: E402
from gateway.telemetry.access import PAGES, observed  # noqa: E402
from gateway.web.live_updates import websocket_urlpatterns  # noqa: E402
from govsite import lifespan, probes  # noqa: E402
from govsite.hosts import known_host_only, same_origin_only  # noqa: E402

_http: dict[str, Any] = {
    r"^mcp/?$": observed("/mcp", known_host_only(same_origin_only(lifespan.mcp))),
    r"^api/runs(?:/.*)?$": observed("/api/runs", known_host_only(same_origin_only(launcher_api))),
    r"^api/hooks(?:/.*)?$": observed("/api/hooks", known_host_only(same_origin_only(hooks_api))),
    # Load balancers probe by address, and the answer tells a stranger nothing.
    r"^healthz/?$": lifespan.health,
    r"^livez/?$": probes.live,
    r"^readyz/?$": probes.ready,
    # Prometheus scrapes by address too. A page that rebinds a name to this one has no token.
    r"^metrics/?$": observed("/metrics", probes.metrics),
    r"": observed(PAGES, known_host_only(pages)),
}
_sockets: Any = AuthMiddlewareStack(URLRouter(websocket_urlpatterns))

application = ProtocolTypeRouter(
    {
        "lifespan": lifespan.lifespan,
        "http": URLRouter([re_path(pattern, target) for pattern, target in _http.items()]),
        "websocket": known_host_only(same_origin_only(_sockets)),
    }
)
