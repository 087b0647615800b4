"""From starting `govsite serve` to its first answers."""

import statistics
import time

from evals.benchmarks.speed.bench import Bench
from evals.benchmarks.speed.figures import Figure
from evals.benchmarks.speed.site import install


async def measure(bench: Bench) -> list[Figure]:
    site = await install(bench)
    healthy, answered = [], []
    for _ in range(bench.effort.rounds):
        began = time.perf_counter()
        async with site.serving():
            healthy.append(time.perf_counter() - began)
            [client] = await bench.clients(site.doors[:1])
            await client.echo()
            answered.append(time.perf_counter() - began)
    median = statistics.median(answered)
    detail = f"longest {max(answered):.2f} s; `/healthz` after {statistics.median(healthy):.2f} s"
    return [Figure("From start to the first call's reply", median, "{:.2f} s", ("at most", 3), detail, "ready in {}")]
