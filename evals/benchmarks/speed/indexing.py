"""What indexing the log for searches costs calls.

Govsite has no switch for it. The baseline's index is marked as being ahead of its log, so it finds nothing to do.
"""

import asyncio
import statistics
import time

import psycopg

from evals.benchmarks.speed.bench import Bench
from evals.benchmarks.speed.client import Broken
from evals.benchmarks.speed.figures import Figure
from evals.benchmarks.speed.load import CALLERS, one_round, warm_up
from evals.benchmarks.speed.postgresql import start_server
from evals.benchmarks.speed.site import Site, install, running

# Rounds are longer than others, so that little of their indexing is left until after them.
LONGER = 3
_SKIP_AHEAD = f"UPDATE gateway_indexhead SET seq = {2**62} RETURNING seq"
_BEHIND = "SELECT (SELECT seq FROM gateway_loghead) - seq FROM gateway_indexhead"


async def measure(bench: Bench) -> list[Figure]:
    on_sqlite = await _compare(bench, "SQLite", "", "")
    server = await start_server(bench)
    with psycopg.connect(f"{server}/postgres", autocommit=True) as admin:
        admin.execute("CREATE DATABASE idle")
        admin.execute("CREATE DATABASE busy")
    return [on_sqlite, await _compare(bench, "PostgreSQL", f"{server}/idle", f"{server}/busy")]


async def _compare(bench: Bench, name: str, idle_database: str, busy_database: str) -> Figure:
    idle, busy = await install(bench, database=idle_database), await running(bench, database=busy_database)
    idle.count(_SKIP_AHEAD)
    await idle.start()
    subjects = [await bench.clients(site.doors[:1]) for site in (idle, busy)]
    for clients in subjects:
        await warm_up(clients, CALLERS, bench.effort.seconds)
    rates: tuple[list[float], list[float]] = ([], [])
    behind = 0
    for number in range(bench.effort.rounds):
        for side in (number % 2, 1 - number % 2):
            await _settled(busy)
            rates[side].append((await one_round(subjects[side], CALLERS, LONGER * bench.effort.seconds)).per_second)
            behind = max(behind, busy.count(_BEHIND))
    await _settled(busy)
    with_arguments = "SELECT count(*) FROM gateway_indexedentry WHERE arguments != ''"
    if idle.count(with_arguments) or busy.count(with_arguments) != busy.calls_on_record():
        raise Broken("One site must have indexed every call, and the other none.")
    baseline, loaded = map(statistics.median, rates)
    detail = f"{loaded:,.0f} against {baseline:,.0f} calls/s; at most {behind:,} entries behind after a round"
    return Figure(f"Throughput with indexing, on {name}", loaded / baseline, "{:.0%}", ("over", 0.9), detail)


async def _settled(site: Site) -> None:
    """So that one round's indexing takes nothing from the next."""
    end = time.monotonic() + 60
    while site.count(_BEHIND):
        if time.monotonic() > end:
            raise Broken("The index did not catch up with the log.")
        await asyncio.sleep(0.1)
