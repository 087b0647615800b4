from typing import Any

from django.urls import path

from gateway.web.live_updates import Changes

_changes: Any = Changes.as_asgi()

websocket_urlpatterns: list[Any] = [path("ws/changes/", _changes)]
