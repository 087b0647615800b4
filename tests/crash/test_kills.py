"""SIGKILL, over and over, at seeded moments. docs/benchmarks.md has the method and the long form."""

import os
import time
from collections import Counter
from itertools import chain
from random import Random

import pytest

from tests.crash import judge
from tests.crash.forks import fork_server
from tests.crash.store import POLICY, store_in
from tests.crash.workload import PHASES, Workload
from tests.rig import databases, postgresql

KILLS = int(os.environ.get("GOVSITE_TEST_KILLS", str(len(PHASES))))
SEED = int(os.environ.get("GOVSITE_TEST_SEED", "1"))
# A kill can miss its phase, so a phase that none has landed in gets further ones.
SPARE_KILLS = 20
SETTLE_SECONDS = 40
# The step shares no factor with the number of phases, so the database is killed in each in turn.
DATABASE_KILLS = range(PHASES.index("applying"), KILLS, 5)
LAP = 50


@pytest.fixture
def database(site):
    """On PostgreSQL, a server that is this test's to kill, and that syncs its writes."""
    if not databases.POSTGRESQL:
        yield None
        return
    with postgresql.running(fsync=True) as server, databases.moved_to(server.url) as env:
        server.load(site.env["GOVSITE_DATABASE_URL"])
        site.env |= env
        yield server


@pytest.mark.timeout(180 + 10 * KILLS)
@pytest.mark.slow
def test_a_killed_gateway_or_database_repeats_nothing_loses_nothing_and_leaves_no_run_stuck(site, database):
    # The fork server does its imports while the rest is set up.
    with fork_server(site.env | {"GOVSITE_LEASE_SECONDS": "1"}) as start, store_in(site.folder) as store:
        site.apply(**POLICY | {"servers": POLICY["servers"] | {"store": {"url": store.url}}})
        workload = Workload(site, store, Random(SEED))
        kills, landed, outages, lap = 0, Counter(), [], time.monotonic()
        while (phase := next_aim(kills, landed)) is not None:
            with start() as gateway:
                workload.carry_on(gateway)
                if database and kills in DATABASE_KILLS:
                    outages.append(workload.kill_database_during(phase, database) or ["between phases"])
                    workload.carry_on(gateway)
                landed.update(workload.kill_gateway_during(phase) or ["between phases"])
            if (kills := kills + 1) % LAP == 0:
                print(f"\n{kills} kills, the last {LAP} in {time.monotonic() - lap:.0f} s", end="", flush=True)
                lap = time.monotonic()

        with start() as gateway:
            deadline = time.monotonic() + SETTLE_SECONDS
            workload.carry_on(gateway)
            while (workload.is_holding() or any(judge.stuck(workload.intended))) and time.monotonic() < deadline:
                time.sleep(0.1)
                workload.carry_on(gateway)
        workload.end_holds()

        figures = {
            "seed": SEED,
            "kills": kills,
            **{f"landed: {phase}": count for phase, count in sorted(landed.items())},
            "kills of the database": len(outages),
            **Counter(f"those landed: {phase}" for phase in sorted(chain(*outages))),
            "calls at the server": len(store.received()),
            "writes and undos among them": len(store.puts()),
            "acknowledged calls": len(workload.traffic.calls),
            "acknowledged votes": len(workload.traffic.votes),
            "allowances": len(workload.allowances),
            "their uses": sum(entry["event"] == "used" for entry in site.entries(kind="allowance")),
            "uses of the client's tools": len(workload.traffic.client_ran),
            "plans": len(workload.intended),
            "log entries": len(site.entries()),
            **dict(sorted(workload.findings.items())),
        }
        print("", *(f"{count:6} {name}" for name, count in figures.items()), sep="\n")
        faults = judge.faults(store, workload)
    assert not faults, "\n".join(f"{promise}: {fault}" for promise, found in faults.items() for fault in found)
    assert landed.keys() >= set(PHASES)


def next_aim(kills, landed):
    if kills < KILLS:
        return PHASES[kills % len(PHASES)]
    return next((phase for phase in PHASES if not landed[phase] and kills < KILLS + SPARE_KILLS), None)
