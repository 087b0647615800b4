"""Rounds of calls, and the order in which subjects take them."""

import asyncio
import itertools
import statistics
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from evals.benchmarks.speed.client import Client

K = TypeVar("K", bound=Hashable)
CALLERS = 32


@dataclass(frozen=True)
class Speed:
    per_second: float
    median_ms: float


async def drive(clients: Sequence[Client], callers: int, more: Callable[[int], bool]) -> Speed:
    """Each caller sends its next call when it has its reply, while `more(calls begun)`. Clients take calls in turn.

    The time runs until the last reply, so that no call is counted without its cost.
    """
    latencies: list[float] = []
    begun = itertools.count()

    async def caller() -> None:
        while more(number := next(begun)):
            sent = time.perf_counter()
            await clients[number % len(clients)].echo()
            latencies.append(time.perf_counter() - sent)

    began = time.perf_counter()
    async with asyncio.TaskGroup() as group:
        for _ in range(callers):
            group.create_task(caller())
    return Speed(len(latencies) / (time.perf_counter() - began), statistics.median(latencies) * 1000)


async def one_round(clients: Sequence[Client], callers: int, seconds: float) -> Speed:
    end = time.monotonic() + seconds
    return await drive(clients, callers, lambda begun: begun < callers or time.monotonic() < end)


async def warm_up(clients: Sequence[Client], callers: int, seconds: float) -> None:
    """Each client's first call may open a run or a connection."""
    for client in clients:
        await client.echo()
    await one_round(clients, callers, seconds / 2)


async def interleave(
    subjects: Mapping[K, Sequence[Client]], *, rounds: int, seconds: float, callers: int = CALLERS
) -> dict[K, Speed]:
    """Each subject's medians. Every other pass runs backwards, so that a drifting machine favours none."""
    for clients in subjects.values():
        await warm_up(clients, callers, seconds)
    taken: dict[K, list[Speed]] = {name: [] for name in subjects}
    for number in range(rounds):
        for name in list(subjects)[:: -1 if number % 2 else 1]:
            taken[name].append(await one_round(subjects[name], callers, seconds))
    return {
        name: Speed(
            statistics.median(each.per_second for each in speeds), statistics.median(each.median_ms for each in speeds)
        )
        for name, speeds in taken.items()
    }
