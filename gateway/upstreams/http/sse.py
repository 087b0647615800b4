"""One session with a server that speaks only HTTP+SSE, the transport of revision 2024-11-05.

All that the server says comes on one stream, whose first event names the address to which messages are posted. The
session ends with that stream, and nothing is resumed.
"""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, Self

import anyio
import httpx2
from anyio.streams.memory import MemoryObjectSendStream
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.shared.message import SessionMessage
from mcp_types import CONNECTION_CLOSED, JSONRPCRequest

from gateway.upstreams.http.bodies import EVENTS, JSON, TooLarge, media_type
from gateway.upstreams.http.endpoint import TELL_SECONDS
from gateway.upstreams.http.events import Event, read_events
from gateway.upstreams.http.origin import Origin
from gateway.upstreams.http.replies import read_error
from gateway.upstreams.target import Target
from gateway.upstreams.transport import (
    NOT_JSON_RPC,
    Transmission,
    Transport,
    UnusableReply,
    current_transmission,
    error_in_place_of,
    parse_message,
)

# The stream of a Streamable HTTP server would stay open without ever naming an address.
ADDRESS_SECONDS = 10.0

Events = AsyncIterator[Event]


class SseEndpoint(Transport):
    def __init__(self, target: Target, opening: Transmission) -> None:
        super().__init__(target)
        self._opening = opening
        self.named_address = False

    @asynccontextmanager
    async def open(self) -> AsyncIterator[tuple[Any, Any]]:
        self._origin = Origin(self.target.url, self.target.headers, self.target.bearer)
        inbox, incoming = anyio.create_memory_object_stream[SessionMessage](16)
        try:
            with inbox, incoming:
                async with AsyncExitStack() as stack:
                    with anyio.fail_after(min(ADDRESS_SECONDS, self.target.time_to_start)):
                        events = await self._open_stream(stack)
                    async with anyio.create_task_group() as tasks:
                        tasks.start_soon(self._read, events, inbox)
                        yield incoming, self
                        tasks.cancel_scope.cancel()
        finally:
            with anyio.CancelScope(shield=True):
                await self._origin.aclose()

    async def send(self, item: SessionMessage) -> None:
        """As the SDK's write stream. It posts in the sender's own task, and so knows whether a request left."""
        if self.ended.is_set():
            raise anyio.BrokenResourceError
        body = item.message.model_dump_json(by_alias=True, exclude_unset=True).encode()
        if not isinstance(item.message, JSONRPCRequest):
            with anyio.move_on_after(TELL_SECONDS), suppress(httpx2.RequestError):
                (await self._origin.request("POST", {"content-type": JSON}, body)).close_at_its_end()
            return
        if transmission := current_transmission.get():
            transmission.in_session = True
        try:
            await self._post(body, transmission, repeat_after_401=item.message.method != "tools/call")
        except httpx2.RequestError as error:
            raise ConnectionClosedError(CONNECTION_CLOSED, "HTTP request failed") from error
        except TooLarge:
            raise UnusableReply(self.too_large) from None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.end()

    async def _post(self, body: bytes, transmission: Transmission | None, *, repeat_after_401: bool) -> None:
        with await self._origin.request(
            "POST", {"content-type": JSON}, body, transmission=transmission, repeat_after_401=repeat_after_401
        ) as response:
            if not 200 <= response.status < 300:
                raise MCPError.from_error_data((await read_error(response, self._max_message_bytes)).error)
        # It was accepted, so the status explains nothing that goes wrong later.
        if transmission:
            transmission.status = None

    async def _open_stream(self, stack: AsyncExitStack) -> Events:
        response = stack.enter_context(
            await self._origin.request("GET", {"accept": EVENTS}, transmission=self._opening, keep_cookies=True)
        )
        if response.status == 200 and media_type(response) == EVENTS:
            events = read_events(response, self._max_message_bytes)
            async for event in events:
                if event.event == "endpoint":
                    self.named_address = True
                    if not self._origin.move_to(event.data.strip(), response):
                        raise UnusableReply("wants its messages sent to another origin, which is never done")
                    return events
        raise UnusableReply("opened no HTTP+SSE stream")

    async def _read(self, events: Events, inbox: MemoryObjectSendStream[SessionMessage]) -> None:
        try:
            with inbox, suppress(httpx2.RequestError, anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for event in events:
                    if event.event != "message":
                        continue
                    message = await parse_message(event.data) or error_in_place_of(event.data.encode(), NOT_JSON_RPC)
                    if message:
                        await inbox.send(SessionMessage(message))
        except TooLarge:
            self.end(self.too_large)
        self.end()
