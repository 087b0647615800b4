"""Progress, passed on in order and ahead of the result. Each notice arrives in a task of its own."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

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
