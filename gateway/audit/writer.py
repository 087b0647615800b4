"""The database as the event loop sees it: one thread that commits in batches, and a few that read."""

import asyncio
import logging
import queue
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from django.db import Error as DatabaseFault
from django.db import InterfaceError, OperationalError, connection, connections

from gateway.audit.log import Log, locked_log

T = TypeVar("T")
logger = logging.getLogger(__name__)

LARGEST_BATCH = 256
# Woken all at once, a thousand calls would keep the event loop from refusing further ones for a second.
WOKEN_AT_ONCE = 32
READERS = 2


class LogUnavailable(Exception):
    """The database is down, full or locked. Callers must act as if nothing was committed, and send nothing."""


class Store(Protocol):
    def write(self, job: Callable[[Log], T]) -> "asyncio.Future[T]": ...
    async def read(self, query: Callable[[], T]) -> T: ...
    async def change(self, work: Callable[[], T]) -> T: ...
    async def close(self) -> None: ...


@dataclass(slots=True)
class _Job:
    run: Callable[[Log], Any]
    future: "asyncio.Future[Any]"
    result: Any = None
    error: BaseException | None = None


class Writer:
    """Commits whatever is waiting as one transaction, with no added delay.

    A job's future resolves only after its transaction has committed, so its entries are then as durable as the
    database makes them. If the future raises, the job changed nothing, with one exception: after `LogUnavailable`
    a commit whose answer was lost may have taken effect. A job that raises fails alone. To keep savepoints off the
    usual path, its batch is then run again, so a job must have no effect outside the database.

    The queue is bounded by its callers: each call in flight has at most one job in it.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._queue: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._readers = ThreadPoolExecutor(READERS, thread_name_prefix="govsite-reader")
        self._changer = ThreadPoolExecutor(1, thread_name_prefix="govsite-changer")
        self._closed = False
        self._committed: deque[_Job] = deque()
        self._thread = threading.Thread(target=self._drain, name="govsite-writer", daemon=True)
        self._thread.start()

    def write(self, job: Callable[[Log], T]) -> "asyncio.Future[T]":
        future: asyncio.Future[T] = self._loop.create_future()
        if self._closed:
            future.set_exception(LogUnavailable("The gateway is shutting down."))
        else:
            self._queue.put(_Job(job, future))
        return future

    async def read(self, query: Callable[[], T]) -> T:
        return await self._loop.run_in_executor(self._readers, _read, query)

    async def change(self, work: Callable[[], T]) -> T:
        """For slow work that takes the log itself, when it is ready. One runs at a time."""
        if self._closed:
            raise LogUnavailable("The gateway is shutting down.")
        return await self._loop.run_in_executor(self._changer, _read, work)

    async def close(self) -> None:
        self._closed = True
        await self._loop.run_in_executor(self._changer, connections.close_all)
        self._changer.shutdown()
        self._queue.put(None)
        await asyncio.to_thread(self._thread.join)
        # A connection can be closed only by its own thread, so each reader is made to take one of these.
        everyone = threading.Barrier(READERS)

        def disconnect() -> None:
            everyone.wait()
            connection.close()

        await asyncio.gather(*(self._loop.run_in_executor(self._readers, disconnect) for _ in range(READERS)))
        self._readers.shutdown()

    def _drain(self) -> None:
        while (first := self._queue.get()) is not None:
            batch = [first]
            while len(batch) < LARGEST_BATCH and not self._queue.empty():
                if (job := self._queue.get()) is None:
                    self._queue.put(None)
                    break
                batch.append(job)
            _commit(batch)
            self._loop.call_soon_threadsafe(self._hand_over, batch)
        connection.close()

    def _hand_over(self, batch: list[_Job]) -> None:
        waking = bool(self._committed)
        self._committed.extend(batch)
        if not waking:
            self._wake_some()

    def _wake_some(self) -> None:
        for _ in range(min(len(self._committed), WOKEN_AT_ONCE)):
            _resolve(self._committed.popleft())
        if self._committed:
            self._loop.call_soon(self._wake_some)


class _JobFailed(Exception):
    pass


def _commit(batch: list[_Job]) -> None:
    try:
        _reconnect_if_dropped(lambda: _commit_together(batch))
    except Exception as error:
        logger.error("The audit log cannot be written: %s", error)
        connection.close()
        for job in batch:
            job.error = LogUnavailable(str(error))


def _commit_together(batch: list[_Job]) -> bool:
    """Returns False if the connection was found dead before any job ran."""
    began = False
    try:
        with locked_log() as log:
            began = True
            try:
                for job in batch:
                    job.result = job.run(log)
            except (OperationalError, InterfaceError):
                raise
            except Exception as error:
                raise _JobFailed from error
    except _JobFailed:
        _commit_apart(batch)
    except DatabaseFault:
        if began or connection.connection is None or connection.is_usable():
            raise
        return False
    return True


def _commit_apart(batch: list[_Job]) -> None:
    with locked_log() as log:
        for job in batch:
            try:
                with log.savepoint():
                    job.result = job.run(log)
            except (OperationalError, InterfaceError):
                raise
            except Exception as error:
                job.error = error


def _reconnect_if_dropped(attempt: Callable[[], bool]) -> None:
    if not attempt():
        connection.close()
        if not attempt():
            raise OperationalError("The database closed the connection.")


def _resolve(job: _Job) -> None:
    if job.future.cancelled():
        return
    if job.error is None:
        job.future.set_result(job.result)
    else:
        job.future.set_exception(job.error)


def _read(query: Callable[[], T]) -> T:
    try:
        try:
            return query()
        except (OperationalError, InterfaceError):
            # The connection may only be left over from before the database restarted.
            connection.close()
            return query()
    except (OperationalError, InterfaceError) as error:
        connection.close()
        raise LogUnavailable(str(error)) from error
