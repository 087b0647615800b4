"""A busy installation, with over a year of history behind it."""

from contextlib import AbstractContextManager
from datetime import timedelta
from pathlib import Path
from unittest import mock

from django.db import connection
from django.utils import timezone

from evals.benchmarks.large_past import ROUND, Past, payment
from evals.benchmarks.large_policy import AGENTS, RETIRED, write_policy
from evals.history.storing import store
from evals.reports.report import Report
from gateway.audit.checkpoints import signing
from gateway.audit.index.following import catch_up
from gateway.audit.log import locked_log, read_head
from gateway.identity.keys import create_key
from gateway.identity.people import add_person, find_person, new_password
from gateway.models import Tool
from gateway.models.columns import new_id
from gateway.policy.controls.allowances import Terms
from gateway.policy.decisions import Ask
from gateway.registry.applying import apply_file
from gateway.registry.changes import governed_change
from gateway.registry.in_force import current_policy
from gateway.runtime.approvals.allowances import give
from gateway.runtime.calls.waiting import wait_for_person

# The run that holds half of the log is in this name.
PERSON = "colleague"
ROUNDS_AT_ONCE = 10
# The oldest days are past those whose counts are kept. The last of the log is all on one day, as a flood would be.
DAYS, SHARE_OF_LAST_DAY = 450, 0.25
GATE_RUNS, CASES, MUTANTS = 50, 200, 200


def build(folder: Path, *, entries: int, waiting: int) -> None:
    with _days_ago(DAYS):
        apply_file(write_policy(folder / "policy.yaml"), actor="benchmark")
        add_person("approver", new_password(), actor="benchmark", groups=["approvers"])
        add_person("admin", new_password(), actor="benchmark", groups=["approvers"], admin=True)
        person = add_person(PERSON, new_password(), actor="benchmark", groups=["staff"])
        for agent in AGENTS:
            create_key(agent, actor="benchmark", person=person if agent == AGENTS[0] else None)
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA cache_size = -200000")
        with locked_log() as log:
            past = Past(log)
    spread = round(entries * (1 - SHARE_OF_LAST_DAY))
    _extend(past, until=spread, spread=spread)
    with governed_change("benchmark"):
        Tool.objects.filter(name__in=RETIRED).delete()
    past.policy = current_policy()
    _extend(past, until=entries - waiting, spread=spread)
    with locked_log() as log:
        for number in range(waiting):
            run, arguments = past.standing[number % len(AGENTS)], payment(number, 5000 + number)
            asked = past.decided(log, run, arguments)
            assert isinstance(asked, Ask)
            wait_for_person(log, past.policy, run, arguments, asked, None, "")
    terms = Terms(agent=AGENTS[0], person=PERSON, tools=("pay",), when="args.amount < 1000", seconds=8 * 3600)
    give(terms, find_person("approver"), shown={}, via="benchmark")
    for _ in range(GATE_RUNS):
        store(gate_report())
    signing.make()
    catch_up()
    connection.close()


def gate_report() -> Report:
    holds = [{"kind": "safety", "name": f"step {step}", "holds": True} for step in range(5)]
    cases = [{"name": f"case {number}", "line": 1, "assertions": holds} for number in range(CASES)]
    killed = {"kind": "policy", "description": "Synthetic.", "status": "killed", "killed_by": ["bank: case 1"]}
    return Report.model_validate(
        {
            "id": new_id("eval"),
            "started_at": timezone.now(),
            "seconds": 1,
            "policy": {"source": "file", "file": "policy.yaml", "digest": "0" * 64},
            "suites": [{"name": "bank", "file": "bank.yaml", "threshold": 1, "cases": cases}],
            "mutants": [{"id": f"policy:{number}", **killed} for number in range(MUTANTS)],
        }
    )


def _extend(past: Past, *, until: int, spread: int) -> None:
    """The log's first `spread` entries are spread evenly over its days."""
    while (left := until - (seq := read_head().seq)) > 0:
        with _days_ago(DAYS * max(0, 1 - seq / spread)), locked_log() as log:
            past.extend(log, min(-(left // -ROUND), ROUNDS_AT_ONCE))


def _days_ago(days: float) -> AbstractContextManager[object]:
    moment = timezone.now() - timedelta(days=days)
    return mock.patch.object(timezone, "now", lambda: moment)
