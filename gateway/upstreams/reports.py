"""Tells the runtime about one server, in a task of its own, so that a slow or failing listener harms no connection."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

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


@dataclass(eq=False, slots=True)
class _Seen:
    listing: Listing | None = None
    changed_at: float = 0.0
    fault: str | None = None


class JointReports:
    """Speaks for all instances of a server as for one. Each for itself, they would undo each other's reports.

    The server offers what any of them does, in the form that changed last, and is down while any of them is.
    """

    def __init__(self, server: str, on_catalog: OnCatalog | None, on_status: OnStatus | None) -> None:
        self._server = server
        self._on_catalog = on_catalog
        self._on_status = on_status
        self._seen: dict[Reports, _Seen] = {}
        self._told_status: str | None = ""

    def add(self) -> Reports:
        seen = _Seen()
        reports = Reports(self._server, partial(self._listed, seen), partial(self._status, seen))
        self._seen[reports] = seen
        return reports

    def remove(self, reports: Reports) -> None:
        self._seen.pop(reports, None)

    async def _listed(self, seen: _Seen, server: str, listing: Listing) -> None:
        if seen.listing != listing:
            seen.changed_at = time.monotonic()
        seen.listing = listing
        in_order = sorted({seen, *self._seen.values()}, key=lambda each: each.changed_at)
        listings = [each.listing for each in in_order if each.listing is not None]
        joint = Listing({definition["name"]: definition for each in listings for definition in each}.values())
        joint.instructions = listings[-1].instructions
        if self._on_catalog:
            await self._on_catalog(server, joint)
        # The instance that was down may have ended since.
        await self._status(seen, server, seen.fault)

    async def _status(self, seen: _Seen, server: str, fault: str | None) -> None:
        seen.fault = fault
        status = next((each.fault for each in self._seen.values() if each.fault), None)
        if self._on_status and status != self._told_status:
            await self._on_status(server, status)
            self._told_status = status
