"""A server reached over Streamable HTTP. The SDK speaks the transport, and follows no redirect to another origin."""

import asyncio
import json
from collections.abc import AsyncIterator, Generator, Mapping
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from http.cookiejar import DefaultCookiePolicy
from typing import Any, cast

import aiohttp
import anyio
import httpx2
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp.shared.inbound import MCP_METHOD_HEADER, MCP_NAME_HEADER

from gateway.telemetry.trace_context import TRACEPARENT, TRACESTATE
from gateway.upstreams.http.sockets import ANSWER, ON_SOCKET, Sockets, address_of, as_httpx_errors, for_httpx, is_open
from gateway.upstreams.target import Target
from gateway.upstreams.transport import Transmission, Transport, current_transmission

CONNECT_SECONDS = 5.0
# For messages that nobody waits for. The SDK sends nothing else until each is accepted.
COURTESY_SECONDS = 2.0
STREAM_END_SECONDS = 0.1
_CONNECTING = aiohttp.ClientTimeout(connect=CONNECT_SECONDS)
_HANDSHAKE = ("server/discover", "initialize")


class Endpoint(Transport):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._sockets: set[asyncio.Transport] = set()
        # Those of the last request that the SDK made, with its session and credentials.
        self._headers: dict[str, str] = {}
        self._shaking_hands = True

    @asynccontextmanager
    async def open(self) -> AsyncIterator[tuple[Any, Any]]:
        self._url = address_of(httpx2.URL(self.target.url))
        self._transport = Sockets(self.target.url)
        self._client = client = httpx2.AsyncClient(
            headers={**self.target.headers, "Accept-Encoding": "identity"},
            auth=_AskAgain() if self.target.bearer else None,
            transport=self._transport,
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

    @property
    def can_post(self) -> bool:
        return bool(self._headers)

    async def post(
        self, body: bytes, headers: Mapping[str, str], transmission: Transmission
    ) -> bytes | httpx2.Response:
        """The body of a plain JSON response, or else the response, unread."""
        merged = self._headers | {name.lower(): value for name, value in headers.items()}
        if self.target.bearer:
            merged["authorization"] = await self.target.bearer.header()
        noting = partial(_note_sending, transmission)
        response = await self._transport.send("POST", self._url, merged, body, _CONNECTING, noting)
        self._note_response(transmission, response.status, MCP_SESSION_ID in merged)
        self._note_rejection(response.status, merged)
        if response.status != 200 or not response.headers.get("content-type", "").startswith("application/json"):
            return for_httpx(response)
        answer = bytearray()
        with closing(response), as_httpx_errors():
            while chunk := await response.content.readany():
                answer += chunk
                if len(answer) > self._max_message_bytes:
                    transmission.unusable = self.too_large
                    raise httpx2.ReadError(self.too_large)
        return bytes(answer)

    def may_have_restarted(self) -> bool:
        """A server without sessions gives no sign of a restart, except that none of its sockets survives."""
        return not any(map(is_open, self._sockets))

    async def _on_request(self, request: httpx2.Request) -> None:
        transmission = _delivery_of(request)
        # One that has its answer already is not sent, and must not lose that answer for want of a token.
        if self.target.bearer and not (transmission and transmission.answer):
            request.headers["authorization"] = await self.target.bearer.header()
        if transmission and self._shaking_hands and _method_of(request) not in _HANDSHAKE:
            # A load balancer ties the session to one machine by a cookie. A later one could pass between agents.
            self._client.cookies.jar.set_policy(_NoNewCookies())
            self._shaking_hands = False
        if transmission:
            request.extensions[ON_SOCKET] = partial(_note_sending, transmission)
            request.extensions[ANSWER], transmission.answer = transmission.answer, None
            self._headers = {name: value for name, value in request.headers.items() if _is_lasting(name)}
        elif request.method != "GET" and request.headers.get(MCP_METHOD_HEADER) != "subscriptions/listen":
            return
        # A request has its own deadline, and this only frees its socket afterwards. A stream of notices may be silent.
        silence = self.target.timeout + COURTESY_SECONDS if transmission else None
        request.extensions["timeout"] = httpx2.Timeout(silence, connect=CONNECT_SECONDS).as_dict()

    async def _on_response(self, response: httpx2.Response) -> None:
        self._note_rejection(response.status_code, response.request.headers)
        transmission = _delivery_of(response.request)
        if transmission is None:
            return
        self._note_response(transmission, response.status_code, MCP_SESSION_ID in response.request.headers)
        body = cast(httpx2.AsyncByteStream, response.stream)
        content_type = response.headers.get("content-type", "").lower()
        if content_type.startswith("text/event-stream"):
            response.stream = _EventStream(body)
            return
        if response.is_success and not content_type.startswith("application/json"):
            transmission.unusable = "sent a reply that is neither JSON nor an event stream"
        response.stream = _LimitedBody(body, self._max_message_bytes, transmission, self.too_large)

    def _note_rejection(self, status: int, sent: Mapping[str, str]) -> None:
        if status == 401 and self.target.bearer:
            self.target.bearer.reject(sent.get("authorization", ""))

    def _note_response(self, transmission: Transmission, status: int, in_session: bool) -> None:
        transmission.status, transmission.in_session = status, in_session
        if transmission.socket and transmission.socket not in self._sockets:
            self._sockets = {transmission.socket, *(socket for socket in self._sockets if not socket.is_closing())}


class _NoNewCookies(DefaultCookiePolicy):
    def set_ok(self, cookie: object, request: object) -> bool:
        return False


class _AskAgain(httpx2.Auth):
    """Repeats a request that got 401, and so has a new token by then. A tool call is never repeated."""

    def auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response, None]:
        response = yield request
        if response.status_code == 401 and _method_of(request) != "tools/call":
            yield request


class _LimitedBody(httpx2.AsyncByteStream):
    def __init__(self, body: httpx2.AsyncByteStream, limit: int, transmission: Transmission, too_large: str) -> None:
        self._body = body
        self._room = limit
        self._transmission = transmission
        self._too_large = too_large

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._body:
            self._room -= len(chunk)
            if self._room < 0:
                self._transmission.unusable = self._too_large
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


def _is_lasting(header: str) -> bool:
    """Not about one request alone."""
    passing = ("content-length", MCP_METHOD_HEADER, MCP_NAME_HEADER, TRACEPARENT, TRACESTATE)
    return header not in passing and not header.startswith("mcp-param-")


def _method_of(request: httpx2.Request) -> str | None:
    method: str | None = json.loads(request.read() or "{}").get("method")
    return method


def _delivery_of(request: httpx2.Request) -> Transmission | None:
    """A request's context also sends its cancellation and answers to the server. Their fate is not the request's."""
    transmission = current_transmission.get()
    if transmission is None or request.method != "POST":
        return None
    body = request.read()
    if transmission.body is None:
        transmission.body = body
    return transmission if transmission.body == body else None


def _note_sending(transmission: Transmission, socket: asyncio.Transport) -> None:
    if transmission.abandoned:
        # Its caller may already have been told that it was not sent.
        raise httpx2.WriteError("The request was abandoned before it was sent")
    transmission.sent, transmission.socket, transmission.status = True, socket, None
