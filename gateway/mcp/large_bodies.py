"""An agent's large requests take turns. Parsed, one can take thirty times its size in memory."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass, field
from types import TracebackType
from typing import Self
from weakref import WeakValueDictionary

from django.conf import settings
from starlette.types import Message, Send

from gateway.costs.aside import working_for

LARGE_BYTES = 64 * 1024


@dataclass
class _Room:
    used: int = 0
    queue: asyncio.Lock = field(default_factory=asyncio.Lock)
    freed: asyncio.Event = field(default_factory=asyncio.Event)


_rooms: WeakValueDictionary[tuple[object, str], _Room] = WeakValueDictionary()


class Share:
    """One request's part of the `GOVSITE_MAX_REQUEST_BYTES` that its agent may have under way.

    It is given back as the reply begins, so a call that is held for an approval keeps no other out.
    """

    __slots__ = ("_room", "_send", "_size")

    def __init__(self, send: Send) -> None:
        self._send = send
        self._room: _Room | None = None
        self._size = 0

    async def take(self, size: int) -> None:
        """Raises TimeoutError. Meanwhile the rest of the body stays with its sender."""
        if self._room:
            return
        self._room = room = _rooms.setdefault((asyncio.get_running_loop(), working_for.get()), _Room())
        async with asyncio.timeout(settings.GOVSITE_DECISION_SECONDS), room.queue:
            while room.used + size > settings.GOVSITE_MAX_REQUEST_BYTES:
                room.freed.clear()
                await room.freed.wait()
            room.used += size
            self._size = size

    def send(self, message: Message) -> Awaitable[None]:
        self._give_back()
        return self._send(message)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._give_back()

    def _give_back(self) -> None:
        if self._room and self._size:
            self._room.used -= self._size
            self._size = 0
            self._room.freed.set()
