"""The socket that tells open pages that something has changed. It never says what: a page asks for itself again."""

import asyncio
from contextlib import suppress
from importlib import import_module
from typing import Any

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.http import HttpRequest
from django.urls import path

from gateway.audit.log import Kind
from gateway.audit.tail import Event, Tail
from gateway.web.roles import Viewer, viewer_of
from gateway.web.sessions import Standing, standing_of

# However busy the log is, a page gets no more than one signal in this time.
PAUSE_SECONDS = 0.5
# How long a silent socket can outlive its session.
RECHECK_SECONDS = 30
SIGNED_OUT = 4401


def topics_of(event: Event) -> set[str]:
    topics = {"log"}
    if event.kind in (Kind.POLICY, Kind.RUN) or event.approval or event.action:
        topics.add("approvals")
    if event.kind in (Kind.POLICY, Kind.SERVER):
        topics.add("registry")
    return topics


def topics_for(viewer: Viewer) -> set[str]:
    return {"approvals", "registry", "log"} if viewer.oversees else {"approvals"}


class Changes(AsyncJsonWebsocketConsumer):
    """Sends `{"changed": [topic, ...]}`. The first signal names every topic, so that a page catches up."""

    _signalling: asyncio.Task[None] | None = None

    async def __call__(self, *args: Any, **kwargs: Any) -> None:
        try:
            await super().__call__(*args, **kwargs)
        finally:
            if self._signalling:
                self._signalling.cancel()

    async def connect(self) -> None:
        if not (allowed := await self._allowed_topics()):
            await self.close()
            return
        await self.accept()
        self._signalling = asyncio.create_task(self._signal(allowed))

    async def receive(self, *args: Any, **kwargs: Any) -> None:
        """A page has nothing to say here."""

    async def _signal(self, allowed: set[str]) -> None:
        scope: Any = self.scope
        tail: Tail = scope["state"]["gateway"].tail
        changed, woken = set(allowed), asyncio.Event()

        def note(events: list[Event]) -> None:
            changed.update(*map(topics_of, events))
            if changed & allowed:
                woken.set()

        code = 1011
        try:
            with tail.listening(note):
                while allowed:
                    topics = sorted(changed & allowed)
                    changed.clear()
                    woken.clear()
                    if topics:
                        await self.send_json({"changed": topics})
                    await asyncio.sleep(PAUSE_SECONDS)
                    with suppress(TimeoutError):
                        await asyncio.wait_for(woken.wait(), RECHECK_SECONDS)
                    allowed = await self._allowed_topics()
            code = SIGNED_OUT
        except Exception:
            # A socket that stayed open and silent would leave its page looking live.
            await self.close(code)
            raise
        await self.close(code)

    @database_sync_to_async
    def _allowed_topics(self) -> set[str]:
        # The scope's own session and user are as they were at the handshake, so both are loaded afresh.
        request = HttpRequest()
        request.session = import_module(settings.SESSION_ENGINE).SessionStore(self.scope["session"].session_key)
        user = get_user(request)
        if not isinstance(user, User) or standing_of(user, request.session) is not Standing.GOOD:
            return set()
        return topics_for(viewer) if (viewer := viewer_of(user)).has_role else set()


_changes: Any = Changes.as_asgi()

websocket_urlpatterns: list[Any] = [path("ws/changes/", _changes)]
