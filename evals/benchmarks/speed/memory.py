"""Resident memory over a long stretch of calls."""

import math
from collections.abc import Sequence

from evals.benchmarks.speed.bench import Bench
from evals.benchmarks.speed.echo import NEW, OLD
from evals.benchmarks.speed.figures import Figure
from evals.benchmarks.speed.load import CALLERS, drive
from evals.benchmarks.speed.processes import resident_mb
from evals.benchmarks.speed.site import install

STRETCHES = 10


async def measure(bench: Bench) -> list[Figure]:
    site = await install(bench)
    pid = await site.start()
    clients = [*await bench.clients(site.doors[:1], OLD), *await bench.clients(site.doors[:1], NEW)]
    each = math.ceil(bench.effort.calls / STRETCHES)
    samples, rates = [], []
    for _ in range(STRETCHES):
        rates.append((await drive(clients, CALLERS, lambda begun: begun < each)).per_second)
        samples.append(resident_mb(pid))
    return score(samples, peak=resident_mb(pid, peak=True), calls=site.calls_on_record(), rates=rates)


def score(samples: Sequence[float], *, peak: float, calls: int, rates: Sequence[float]) -> list[Figure]:
    """Caches and pools fill during the first stretch, so growth counts from its end."""
    growth = samples[-1] / samples[0] - 1
    sizes = f"{samples[0]:.1f} MB after the first tenth, {samples[-1]:.1f} MB at the end"
    pace = f"{rates[0]:,.0f} calls/s in the first tenth, {rates[-1]:,.0f} in the last"
    return [
        Figure("Peak resident memory", peak, "{:.0f} MB", ("under", 200), pace, "{} resident"),
        Figure(f"Growth of memory over {calls:,} calls", growth, "{:.1%}", ("at most", 0.05), sizes),
    ]
