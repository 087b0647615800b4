"""Each agent's share of the calls in flight, and of the event loop."""

import asyncio
import time
from collections import Counter, defaultdict

from django.conf import settings

# An agent gets another place only while it has fewer than this many for each one that is free.
_HELD_PER_FREE = 9
# With this many calls in flight, and others calling too, an agent starts one call in two turns of the event loop.
_FLOOD = 32
_OTHERS_WITHIN_SECONDS = 1


class Overloaded(Exception):
    """The call was not looked at."""


class Places:
    def __init__(self) -> None:
        self.held: Counter[str] = Counter()
        self._starting: Counter[str] = Counter()
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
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
        """A call takes some ten turns of the loop, and a flood that started all at once would make each one long."""
        now = time.monotonic()
        if self._last_agent not in (agent, ""):
            self._changed_at = now
        self._last_agent = agent
        if self.held[agent] + self._starting[agent] >= _FLOOD and now < self._changed_at + _OTHERS_WITHIN_SECONDS:
            self._starting[agent] += 1
            try:
                async with self._turns[agent]:
                    await asyncio.sleep(0)
            finally:
                self._starting[agent] -= 1
