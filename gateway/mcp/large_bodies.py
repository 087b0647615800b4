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

    All agents together may have `AGENTS_AT_ONCE` times that parsed. A body counts for them only once it has arrived, or
    a few slow senders could keep everyone else's out.

    It is given back as the reply begins, so a call that is held for an approval keeps no other out.
    """

    __slots__ = ("_send", "_taken")

    def __init__(self, send: Send) -> None:
        self._send = send
        self._taken: list[tuple[_Room, int]] = []

    async def take(self, size: int) -> None:
        """To read a body. Raises TimeoutError. Meanwhile the rest of the body stays with its sender."""
        if not self._taken:
            await self._take(working_for.get(), size, 1)

    async def take_to_parse(self, size: int) -> None:
        """Raises TimeoutError."""
        await self._take(None, size, AGENTS_AT_ONCE)

    async def _take(self, whose: str | None, size: int, shares: int) -> None:
        room = _rooms.setdefault((asyncio.get_running_loop(), whose), _Room())
        async with asyncio.timeout(settings.GOVSITE_DECISION_SECONDS):
            await room.take(size, shares * settings.GOVSITE_MAX_REQUEST_BYTES)
        self._taken.append((room, size))

    def send(self, message: Message) -> Awaitable[None]:
        self._give_back()
        return self._send(message)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._give_back()

    def _give_back(self) -> None:
        while self._taken:
            room, size = self._taken.pop()
            room.used -= size
            room.freed.set()
