"""Where a server's own messages go, on whichever stream they come: progress to its caller, and the rest to the SDK."""

import asyncio
from contextlib import suppress

import anyio
from anyio.streams.memory import MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCNotification, JSONRPCRequest, ProgressNotificationParams, RequestId

from gateway.upstreams.progress import Progress


class Inbox:
    def __init__(self, to_sdk: MemoryObjectSendStream[SessionMessage]) -> None:
        self._to_sdk = to_sdk
        self._progress: dict[str, Progress] = {}
        self._relaying: set[asyncio.Task[None]] = set()

    def relay_to(self, progress: Progress, token: RequestId) -> None:
        self._progress[str(token)] = progress

    def forget(self, token: RequestId) -> None:
        self._progress.pop(str(token), None)

    async def put(self, message: JSONRPCRequest | JSONRPCNotification) -> None:
        if isinstance(message, JSONRPCNotification) and message.method == "notifications/progress":
            self._relay(message)
        else:
            with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                await self._to_sdk.send(SessionMessage(message))
        # Its receiver gets a turn, so that a reply cannot overtake progress, or the notice of a changed tool.
        await asyncio.sleep(0)

    def close(self) -> None:
        self._to_sdk.close()
        for task in self._relaying:
            task.cancel()

    def _relay(self, message: JSONRPCNotification) -> None:
        """In a task of its own, since a caller that has stopped reading must not hold up the stream."""
        try:
            notice = ProgressNotificationParams.model_validate(message.params, by_name=False)
        except ValueError:
            return
        if progress := self._progress.get(str(notice.progress_token)):
            task = asyncio.create_task(_tell(progress, notice))
            self._relaying.add(task)
            task.add_done_callback(self._relaying.discard)


async def _tell(progress: Progress, notice: ProgressNotificationParams) -> None:
    # The call goes on, although its caller may have gone.
    with suppress(Exception):
        await progress(notice.progress, notice.total, notice.message)
