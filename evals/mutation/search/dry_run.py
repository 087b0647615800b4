"""A quick run through some calls with `decide` alone, in which people approve whatever is asked.

It only guides the search. No case is offered on its word.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal

from gateway.policy.cel.bindings import bindings_for
from gateway.policy.cel.expressions import Bindings
from gateway.policy.compiled import Policy
from gateway.policy.controls.approvers import quorums_for
from gateway.policy.decide import decide, outgoing_arguments
from gateway.policy.decisions import Allow, Ask, Call, Charge, Deny, Facts, Reason, RunFacts
from gateway.policy.effects import Success, effects_of
from gateway.policy.history import Earlier, NoHistory
from gateway.policy.values import Json, JsonObject

_TICK = timedelta(milliseconds=1)


@dataclass(frozen=True, slots=True)
class Move:
    tool: str
    arguments: JsonObject
    returns: Json = None
    # Seconds that pass before it.
    wait: float = 0


@dataclass(frozen=True, slots=True)
class Person:
    name: str = ""
    groups: tuple[str, ...] = ()


NOBODY = Person()


@dataclass(frozen=True, slots=True)
class Scenario:
    agent: str
    now: datetime
    moves: tuple[Move, ...]
    person: Person = NOBODY


@dataclass(frozen=True, slots=True)
class Outcome:
    """What a case can expect of a call."""

    verdict: str
    reason: str
    rule: str
    # How many must approve, and of which groups.
    needs: tuple[tuple[str, int], ...] = ()
    # Every reason to ask, as the reply words it.
    questions: tuple[str, ...] = ()


@dataclass
class DryRun(NoHistory):
    policy: Policy
    agent: str
    now: datetime
    person: Person = NOBODY
    labels: set[str] = field(default_factory=set)
    seen: dict[str, list[Json]] = field(default_factory=dict)
    observed: dict[str, Earlier] = field(default_factory=dict)
    charges: list[tuple[datetime, Charge]] = field(default_factory=list)

    def latest(self, run: str, key: str) -> Earlier | None:
        return self.observed.get(key)

    def used(self, account: str, since: datetime | None) -> Decimal:
        counted = (charge for at, charge in self.charges if charge.account == account and not (since and at <= since))
        return sum((charge.amount for charge in counted), Decimal(0))

    def bindings(self, move: Move) -> Bindings:
        return bindings_for(self.policy, self.agent, self.policy.tools[move.tool], move.arguments, self._facts())

    def make(self, move: Move) -> Outcome:
        self.now += timedelta(seconds=move.wait) + _TICK
        decision = decide(self.policy, Call(self.agent, move.tool, move.arguments), self._facts())
        if not isinstance(decision, Deny):
            self._send(move, decision)
        if not isinstance(decision, Ask):
            return Outcome(decision.verdict, str(decision.reason), decision.rule)
        # A budget's question quotes its limit, and a case that holds only the wording to account protects nothing.
        questions = tuple(each.message for each in decision.questions if each.reason != Reason.OVER_BUDGET)
        needs = quorums_for(decision.tool.spec.approvers, decision.tool.spec.quorum, decision.questions)
        return Outcome(decision.verdict, str(decision.reason), decision.rule, tuple(sorted(needs.items())), questions)

    def _facts(self) -> Facts:
        run = RunFacts(person=self.person.name, groups=self.person.groups, labels=sorted(self.labels), seen=self.seen)
        return Facts(now=self.now, run=run, history=self)

    def _send(self, move: Move, decision: Allow | Ask) -> None:
        if isinstance(decision, Ask):
            arguments = outgoing_arguments(decision.tool, move.arguments)
            decision = Allow(decision.tool, arguments, Reason.APPROVED, charges=decision.charges)
        sent = effects_of(self.policy, decision)
        self.labels.update(sent.labels)
        self.charges += [(self.now, charge) for charge in sent.charges]
        if decision.queued:
            self.charges.append((decision.queued.due, decision.queued.interruption))
        success = Success(agent=self.agent, facts=self._facts(), result={} if move.returns is None else move.returns)
        answered = effects_of(self.policy, decision, success)
        earlier = Earlier(
            started_at=self.now, finished_at=None if decision.tool.client else self.now, evidence=answered.evidence
        )
        self.observed |= dict.fromkeys(answered.observed, earlier)
        self.seen |= answered.seen
