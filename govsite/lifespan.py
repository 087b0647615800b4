"""The gateway's life in a serving process, and the routes that lead straight to it."""

import asyncio
import gc
import logging
import signal
import threading
from collections.abc import Callable
from functools import partial
from types import FrameType

from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from gateway.audit.log import read_head
from gateway.audit.writer import LogUnavailable
from gateway.costs import memory
from gateway.mcp.endpoint import Endpoint
from gateway.notifications.notifier import notifying
from gateway.runtime.gateway import open_gateway
from gateway.telemetry.configured import observing

logger = logging.getLogger(__name__)


async def lifespan(scope: Scope, receive: Receive, send: Send) -> None:
    phase = "startup"
    await receive()
    try:
        async with (
            observing() as metrics,
            open_gateway() as gateway,
            (endpoint := Endpoint(gateway)).running(),
            notifying(gateway.tail),
        ):
            scope["state"].update(gateway=gateway, endpoint=endpoint, metrics=metrics)
            _on_stop_signal(gateway.stop_waiting)
            _calm_the_collector()
            memory.never_keep_large_blocks()
            await send({"type": "lifespan.startup.complete"})
            phase = "shutdown"
            await receive()
    except Exception:
        logger.exception("The gateway's %s failed", phase)
        await send({"type": f"lifespan.{phase}.failed"})
    else:
        await send({"type": "lifespan.shutdown.complete"})


def _calm_the_collector() -> None:
    """By default it scans every few calls what is merely in flight, and now and then all that was ever imported."""
    gc.freeze()
    gc.set_threshold(20_000, 1, 25)


def _on_stop_signal(callback: Callable[[], None]) -> None:
    """The server announces its shutdown only once every request is answered, and a waiting one may take 45 s."""
    if threading.current_thread() is not threading.main_thread():
        return
    loop = asyncio.get_running_loop()

    def handle(servers_own: Callable[..., object], number: int, frame: FrameType | None) -> None:
        loop.call_soon_threadsafe(callback)
        servers_own(number, frame)

    for number in (signal.SIGINT, signal.SIGTERM):
        if callable(previous := signal.getsignal(number)):
            signal.signal(number, partial(handle, previous))


async def mcp(scope: Scope, receive: Receive, send: Send) -> None:
    await scope["state"]["endpoint"](scope, receive, send)


async def health(scope: Scope, receive: Receive, send: Send) -> None:
    try:
        await scope["state"]["gateway"].store.read(read_head)
    except LogUnavailable:
        await PlainTextResponse("The database cannot be read.\n", 503)(scope, receive, send)
    else:
        await PlainTextResponse("ok\n")(scope, receive, send)
