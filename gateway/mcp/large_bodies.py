"""Large requests take turns: an agent's own, and then everyone's. Parsed, one can take thirty times its size."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass, field
from types import TracebackType
from typing import Self
from weakref import WeakValueDictionary

from django.conf import settings
from starlette.types import Message, Send

from gateway.costs.aside import AGENTS_AT_ONCE, working_for

LARGE_BYTES = 64 * 1024


@dataclass
class _Room:
    used: int = 0
    queue: asyncio.Lock = field(default_factory=asyncio.Lock)
    freed: asyncio.Event = field(default_factory=asyncio.Event)

    async def take(self, size: int, limit: int) -> None:
        async with self.queue:
            while self.used + size > limit:
                self.freed.clear()
                await self.freed.wait()
            self.used += size


# By agent. Everyone's is under None.
_rooms: WeakValueDictionary[tuple[object, str | None], _Room] = WeakValueDictionary()


class Share:
    """One request's part of the `GOVSITE_MAX_REQUEST_BYTES` that its agent may have under way.

    All agents together may have `AGENTS_AT_ONCE` times that, so memory does not grow with their number.

    It is given back as the reply begins, so a call that is held for an approval keeps no other out.
    """

    __slots__ = ("_send", "_size", "_taken")

    def __init__(self, send: Send) -> None:
        self._send = send
        self._taken: tuple[_Room, ...] = ()
        self._size = 0

    async def take(self, size: int) -> None:
        """Raises TimeoutError. Meanwhile the rest of the body stays with its sender."""
        if self._size:
            return
        self._size = size
        async with asyncio.timeout(settings.GOVSITE_DECISION_SECONDS):
            for whose, shares in ((working_for.get(), 1), (None, AGENTS_AT_ONCE)):
                room = _rooms.setdefault((asyncio.get_running_loop(), whose), _Room())
                await room.take(size, shares * settings.GOVSITE_MAX_REQUEST_BYTES)
                self._taken += (room,)

    def send(self, message: Message) -> Awaitable[None]:
        self._give_back()
        return self._send(message)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._give_back()

    def _give_back(self) -> None:
        if self._taken:
            for room in self._taken:
                room.used -= self._size
                room.freed.set()
            self._taken = ()
