"""Clients' connections. uvicorn would wait for ever for a request that never arrives."""

import asyncio

from django.conf import settings
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# For a request that is on its way as the gateway stops.
LAST_CHANCE_SECONDS = 1.0


class _JoiningWrites:
    """The transport of one answer to a POST. uvicorn writes head and body apart, at a system call and a packet each."""

    __slots__ = ("_held", "_transport")

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._held: bytes | None = None

    def write(self, data: bytes) -> None:
        if self._held:
            self._transport.writelines((self._held, data))
        elif self._held is None and b"\r\ncontent-length: " in data:
            # Its body is ready. The head of a stream does not wait.
            self._held = data
            return
        else:
            self._transport.write(data)
        self._held = b""

    def __getattr__(self, name: str) -> object:
        return getattr(self._transport, name)


class Connection(HttpToolsProtocol):
    """A request has GOVSITE_CLIENT_SECONDS to arrive whole. Its answer may take any time."""

    _arriving = True
    _stopping = False
    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        # Even an empty line, which begins no request, has stopped uvicorn's own timer for idle connections.
        self._arriving = True
        super().data_received(data)
        # A WebSocket has left the server's HTTP connections.
        if self not in self.connections:
            self._stop_timer()
        elif self._timer is None and (self._arriving or self.cycle is None or self.cycle.response_complete):
            self._start_timer()

    def on_message_begin(self) -> None:
        self._arriving = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        earlier = self.cycle
        super().on_headers_complete()
        if self.cycle is not earlier and self.scope["method"] == "POST":
            self.cycle.transport = _JoiningWrites(self.transport)  # type: ignore[assignment]

    def on_message_complete(self) -> None:
        self._arriving = False
        self._stop_timer()
        super().on_message_complete()

    def shutdown(self) -> None:
        super().shutdown()
        self._stopping = True
        if self._timer:
            self._start_timer()

    def _start_timer(self) -> None:
        self._stop_timer()
        seconds = LAST_CHANCE_SECONDS if self._stopping else settings.GOVSITE_CLIENT_SECONDS
        self._timer = self.loop.call_later(seconds, self._time_is_up)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _time_is_up(self) -> None:
        if self._is_our_turn():
            self._start_timer()
        else:
            self.transport.close()

    def _is_our_turn(self) -> bool:
        """An earlier request is being answered, or the gateway is not ready for this one's body."""
        if self.cycle is None or self.cycle.response_complete:
            return False
        unready = self.flow.read_paused or self.cycle.waiting_for_100_continue
        return bool(unready or self.pipeline or not self.cycle.more_body)
