"""One request to a server or its provider, bounded in time and size, by the same route as the server's calls."""

import asyncio
import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from typing import Any, NamedTuple

import httpx2

from gateway.policy.values import JsonObject, flaw
from gateway.upstreams.http.bodies import EVENTS, TooLarge, media_type, read_whole
from gateway.upstreams.http.origin import Origin

ANSWER_SECONDS = 10.0
_LARGEST_ANSWER = 256 * 1024
_DEEPEST_ANSWER = 16


class OAuthFault(Exception):
    """A step of OAuth failed. The text says why, and holds no token."""


class Answer(NamedTuple):
    response: httpx2.Response
    # Empty unless the body is a JSON object.
    body: JsonObject


def ask(method: str, url: str, *, headers: Mapping[str, str] | None = None, **content: Any) -> Answer:
    """It has a thread of its own, so the caller's may be running an event loop."""
    headers = {"Accept": "application/json", **(headers or {})}
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, _ask(method, url, headers=headers, **content)).result()


async def _ask(method: str, url: str, **options: Any) -> Answer:
    body = bytearray()
    try:
        request = httpx2.Request(method, url, **options)
        async with asyncio.timeout(ANSWER_SECONDS), aclosing(Origin(url, request.headers)) as origin:
            with await origin.request(method, {}, request.read()) as received:
                response = httpx2.Response(received.status, headers=received.raw_headers, request=request)
                if media_type(received) != EVENTS:
                    body = await read_whole(received, _LARGEST_ANSWER)
    except TooLarge:
        raise OAuthFault(f"{httpx2.URL(url).netloc.decode()} cannot be reached: its answer is too large") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
        reason = str(error) or f"it did not answer within {ANSWER_SECONDS:g} s"
        raise OAuthFault(f"{httpx2.URL(url).netloc.decode()} cannot be reached: {reason}") from None
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(body), dict) and not flaw(parsed, depth=_DEEPEST_ANSWER):
            return Answer(response, parsed)
    return Answer(response, {})
