"""The agents and tools for whose calls a mutant could matter."""

from collections.abc import Iterator, Sequence

from evals.cases.format import START
from evals.mutation.mutant import Mutant
from evals.mutation.operators.tokens import conjuncts
from evals.mutation.sources import clauses_of, compiled, guards_on, reads
from gateway.policy.cel.bindings import bindings_for
from gateway.policy.cel.expressions import Bindings, EvaluationError, Expression
from gateway.policy.compiled import Policy
from gateway.policy.controls.coverage import covers
from gateway.policy.controls.tool_list import reachable
from gateway.policy.decisions import Facts
from gateway.policy.written.specs import GuardSpec, RuleSpec

_SAME_FOR_EVERY_CALL = frozenset({"agent", "tool", "lists"})


def pairs_for(mutant: Mutant, original: Policy, mutated: Policy) -> Iterator[tuple[str, str]]:
    """Each tool comes with one agent before any comes with a second."""
    pairs = []
    for agent in [mutant.name] if mutant.section == "agents" else original.agents:
        had = {tool.name for tool in reachable(original, agent)}
        tools = [tool.name for tool in reachable(mutated, agent)]
        bearing = [tool for tool in tools if tool not in had or _bears_on(mutant, original, agent, tool, tools)]
        pairs += [(agent, tool) for tool in sorted(bearing, key=had.__contains__)]
    first = {tool: (agent, tool) for agent, tool in reversed(pairs)}
    ordered = sorted(pairs, key=lambda pair: first[pair[1]] != pair)
    return (pair for pair in ordered if not _idle(mutant, original, mutated, *pair))


def clauses_on(policy: Policy, tool: str) -> list[Expression]:
    return [clause for spec in guards_on(policy, tool) for clause in clauses_of(spec)]


def truth(clause: Expression, bindings: Bindings) -> bool | None:
    try:
        return clause.holds(bindings)
    except EvaluationError:
        return None


def _bears_on(mutant: Mutant, policy: Policy, agent: str, name: str, reach: Sequence[str]) -> bool:
    tool, spec = policy.tools[name], getattr(policy.snapshot, mutant.section)[mutant.name]
    if isinstance(spec, GuardSpec):
        # A dropped glob or server matters most to the tools that it alone covered, and only a few are tried.
        narrowed = mutant.keys[:1] in (("tools",), ("servers",))
        if narrowed and isinstance(mutant.spec, GuardSpec) and covers(mutant.spec, tool):
            return False
        return spec.covers_agent(agent) and covers(spec, tool)
    if mutant.section == "tools" and mutant.keys[0] != "labels":
        return name == mutant.name
    read = {steps[:2] for clause in clauses_on(policy, name) for steps in reads(clause)}
    if mutant.section == "agents":
        by_rule = mutant.keys[0] == "autonomy" and policy.guards[name].has_allow_rule
        return by_rule or ("agent", mutant.keys[0]) in read or mutant.keys[-1] in dict(tool.argument_scopes).values()
    return mutant.name in reach and ("run", "labels") in read


def _idle(mutant: Mutant, original: Policy, mutated: Policy, agent: str, tool: str) -> bool:
    """Whether the rules that could make a difference can hold for no call of this tool, under either policy."""
    ours, theirs = original.guards[tool], mutated.guards[tool]
    if mutant.section == "rules" and ours.has_allow_rule == theirs.has_allow_rule:
        names = {mutant.name}
    elif mutant.section == "rules":
        return False
    elif mutant.keys[0] in ("labels", "autonomy") and not (ours.preconditions or ours.budgets or ours.has_allow_rule):
        # An agent that gains a tool differs whatever the rules say.
        if tool not in (each.name for each in reachable(original, agent)):
            return False
        subject = ("run", "labels") if mutant.keys[0] == "labels" else ("agent", "autonomy")
        names = {rule.name for rule in ours.rules if subject in _read_by(rule.spec)}
    else:
        return False
    return all(
        _never_holds(policy, policy.snapshot.rules[name], agent, tool)
        for policy in (original, mutated)
        for name in names & policy.snapshot.rules.keys()
    )


def _read_by(rule: RuleSpec) -> set[tuple[str, ...]]:
    return {steps[:2] for clause in clauses_of(rule) for steps in reads(clause)}


def _never_holds(policy: Policy, rule: RuleSpec, agent: str, name: str) -> bool:
    tool = policy.tools[name]
    fixed = [part for part in compiled(conjuncts(rule.when)) if part.variables <= _SAME_FOR_EVERY_CALL]
    return all(
        any(truth(part, bindings_for(policy, agent, called, {}, Facts(now=START))) is False for part in fixed)
        for called in ([tool, tool.as_read] if tool.read_when else [tool])
    )
