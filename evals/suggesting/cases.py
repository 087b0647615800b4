"""Eval cases for a suggestion: a call that it covers, near misses, and calls that people refused."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from evals.suggesting.answers import Request
from evals.suggesting.drafts import Draft, changed
from gateway.policy.compiled import Policy
from gateway.policy.decide import decide
from gateway.policy.decisions import Allow, Ask, Call, Facts, RunFacts
from gateway.policy.file.export import as_yaml
from gateway.policy.values import JsonObject, dump

_MOST_REFUSALS = 3
_LONGEST_ARGUMENTS = 20_000
_UNSEEN_LABEL = "never_approved"


def suite_of(cases: list[JsonObject]) -> str:
    return as_yaml({"suite": "suggestions", "cases": cases})


def cases_for(draft: Draft, refusals: Sequence[Request], together: Policy) -> Iterator[JsonObject]:
    """Each holds with this suggestion alone, and `together` with all the others."""
    candidate, writer = draft.candidate, _Writer(draft, together)
    if call := next((each for each in sorted(candidate.calls, key=_size) if writer.gets(Allow, each)), None):
        yield from writer.around(call)
    refused = [each for each in refusals if each.tool == candidate.tool and candidate.agent in ("", each.agent)]
    for call in islice((each for each in sorted(refused, key=_size) if writer.gets(Ask, each)), _MOST_REFUSALS):
        yield writer.case(call, f"asks for entry {call.seq}, which was refused", _step(call, Ask))


class _Writer:
    def __init__(self, draft: Draft, together: Policy) -> None:
        self._draft, guards = draft, draft.in_force.guards[draft.candidate.tool]
        # A case begins with no history, so a precondition would deny each call before any rule mattered.
        lifted = {each.name: {"active": False} for each in guards.preconditions}
        self._patch = {"preconditions": lifted} if lifted else {}
        self._policies = [changed(each, self._patch) if lifted else each for each in (draft.policy, together)]

    def gets(self, verdict: type, call: Request, labels: Sequence[str] = ()) -> bool:
        made, facts = Call(call.agent, call.tool, call.arguments), Facts(now=call.at, run=RunFacts(labels=labels))
        small = _size(call) <= _LONGEST_ARGUMENTS
        return small and all(isinstance(decide(policy, made, facts), verdict) for policy in self._policies)

    def around(self, call: Request) -> Iterator[JsonObject]:
        yield self.case(call, "lets an approved call run", _step(call, Allow))
        for what, change in self._draft.candidate.near_misses():
            if self.gets(Ask, miss := replace(call, arguments=call.arguments | change)):
                yield self.case(call, f"asks for {what}", _step(miss, Ask))
        if self.gets(Ask, call, [_UNSEEN_LABEL]):
            labels = [*self._draft.in_force.tools[call.tool].spec.labels, _UNSEEN_LABEL]
            steps = {"change": {"tools": {call.tool: {"labels": labels}}}}, _step(call, Allow), _step(call, Ask)
            yield self.case(call, "asks once the run has another label", *steps)

    def case(self, call: Request, name: str, *steps: JsonObject) -> JsonObject:
        first = [{"change": self._patch}] if self._patch else []
        name = f"{self._draft.name} {name}"[:200]
        return {"name": name, "agent": call.agent, "now": call.at.isoformat(), "steps": [*first, *steps]}


def _step(call: Request, decision: type[Allow | Ask]) -> JsonObject:
    return {"call": call.tool, "args": call.arguments, "expect": decision.verdict}


def _size(request: Request) -> int:
    return len(dump(request.arguments))
