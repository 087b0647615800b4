"""Finds the reply in a response: in its JSON, or on its event stream, which is resumed if it breaks off."""

from collections.abc import Mapping
from contextlib import aclosing, suppress

import anyio
import httpx2
from mcp.client.streamable_http import LAST_EVENT_ID
from mcp_types import JSONRPCError, JSONRPCResponse

from gateway.upstreams.http.bodies import EVENTS, JSON, media_type, read_whole
from gateway.upstreams.http.events import Event, read_events
from gateway.upstreams.http.inbox import Inbox
from gateway.upstreams.http.origin import Origin
from gateway.upstreams.http.sockets import Response
from gateway.upstreams.transport import NOT_JSON_RPC, UnusableReply, parse_message

# Failures in a row, after which a stream is given up.
RESUME_ATTEMPTS = 2
# Before a stream is opened again. A server may name its own pause, within the bounds.
_USUAL_PAUSE_MS, _SHORTEST_PAUSE_MS, _LONGEST_PAUSE_MS = 1000, 10, 3_600_000
# Besides those above 501, the statuses with which a proxy gives up on a request that it has passed on.
_GIVEN_UP = (408, 499)

Reply = JSONRPCResponse | JSONRPCError


async def read_json(response: Response, limit: int) -> Reply:
    message = await parse_message(await read_whole(response, limit))
    if not isinstance(message, Reply):
        raise UnusableReply(NOT_JSON_RPC)
    return message


async def read_error(response: Response, limit: int) -> JSONRPCError:
    """For a response whose status says that it holds no result. A proxy's error is not the server's, in any form."""
    if 400 <= response.status <= 501 and response.status not in _GIVEN_UP and media_type(response) == JSON:
        message = await parse_message(await read_whole(response, limit))
        # Without an id, a 500 comes from something that caught a crash, and does not know how far the request got.
        if isinstance(message, JSONRPCError) and (response.status != 500 or message.id is not None):
            return message
    raise UnusableReply(f"answered HTTP {response.status}")


class Stream:
    """One stream of messages, which may go on over several responses. All but the reply go to the inbox."""

    def __init__(self, origin: Origin, inbox: Inbox, limit: int, *, has_reply: bool) -> None:
        self._origin = origin
        self._inbox = inbox
        self._limit = limit
        self._has_reply = has_reply
        self._pause_ms = _USUAL_PAUSE_MS
        self.last_id = ""
        self.has_opened = False

    async def read(self, response: Response) -> Reply | None:
        """None if the response ends first."""
        async with aclosing(read_events(response, self._limit)) as events:
            async for event in events:
                if reply := await self._take(event):
                    return reply
        return None

    async def _take(self, event: Event) -> Reply | None:
        self.last_id = event.id or self.last_id
        if event.retry is not None:
            self._pause_ms = min(max(event.retry, _SHORTEST_PAUSE_MS), _LONGEST_PAUSE_MS)
        if event.event == "endpoint" and self._has_reply:
            raise UnusableReply("answered in the manner of HTTP+SSE")
        if event.event != "message" or not event.data:
            return None
        message = await parse_message(event.data)
        if message is not None and not isinstance(message, Reply):
            await self._inbox.put(message)
            return None
        if message is None and self._has_reply:
            raise UnusableReply(NOT_JSON_RPC)
        return message if self._has_reply else None

    async def follow(self, headers: Mapping[str, str]) -> Reply | None:
        """Ask for the rest, as often as it breaks off. That is a GET, which cannot make the server run anything."""
        failures = 0
        while not self._origin.closed.is_set():
            failures += 1
            position = {LAST_EVENT_ID: self.last_id} if self.last_id else {}
            asked = {**headers, "accept": EVENTS, **position}
            with suppress(httpx2.RequestError), await self._origin.request("GET", asked) as response:
                if response.status == 405:
                    break
                if response.status == 200 and media_type(response) == EVENTS:
                    failures, self.has_opened = 0, True
                    if reply := await self.read(response):
                        return reply
            if failures == RESUME_ATTEMPTS:
                break
            await self.pause()
        return None

    async def pause(self) -> None:
        with anyio.move_on_after(self._pause_ms / 1000):
            await self._origin.closed.wait()
