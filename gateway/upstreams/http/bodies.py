"""Reads a response's body, whole or as a stream of events, and never holds more than a limit."""

from collections.abc import AsyncIterator

import aiohttp
import httpx2

from gateway.upstreams.http.sockets import as_httpx_errors

JSON = "application/json"
EVENTS = "text/event-stream"
# The parser wants a request to name in its errors. The real one's URL may hold a secret.
_ANY_REQUEST = httpx2.Request("GET", "/")


class TooLarge(Exception):
    """A body, or one event, is over the limit. aiohttp undoes compression a piece at a time, so that counts in full."""


def media_type(response: aiohttp.ClientResponse) -> str:
    return response.headers.get("content-type", "").partition(";")[0].strip().lower()


async def read_whole(response: aiohttp.ClientResponse, limit: int) -> bytearray:
    body = bytearray()
    with as_httpx_errors():
        while chunk := await response.content.readany():
            body += chunk
            if len(body) > limit:
                raise TooLarge
    return body


async def read_events(response: aiohttp.ClientResponse, limit: int) -> AsyncIterator[httpx2.ServerSentEvent]:
    source = httpx2.Response(200, headers={"content-type": EVENTS}, stream=_Chunks(response), request=_ANY_REQUEST)
    try:
        async for event in httpx2.EventSource(source, max_event_size=limit):
            yield event
    except httpx2.SSEError:
        raise TooLarge from None


class _Chunks(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        with as_httpx_errors():
            if chunk := await self._response.content.readany():
                return chunk
        raise StopAsyncIteration
