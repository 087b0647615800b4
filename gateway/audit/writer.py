"""The database as the event loop sees it: one thread that commits in batches, and a few that read."""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from sqlite3 import SQLITE_BUSY, SQLITE_BUSY_RECOVERY
from typing import Any, Protocol, TypeVar

import msgspec
from django.conf import settings
from django.db import Error as DatabaseFault
from django.db import InterfaceError, OperationalError, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.dispatch import receiver

from gateway.audit.gathering import Gathering
from gateway.audit.log import Log, locked_log
from gateway.audit.turns import Turns
from gateway.costs.ahead import Ahead, NotYet
from gateway.costs.aside import aside, giving_way, working_for

T = TypeVar("T")
logger = logging.getLogger(__name__)

LARGEST_BATCH = 256
# A batch takes no more jobs after this long, as none of its callers is answered until it commits.
LONGEST_BATCH_SECONDS = 0.025
# The inputs of a job's costly work could keep changing. It is then done under the lock, as the job may be an outcome.
MOST_TRIES = 2000
# Woken all at once, a thousand calls would keep the event loop from refusing further ones for a second.
WOKEN_AT_ONCE = 32
READERS = 2
_THREAD = "govsite-writer"
_PRAGMAS = (
    # SQLite would make a temporary file for each batch. On other connections, large sorts need such files.
    "temp_store=MEMORY",
    # The longer SQLite has waited for the lock, the longer it sleeps, up to 100 ms. So the writer asks again instead.
    "busy_timeout=10",
    # In pages. The indexer's commits then do most of the copying to the main file, and calls seldom wait for it.
    "wal_autocheckpoint=10000",
)

# When the costly work of this task's next jobs is to stop, if not `GOVSITE_DECISION_SECONDS` after each.
working_until: ContextVar[float | None] = ContextVar("working_until", default=None)


class LogUnavailable(Exception):
    """The database is down, full or locked. Callers must act as if nothing was committed, and send nothing."""


class Store(Protocol):
    def write(self, job: Callable[[Log], T]) -> "asyncio.Future[T]": ...
    async def read(self, query: Callable[[], T]) -> T: ...
    async def change(self, work: Callable[[], T]) -> T: ...
    async def close(self) -> None: ...


class _Job(msgspec.Struct):
    run: Callable[[Log], Any]
    future: "asyncio.Future[Any]"
    agent: str
    ahead: Ahead
    result: Any = None
    error: BaseException | None = None
    tries: int = 0


class _Batch:
    """Jobs are taken as they are run, for as long as the batch has time."""

    def __init__(self, turns: Turns[_Job]) -> None:
        self.jobs: list[_Job] = []
        self._turns = turns

    def __iter__(self) -> Iterator[_Job]:
        until, processor_until = (clock() + LONGEST_BATCH_SECONDS for clock in (time.perf_counter, time.thread_time))
        # Counted now that the log is held, as more will have come while it was being taken.
        for _ in range(min(self._turns.wait(), LARGEST_BATCH)):
            self.jobs.append(job := self._turns.take())
            yield job
            # A short batch that has only been waiting for the GIL would gain nothing but another commit.
            if time.perf_counter() > until and (len(self.jobs) > WOKEN_AT_ONCE or time.thread_time() > processor_until):
                return

    def fill(self) -> None:
        """For an outage. Taken in turn, the gateway's own retries would keep every agent from its answer."""
        self.jobs += self._turns.take_counted()


