"""Keeps one server connected. A single task owns the connection, and callers borrow it."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable

import anyio

from gateway.policy.values import JsonObject
from gateway.upstreams.connection import Connection
from gateway.upstreams.diagnosis import about
from gateway.upstreams.faults import Disconnected, FileDrift, NotSent, OutcomeUnknown, PinMismatch, UpstreamFault
from gateway.upstreams.handshake import connect
from gateway.upstreams.reports import Reports
from gateway.upstreams.stdio.pinned_files import check_pinned_files
from gateway.upstreams.target import Target
from gateway.upstreams.tools.catalog import Catalog
from gateway.upstreams.tools.watch import Watch

# A first start may download the server, which can take longer than its calls are allowed.
MIN_START_SECONDS = 30.0
MIN_BACKOFF_SECONDS = 0.1
MAX_BACKOFF_SECONDS = 30.0
# A server never says when it has taken the roots in. Until then, the filesystem server answers from its old folders.
ROOTS_SECONDS = 0.25

Exchange = Callable[[Connection, Catalog], Awaitable[JsonObject]]


class _InFlight:
    def __init__(self) -> None:
        self._count = 0
        self.none = asyncio.Event()
        self.none.set()

    def __enter__(self) -> None:
        self._count += 1
        self.none.clear()

    def __exit__(self, *_: object) -> None:
        self._count -= 1
        if not self._count:
            self.none.set()


class Supervisor:
    def __init__(self, target: Target, reports: Reports) -> None:
        self.target = target
        self._reports = reports
        self._watch: Watch | None = None
        self._attempts = 0
        self._failed_attempt = 0
        self._fault = ""
        self._callers = _InFlight()
        self._exchanges = _InFlight()
        self._needed = asyncio.Event()
        self._changed = asyncio.Event()
        self._retired = asyncio.Event()
        self._stopped = asyncio.Event()
        # An empty context, so that the task inherits no request's principal or database thread.
        self.task = asyncio.create_task(self._own(), name=f"server {target.name}", context=contextvars.Context())

    async def run(self, exchange: Exchange) -> JsonObject:
        """Run an exchange on the live connection. It gets a second one only on proof that nothing was handled."""
        with self._callers:
            try:
                return await self._attempt(exchange)
            except Disconnected:
                pass
            return await self._attempt(exchange)

    def retire(self) -> None:
        """Stop once the calls in flight have ended. It no longer speaks for the server's name."""
        self._reports.silence()
        self._retired.set()

    def stop(self) -> None:
        self._stopped.set()
        self._announce()

    async def _attempt(self, exchange: Exchange) -> JsonObject:
        starting = self.target.calls_await_start and not self._live()
        # Only a step that has to wait sets a timer.
        until = asyncio.get_running_loop().time() + (self.target.time_to_start if starting else self.target.timeout)
        try:
            watch = await self._connected(until)
            await self._check_files(until)
            catalog = await watch.current(until)
        except TimeoutError:
            raise NotSent(self._not_ready(starting=starting)) from None
        try:
            with self._exchanges:
                return await exchange(watch.connection, catalog)
        except (NotSent, OutcomeUnknown) as fault:
            if not isinstance(fault, PinMismatch):
                watch.check_soon()
            raise

    async def _check_files(self, until: float) -> None:
        try:
            await check_pinned_files(self.target, until)
        except FileDrift as fault:
            self._reports.drifted(str(fault))
            raise
        self._reports.drifted(None)

    def _live(self) -> Watch | None:
        return self._watch if self._watch and not self._watch.connection.transport.ended.is_set() else None

    async def _connected(self, until: float) -> Watch:
        # Only an attempt that began after this call arrived shows that the server is down now.
        earlier_attempts = self._attempts
        while not self._stopped.is_set():
            if watch := self._live():
                return watch
            if self._failed_attempt > earlier_attempts:
                raise NotSent(self._fault)
            self._needed.set()
            async with asyncio.timeout_at(until):
                await self._changed.wait()
        raise NotSent(about(self.target, "is being shut down"))

    async def _own(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._reports.deliver)
            tasks.start_soon(self._stay_connected)
            tasks.start_soon(self._stop_when_retired)
            await self._stopped.wait()
            tasks.cancel_scope.cancel()

    async def _stop_when_retired(self) -> None:
        await self._retired.wait()
        await self._callers.none.wait()
        self.stop()

    async def _stay_connected(self) -> None:
        backoff = MIN_BACKOFF_SECONDS
        while True:
            self._attempts += 1
            self._needed.clear()
            began = anyio.current_time()
            try:
                await self._serve()
            except UpstreamFault as fault:
                self._failed_attempt, self._fault = self._attempts, str(fault)
                self._reports.down(self._fault)
            self._announce()
            lasted = anyio.current_time() - began
            backoff = MIN_BACKOFF_SECONDS if lasted > MAX_BACKOFF_SECONDS else min(backoff * 2, MAX_BACKOFF_SECONDS)
            await asyncio.sleep(MIN_BACKOFF_SECONDS)
            # A caller cuts the wait short, so that the first call after an outage works.
            with anyio.move_on_after(backoff - MIN_BACKOFF_SECONDS):
                await self._needed.wait()

    async def _serve(self) -> None:
        """One connection, from start to end. It raises only if the server never came up."""
        target = self.target
        late = self._not_ready(starting=target.calls_await_start)
        wait = target.time_to_start if target.calls_await_start else target.timeout
        overdue = asyncio.get_running_loop().call_later(wait, self._reports.down, late)
        patience = target.start_timeout or max(target.timeout, MIN_START_SECONDS)
        try:
            async with connect(target, patience=patience) as connection:
                overdue.cancel()
                watch = Watch(connection, self._reports.listed)
                await watch.relist()
                if connection.transport.asked_for_roots:
                    await asyncio.sleep(ROOTS_SECONDS)
                self._reports.drifted(None)
                self._watch = watch
                self._announce()
                fault = await self._until_lost(watch)
                self._watch = None
                if fault:
                    self._reports.down(fault)
                # These may have been sent, so they get their full time to finish.
                await self._exchanges.none.wait()
            self._reports.down(
                fault or about(self.target, connection.transport.reason() + connection.transport.last_words())
            )
        finally:
            overdue.cancel()
            self._watch = None

    async def _until_lost(self, watch: Watch) -> str | None:
        """Returns the fault of a failed listing, or None if the transport ended by itself."""
        fault = None

        async def keep_current() -> None:
            nonlocal fault
            try:
                await watch.keep_current()
            except UpstreamFault as error:
                fault = str(error)
                self._watch = None
                tasks.cancel_scope.cancel()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(keep_current)
            tasks.start_soon(watch.subscribe)
            await watch.connection.transport.ended.wait()
            tasks.cancel_scope.cancel()
        return fault

    def _not_ready(self, *, starting: bool) -> str:
        limit = self.target.start_limit if starting else f"its timeout of {self.target.timeout:g} s"
        return about(self.target, f"was not ready within {limit}")

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
