"""A server's resources and its prompts. Each request for them is decided as a call of a read tool."""

from dataclasses import dataclass, replace
from functools import lru_cache

from gateway.policy.compiled import Policy
from gateway.policy.controls.coverage import Guards, guards_by_tool
from gateway.policy.controls.credentials import HUMAN_IN_THE_LOOP, Mode
from gateway.policy.controls.forbidden import endpoint_of, marks_of, resources_mark
from gateway.policy.decide import decide, out_of_reach
from gateway.policy.decisions import Ask, Call, Decision, Deny, Facts, Reason, RunFacts
from gateway.policy.masking.resources import ResourcesMask
from gateway.policy.tools import Tool
from gateway.policy.written.specs import ResourcesSpec, ToolSpec

COMPLETE = "completion/complete"
# The gateway's own question to a server: whether it lists a URI or a name. An agent sees nothing of the answer.
FIND = {"resources": "resources/find", "prompts": "prompts/find"}
METHODS = {
    "resources": ("resources/list", "resources/templates/list", "resources/read", COMPLETE, FIND["resources"]),
    "prompts": ("prompts/list", "prompts/get", COMPLETE, FIND["prompts"]),
}


@dataclass(frozen=True, slots=True)
class Listing:
    """The key of a result that holds the items, and the key of an item that identifies it."""

    items: str
    identity: str


LISTINGS = {
    "resources/list": Listing("resources", "uri"),
    "resources/templates/list": Listing("resourceTemplates", "uriTemplate"),
    "prompts/list": Listing("prompts", "name"),
}

_TIER_4 = Deny(Reason.CANNOT_WAIT, "It is tier 4, and only a tool call can wait for a person.")


def name_of(server: str, kind: str, method: str) -> str:
    """As the log and expressions have it. No tool's name can hold a colon."""
    return f"{server}:{kind}/complete" if method == COMPLETE else f"{server}:{method}"


@lru_cache(maxsize=4)
def resources_as_tools(policy: Policy) -> Policy:
    """The policy with resources and prompts in the place of its tools, so that neither can be reached as the other."""
    if policy.compiled_as:
        shared = resources_as_tools(policy.compiled_as)
        return replace(policy, tools=shared.tools, guards=shared.guards)
    tools = {
        name_of(server, kind, method): _compile(policy, server, kind, method, settings)
        for server, spec in policy.snapshot.servers.items()
        for kind, settings in spec.resource_specs.items()
        for method in METHODS[kind]
    }
    guards = guards_by_tool(policy.snapshot, {**policy.tools, **tools}) if tools else {}
    guards |= {name: Guards() for name, tool in tools.items() if tool.method in FIND.values()}
    return replace(policy, tools=tools, guards=guards)


def servers_in_reach(policy: Policy, agent: str, kind: str, run: RunFacts) -> list[str]:
    """In the order in which they win a URI or a name that several list."""
    return [server for server, denial in _denials(policy, agent, kind, run).items() if denial is None]


def decide_resource(policy: Policy, call: Call, facts: Facts) -> Decision:
    """It never asks. A call that names no server was placed with none, and is denied."""
    if call.tool not in resources_as_tools(policy).tools:
        return _unplaced(policy, call, facts.run)
    decision = _hidden(policy, call.agent, call.tool, facts.run) or decide(resources_as_tools(policy), call, facts)
    if isinstance(decision, Ask):
        message = f"{decision.questions[0].message} Only a tool call can wait for a person, so use a tool."
        return Deny(Reason.CANNOT_WAIT, message, decision.rule)
    return decision


def _hidden(policy: Policy, agent: str, name: str, run: RunFacts) -> Deny | None:
    # A narrowed run has only the tools that it names, whatever those names are.
    denial = out_of_reach(
        resources_as_tools(policy), agent, name, run if run.tools is None else RunFacts(tools=frozenset())
    )
    return denial or (_TIER_4 if resources_as_tools(policy).tools[name].spec.tier == HUMAN_IN_THE_LOOP else None)


def _denials(policy: Policy, agent: str, kind: str, run: RunFacts) -> dict[str, Deny | None]:
    servers = sorted(name for name, spec in policy.snapshot.servers.items() if kind in spec.resource_specs)
    return {server: _hidden(policy, agent, name_of(server, kind, FIND[kind]), run) for server in servers}


def _unplaced(policy: Policy, call: Call, run: RunFacts) -> Deny:
    """The log gets the reason why the first server is hidden, if all are."""
    denials = list(_denials(policy, call.agent, call.tool, run).values())
    if call.agent not in policy.agents:
        denials = [out_of_reach(policy, call.agent, call.tool, run)]
    if denials and all(denials) and denials[0]:
        return denials[0]
    return Deny(Reason.UNKNOWN_TOOL, "No server within the agent's reach offers it.")


def _compile(policy: Policy, server: str, kind: str, method: str, settings: ResourcesSpec) -> Tool:
    endpoint, finding = endpoint_of(policy.snapshot, server), method in FIND.values()
    marks = marks_of(policy.snapshot, policy.forbidden)
    stuck = {scope for scope in policy.forbidden if resources_mark(endpoint, kind, scope) in marks}
    try:
        mask, fault = ResourcesMask(settings.mask) if settings.mask else None, ""
    except ValueError as error:
        mask, fault = None, f"its mask does not compile: {error}"
    return Tool(
        name=name_of(server, kind, method),
        remote_name=method,
        method=method,
        endpoint=endpoint,
        spec=ToolSpec(server=server, mode=Mode.READ, tier=settings.tier, labels=() if finding else settings.labels),
        active=policy.snapshot.servers[server].active,
        personal=bool(policy.snapshot.servers[server].credentials),
        definition={"inputSchema": {"type": "object"}},
        pin_fault=fault,
        scopes=frozenset(settings.scopes) | stuck,
        argument_scopes=(),
        mask=mask,
    )
