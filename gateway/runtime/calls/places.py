"""Each agent's share of the calls in flight, and of the event loop."""

import asyncio
import time
from collections import Counter, defaultdict

from django.conf import settings

from gateway.audit.writer import Store

# An agent gets another place only while it has fewer than this many for each one that is free.
_HELD_PER_FREE = 9
# With this many calls in flight, and others calling too, an agent starts only a few for each commit of the log.
_FLOOD = 32
_OTHERS_WITHIN_SECONDS = 1
STARTED_PER_COMMIT = 6
# So that a flood is still answered while the log cannot be written.
_LONGEST_TURN_SECONDS = 0.05


class Overloaded(Exception):
    """The call was not looked at."""


class Places:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.held: Counter[str] = Counter()
        self._starting: Counter[str] = Counter()
        self._turns: defaultdict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(STARTED_PER_COMMIT))
        self._last_agent, self._changed_at = "", -float("inf")

    def check(self, agent: str, load: int) -> None:
        """No agent can take the last places."""
        if (free := settings.GOVSITE_MAX_CALLS_IN_FLIGHT - load) <= 0:
            raise Overloaded("The gateway has too many calls in flight (GOVSITE_MAX_CALLS_IN_FLIGHT). Try again.")
        if self.held[agent] + self._starting[agent] >= _HELD_PER_FREE * free:
            raise Overloaded("This agent has its share of calls in flight (GOVSITE_MAX_CALLS_IN_FLIGHT). Try again.")

    def leave(self, agent: str, _call: object) -> None:
        self.held[agent] -= 1

    async def wait_turn(self, agent: str) -> None:
        """A flood that started all at once would make every batch of the writer long, and every turn of the loop."""
        now = time.monotonic()
        if self._last_agent not in (agent, ""):
            self._changed_at = now
        self._last_agent = agent
        if self.held[agent] + self._starting[agent] >= _FLOOD and now < self._changed_at + _OTHERS_WITHIN_SECONDS:
            self._starting[agent] += 1
            try:
                async with self._turns[agent]:
                    (committed := self._store.write(lambda log: None)).add_done_callback(asyncio.Future.exception)
                    await asyncio.wait([committed], timeout=_LONGEST_TURN_SECONDS)
            finally:
                self._starting[agent] -= 1
