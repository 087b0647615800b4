"""Notices that a caller no longer wants an answer: it has said so, or has hung up."""

import asyncio

import msgspec
from starlette.types import Receive

from gateway.identity.principals import Principal
from gateway.policy.values import Json

# Most requests are answered sooner, and are spared the task that listens for a hang-up.
_LISTEN_AFTER_SECONDS = 0.1

_Open = dict[tuple[str, Json], list[asyncio.Future[None]]]


class Cancellations:
    """This process's open requests. Each is known by its key and its id, so no other key can name it."""

    def __init__(self) -> None:
        self._open: _Open = {}

    def watching(
        self, principal: Principal, request_id: Json, receive: Receive, cancelled: asyncio.Future[None]
    ) -> "_Watch":
        return _Watch(self._open, (principal.digest, request_id), receive, cancelled)

    def cancel(self, principal: Principal, request_id: int | str) -> bool:
        """Whether this process has such a request. If clients that share a key use one id, neither's is cancelled."""
        named = self._open.get((principal.digest, request_id), [])
        if len(named) == 1:
            _signal(named[0])
        return bool(named)


class _Watch(msgspec.Struct):
    requests: _Open
    key: tuple[str, Json]
    receive: Receive
    cancelled: asyncio.Future[None]
    _listening: asyncio.TimerHandle | asyncio.Task[None] | None = None

    def __enter__(self) -> None:
        self.requests.setdefault(self.key, []).append(self.cancelled)
        self._listening = self.cancelled.get_loop().call_later(_LISTEN_AFTER_SECONDS, self._listen)

    def __exit__(self, *_: object) -> None:
        if self._listening:
            self._listening.cancel()
        (named := self.requests[self.key]).remove(self.cancelled)
        if not named:
            del self.requests[self.key]

    def _listen(self) -> None:
        self._listening = asyncio.create_task(_await_hang_up(self.receive, self.cancelled))


async def _await_hang_up(receive: Receive, cancelled: asyncio.Future[None]) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    _signal(cancelled)


def _signal(cancelled: asyncio.Future[None]) -> None:
    if not cancelled.done():
        cancelled.set_result(None)
