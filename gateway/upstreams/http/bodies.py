"""Reads a response's whole body, and never holds more than a limit."""

from gateway.costs.weights import LIGHT
from gateway.upstreams.http.intake import make_room
from gateway.upstreams.http.sockets import Response

JSON = "application/json"
EVENTS = "text/event-stream"


class TooLarge(Exception):
    """A body, or one event, is over the limit. aiohttp undoes compression a piece at a time, so that counts in full."""


def media_type(response: Response) -> str:
    return response.headers.get("content-type", "").partition(";")[0].strip().lower()


async def read_whole(response: Response, limit: int) -> bytearray:
    body = bytearray()
    while chunk := await response.read_some():
        body += chunk
        if len(body) > limit:
            raise TooLarge
        if len(body) > LIGHT:
            await make_room(len(body), limit)
    return body
