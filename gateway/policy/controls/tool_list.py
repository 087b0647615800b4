"""The tool list of one credential. It shares no check with `decide`, so that a fault in either leaves the other."""

from collections.abc import Collection

from gateway.policy.builtin_tools.definitions import CHECK_APPROVAL
from gateway.policy.compiled import Policy
from gateway.policy.controls.credentials import HUMAN_IN_THE_LOOP, Credential, Mode
from gateway.policy.schema.remarks import with_room_for_remarks
from gateway.policy.tools import Tool
from gateway.policy.values import JsonObject


def reachable(policy: Policy, agent_name: str, narrowed: Collection[str] | None = None) -> list[Tool]:
    agent = policy.agents.get(agent_name)
    if agent is None:
        return []
    return [
        tool
        for tool in policy.tools.values()
        if is_listed(policy, agent, tool) and (narrowed is None or tool.name in narrowed)
    ]


def over_mcp(policy: Policy, agent_name: str, narrowed: Collection[str] | None = None) -> list[Tool]:
    """Without a client's own tools, which only its hook asks for."""
    return [tool for tool in reachable(policy, agent_name, narrowed) if not tool.client]


def is_listed(policy: Policy, agent: Credential, tool: Tool) -> bool:
    return (
        tool.active
        and not tool.pin_fault
        and bool(tool.scopes)
        and tool.scopes <= agent.scopes - policy.forbidden
        and tool.spec.tier <= agent.clearance
        and agent.autonomy.covers(tool.spec.mode.least_autonomy)
    )


def can_wait(policy: Policy, agent_name: str, tool: Tool) -> bool:
    """Whether some call of this tool could be put to a person."""
    guards = policy.guards[tool.name]
    return (
        (tool.spec.mode is not Mode.READ and tool.spec.contact is None)
        or tool.spec.tier == HUMAN_IN_THE_LOOP
        or any(rule.spec.then == "ask" and rule.spec.covers_agent(agent_name) for rule in guards.rules)
        or any(budget.spec.over == "ask" and budget.spec.covers_agent(agent_name) for budget in guards.budgets)
    )


def waits(policy: Policy, agent_name: str, narrowed: Collection[str] | None = None) -> bool:
    """Whether the agent can be made to wait over MCP, and so has the tool for waiting."""
    return any(can_wait(policy, agent_name, tool) for tool in over_mcp(policy, agent_name, narrowed))


def listing_of(policy: Policy, agent_name: str, tool: Tool) -> JsonObject:
    """A held call returns the tool's own result, which must then have room for its approvers' remarks."""
    listing = tool.view_for(policy.agents[agent_name]).listing
    is_held = policy.snapshot.agents[agent_name].hold and can_wait(policy, agent_name, tool)
    return with_room_for_remarks(listing) if is_held else listing


def tool_list(policy: Policy, agent_name: str, narrowed: Collection[str] | None = None) -> list[JsonObject]:
    """The answer to `tools/list`, in a stable order."""
    listings = [listing_of(policy, agent_name, tool) for tool in over_mcp(policy, agent_name, narrowed)]
    if waits(policy, agent_name, narrowed):
        listings.append(CHECK_APPROVAL)
    return listings
