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
# With more events than this between two signals, nobody asks whom each concerns.
MOST_EXAMINED = 500


def topics_of(event: Event) -> set[str]:
    topics = {"log"}
    if event.kind in (Kind.POLICY, Kind.RUN) or event.approval or event.action:
        topics.add("approvals")
    if event.kind in (Kind.POLICY, Kind.SERVER):
        topics.add("registry")
    return topics


def topics_for(viewer: Viewer) -> set[str]:
    return {"approvals", "registry", "log"} if viewer.oversees else {"approvals"}


def concerns(viewer: Viewer, events: list[Event]) -> bool:
    """Even a bare signal would tell them when somebody else makes a request."""
    if viewer.oversees or len(events) > MOST_EXAMINED:
        return True
    if viewer.approves_others and any(event.kind == Kind.POLICY for event in events):
        return True
    named = {event.approval for event in events}
    return (
        viewer.approvals().filter(id__in=named).exists()
        or viewer.actions().filter(id__in={event.action for event in events}).exists()
        or viewer.runs().filter(id__in={event.run for event in events if event.kind == Kind.RUN}).exists()
        or viewer.allowances().filter(id__in=named).exists()
    )


class Changes(AsyncJsonWebsocketConsumer):
    """Sends `{"changed": [topic, ...]}`. The first signal names every topic, so that a page catches up."""

    _signalling: asyncio.Task[None] | None = None
    _access = ""

    async def __call__(self, *args: Any, **kwargs: Any) -> None:
        try:
            await super().__call__(*args, **kwargs)
        finally:
            if self._signalling:
                self._signalling.cancel()

    async def connect(self) -> None:
        allowed, _ = await self._allowed_topics([])
        if not allowed:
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

        noted: list[Event] = []

        def note(events: list[Event]) -> None:
            noted.extend(event for event in events if topics_of(event) & allowed)
            if noted:
                woken.set()

        code = 1011
        try:
            with tail.listening(note):
                while allowed:
                    if topics := sorted(changed & allowed):
                        await self.send_json({"changed": topics})
                    await asyncio.sleep(PAUSE_SECONDS)
                    with suppress(TimeoutError):
                        await asyncio.wait_for(woken.wait(), RECHECK_SECONDS)
                    events = noted.copy()
                    noted.clear()
                    woken.clear()
                    allowed, changed = await self._allowed_topics(events)
            code = SIGNED_OUT
        except Exception:
            # A socket that stayed open and silent would leave its page looking live.
            await self.close(code)
            raise
        await self.close(code)

    @database_sync_to_async
    def _allowed_topics(self, events: list[Event]) -> tuple[set[str], set[str]]:
        """With those that these events change for them."""
        # The scope's own session and user are as they were at the handshake, so both are loaded afresh.
        request = HttpRequest()
        request.session = import_module(settings.SESSION_ENGINE).SessionStore(self.scope["session"].session_key)
        user = get_user(request)
        if not isinstance(user, User) or standing_of(user, request.session) is not Standing.GOOD:
            return set(), set()
        if not (viewer := viewer_of(user)).has_role:
            return set(), set()
        # What they have just lost no longer concerns them, but is still on their screen.
        before, self._access = self._access, viewer.access
        if before != viewer.access:
            return topics_for(viewer), topics_for(viewer)
        return topics_for(viewer), set().union(*map(topics_of, events)) if concerns(viewer, events) else set()


_changes: Any = Changes.as_asgi()

websocket_urlpatterns: list[Any] = [path("ws/changes/", _changes)]
