"""More calls than the gateway can serve, sent on a timetable that does not wait for replies."""

import asyncio
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import aiohttp

from evals.benchmarks.speed.bench import Bench
from evals.benchmarks.speed.client import Client, TurnedAway
from evals.benchmarks.speed.figures import Figure
from evals.benchmarks.speed.site import running

# The documented default of GOVSITE_MAX_CALLS_IN_FLIGHT.
IN_FLIGHT = 1000
QUICK_SECONDS = 1
# By the flood's end, a gateway that only queued would be this many calls behind.
EXCESS = 5 * IN_FLIGHT


@dataclass(frozen=True)
class Answer:
    # 429 or 503. Neither this nor `served` means that the connection failed or timed out.
    refused: bool
    served: bool
    seconds: float


async def measure(bench: Bench) -> list[Figure]:
    site = await running(bench)
    [client] = await bench.clients(site.doors[:1])
    capacity = (await bench.compare({"usual": [client]}))["usual"].per_second

    await bench.http.post(f"{bench.echo}/hold")
    sent = await _offer(client, calls=IN_FLIGHT * 3 // 2, per_second=capacity)
    await asyncio.sleep(QUICK_SECONDS)
    await bench.http.post(f"{bench.echo}/release")
    stalled = await asyncio.gather(*sent)

    flooded = await asyncio.gather(*await _offer(client, calls=2 * EXCESS, per_second=2 * capacity))
    await client.echo()
    return score(stalled=stalled, flooded=flooded)


async def _offer(client: Client, *, calls: int, per_second: float) -> list[asyncio.Task[Answer]]:
    began, sent = time.monotonic(), []
    for number in range(calls):
        if (early := began + number / per_second - time.monotonic()) > 0:
            await asyncio.sleep(early)
        sent.append(asyncio.create_task(_attempt(client)))
    return sent


async def _attempt(client: Client) -> Answer:
    began, refused, served = time.monotonic(), False, False
    try:
        await client.echo()
        served = True
    except TurnedAway:
        refused = True
    except (aiohttp.ClientError, TimeoutError):
        pass
    return Answer(refused, served, time.monotonic() - began)


def score(*, stalled: Sequence[Answer], flooded: Sequence[Answer]) -> list[Figure]:
    held = sum(not each.refused for each in stalled)
    lost = sum(not (each.refused or each.served) for each in (*stalled, *flooded))
    return [
        Figure("Calls taken in while the server stalls", held, "{:,}", ("at most", IN_FLIGHT), f"of {len(stalled):,}"),
        _refusals("Time to a 429 or 503 while the server stalls, p99", stalled),
        _refusals("Time to a 429 or 503 at twice the capacity, p99", flooded),
        Figure("Calls under overload that got no answer", lost, "{:,}", ("at most", 0)),
    ]


def _refusals(name: str, answers: Sequence[Answer]) -> Figure:
    refused, served = [each.seconds for each in answers if each.refused], [a.seconds for a in answers if a.served]
    detail = f"{len(refused):,} refused; {len(served):,} served, with a p99 of {_p99(served):.1f} s"
    return Figure(name, _p99(refused), "{:.3f} s", ("at most", QUICK_SECONDS), detail)


def _p99(seconds: Sequence[float]) -> float:
    """What never came took for ever, so a gateway that refuses nothing misses the target."""
    return sorted(seconds)[math.ceil(len(seconds) * 0.99) - 1] if seconds else math.inf
