"""What held calls cost the other calls. Each takes progress, as the coding clients' calls do."""

import asyncio
import time

from evals.benchmarks.speed.bench import Bench
from evals.benchmarks.speed.client import Broken, Client
from evals.benchmarks.speed.echo import WRITE
from evals.benchmarks.speed.figures import Figure, throughput_kept
from evals.benchmarks.speed.load import CALLERS
from evals.benchmarks.speed.site import Shape, running
from gateway.mcp.responses import TICK_SECONDS

HELD = 1000


async def measure(bench: Bench) -> list[Figure]:
    quiet, crowded = await running(bench, Shape(hold="4m")), await running(bench, Shape(hold="4m"))
    # Spread over the agents, as each may have only 100 requests waiting.
    agents = await bench.clients(crowded.doors)
    subjects = {"quiet": await bench.clients(quiet.doors[:1]), "crowded": await bench.clients(crowded.doors[:1])}
    last_heard: dict[int, float] = {}
    async with asyncio.TaskGroup() as group:
        calls = []
        for number in range(HELD):
            calls.append(group.create_task(_be_held(agents[number % len(agents)], number, last_heard)))
            while len(calls) - len(last_heard) >= CALLERS or number + 1 == HELD > len(last_heard):  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        speeds = await bench.compare(subjects)
        silence, on_record = (
            time.monotonic() - min(last_heard.values()),
            crowded.count("SELECT count(*) FROM gateway_hold"),
        )
        for call in calls:
            call.cancel()
    if on_record != HELD or silence > 2 * TICK_SECONDS:
        raise Broken(f"{on_record} calls were held to the end, and one had had no progress for {silence:.1f} s.")
    quiet.calls_on_record()
    crowded.calls_on_record()
    name = f"{HELD:,} held calls"
    return [throughput_kept(name, baseline=speeds["quiet"].per_second, loaded=speeds["crowded"].per_second)]


async def _be_held(client: Client, number: int, last_heard: dict[int, float]) -> None:
    async for _ in client.progress_of(WRITE, {"text": f"Request {number}", "amount": 1}):
        last_heard[number] = time.monotonic()
