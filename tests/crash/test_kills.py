"""SIGKILL, over and over, at seeded moments. docs/benchmarks.md has the method and the long form."""

import os
import time
from collections import Counter
from random import Random

import pytest

from tests.crash import judge
from tests.crash.forks import fork_server
from tests.crash.store import POLICY, store_in
from tests.crash.workload import PHASES, Workload

KILLS = int(os.environ.get("GOVSITE_TEST_KILLS", "6"))
SEED = int(os.environ.get("GOVSITE_TEST_SEED", "1"))
# A kill can miss its phase, so a phase that none has landed in gets further ones.
SPARE_KILLS = 20
SETTLE_SECONDS = 40


@pytest.mark.timeout(180 + 10 * KILLS)
@pytest.mark.slow
def test_a_killed_gateway_repeats_nothing_loses_nothing_and_leaves_no_run_stuck(site):
    # The fork server does its imports while the rest is set up.
    with fork_server(site.env | {"GOVSITE_LEASE_SECONDS": "1"}) as start, store_in(site.folder) as store:
        site.apply(servers={"store": {"url": store.url}}, **POLICY)
        workload = Workload(site, store, Random(SEED))
        kills, landed = 0, Counter()
        while (phase := next_aim(kills, landed)) is not None:
            with start() as gateway:
                workload.traffic.turn_to(gateway)
                workload.repeat_unanswered()
                workload.attend()
                landed.update(workload.kill_during(phase) or ["between phases"])
                kills += 1

        with start() as gateway:
            workload.traffic.turn_to(gateway)
            workload.repeat_unanswered()
            deadline = time.monotonic() + SETTLE_SECONDS
            while any(judge.stuck(workload.intended)) and time.monotonic() < deadline:
                workload.attend()
                time.sleep(0.1)

        figures = {
            "seed": SEED,
            "kills": kills,
            **{f"landed: {phase}": count for phase, count in sorted(landed.items())},
            "calls at the server": len(store.received()),
            "writes and undos among them": len(store.puts()),
            "acknowledged calls": len(workload.traffic.calls),
            "acknowledged votes": len(workload.traffic.votes),
            "votes logged whose reply was lost": len(site.entries(kind="vote")) - len(workload.traffic.votes),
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
