"""Keeps a connection's catalog current, so that a pin is checked against what the server offers now."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import anyio
from mcp.client.subscriptions import listen
from mcp_types import JSONRPCNotification

from gateway.upstreams.connection import Connection
from gateway.upstreams.diagnosis import about
from gateway.upstreams.faults import Disconnected
from gateway.upstreams.tools.catalog import Catalog, read_catalog

RELIST_SECONDS = 60.0
# A server that announces changes without end must not keep the gateway busy.
RELIST_GAP_SECONDS = 0.02
RESUBSCRIBE_SECONDS = 1.0


class Watch:
    """Doubts about the catalog are counted. A listing settles those that were raised before it began."""

    def __init__(self, connection: Connection, report: Callable[[Catalog], None]) -> None:
        self.connection = connection
        self._report = report
        self._catalog = Catalog()
        self._doubts = 0
        self._settled = 0
        self._report_due = True
        self._stopped = False
        self._wanted = asyncio.Event()
        self._listed = asyncio.Event()
        connection.dispatcher.notify_filter = self._on_notification

    async def current(self, until: float | None = None) -> Catalog:
        """Raises TimeoutError at `until`, on the event loop's clock."""
        if self.connection.transport.may_have_restarted():
            self._doubt()
        doubts = self._doubts
        while self._settled < doubts:
            if self._stopped:
                raise Disconnected(about(self.connection.target, "did not list its tools"))
            async with asyncio.timeout_at(until):
                await self._listed.wait()
        return self._catalog

    def check_soon(self) -> None:
        """List again without holding up calls. It shows whether the server is still there."""
        self._wanted.set()

    async def relist(self) -> None:
        doubts, report_due, self._report_due = self._doubts, self._report_due, False
        self._wanted.clear()
        previous, self._catalog = self._catalog, await read_catalog(self.connection)
        self._settled = doubts
        self._listed.set()
        self._listed = asyncio.Event()
        if report_due or _pins(previous) != _pins(self._catalog):
            self._report(self._catalog)

    async def keep_current(self) -> None:
        """Runs until a listing fails."""
        due = anyio.current_time() + RELIST_SECONDS
        try:
            while True:
                with anyio.CancelScope(deadline=due):
                    await self._wanted.wait()
                if anyio.current_time() >= due:
                    due = anyio.current_time() + RELIST_SECONDS
                    self._report_due = True
                await self.relist()
                await asyncio.sleep(RELIST_GAP_SECONDS)
        finally:
            self._stopped = True
            self._listed.set()

    async def subscribe(self) -> None:
        """A modern server announces changes only to a subscriber."""
        capabilities = self.connection.session.server_capabilities
        if not (self.connection.modern and capabilities and capabilities.tools and capabilities.tools.list_changed):
            return
        pause = RESUBSCRIBE_SECONDS
        while True:
            # Without a subscription, the periodic listing still finds a change.
            with suppress(Exception):
                async with listen(self.connection.session, tools_list_changed=True) as notices:
                    # Changes went unannounced until now, and do again once the stream ends.
                    self._doubt()
                    try:
                        async for _ in notices:
                            pause = RESUBSCRIBE_SECONDS
                    finally:
                        self._doubt()
            await asyncio.sleep(pause)
            pause = min(pause * 2, RELIST_SECONDS)

    def _on_notification(self, notification: JSONRPCNotification) -> JSONRPCNotification:
        """Called in wire order, so a call that follows a notice cannot overtake it."""
        if notification.method == "notifications/tools/list_changed":
            self._report_due = True
            self._doubt()
        return notification

    def _doubt(self) -> None:
        self._doubts += 1
        self._wanted.set()


def _pins(catalog: Catalog) -> list[str]:
    return [offer.pin for offer in catalog.values()]
