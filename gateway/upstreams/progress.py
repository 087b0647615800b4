"""Progress keeps a call alive, and is passed on in order and ahead of the result. Each notice has its own task."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

Progress = Callable[[float, float | None, str | None], Awaitable[None]]

# A caller that has stopped reading must not hold up the outcome.
CATCH_UP_SECONDS = 1.0


class Relay:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._turn = asyncio.Lock()

    async def __call__(self, progress: float, total: float | None, message: str | None) -> None:
        async with self._turn:
            await self._progress(progress, total, message)

    async def catch_up(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(CATCH_UP_SECONDS), self._turn:
                pass


class Clock:
    """A request's time. Each notice of progress gives it `timeout` again, up to `max_timeout` in all."""

    __slots__ = ("_latest", "_relay", "_timeout", "deadline")

    def __init__(self, timeout: float, max_timeout: float, relay: Relay | None) -> None:
        now = asyncio.get_running_loop().time()
        self.deadline = asyncio.timeout_at(now + timeout)
        self._timeout = timeout
        self._latest = now + max(timeout, max_timeout)
        self._relay = relay

    async def on_progress(self, progress: float, total: float | None, message: str | None) -> None:
        # Since the notice arrived, the request may have ended, or the clock been stopped.
        with suppress(RuntimeError):
            if self.deadline.when() is not None:
                self.deadline.reschedule(min(asyncio.get_running_loop().time() + self._timeout, self._latest))
        if self._relay:
            await self._relay(progress, total, message)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        loop, due = asyncio.get_running_loop(), self.deadline.when() or self._latest
        since = loop.time()
        self.deadline.reschedule(None)
        try:
            yield
        finally:
            self._latest += (waited := loop.time() - since)
            self.deadline.reschedule(due + waited)

    @property
    def used_up(self) -> bool:
        return self.deadline.expired() and self.deadline.when() == self._latest
