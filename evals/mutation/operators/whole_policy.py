"""Every mutant of a policy. Items that are switched off have none."""

from collections.abc import Iterator

from evals.mutation.mutant import Mutant
from evals.mutation.operators.guards import Item, Lists, conditions, of_budget, of_precondition, of_rule
from evals.mutation.sources import expressions_in, reads
from gateway.policy.compiled import Policy
from gateway.policy.controls.credentials import HUMAN_IN_THE_LOOP, Autonomy, CredentialError, Mode
from gateway.policy.controls.tool_list import reachable
from gateway.policy.written.specs import AgentSpec, ToolSpec


def mutants_of(policy: Policy) -> Iterator[Mutant]:
    snapshot = policy.snapshot
    for name, rule in snapshot.rules.items():
        yield from of_rule(name, rule, policy.lists) if rule.active else ()
    for name, precondition in snapshot.preconditions.items():
        yield from of_precondition(name, precondition, policy.lists) if precondition.active else ()
    for name, budget in snapshot.budgets.items():
        yield from of_budget(name, budget, policy.lists) if budget.active else ()
    in_reach = {tool.name for agent in policy.agents for tool in reachable(policy, agent)}
    for name, tool in snapshot.tools.items():
        yield from _of_tool(name, tool, policy.lists) if name in in_reach else ()
    read = {steps for expression in expressions_in(snapshot) for steps in reads(expression) if steps[0] == "agent"}
    for name in policy.agents:
        yield from _of_agent(policy, name, snapshot.agents[name], {steps[1] for steps in read if len(steps) > 1})


def _of_tool(name: str, spec: ToolSpec, lists: Lists) -> Iterator[Mutant]:
    item = Item("tools", name, spec)
    if spec.mode is Mode.WRITE:
        # A read has nothing to undo.
        plain = Item("tools", name, spec.model_copy(update={"undo": None, "preview": None, "read_when": None}))
        yield plain.mutant(("mode",), "read", "is a read in place of a write", Mode.READ, loosens=True)
        for edit in conditions(spec.read_when, lists) if spec.read_when else ():
            # A narrower one only sends more calls to a person.
            if edit.widens is not False:
                how = f"has a read_when that {edit.description}"
                yield item.mutant(("read_when",), edit.id, how, edit.source, loosens=True)
    for label in spec.labels:
        rest = tuple(other for other in spec.labels if other != label)
        yield item.mutant(("labels", label), "dropped", f"no longer sets the label {label}", rest, loosens=True)
    for path, scope in spec.argument_scopes.items():
        others = {other: needed for other, needed in spec.argument_scopes.items() if other != path}
        how = f"takes {path} without the scope {scope}"
        yield item.mutant(("argument_scopes", path), "dropped", how, others, loosens=True)
    if spec.quorum > 1:
        how = f"has a quorum of {spec.quorum - 1} in place of {spec.quorum}"
        yield item.mutant(("quorum",), "lowered", how, spec.quorum - 1, loosens=True)
    if contact := spec.contact:
        raised = contact.model_copy(update={"limit": contact.limit + 1})
        how = f"may interrupt a person {raised.limit} times in place of {contact.limit}"
        yield item.mutant(("contact", "limit"), "raised", how, raised, loosens=True)


def _of_agent(policy: Policy, name: str, spec: AgentSpec, fields_read: set[str]) -> Iterator[Mutant]:
    """Only a grant that is valid, and that opens something or that an expression could notice."""
    item, powers = Item("agents", name, spec), _powers(policy, name)

    def matters(mutant: Mutant) -> bool:
        try:
            mutated = mutant.compiled_from(policy)
        except CredentialError:
            return False
        return mutant.keys[0] in fields_read or _powers(mutated, name) != powers

    needed = {scope for tool in policy.tools.values() for scope in (*tool.scopes, *dict(tool.argument_scopes).values())}
    grants = (
        item.mutant(("scopes", scope), "granted", f"also holds {scope}", (*spec.scopes, scope), loosens=True)
        for scope in sorted(needed.difference(spec.scopes))
    )
    yield from filter(matters, grants)
    ladders: dict[str, list[object]] = {"clearance": list(range(1, HUMAN_IN_THE_LOOP + 1)), "autonomy": list(Autonomy)}
    for key, levels in ladders.items():
        held = getattr(spec, key)
        raised = (
            item.mutant((key,), "raised", f"has {key} {level} in place of {held}", level, loosens=True)
            for level in levels[levels.index(held) + 1 :]
        )
        if least := next(filter(matters, raised), None):
            yield least


def _powers(policy: Policy, name: str) -> list[tuple[str, list[str], bool]]:
    """Each tool that the agent reaches, the scoped arguments that it may set, and whether it may write unattended."""
    agent = policy.agents[name]
    return [
        (
            tool.name,
            [str(path) for path, scope in tool.argument_scopes if scope in agent.scopes],
            agent.autonomy is Autonomy.ACT
            and tool.spec.mode is Mode.WRITE
            and any(r.spec.then == "allow" and r.spec.covers_agent(name) for r in policy.guards[tool.name].rules),
        )
        for tool in reachable(policy, name)
    ]
