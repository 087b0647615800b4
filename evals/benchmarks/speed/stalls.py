"""One agent's reads, while something costly goes on beside them."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import aiohttp

from evals.benchmarks.speed import costly_calls
from evals.benchmarks.speed.bench import Bench
from evals.benchmarks.speed.client import Broken, Client
from evals.benchmarks.speed.figures import Figure
from evals.benchmarks.speed.processes import family_mb
from evals.benchmarks.speed.site import Shape, install

READS_PER_SECOND = 40
_SAMPLE_SECONDS = 0.02


async def measure(bench: Bench) -> list[Figure]:
    site = await install(bench, Shape(agents=2, more=await costly_calls.policy(bench)))
    pid = await site.start()
    reader, other = await bench.clients(site.doors)
    figures = []
    for name, disturb in costly_calls.disturbances(other).items():
        figures += await beside(
            name, disturb, reader=reader, pid=pid, seconds=bench.effort.rounds * bench.effort.seconds
        )
    return figures


async def beside(
    name: str, disturb: Callable[[], Awaitable[object]], *, reader: Client, pid: int, seconds: float
) -> list[Figure]:
    """`disturb` is repeated for `seconds`. Reads keep to a timetable, so a stall counts for each one that it delays."""
    await reader.echo()
    began, times, peak = time.monotonic(), 0, 0.0

    async def repeat() -> None:
        nonlocal times
        while not times or time.monotonic() < began + seconds:
            await disturb()
            times += 1

    async def watch_memory() -> None:
        nonlocal peak
        while not disturbing.done():
            peak = max(peak, family_mb(pid))
            await asyncio.sleep(_SAMPLE_SECONDS)

    reads: list[asyncio.Task[float]] = []
    async with asyncio.TaskGroup() as group:
        disturbing = group.create_task(repeat())
        group.create_task(watch_memory())
        while not disturbing.done():
            due = began + len(reads) / READS_PER_SECOND
            await asyncio.sleep(max(due - time.monotonic(), 0))
            reads.append(group.create_task(_read(reader, due)))
    taken = sorted(read.result() * 1000 for read in reads)
    p99, denied = taken[math.ceil(len(taken) * 0.99) - 1], taken.count(math.inf)
    detail = f"median {taken[len(taken) // 2]:.0f} ms; {len(taken):,} reads beside {times:,} of those"
    return [
        Figure(f"Another agent's reads beside {name}, p99", p99, "{:.0f} ms", ("under", 250), detail),
        Figure(f"Reads denied beside {name}", denied, "{:,}", ("at most", 0)),
        Figure(f"Peak memory with children beside {name}", peak, "{:.0f} MB", ("under", 500)),
    ]


async def _read(reader: Client, due: float) -> float:
    """One that is not served takes for ever."""
    with suppress(Broken, aiohttp.ClientError, TimeoutError):
        await reader.echo()
        return time.monotonic() - due
    return math.inf
