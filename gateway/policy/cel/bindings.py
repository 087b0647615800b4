"""What an expression can see."""

from gateway.policy.cel.expressions import Bindings
from gateway.policy.compiled import Policy
from gateway.policy.decisions import Facts
from gateway.policy.tools import Tool
from gateway.policy.values import JsonObject


def bindings_for(policy: Policy, agent: str, tool: Tool, arguments: JsonObject, facts: Facts) -> Bindings:
    spec, run = policy.snapshot.agents[agent], facts.run
    return Bindings(
        args=arguments,
        agent={"name": agent, "autonomy": str(spec.autonomy), "clearance": spec.clearance, "scopes": list(spec.scopes)},
        tool={
            "name": tool.name,
            "server": tool.spec.server,
            "mode": str(tool.spec.mode),
            "tier": tool.spec.tier,
            "tags": list(tool.spec.tags),
        },
        run={"id": run.id, "labels": list(run.labels), "seen": {name: run.seen.get(name, []) for name in policy.seen}},
        lists=policy.lists,
        now=facts.now,
    )
