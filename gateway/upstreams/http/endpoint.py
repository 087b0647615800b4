"""One session with a server that speaks Streamable HTTP. `post` is the only way that a request leaves for it."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing, suppress
from typing import Any, Self

import anyio
import httpx2
from mcp.client.streamable_http import MCP_SESSION_ID
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp_types import RequestId
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from gateway.policy.values import JsonObject, encode
from gateway.upstreams.http.bodies import EVENTS, JSON, TooLarge, media_type
from gateway.upstreams.http.inbox import Inbox
from gateway.upstreams.http.origin import Origin
from gateway.upstreams.http.replies import Reply, Stream, read_error, read_json
from gateway.upstreams.transport import HANDSHAKE, Transmission, Transport, UnusableReply

# For a message that has no reply, and for the end of the session.
TELL_SECONDS = 5.0
GOODBYE_SECONDS = 2.0
LISTEN_AGAIN_SECONDS = 5.0
_INITIALIZED = "notifications/initialized"


class Endpoint(Transport):
    @asynccontextmanager
    async def open(self) -> AsyncIterator[tuple[Any, Any]]:
        self._origin = Origin(self.target.url, self.target.headers, self.target.bearer)
        self._headers = {"accept": f"{JSON}, {EVENTS}", "content-type": JSON}
        to_sdk, incoming = anyio.create_memory_object_stream[SessionMessage]()
        self.inbox = Inbox(to_sdk)
        with closing(self.inbox), incoming:
            async with anyio.create_task_group() as self._tasks:
                try:
                    yield incoming, _Outbox(self)
                finally:
                    await self._close()

    def may_have_restarted(self) -> bool:
        """A server without sessions gives no sign of a restart, except that none of its sockets survives."""
        return not self._origin.sockets.any_survives()

    async def post(
        self, request: JsonObject, headers: Mapping[str, str], transmission: Transmission | None
    ) -> Reply | None:
        """Post a request once, and read its reply. None if that was a stream, and ended for good without one."""
        method, limit = request["method"], self._max_message_bytes
        body = encode(request)
        if transmission:
            transmission.in_session = MCP_SESSION_ID in self._headers
        with await self._origin.request(
            "POST",
            self._headers_with(method, headers),
            body,
            transmission=transmission,
            repeat_after_401=method != "tools/call",
            # A load balancer ties the session to one machine by a cookie. A later one could pass between agents.
            keep_cookies=method in HANDSHAKE,
        ) as response:
            if not 200 <= response.status < 300 or response.status == 202:
                return await read_error(response, limit)
            if method == "initialize" and (session := response.headers.get(MCP_SESSION_ID)):
                self._headers[MCP_SESSION_ID] = session
            if media_type(response) == JSON:
                return await read_json(response, limit)
            if media_type(response) != EVENTS:
                raise UnusableReply("sent a reply that is neither JSON nor an event stream")
            stream = Stream(self._origin, self.inbox, limit, has_reply=True)
            try:
                if (reply := await stream.read(response)) or not stream.last_id:
                    return reply
            except httpx2.RequestError:
                if not stream.last_id:
                    raise
        await stream.pause()
        return await stream.follow(self._headers)

    async def tell(self, message: JsonObject, headers: Mapping[str, str]) -> None:
        """Post a notice, or the answer to a server's request. Nobody is waiting to hear that it failed."""
        method = message.get("method")
        headers, body = self._headers_with(method, headers), encode(message)
        with anyio.move_on_after(TELL_SECONDS), suppress(httpx2.RequestError):
            (await self._origin.request("POST", headers, body, keep_cookies=method == _INITIALIZED)).close_at_its_end()
        if method == _INITIALIZED:
            self._tasks.start_soon(self._listen)

    def cancel(self, request_id: RequestId) -> None:
        """In a modern revision, hanging up has said the same."""
        modern = self._headers.get(MCP_PROTOCOL_VERSION_HEADER) in MODERN_PROTOCOL_VERSIONS
        if modern or self._tasks.cancel_scope.cancel_called:
            return
        params = {"requestId": request_id, "reason": "caller cancelled"}
        self._tasks.start_soon(self.tell, {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}, {})

    def _headers_with(self, method: str | None, own: Mapping[str, str]) -> dict[str, str]:
        """The revision last named is remembered, for the messages that name none."""
        own = {name.lower(): value for name, value in own.items()}
        if method == "initialize":
            self._headers.pop(MCP_PROTOCOL_VERSION_HEADER, None)
        elif revision := own.get(MCP_PROTOCOL_VERSION_HEADER):
            self._headers[MCP_PROTOCOL_VERSION_HEADER] = revision
        return self._headers | own

    async def _listen(self) -> None:
        """The stream for messages that belong to no request. A server that has once offered it is asked again."""
        offered = False
        while True:
            stream = Stream(self._origin, self.inbox, self._max_message_bytes, has_reply=False)
            try:
                await stream.follow(self._headers)
                if not (offered := offered or stream.has_opened):
                    return
                await anyio.sleep(LISTEN_AGAIN_SECONDS)
            except TooLarge:
                # A new stream, since resuming this one would bring the same event again.
                await stream.pause()

    async def _close(self) -> None:
        self._tasks.cancel_scope.cancel()
        with anyio.CancelScope(shield=True):
            try:
                if MCP_SESSION_ID in self._headers:
                    with anyio.move_on_after(GOODBYE_SECONDS), suppress(httpx2.RequestError):
                        (await self._origin.request("DELETE", self._headers)).close()
            finally:
                await self._origin.aclose()


class _Outbox:
    """The SDK's write stream. Requests do not come this way."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    async def send(self, item: SessionMessage) -> None:
        headers = item.metadata.headers if isinstance(item.metadata, ClientMessageMetadata) else None
        await self._endpoint.tell(
            item.message.model_dump(mode="json", by_alias=True, exclude_unset=True), headers or {}
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._endpoint.end()
