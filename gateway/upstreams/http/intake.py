"""An agent's large replies are read only as fast as its calls end. Meanwhile the rest of each stays with its server."""

import asyncio
from contextlib import nullcontext
from typing import Any
from weakref import WeakValueDictionary

from gateway.costs.aside import working_for
from gateway.upstreams.transport import current_transmission


class _Intake:
    """One agent's calls share a limit. One call at a time may go past it, or they could all wait for each other."""

    def __init__(self) -> None:
        self._sizes: dict[asyncio.Task[Any], int] = {}
        self._past_limit: asyncio.Task[Any] | None = None
        self.freed = asyncio.Event()

    def admits(self, call: asyncio.Task[Any], size: int, limit: int) -> bool:
        if call not in self._sizes:
            self._sizes[call] = 0
            call.add_done_callback(self._leave)
        if call is self._past_limit or size <= self._sizes[call]:
            return True
        if sum(self._sizes.values()) - self._sizes[call] + size <= limit:
            self._sizes[call] = size
        elif self._past_limit is None:
            self._past_limit, self._sizes[call] = call, 0
        else:
            return False
        return True

    def _leave(self, call: asyncio.Task[Any]) -> None:
        del self._sizes[call]
        if call is self._past_limit:
            self._past_limit = None
        self.freed.set()


_intakes: WeakValueDictionary[tuple[object, str], _Intake] = WeakValueDictionary()


async def make_room(size: int, limit: int) -> None:
    """For a message that has grown to `size`. It counts until this task ends. The wait is not the server's time."""
    if not ((agent := working_for.get()) and (call := asyncio.current_task())):
        return
    intake, transmission = _intakes.setdefault((call.get_loop(), agent), _Intake()), current_transmission.get()
    while not intake.admits(call, size, limit):
        intake.freed.clear()
        with transmission.clock.stopped() if transmission and transmission.clock else nullcontext():
            await intake.freed.wait()
