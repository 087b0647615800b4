"""The log as an event stream. Each process tails it, so there is no broker."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from gateway.audit.log import read_head
from gateway.audit.writer import LogUnavailable, Store
from gateway.models.prepared import fetch

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.15
PAGE = 2000


class Event(NamedTuple):
    seq: int
    kind: str
    run: str
    approval: str
    action: str

    @property
    def changes_a_request(self) -> bool:
        """A call that only asks how an approval stands names no action."""
        return bool(self.action or (self.approval and self.kind != "call"))


Listener = Callable[[list[Event]], None]
_AFTER = f"SELECT {', '.join(Event._fields)} FROM gateway_auditentry WHERE seq > %s ORDER BY seq LIMIT %s"


class Tail:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._seq = 0
        self._listeners: set[Listener] = set()
        self._watchers: dict[str, set[asyncio.Event]] = {}
        self._nudged = asyncio.Event()

    async def start(self) -> None:
        self._seq = (await self._store.read(read_head)).seq

    @contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        """Hand each batch of new entries to `listener`, in the event loop."""
        self._listeners.add(listener)
        try:
            yield
        finally:
            self._listeners.discard(listener)

    @contextmanager
    def watching(self, subject: str) -> Iterator[asyncio.Event]:
        """An event that is set by each new entry about one approval or action, other than a call."""
        changed = asyncio.Event()
        self._watchers.setdefault(subject, set()).add(changed)
        try:
            yield changed
        finally:
            self._watchers[subject].discard(changed)
            if not self._watchers[subject]:
                del self._watchers[subject]

    def nudge(self) -> None:
        """Look now, and not at the next poll."""
        self._nudged.set()

    def wake_everyone(self) -> None:
        for watchers in self._watchers.values():
            for changed in watchers:
                changed.set()

    async def follow(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._nudged.wait()
            self._nudged.clear()
            try:
                await self._catch_up()
            except LogUnavailable:
                await asyncio.sleep(1)
            except Exception:
                logger.exception("Could not follow the audit log")

    async def _catch_up(self) -> None:
        events = await self._store.read(self._new_events)
        if not events:
            return
        self._seq = events[-1].seq
        if len(events) == PAGE:
            self.nudge()
        for event in events:
            if event.changes_a_request:
                for changed in (*self._watchers.get(event.approval, ()), *self._watchers.get(event.action, ())):
                    changed.set()
        for listener in list(self._listeners):
            listener(events)

    def _new_events(self) -> list[Event]:
        return [Event(*row) for row in fetch(_AFTER, (self._seq, PAGE))]
