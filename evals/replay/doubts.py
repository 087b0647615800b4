"""Whether a decision that was just made rests on something that the log no longer tells."""

import re
from collections.abc import Iterator
from datetime import datetime

from evals.replay.masked import needs_masked
from evals.replay.past import Past, PastRun
from evals.replay.records import Record
from evals.replay.report import Doubt
from gateway.policy.compiled import Policy
from gateway.policy.decisions import MISADDRESSED, Decision, Deny, Reason


def doubts(policy: Policy, past: Past, run: PastRun, record: Record, decision: Decision) -> Iterator[str]:
    agent, name = record["agent"], record["tool"]
    if isinstance(decision, Deny) and not decision.rule and decision.reason in MISADDRESSED:
        if decision.reason == Reason.NOT_PINNED != record["reason"] and name not in policy.snapshot.pins:
            yield Doubt.NO_PIN
        return
    guards = policy.guards[name]
    preconditions = [each for each in guards.preconditions if each.spec.covers_agent(agent)]
    # They are checked in order, and each that is reached looks back once.
    for precondition, found in zip(preconditions, past.consulted, strict=False):
        unmatched = run.unmatched.get(precondition.name)
        if unmatched and (found is None or found.earlier.started_at <= unmatched):
            yield Doubt.EARLIER_ARGUMENTS
        elif found and found.doubt:
            yield found.doubt
        elif found and any(needs_masked(source, found.masked) for source in precondition.spec.require.values()):
            yield Doubt.RESULT_MASKED
        elif found and found.earlier.finished_at and _arrived_early(record, precondition.name):
            yield Doubt.ARRIVAL

    budgets = [each for each in guards.budgets if each.spec.covers_agent(agent)]
    windows = {budget.name: budget.spec.window for budget in budgets}
    if contact := policy.tools[name].spec.contact:
        windows[""] = contact.window
    if any(_within(past.uncosted.get(budget), window, record.at) for budget, window in windows.items()):
        yield Doubt.EARLIER_ARGUMENTS

    if run.seen_doubts:
        sources = [rule.spec.when for rule in guards.rules if rule.spec.covers_agent(agent)]
        sources += [source for each in preconditions for source in each.spec.require.values()]
        sources += [source for each in budgets for source in (each.spec.per, each.spec.cost, each.spec.enforce_when)]
        # With no name after it, `seen` stands for every name.
        named = set(re.findall(r"\bseen\b(?:\.(\w+))?", " ".join(sources)))
        yield from (doubt for seen, doubt in run.seen_doubts.items() if named & {seen, ""})


def _arrived_early(record: Record, precondition: str) -> bool:
    return (record["reason"], record["rule"]) == (Reason.PRECONDITION_UNFINISHED, precondition)


def _within(then: datetime | None, window: float | None, now: datetime) -> bool:
    return then is not None and (not window or (now - then).total_seconds() < window)