class Writer:
    """Commits whatever is waiting as one transaction, as soon as the event loop has nothing else to do.

    A job's future resolves only after its transaction has committed, so its entries are then as durable as the
    database makes them. If the future raises, the job changed nothing, with one exception: after `LogUnavailable`
    a commit whose answer was lost may have taken effect. A job that raises fails alone. To keep savepoints off the
    usual path, its batch is then run again, so a job must have no effect outside the database.

    A job that comes to costly work is rolled back likewise, and queued again once that is done: see `costs.ahead`.
    Apart from those, the jobs that are written for one agent commit in the order in which they came.

    The queue is bounded by its callers: each call has at most one job in it, besides a flood's empty ones.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._turns: Turns[_Job] = Turns()
        self._gathering: Gathering[_Job] = Gathering(lambda jobs: self._turns.put((job.agent, job) for job in jobs))
        self._set_aside: set[asyncio.Task[None]] = set()
        self._readers = ThreadPoolExecutor(READERS, thread_name_prefix="govsite-reader")
        self._changer = ThreadPoolExecutor(1, thread_name_prefix="govsite-changer")
        self._closed = False
        self._committed: deque[_Job] = deque()
        self._thread = threading.Thread(target=self._drain, name=_THREAD, daemon=True)
        self._thread.start()

    def write(self, job: Callable[[Log], T]) -> "asyncio.Future[T]":
        future: asyncio.Future[T] = self._loop.create_future()
        deadline = working_until.get() or time.monotonic() + settings.GOVSITE_DECISION_SECONDS
        self._queue(_Job(job, future, working_for.get(), Ahead(deadline)))
        return future

    def _queue(self, job: _Job) -> None:
        if self._closed:
            job.error = LogUnavailable("The gateway is shutting down.")
            _resolve(job)
        else:
            self._gathering.add(job)

    async def read(self, query: Callable[[], T]) -> T:
        return await self._loop.run_in_executor(self._readers, _read, query)

    async def change(self, work: Callable[[], T]) -> T:
        """For slow work that takes the log itself, when it is ready. One runs at a time."""
        if self._closed:
            raise LogUnavailable("The gateway is shutting down.")
        return await self._loop.run_in_executor(self._changer, giving_way()(_read), work)

    async def close(self) -> None:
        self._closed = True
        self._gathering.pass_on()
        await self._loop.run_in_executor(self._changer, connections.close_all)
        self._changer.shutdown()
        self._turns.close()
        await asyncio.to_thread(self._thread.join)
        # A connection can be closed only by its own thread, so each reader is made to take one of these.
        everyone = threading.Barrier(READERS)

        def disconnect() -> None:
            everyone.wait()
            connection.close()

        await asyncio.gather(*(self._loop.run_in_executor(self._readers, disconnect) for _ in range(READERS)))
        self._readers.shutdown()

    def _drain(self) -> None:
        while self._turns.wait():
            _commit(batch := _Batch(self._turns))
            self._loop.call_soon_threadsafe(self._hand_over, batch.jobs)
            # Its arguments can be large, and the next job may be long in coming.
            del batch
        connection.close()

    def _hand_over(self, batch: list[_Job]) -> None:
        waking = bool(self._committed)
        self._committed.extend(batch)
        if not waking:
            self._wake_some()
        self._gathering.committed()

    def _wake_some(self) -> None:
        for _ in range(min(len(self._committed), WOKEN_AT_ONCE)):
            if isinstance((job := self._committed.popleft()).error, NotYet):
                self._set_aside.add(task := self._loop.create_task(self._work_ahead(job, job.error)))
                task.add_done_callback(self._set_aside.discard)
            else:
                _resolve(job)
        if self._committed:
            self._loop.call_soon(self._wake_some)

    async def _work_ahead(self, job: _Job, not_yet: NotYet) -> None:
        job.error, job.tries = None, job.tries + 1
        working_for.set(job.agent)
        if job.tries > MOST_TRIES:
            job.ahead.locked = False
        else:
            try:
                await aside(_work_out, job.ahead, not_yet)
            except Exception:
                logger.exception("Costly work could not be set aside")
                job.ahead.locked = False
        self._queue(job)


@receiver(connection_created)
def _tune_own_connection(connection: BaseDatabaseWrapper, **_: object) -> None:
    if connection.vendor == "sqlite" and threading.current_thread().name == _THREAD:
        for pragma in _PRAGMAS:
            connection.connection.execute(f"PRAGMA {pragma}")


def _work_out(ahead: Ahead, not_yet: NotYet) -> None:
    try:
        ahead.work_out(not_yet.work, not_yet.inputs)
    finally:
        # It may have loaded what a run remembers.
        connection.close()


class _JobFailed(Exception):
    pass


def _commit(batch: _Batch) -> None:
    try:
        _reconnect_if_dropped(lambda: _commit_together(batch))
    except Exception as error:
        logger.error("The audit log cannot be written: %s", error)
        connection.close()
        batch.fill()
        for job in batch.jobs:
            job.error = LogUnavailable(str(error))


@contextmanager
def _log_when_free() -> Iterator[Log]:
    """It waits for SQLite's lock as long as other connections do, in shorter spells."""
    since = time.monotonic()
    while True:
        log = None
        try:
            with locked_log() as log:
                yield log
                return
        except OperationalError as error:
            taken = getattr(error.__cause__, "sqlite_errorcode", 0) in (SQLITE_BUSY, SQLITE_BUSY_RECOVERY)
            if log or not taken or time.monotonic() - since > connection.settings_dict["OPTIONS"].get("timeout", 0):
                raise


def _commit_together(batch: _Batch) -> bool:
    """Returns False if the connection was found dead before any job ran."""
    began, used, timed_out_at = False, connection.connection, time.monotonic() + settings.GOVSITE_DATABASE_SECONDS
    try:
        with _log_when_free() as log:
            began = True
            try:
                for job in batch:
                    job.result = job.ahead.run(job.run, log)
            except (OperationalError, InterfaceError):
                raise
            except NotYet as not_yet:
                job.error = not_yet.with_traceback(None)
                raise _JobFailed from None
            except Exception as error:
                raise _JobFailed from error
    except _JobFailed:
        _commit_apart([job for job in batch.jobs if job.error is None])
    except DatabaseFault:
        if began or used is None or connection.connection is None or time.monotonic() >= timed_out_at:
            raise
        # If Django could not roll back, it has connected again already.
        if connection.connection is used and connection.is_usable():
            raise
        return False
    return True


def _commit_apart(batch: list[_Job]) -> None:
    if not batch:
        return
    with _log_when_free() as log:
        for job in batch:
            try:
                with log.savepoint():
                    job.result = job.ahead.run(job.run, log)
            except (OperationalError, InterfaceError):
                raise
            except NotYet as not_yet:
                job.error = not_yet.with_traceback(None)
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
