"""Tells the runtime about one server, in a task of its own, so that a slow or failing listener harms no connection."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from gateway.upstreams.tools.catalog import Catalog, Listing, definitions

OnCatalog = Callable[[str, Listing], Awaitable[None]]
OnStatus = Callable[[str, str | None], Awaitable[None]]

logger = logging.getLogger(__name__)


class Reports:
    """Only the latest news is kept. A status that could not be delivered is tried again with the next news."""

    def __init__(self, server: str, on_catalog: OnCatalog | None, on_status: OnStatus | None) -> None:
        self._server = server
        self._on_catalog = on_catalog
        self._on_status = on_status
        self._catalog: Catalog | None = None
        self._status: str | None = None
        self._drift: str | None = None
        # No fault has an empty text, so the first status always counts as a change.
        self._told_status: str | None = ""
        self._news = asyncio.Event()

    def listed(self, catalog: Catalog) -> None:
        self._catalog, self._status = catalog, None
        self._news.set()

    def down(self, fault: str) -> None:
        self._status = fault
        self._news.set()

    def drifted(self, fault: str | None) -> None:
        """Kept apart from the status, as a server whose files have drifted still lists its tools."""
        if fault != self._drift:
            self._drift = fault
            self._news.set()

    def silence(self) -> None:
        self._on_catalog = self._on_status = None

    async def deliver(self) -> None:
        while True:
            await self._news.wait()
            self._news.clear()
            catalog, self._catalog, status = self._catalog, None, self._drift or self._status
            if self._on_catalog and catalog is not None:
                try:
                    await self._on_catalog(self._server, definitions(catalog))
                except Exception:
                    logger.exception("Could not record the tools of server %s", self._server)
            if self._on_status and status != self._told_status:
                try:
                    await self._on_status(self._server, status)
                    self._told_status = status
                except Exception:
                    logger.exception("Could not record the status of server %s", self._server)
