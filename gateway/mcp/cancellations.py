"""Notices that a caller no longer wants an answer: it has said so, or has hung up."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.types import Receive

from gateway.identity.principals import Principal
from gateway.policy.values import Json

# Most requests are answered sooner, and are spared the task that listens for a hang-up.
_LISTEN_AFTER_SECONDS = 0.1


class Cancellations:
    """This process's open requests. Each is known by its key and its id, so no other key can name it."""

    def __init__(self) -> None:
        self._open: dict[tuple[str, Json], list[asyncio.Future[None]]] = {}

    @contextmanager
    def watching(
        self, principal: Principal, request_id: Json, receive: Receive, cancelled: asyncio.Future[None]
    ) -> Iterator[None]:
        key = (principal.digest, request_id)
        self._open.setdefault(key, []).append(cancelled)
        started: list[asyncio.TimerHandle | asyncio.Task[None]] = []

        def listen() -> None:
            started.append(asyncio.create_task(_await_hang_up(receive, cancelled)))

        started.append(cancelled.get_loop().call_later(_LISTEN_AFTER_SECONDS, listen))
        try:
            yield
        finally:
            for each in started:
                each.cancel()
            self._open[key].remove(cancelled)
            if not self._open[key]:
                del self._open[key]

    def cancel(self, principal: Principal, request_id: int | str) -> bool:
        """Whether this process has such a request. If clients that share a key use one id, neither's is cancelled."""
        named = self._open.get((principal.digest, request_id), [])
        if len(named) == 1:
            _signal(named[0])
        return bool(named)


async def _await_hang_up(receive: Receive, cancelled: asyncio.Future[None]) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    _signal(cancelled)


def _signal(cancelled: asyncio.Future[None]) -> None:
    if not cancelled.done():
        cancelled.set_result(None)
