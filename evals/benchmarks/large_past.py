"""The large site's history, written in bulk: the pipeline would take an hour to make the same rows."""

from collections import Counter, defaultdict
from datetime import timedelta
from random import Random
from typing import Any

from evals.benchmarks.large_policy import AGENTS, READS, RETIRED, RULES, WRITES
from gateway.audit.log import Kind, Log
from gateway.models import Action, Approval, Charge, Run, Vote
from gateway.models.columns import new_id
from gateway.policy.decide import decide
from gateway.policy.decisions import Allow, Call, Decision
from gateway.policy.values import Json, JsonObject
from gateway.registry.in_force import current_policy
from gateway.runtime.state.actions import draft_action
from gateway.runtime.state.entries import links, log_call, log_decision
from gateway.runtime.state.runs import facts_of

PEOPLE = [f"person-{number}" for number in range(200)]
VOTERS, PARTIES = 20, 500
# With a client's own read, one denial and one request, a round has about 100 entries.
READS_A_ROUND, PAYMENTS, ROUND = 43, 3, 100
RESULT = {"content": [{"type": "text", "text": "Synthetic. " * 20}]}


class Past:
    def __init__(self, log: Log) -> None:
        self.policy = current_policy()
        keys = sorted(self.policy.snapshot.keys.items(), key=lambda item: AGENTS.index(item[1].agent))
        times = {"started_at": log.now, "last_call_at": log.now}
        self.standing = Run.objects.bulk_create(
            Run(id=new_id("run"), agent=key.agent, standing=True, key=key_id, person=key.person, **times)
            for key_id, key in keys
        )
        self._allowed = [self.decided(log, self.standing[0], payment(party, 1)) for party in range(PARTIES)]
        self._totals: Counter[str] = Counter()
        self._rounds = 0
        self._random = Random(1)
        self._rows: defaultdict[Any, list[Any]] = defaultdict(list)

    def decided(self, log: Log, run: Run, arguments: JsonObject) -> Decision:
        return decide(self.policy, Call(run.agent, "pay", arguments), facts_of(log, self.policy, run))

    def extend(self, log: Log, rounds: int) -> None:
        """Half of the rounds go to one standing run, and each of the others is a task run in someone's name."""
        reads = [name for name in (*READS, *RETIRED) if name in self.policy.tools]
        for number in range(self._rounds, self._rounds + rounds):
            run = self.standing[0]
            if number % 2:
                who = {"agent": AGENTS[number // 2 % len(AGENTS)], "person": self._random.choice(PEOPLE)}
                times = {"started_at": log.now, "ended_at": log.now}
                run = Run(id=new_id("run"), standing=False, state=Run.State.COMPLETED, **who, **times)
                self._rows[Run].append(run)
            for page in range(READS_A_ROUND):
                self._read(log, run, "read" if page % 2 else self._random.choice(reads), page)
            seq = log_call(log, Kind.CALL, run, "shell", "allow", "read", {"command": f"ls /srv/project/{number}"})
            self._outcome(log, run, "shell", seq, reported=True)
            for each in range(PAYMENTS):
                self._pay(log, run, number * PAYMENTS + each)
            log_call(log, Kind.CALL, run, f"erase_{number}", "deny", "unknown_tool", {})
            self._ask(log, run, payment(number, 9000))
            if not run.standing:
                log.append(Kind.RUN, agent=run.agent, run=run.id, state=run.state)
        self._rounds += rounds
        for model in (Run, Approval, Action, Vote, Charge):
            model.objects.bulk_create(self._rows.pop(model, []))

    def _read(self, log: Log, run: Run, tool: str, party: int) -> None:
        self._outcome(log, run, tool, log_call(log, Kind.CALL, run, tool, "allow", "read", payment(party, 0)))

    def _outcome(self, log: Log, run: Run, tool: str, call: int, **more: Json) -> int:
        about: JsonObject = {"agent": run.agent, "person": run.person, "run": run.id, "tool": tool, "call": call}
        return log.append(Kind.OUTCOME, payload=RESULT, status="done", **about, **more)

    def _sent(self, log: Log, run: Run, action: Action, seq: int) -> None:
        action.outcome_seq = self._outcome(log, run, action.tool, seq, **links(action))
        action.sent_seq, action.finished_at, action.result = seq, log.now, RESULT
        action.irreversible = "The tool has no undo."

    def _pay(self, log: Log, run: Run, party: int) -> None:
        allowed, arguments = self._allowed[party % PARTIES], payment(party, 1)
        assert isinstance(allowed, Allow)
        action = draft_action(log, self.policy, run, allowed.tool, arguments, Action.State.DONE)
        seq = log_decision(log, Kind.CALL, run, "pay", allowed, arguments, **links(action))
        self._sent(log, run, action, seq)
        self._rows[Action].append(action)
        for each in allowed.charges:
            self._totals[each.account] += 1
            account = {"account": each.account, "budget": each.budget, "subject": each.subject}
            self._rows[Charge].append(
                Charge(**account, at=log.now, amount="1", total=str(self._totals[each.account]), seq=seq)
            )

    def _ask(self, log: Log, run: Run, arguments: JsonObject) -> None:
        """Four in five are approved."""
        (rule, tool), yes = self._random.choice([*zip(RULES, WRITES, strict=False)]), self._random.random() < 0.8
        state, voter = "approved" if yes else "rejected", self._random.choice(PEOPLE[:VOTERS])
        asked_at = log.now - timedelta(seconds=self._random.expovariate(1 / 300))
        times = {"created_at": asked_at, "expires_at": log.now, "decided_at": log.now}
        approval = Approval(id=new_id("apr"), run=run, agent=run.agent, state=state, decided_by=voter, **times)
        ends = Action.State.DONE if yes else Action.State.CANCELLED
        action = draft_action(log, self.policy, run, self.policy.tools[tool], arguments, ends)
        action.approval = approval
        log_call(log, Kind.CALL, run, tool, "ask", "rule", arguments, rule=rule, **links(action))
        about: JsonObject = {"agent": run.agent, "run": run.id, "approval": approval.id, "actor": voter}
        seq = log.append(Kind.VOTE, **about, approve=yes)
        log.append(Kind.APPROVAL, **about, state=state)
        if yes:
            released = log_call(log, Kind.RELEASE, run, tool, "allow", "approved", arguments, **links(action))
            self._sent(log, run, action, released)
        self._rows[Approval].append(approval)
        self._rows[Action].append(action)
        self._rows[Vote].append(Vote(approval=approval, user_id=0, username=voter, approve=yes, at=log.now, seq=seq))


def payment(party: int, amount: int) -> JsonObject:
    return {"party": f"party {party % PARTIES}", "amount": amount}
