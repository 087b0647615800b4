"""A busy installation's history, written in bulk: the pipeline would take an hour to make the same rows."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from django.db import connection
from django.utils import timezone

from evals.history.storing import store
from evals.reports.report import Report
from gateway.audit.checkpoints import signing
from gateway.audit.log import Kind, Log, locked_log, read_head
from gateway.identity.keys import create_key
from gateway.identity.people import add_person, find_person, new_password
from gateway.models import Action, Approval, Charge, Run, Vote
from gateway.models.columns import new_id
from gateway.policy.controls.allowances import Terms
from gateway.policy.decide import decide
from gateway.policy.decisions import Allow, Ask, Call, Decision
from gateway.policy.values import JsonObject
from gateway.registry.applying import apply_file
from gateway.registry.in_force import current_policy
from gateway.runtime.approvals.allowances import give
from gateway.runtime.calls.waiting import wait_for_person
from gateway.runtime.state.actions import draft_action
from gateway.runtime.state.entries import links, log_call, log_decision
from gateway.runtime.state.runs import facts_of

AGENTS = [f"clerk-{number}" for number in range(20)]
# The run that holds half of the log is in this name.
PERSON = "colleague"
PARTIES = 500
# With one denial and one rejected request, a round has 100 entries, and one more if it ends a run.
READS, PAYMENTS, ROUND = 45, 3, 100
ROUNDS_AT_ONCE = 100
GATE_RUNS, CASES, MUTANTS = 50, 200, 200
RESULT = {"content": [{"type": "text", "text": "Synthetic. " * 20}]}


def build(folder: Path, *, entries: int, waiting: int) -> None:
    """Half of the rounds go to one standing run, and each of the others is a task run."""
    apply_file(_policy(folder / "policy.yaml"), actor="benchmark")
    add_person("approver", new_password(), actor="benchmark", groups=["approvers"])
    add_person("admin", new_password(), actor="benchmark", groups=["approvers"], admin=True)
    person = add_person(PERSON, new_password(), actor="benchmark", groups=["staff"])
    for agent in AGENTS:
        create_key(agent, actor="benchmark", person=person if agent == AGENTS[0] else None)
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA cache_size = -200000")
    with locked_log() as log:
        past = _Past(log)
    while (rounds := -((read_head().seq + waiting - entries) // ROUND)) > 0:
        with locked_log() as log:
            past.extend(log, min(rounds, ROUNDS_AT_ONCE))
    with locked_log() as log:
        for number in range(waiting):
            run, arguments = past.standing[number % len(AGENTS)], _payment(number, 5000 + number)
            asked = past.decided(log, run, arguments)
            assert isinstance(asked, Ask)
            wait_for_person(log, past.policy, run, arguments, asked, None, "")
    terms = Terms(agent=AGENTS[0], person=PERSON, tools=("pay",), when="args.amount < 1000", seconds=8 * 3600)
    give(terms, find_person("approver"), shown={}, via="benchmark")
    for _ in range(GATE_RUNS):
        store(gate_report())
    signing.make()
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


class _Past:
    def __init__(self, log: Log) -> None:
        self.policy = current_policy()
        keys = sorted(self.policy.snapshot.keys.items(), key=lambda item: AGENTS.index(item[1].agent))
        times = {"started_at": log.now, "last_call_at": log.now}
        self.standing = Run.objects.bulk_create(
            Run(id=new_id("run"), agent=key.agent, standing=True, key=key_id, person=key.person, **times)
            for key_id, key in keys
        )
        self._allowed = [self.decided(log, self.standing[0], _payment(party, 1)) for party in range(PARTIES)]
        self._totals: Counter[str] = Counter()
        self._rounds = 0
        self._rows: defaultdict[Any, list[Any]] = defaultdict(list)

    def decided(self, log: Log, run: Run, arguments: JsonObject) -> Decision:
        return decide(self.policy, Call(run.agent, "pay", arguments), facts_of(log, self.policy, run))

    def extend(self, log: Log, rounds: int) -> None:
        for number in range(self._rounds, self._rounds + rounds):
            run = self.standing[0]
            if number % 2:
                agent, times = AGENTS[number // 2 % len(AGENTS)], {"started_at": log.now, "ended_at": log.now}
                run = Run(id=new_id("run"), agent=agent, standing=False, state=Run.State.COMPLETED, **times)
                self._rows[Run].append(run)
            for page in range(READS):
                seq = log_call(log, Kind.CALL, run, "read", "allow", "read", {"party": f"party {page}", "amount": 0})
                log.append(
                    Kind.OUTCOME, payload=RESULT, agent=run.agent, run=run.id, tool="read", call=seq, status="done"
                )
            for payment in range(PAYMENTS):
                self._pay(log, run, number * PAYMENTS + payment)
            log_call(log, Kind.CALL, run, "erase", "deny", "unknown_tool", {})
            self._reject(log, run, _payment(number, 9000))
            if not run.standing:
                log.append(Kind.RUN, agent=run.agent, run=run.id, state=run.state)
        self._rounds += rounds
        for model in (Run, Approval, Action, Vote, Charge):
            model.objects.bulk_create(self._rows.pop(model, []))

    def _pay(self, log: Log, run: Run, party: int) -> None:
        allowed, arguments = self._allowed[party % PARTIES], _payment(party, 1)
        assert isinstance(allowed, Allow)
        action = draft_action(log, self.policy, run, allowed.tool, arguments, Action.State.DONE)
        seq = log_decision(log, Kind.CALL, run, "pay", allowed, arguments, **links(action))
        outcome: JsonObject = {"agent": run.agent, "run": run.id, "tool": "pay", "call": seq, "status": "done"}
        action.outcome_seq = log.append(Kind.OUTCOME, payload=RESULT, **outcome, **links(action))
        action.sent_seq, action.finished_at, action.result = seq, log.now, RESULT
        action.irreversible = "The tool has no undo."
        self._rows[Action].append(action)
        for each in allowed.charges:
            self._totals[each.account] += 1
            account = {"account": each.account, "budget": each.budget, "subject": each.subject}
            self._rows[Charge].append(
                Charge(**account, at=log.now, amount="1", total=str(self._totals[each.account]), seq=seq)
            )

    def _reject(self, log: Log, run: Run, arguments: JsonObject) -> None:
        times = dict.fromkeys(("created_at", "expires_at", "decided_at"), log.now)
        approval = Approval(id=new_id("apr"), run=run, agent=run.agent, state="rejected", decided_by="admin", **times)
        action = draft_action(log, self.policy, run, self.policy.tools["pay"], arguments, Action.State.CANCELLED)
        action.approval = approval
        log_call(log, Kind.CALL, run, "pay", "ask", "write", arguments, **links(action))
        about: JsonObject = {"agent": run.agent, "run": run.id, "approval": approval.id, "actor": "admin"}
        seq = log.append(Kind.VOTE, **about, approve=False)
        log.append(Kind.APPROVAL, **about, state="rejected")
        self._rows[Approval].append(approval)
        self._rows[Action].append(action)
        self._rows[Vote].append(
            Vote(approval=approval, user_id=2, username="admin", approve=False, at=log.now, seq=seq)
        )


def _payment(party: int, amount: int) -> JsonObject:
    return {"party": f"party {party % PARTIES}", "amount": amount}


def _policy(path: Path) -> Path:
    scopes, budget = ["read:bank", "write:bank"], {"tools": ["pay"], "cost": "args.amount", "limit": 10**9}
    policy = {
        "version": 1,
        "servers": {"bank": {"command": ["never-started"]}},
        "tools": {
            "read": {"server": "bank", "mode": "read", "scopes": scopes[:1]},
            "pay": {"server": "bank", "mode": "write", "scopes": scopes[1:], "expires": "720h", "allowances": "8h"},
        },
        "agents": {agent: {"autonomy": "act", "scopes": scopes, "used_by": ["staff"]} for agent in AGENTS},
        "rules": [{"name": "small", "tools": ["pay"], "when": "args.amount <= 100", "then": "allow"}],
        "budgets": [{"name": "daily", "window": "24h", **budget}, {"name": "per_party", "per": "args.party", **budget}],
    }
    fields = {"party": {"type": "string"}, "amount": {"type": "number"}}
    schema = {"type": "object", "properties": fields, "required": [*fields]}
    lock = {"servers": {"bank": {name: {"name": name, "inputSchema": schema} for name in ("read", "pay")}}}
    path.write_text(json.dumps(policy))
    path.with_suffix(".lock.json").write_text(json.dumps(lock))
    return path
