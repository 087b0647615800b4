"""Server-sent events, as the HTML standard defines them. httpx's reader costs a tenth of a whole call."""

from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass

from gateway.costs.weights import LIGHT
from gateway.upstreams.http.bodies import TooLarge
from gateway.upstreams.http.intake import make_room
from gateway.upstreams.http.sockets import Response

_BYTE_ORDER_MARK = "\N{BYTE ORDER MARK}".encode()
_MOST_DIGITS = 20


@dataclass(slots=True)
class Event:
    event: str = "message"
    data: str = ""
    id: str = ""
    retry: int | None = None


async def read_events(response: Response, limit: int) -> AsyncGenerator[Event]:
    """Also those without data, for their `id` and `retry`. Raises `TooLarge` for one of more than `limit` bytes."""
    parser = _Parser(limit)
    while chunk := await response.read_some():
        if (size := parser.held + len(chunk)) > LIGHT:
            await make_room(size, limit)
        for event in parser.feed(chunk):
            yield event


class _Parser:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._line = bytearray()
        self._at_start, self._after_cr = True, False
        self._event: Event | None = None
        self._data: list[str] = []
        self._size = 0

    @property
    def held(self) -> int:
        """The bytes of the event that is arriving."""
        return self._size + len(self._line)

    def feed(self, chunk: bytes) -> Iterator[Event]:
        # A chunk can end between the two bytes of one line break.
        pieces = (chunk.removeprefix(b"\n") if self._after_cr else chunk).splitlines(keepends=True)
        self._after_cr = chunk.endswith(b"\r")
        for piece in pieces:
            self._line += (text := piece.rstrip(b"\r\n"))
            if self._size + len(self._line) > self._limit:
                raise TooLarge
            if len(text) == len(piece):
                return
            line = self._line.removeprefix(_BYTE_ORDER_MARK) if self._at_start else self._line
            self._line, self._at_start = bytearray(), False
            if line:
                self._take(line)
                continue
            event, data = self._event, "\n".join(self._data)
            self._event, self._data, self._size = None, [], 0
            if event:
                event.data = data
                yield event

    def _take(self, line: bytearray) -> None:
        name, _, value = line.decode(errors="replace").partition(":")
        if name not in ("data", "event", "id", "retry"):
            return
        self._size += len(line)
        event = self._event = self._event or Event()
        value = value.removeprefix(" ")
        if name == "data":
            self._data.append(value)
        elif name == "event":
            event.event = value or "message"
        elif name == "id" and "\0" not in value:
            event.id = value
        elif name == "retry" and value.isascii() and value.isdigit():
            event.retry = int(value[:_MOST_DIGITS])
