"""The gateway's notices of changed lists. A stdio client cannot reconnect, so the relay does it, and misses nothing."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

import httpx2

from gateway.mcp.relay.connection import GatewayConnection, RelayError
from gateway.mcp.relay.headers import at
from gateway.policy.values import JsonObject

_ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 4.0
# The key has ended, or this gateway has no such stream.
_FINAL = (httpx2.codes.UNAUTHORIZED, httpx2.codes.METHOD_NOT_ALLOWED)


def offers_notices(handshake_reply: JsonObject) -> bool:
    return at(handshake_reply, "result", "capabilities", "tools", "listChanged") is True


async def notices(link: GatewayConnection, headers: dict[str, str]) -> AsyncGenerator[str]:
    """Up to revision 2025-11-25. It ends only by raising."""
    pause = _FIRST_PAUSE
    while True:
        try:
            async with aclosing(link.listen(headers)) as events:
                async for event_id, text in events:
                    pause = _FIRST_PAUSE
                    headers = _resuming(headers, event_id)
                    if text:
                        yield text
        except RelayError as error:
            if error.status in _FINAL:
                raise
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)


async def subscription(link: GatewayConnection, request: bytes, headers: dict[str, str]) -> AsyncGenerator[str]:
    """To the client it is one subscription, acknowledged once, however often it is made again."""
    pause, acknowledged = _FIRST_PAUSE, False
    while True:
        try:
            async with aclosing(link.post(request, headers, answered=True, is_stream=True)) as replies:
                async for text, reply in replies:
                    headers = _resuming(headers, at(reply, "params", "_meta", "govsite/lists"))
                    if not acknowledged or reply.get("method") not in (_ACKNOWLEDGED, None):
                        yield text
                    if reply.get("method") == _ACKNOWLEDGED:
                        pause, acknowledged = _FIRST_PAUSE, True
        except RelayError as error:
            if error.status in _FINAL or not acknowledged:
                raise
        if not acknowledged:
            return
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)


def _resuming(headers: dict[str, str], event_id: object) -> dict[str, str]:
    return headers | {"Last-Event-ID": event_id} if event_id and isinstance(event_id, str) else headers
