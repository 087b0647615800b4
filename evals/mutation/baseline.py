"""What a case asked of the original policy, so that a mutant need not play a case that cannot notice it."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Any
from unittest.mock import patch

from evals.cases.format import Case
from evals.harness import playing
from evals.mutation.sources import compiled, sources_of
from gateway.policy.builtin_tools.definitions import CHECK_APPROVAL
from gateway.policy.compiled import Policy
from gateway.policy.controls.tool_list import tool_list
from gateway.policy.decide import decide
from gateway.policy.decisions import Call, Decision, Facts
from gateway.policy.history import Bundle, Earlier, History
from gateway.policy.written.specs import Snapshot
from gateway.runtime.calls import admission
from gateway.runtime.sending import last_check

Answers = dict[tuple[object, ...], Any]


@dataclass(slots=True)
class _Past:
    """With a source, it notes each answer. Without one, it repeats them, and notes when it is asked something new."""

    source: History | None
    answers: Answers = field(default_factory=dict)
    surprised: bool = False

    def _answer(self, question: str, *arguments: object) -> Any:
        key = (question, *arguments)
        if self.source is not None:
            self.answers[key] = getattr(self.source, question)(*arguments)
        self.surprised |= key not in self.answers
        return self.answers[key]

    def latest(self, run: str, key: str) -> Earlier | None:
        earlier: Earlier | None = self._answer("latest", run, key)
        return earlier

    def used(self, account: str, since: datetime | None) -> Decimal:
        return Decimal(self._answer("used", account, since))

    def reached(self, account: str, since: datetime, amount: Decimal) -> datetime | None:
        moment: datetime | None = self._answer("reached", account, since, amount)
        return moment

    def bundles(self, account: str) -> Sequence[Bundle]:
        return list(self._answer("bundles", account))


@dataclass(frozen=True, slots=True)
class Decided:
    call: Call
    facts: Facts
    answers: Answers
    decision: tuple[object, ...]

    def differs_under(self, policy: Policy) -> bool:
        past = _Past(None, self.answers)
        return _whole(decide(policy, self.call, replace(self.facts, history=past))) != self.decision or past.surprised


@dataclass(frozen=True, slots=True)
class Baseline:
    # "SUITE: NAME"
    title: str
    case: Case
    decided: tuple[Decided, ...]


def record(snapshot: Snapshot, title: str, case: Case) -> Baseline | None:
    """None if the case does not pass, as it then says nothing about a mutant. It runs in the sandbox."""
    decided = []

    def noting(policy: Policy, call: Call, facts: Facts) -> Decision:
        past = _Past(facts.history)
        decision = decide(policy, call, replace(facts, history=past))
        kept = Facts(now=facts.now, run=facts.run, arrived=facts.arrived, allowances=list(facts.allowances))
        decided.append(deepcopy(Decided(call, kept, past.answers, _whole(decision))))
        return decision

    with patch.object(admission, "decide", noting), patch.object(last_check, "decide", noting):
        result = playing.play(snapshot, case)
    return None if result.error or result.unsafe else Baseline(title, case, tuple(decided))


@dataclass(frozen=True)
class Difference:
    """Between a policy and a mutant of it. A case that notices none of it plays just as it did."""

    original: Policy
    mutated: Policy

    def noticing(self, baselines: Sequence[Baseline]) -> Iterator[Baseline]:
        """The likeliest to kill come first."""
        rest = []
        steady = [baseline for baseline in baselines if not changes_policy(baseline.case)]
        for baseline in sorted(steady, key=lambda baseline: len(baseline.decided)):
            if any(each.differs_under(self.mutated) for each in baseline.decided if each.call.tool in self._in_doubt):
                yield baseline
            else:
                rest.append(baseline)
        rest.sort(key=lambda baseline: not any(step.list and step.expect for step in baseline.case.steps))
        yield from (baseline for baseline in rest if self._shows_elsewhere(baseline.case))
        # After a change, the recorded calls were decided under another policy than this one.
        yield from (baseline for baseline in baselines if changes_policy(baseline.case))

    def _shows_elsewhere(self, case: Case) -> bool:
        """The runtime also reads a policy outside `decide`: for labels, quorums, undos and tool lists."""
        called = {name for step in case.steps for name in (step.allow.tools if step.allow else [step.call])}
        if not called.isdisjoint(self._run_otherwise):
            return True
        looks = case.review or case.tools is not None or CHECK_APPROVAL["name"] in called
        if not (looks or any(step.list or step.check for step in case.steps)):
            return False
        # Whether a narrowed run can be made to wait does not show in its agent's whole list.
        lists = {(case.agent, case.tools), *((step.agent or case.agent, None) for step in case.steps)}
        return bool(case.tools is not None and self._in_doubt.intersection(case.tools)) or any(
            tool_list(self.original, *each) != tool_list(self.mutated, *each) for each in lists
        )

    @cached_property
    def _agents_differ(self) -> bool:
        return self.original.snapshot.agents != self.mutated.snapshot.agents

    @cached_property
    def _rebuilt(self) -> set[str]:
        return {name for name, tool in self.original.tools.items() if tool is not self.mutated.tools[name]}

    @cached_property
    def _in_doubt(self) -> set[str]:
        """The tools whose calls could be decided otherwise."""
        return {
            name
            for name in self.original.tools
            if self._agents_differ
            or name in self._rebuilt
            or _guards(self.original, name) != _guards(self.mutated, name)
        }

    @cached_property
    def _run_otherwise(self) -> set[str]:
        """The tools whose calls could go otherwise once they are decided."""
        found = set(self._rebuilt)
        for name, spec in self.original.snapshot.tools.items():
            own_calls = {call.tool for call in (spec.undo, spec.undo and spec.undo.before, spec.preview) if call}
            reads_agent = self._agents_differ and any("agent" in each.variables for each in compiled(sources_of(spec)))
            if reads_agent or own_calls & self._rebuilt:
                found.add(name)
        return found


def changes_policy(case: Case) -> bool:
    return any(step.change is not None for step in case.steps)


def _guards(policy: Policy, tool: str) -> list[object]:
    guards = policy.guards[tool]
    return [(each.name, each.spec) for kind in fields(guards) for each in getattr(guards, kind.name)]


def _whole(decision: Decision) -> tuple[object, ...]:
    """All of it but the compiled tool."""
    return (decision.verdict, *(getattr(decision, each.name) for each in fields(decision) if each.name != "tool"))
