"""What an expression can see."""

from gateway.policy.cel.expressions import Bindings
from gateway.policy.compiled import Policy
from gateway.policy.decisions import Facts
from gateway.policy.tools import Tool
from gateway.policy.values import JsonObject

# All that `read_when` sees, so that a call is a read or a write whoever makes it, and whenever.
OF_A_CALL = frozenset({"args", "tool", "lists"})


def bindings_of_call(policy: Policy, tool: Tool, arguments: JsonObject) -> Bindings:
    return Bindings(args=arguments, tool=_described(policy, tool), lists=policy.lists)


def bindings_for(policy: Policy, agent: str, tool: Tool, arguments: JsonObject, facts: Facts) -> Bindings:
    spec, run = policy.snapshot.agents[agent], facts.run
    return Bindings(
        args=arguments,
        agent={"name": agent, "autonomy": str(spec.autonomy), "clearance": spec.clearance, "scopes": list(spec.scopes)},
        tool=_described(policy, tool),
        run={"id": run.id, "labels": list(run.labels), "seen": {name: run.seen.get(name, []) for name in policy.seen}},
        person={"name": run.person, "groups": policy.groups_of(run.person) if run.groups is None else list(run.groups)},
        lists=policy.lists,
        now=facts.now,
    )


def _described(policy: Policy, tool: Tool) -> JsonObject:
    spec = tool.spec
    return {
        "name": tool.name,
        "server": spec.server,
        "mode": str(spec.mode),
        "tier": spec.tier,
        "tags": list(spec.tags),
        "has_allow_rule": policy.guards[tool.name].has_allow_rule,
    }
