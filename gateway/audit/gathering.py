"""When jobs go from the event loop to the writer.

The two share the GIL, so neither gains by starting while the other is at work: batches are only smaller, and there are
more commits. After a lone job, the next is not kept for others that are unlikely to come.
"""

import asyncio
import time
from collections.abc import Callable
from typing import Generic, TypeVar

J = TypeVar("J")

LONGEST_SECONDS = 0.025
# A turn of the loop that computes for less has had nothing to do.
IDLE_TURN_SECONDS = 0.0001


class Gathering(Generic[J]):
    """Keeps jobs until the writer has committed its batch and the loop is idle, or for `LONGEST_SECONDS`."""

    def __init__(self, take: Callable[[list[J]], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._take = take
        self._jobs: list[J] = []
        self._committing = False
        self._last_was_alone = False
        self._limit: asyncio.TimerHandle | None = None
        self._look: asyncio.Handle | None = None

    def add(self, job: J) -> None:
        self._jobs.append(job)
        if self._last_was_alone and not (self._committing or self._limit):
            self.pass_on()
        elif self._limit is None:
            self._limit = self._loop.call_later(LONGEST_SECONDS, self.pass_on)
            self._look_next_turn()

    def committed(self) -> None:
        self._committing = False
        self._look_next_turn()

    def pass_on(self) -> None:
        for waiting in filter(None, (self._limit, self._look)):
            waiting.cancel()
        jobs, self._jobs, self._limit, self._look = self._jobs, [], None, None
        if jobs:
            self._committing, self._last_was_alone = True, len(jobs) == 1
            self._take(jobs)

    def _look_next_turn(self) -> None:
        if self._jobs and not (self._committing or self._look):
            self._look = self._loop.call_soon(self._pass_on_if_idle, time.thread_time())

    def _pass_on_if_idle(self, last_turn: float) -> None:
        self._look = None
        if time.thread_time() - last_turn < IDLE_TURN_SECONDS:
            self.pass_on()
        else:
            self._look_next_turn()
