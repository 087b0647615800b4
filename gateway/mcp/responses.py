"""The HTTP response to one MCP request. The reply is worded as JSON, and this frames it for the client.

A quick reply goes out as it is. One that takes a while has its headers sent ahead, and is kept alive until it comes:
as an event stream that carries progress or, for a client that asked for none, as JSON led by blank lines.
"""

import asyncio
import json
from collections.abc import Set
from functools import lru_cache

from django.core.serializers.json import DjangoJSONEncoder
from starlette.responses import Response
from starlette.types import Message, Send

from gateway.policy.values import JsonObject, encode

JSON, EVENTS = "application/json", "text/event-stream"
TICK_SECONDS = 5.0
# A client that takes progress also has a limit on how long it waits for headers.
HEADERS_WITHIN_SECONDS = 10.0


@lru_cache(maxsize=64)
def accepted_kinds(accept: str) -> frozenset[str]:
    """Those of JSON and EVENTS that an Accept header admits."""
    ranges = {part.partition(";")[0].strip().lower() for part in (accept or "*/*").split(",")}
    return frozenset(kind for kind in (JSON, EVENTS) if ranges & {kind, f"{kind.partition('/')[0]}/*", "*/*"})


class ReplyChannel:
    def __init__(self, send: Send, accepted: Set[str], progress_token: int | str | None, *, modern: bool) -> None:
        self._send = send
        self.takes_events = EVENTS in accepted
        self._token = progress_token if self.takes_events else None
        # Before revision 2026-07-28, a client that asks for progress gets a stream even if there is none.
        self._only_events = JSON not in accepted or (self._token is not None and not modern)
        self._streams = self._only_events or self._token is not None
        self._body = bytearray()
        self._timer: asyncio.TimerHandle | None = None
        self._ticker: asyncio.Task[None] | None = None
        self._waiting_for = ""
        self._ticks = 0
        # Whether the headers have gone out ahead of the reply, and whether the reply has begun.
        self.opened = False
        self._replying = False

    def __enter__(self) -> None:
        if self._token is not None:
            self._timer = asyncio.get_running_loop().call_later(HEADERS_WITHIN_SECONDS, self._keep_alive, 0)

    def __exit__(self, *_: object) -> None:
        if self._timer:
            self._timer.cancel()
        if self._ticker:
            self._ticker.cancel()

    async def hold_open(self, waiting_for: str) -> None:
        """From now until the reply, say every few seconds what the call is waiting for."""
        self._waiting_for = waiting_for
        await self._tick()
        self._keep_alive(TICK_SECONDS)

    async def progress(self, done: float, total: float | None, message: str | None) -> None:
        if self._token is not None:
            params = {"progressToken": self._token, "progress": done, "total": total, "message": message}
            given: JsonObject = {name: value for name, value in params.items() if value is not None}
            notice = {"jsonrpc": "2.0", "method": "notifications/progress", "params": given}
            await self._write_ahead(_event(encode(notice)))

    async def send(self, message: Message) -> None:
        """The ASGI `send` for whatever makes the reply."""
        if message["type"] == "http.response.start":
            self._replying = True
            if self._only_events and message["status"] == 200 and _is_json(message):
                await self._open()
        if not self.opened:
            await self._send(message)
            return
        self._body += message.get("body", b"")
        if message["type"] == "http.response.body" and not message.get("more_body"):
            body = _event(self._body) if self._streams else bytes(self._body)
            await self._send({"type": "http.response.body", "body": body})

    def _keep_alive(self, first_after: float) -> None:
        self._ticker = self._ticker or asyncio.create_task(self._keep_ticking(first_after))

    async def _keep_ticking(self, first_after: float) -> None:
        await asyncio.sleep(first_after)
        while True:
            await self._tick()
            await asyncio.sleep(TICK_SECONDS)

    async def _tick(self) -> None:
        if self._waiting_for and self._token is not None:
            self._ticks += 1
            await self.progress(self._ticks, None, self._waiting_for)
        else:
            await self._write_ahead(b": ping\r\n\r\n" if self._streams else b"\n")

    async def _write_ahead(self, chunk: bytes) -> None:
        if not self._replying:
            await self._open()
            await self._send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def _open(self) -> None:
        if self.opened:
            return
        self.opened = True
        await self._send(response_start(EVENTS if self._streams else JSON))


def response_start(kind: str) -> Message:
    """Of a response that no proxy should hold back."""
    headers = [
        (b"content-type", kind.encode()),
        (b"cache-control", b"no-cache, no-transform"),
        (b"x-accel-buffering", b"no"),
    ]
    return {"type": "http.response.start", "status": 200, "headers": headers}


def _is_json(start: Message) -> bool:
    return bool(dict(start["headers"]).get(b"content-type", b"").startswith(JSON.encode()))


def _event(data: bytes | bytearray) -> bytes:
    """Compact JSON has no line break, so it fits one `data` line."""
    return b"event: message\r\ndata: " + data + b"\r\n\r\n"


def json_response(body: JsonObject, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"} | (headers or {})
    return Response(json.dumps(body, cls=DjangoJSONEncoder), status, headers, JSON)
