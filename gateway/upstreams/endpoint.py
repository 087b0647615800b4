"""A server reached over Streamable HTTP. The SDK speaks the transport, and follows no redirect to another origin."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, cast

import anyio
import httpx2
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp.shared.inbound import MCP_METHOD_HEADER

from gateway.upstreams.link import Delivery, Link, current_delivery
from gateway.upstreams.sockets import ON_SOCKET, Sockets, is_open
from gateway.upstreams.target import Target

CONNECT_SECONDS = 5.0
# For messages that nobody waits for. The SDK sends nothing else until each is accepted.
COURTESY_SECONDS = 2.0
STREAM_END_SECONDS = 0.1


class Endpoint(Link):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._sockets: set[asyncio.Transport] = set()

    @asynccontextmanager
    async def open(self) -> AsyncIterator[tuple[Any, Any]]:
        client = httpx2.AsyncClient(
            # Uncompressed, so that the size limit counts what is held in memory.
            headers={**self.target.headers, "Accept-Encoding": "identity"},
            transport=Sockets(self.target.url),
            timeout=COURTESY_SECONDS,
            event_hooks={"request": [self._on_request], "response": [self._on_response]},
        )
        transport = streamable_http_client(
            self.target.url,
            http_client=client,
            max_sse_event_size=self._max_message_bytes,
            keep_open_on_network_error=True,
        )
        async with client, transport as streams:
            yield streams

    def may_have_restarted(self) -> bool:
        """A server without sessions gives no sign of a restart, except that none of its sockets survives."""
        return not any(map(is_open, self._sockets))

    async def _on_request(self, request: httpx2.Request) -> None:
        delivery = _delivery_of(request)
        if delivery:
            request.extensions[ON_SOCKET] = partial(_note_sending, delivery)
        elif request.method != "GET" and request.headers.get(MCP_METHOD_HEADER) != "subscriptions/listen":
            return
        # A request has its own deadline, and this only frees its socket afterwards. A stream of notices may be silent.
        silence = self.target.timeout + COURTESY_SECONDS if delivery else None
        request.extensions["timeout"] = httpx2.Timeout(silence, connect=CONNECT_SECONDS).as_dict()

    async def _on_response(self, response: httpx2.Response) -> None:
        delivery = _delivery_of(response.request)
        if delivery is None:
            return
        delivery.status = response.status_code
        delivery.in_session = MCP_SESSION_ID in response.request.headers
        if delivery.socket and delivery.socket not in self._sockets:
            self._sockets = {delivery.socket, *(socket for socket in self._sockets if not socket.is_closing())}
        body = cast(httpx2.AsyncByteStream, response.stream)
        content_type = response.headers.get("content-type", "").lower()
        if content_type.startswith("text/event-stream"):
            response.stream = _EventStream(body)
            return
        if response.is_success and not content_type.startswith("application/json"):
            delivery.unusable = "sent a reply that is neither JSON nor an event stream"
        response.stream = _LimitedBody(body, self._max_message_bytes, delivery, self.too_large)


class _LimitedBody(httpx2.AsyncByteStream):
    def __init__(self, body: httpx2.AsyncByteStream, limit: int, delivery: Delivery, too_large: str) -> None:
        self._body = body
        self._room = limit
        self._delivery = delivery
        self._too_large = too_large

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._body:
            self._room -= len(chunk)
            if self._room < 0:
                self._delivery.unusable = self._too_large
                raise httpx2.ReadError(self._too_large)
            yield chunk

    async def aclose(self) -> None:
        await self._body.aclose()


class _EventStream(httpx2.AsyncByteStream):
    """Reads on to the stream's end. The SDK stops at the reply, which would cost a new connection for every call."""

    def __init__(self, body: httpx2.AsyncByteStream) -> None:
        self._body = body
        self._chunks = aiter(body)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while (chunk := await anext(self._chunks, None)) is not None:
            yield chunk

    async def aclose(self) -> None:
        try:
            with anyio.move_on_after(STREAM_END_SECONDS), suppress(httpx2.HTTPError):
                async for _ in self._chunks:
                    pass
        finally:
            await self._body.aclose()


def _delivery_of(request: httpx2.Request) -> Delivery | None:
    """A request's context also sends its cancellation and answers to the server. Their fate is not the request's."""
    delivery = current_delivery.get()
    if delivery is None or request.method != "POST":
        return None
    body = request.read()
    if delivery.body is None:
        delivery.body = body
    return delivery if delivery.body == body else None


def _note_sending(delivery: Delivery, socket: asyncio.Transport) -> None:
    if delivery.abandoned:
        # Its caller may already have been told that it was not sent.
        raise httpx2.WriteError("The request was abandoned before it was sent")
    delivery.sent, delivery.socket, delivery.status = True, socket, None
