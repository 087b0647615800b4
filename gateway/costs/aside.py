"""Costly work in a thread, away from the event loop and the writer. Each agent's is done one piece at a time."""

import asyncio
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from gateway.costs import memory
from gateway.costs.weights import LIGHT, weight

T = TypeVar("T")

AGENTS_AT_ONCE = 4
# A call waits for the GIL dozens of times, and by default a busy thread keeps it for 5 ms each time.
_SWITCH_SECONDS = 0.0002

# The agent that this task works for. Empty for the gateway's own work.
working_for: ContextVar[str] = ContextVar("working_for", default="")

_threads = ThreadPoolExecutor(AGENTS_AT_ONCE, thread_name_prefix="govsite-aside")
_turns: WeakValueDictionary[tuple[object, str], asyncio.Lock] = WeakValueDictionary()
_usual_switch = sys.getswitchinterval()
_busy: set[object] = set()


async def aside(work: Callable[..., T], *inputs: Any) -> T:
    loop = asyncio.get_running_loop()
    async with _turns.setdefault((loop, working_for.get()), asyncio.Lock()):
        running = loop.run_in_executor(_threads, _run, work, inputs)
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            # A thread cannot be cancelled, and hanging up must not win an agent a second one.
            await asyncio.wait([running])
            raise


async def aside_if_heavy(value: object, work: Callable[..., T], *inputs: Any) -> T:
    return work(*inputs) if weight(value) <= LIGHT else await aside(work, *inputs)


def _run(work: Callable[..., T], inputs: tuple[Any, ...]) -> T:
    try:
        with giving_way():
            return work(*inputs)
    finally:
        memory.give_back()


@contextmanager
def giving_way() -> Iterator[None]:
    """Around long work in any thread, so that the threads which serve calls get the GIL sooner."""
    _busy.add(me := object())
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        _busy.discard(me)
        if not _busy:
            sys.setswitchinterval(_usual_switch)
