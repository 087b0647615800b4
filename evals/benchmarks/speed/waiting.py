"""What clients that wait for approvals cost the other calls."""

import asyncio
import time
from typing import Any

from evals.benchmarks.speed.bench import Bench
from evals.benchmarks.speed.client import Broken, Client
from evals.benchmarks.speed.echo import WRITE
from evals.benchmarks.speed.figures import Figure, throughput_kept
from evals.benchmarks.speed.load import CALLERS
from evals.benchmarks.speed.site import running
from gateway.policy.builtin_tools.definitions import CHECK_APPROVAL, MAX_WAIT_SECONDS

WAITERS = 1000
_SETTLE_SECONDS = 3


async def measure(bench: Bench) -> list[Figure]:
    quiet, crowded = await running(bench), await running(bench)
    # Spread over the agents, as each may have only 100 requests waiting.
    agents = await bench.clients(crowded.doors)
    clients = [agents[number % len(agents)] for number in range(WAITERS)]
    approvals: list[str] = []
    for first in range(0, WAITERS, CALLERS):
        asking = (_ask(client, number) for number, client in enumerate(clients[first : first + CALLERS], first))
        approvals += await asyncio.gather(*asking)
    subjects = {"quiet": await bench.clients(quiet.doors[:1]), "crowded": await bench.clients(crowded.doors[:1])}
    async with asyncio.TaskGroup() as group:
        # First waits of every length, so that the rounds pay for renewals at their steady rate.
        waits = [
            group.create_task(_wait(client, approval, MAX_WAIT_SECONDS * number / WAITERS))
            for number, (client, approval) in enumerate(zip(clients, approvals, strict=True), 1)
        ]
        await asyncio.sleep(_SETTLE_SECONDS)
        # This queues behind the arrival of all the others, which is not what is measured.
        await clients[0].call(CHECK_APPROVAL["name"], {"id": approvals[0], "wait_seconds": 0.1})
        speeds = await bench.compare(subjects)
        for wait in waits:
            wait.cancel()
    quiet.calls_on_record()
    crowded.calls_on_record()
    name = f"{WAITERS:,} clients waiting on approvals"
    return [throughput_kept(name, baseline=speeds["quiet"].per_second, loaded=speeds["crowded"].per_second)]


async def _ask(client: Client, number: int) -> str:
    result = await client.call(WRITE, {"text": f"Request {number}", "amount": 1})
    if _decision(result).get("verdict") != "ask":
        raise Broken(f"A write was not made to wait: {result}")
    return str(_decision(result)["approval"])


async def _wait(client: Client, approval: str, seconds: float) -> None:
    """A gateway that answered early would be holding fewer clients than the figure claims."""
    while True:
        began = time.monotonic()
        result = await client.call(CHECK_APPROVAL["name"], {"id": approval, "wait_seconds": seconds})
        waited = time.monotonic() - began
        if _decision(result).get("state") != "waiting" or waited < seconds - 0.05:
            raise Broken(f"A wait of {seconds:.2f} s ended after {waited:.2f} s, with {result}")
        seconds = MAX_WAIT_SECONDS


def _decision(result: Any) -> Any:
    return result.get("_meta", {}).get("govsite/decision", {})
