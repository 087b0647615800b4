"""Keeping the log's index up to date, on a thread of its own, so that a search finds little left to do."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from gateway.audit.index.following import index_a_batch
from gateway.audit.log import await_commit, read_head

logger = logging.getLogger(__name__)

LOOK_SECONDS = 0.5
PAUSE_SECONDS = 0.02
RETRY_SECONDS = 30
# While the log grows, indexing rests this many times as long as it has computed. So a backlog does not slow calls.
REST = 20


async def keep() -> None:
    loop, thread = asyncio.get_running_loop(), ThreadPoolExecutor(1, thread_name_prefix="govsite-indexer")
    seen, rest = 0, LOOK_SECONDS
    try:
        while True:
            await asyncio.sleep(rest)
            seen, rest = await loop.run_in_executor(thread, _take_a_turn, seen)
    finally:
        # The name is looked up in that thread, whose connection it is.
        await loop.run_in_executor(thread, lambda: connection.close())
        thread.shutdown()


def _take_a_turn(seen: int) -> tuple[int, float]:
    """Returns the log's length, and the seconds until the next turn."""
    began, computed, paused = time.perf_counter(), time.thread_time(), 0.0

    def pause() -> None:
        """A slice costs calls nothing while they wait for the disk."""
        nonlocal paused
        since = time.perf_counter()
        await_commit(PAUSE_SECONDS)
        paused += time.perf_counter() - since

    try:
        head = read_head().seq
        least = LOOK_SECONDS if index_a_batch(head, None if head == seen else pause) >= head else PAUSE_SECONDS
    except Exception as error:
        logger.error("Indexing the audit log has to wait: %s", error)
        connection.close()
        return seen, RETRY_SECONDS
    # SQLite computes in this thread, and PostgreSQL while this thread waits.
    cost = time.thread_time() - computed if connection.vendor == "sqlite" else time.perf_counter() - began - paused
    return head, least if head == seen else max(least, REST * cost - paused)
