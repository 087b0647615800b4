"""A snapshot, compiled once into what `decide` reads."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from gateway.policy.builtin_tools.definitions import GATEWAY_TOOLS
from gateway.policy.cel.expressions import Expression, ExpressionError
from gateway.policy.controls.contact import people_of
from gateway.policy.controls.coverage import Guards, guards_by_tool
from gateway.policy.controls.credentials import FORBIDDEN_SCOPES, Credential, CredentialError
from gateway.policy.controls.forbidden import Mark, endpoint_of, marks_of
from gateway.policy.hooks.definitions import definition_of
from gateway.policy.masking.mask import Mask
from gateway.policy.schema import arguments
from gateway.policy.schema.definitions import definition_fault
from gateway.policy.schema.paths import ArgumentPath
from gateway.policy.tools import Tool
from gateway.policy.values import Json, JsonObject, digest
from gateway.policy.written.specs import ALL_AGENTS, GATEWAY_SERVER, REQUESTER, AgentSpec, KeySpec, Registry, Snapshot

# Each needs the gateway to make the call, or calls around it.
_FOR_SENT_CALLS = ("undo", "preview", "contact")
# Compiling reads no other section but the keys, and no other can make the policy check find an error.
COMPILED = (*Registry.model_fields, "pins", "recounts")

_Marks = Mapping[tuple[str, str], list[Mark]]


@dataclass(frozen=True, kw_only=True, eq=False)
class Policy:
    version: int
    snapshot: Snapshot
    forbidden: frozenset[str]
    tools: Mapping[str, Tool]
    # Only agents that are switched on and could be built.
    agents: Mapping[str, Credential]
    # The id of each key that is not revoked, by its digest.
    keys: Mapping[str, str]
    guards: Mapping[str, Guards]
    lists: Mapping[str, tuple[Json, ...]]
    # The names in `run.seen`.
    seen: frozenset[str]
    # The person whom each alias names.
    people: Mapping[str, str]
    # By endpoint and remote name.
    marks: _Marks = field(default_factory=dict)
    # The policy that this one differs from only in its keys. `replace` does not carry it over.
    compiled_as: "Policy | None" = field(default=None, init=False, repr=False)

    def with_keys(self, keys: dict[str, KeySpec], *, version: int) -> "Policy":
        """Nothing that is compiled depends on a key, so all of it is shared."""
        snapshot = self.snapshot.model_copy(update={"keys": keys})
        policy = replace(self, version=version, snapshot=snapshot, keys=_by_digest(keys))
        object.__setattr__(policy, "compiled_as", self.compiled_as or self)
        return policy

    @property
    def paused(self) -> bool:
        return ALL_AGENTS in self.snapshot.pauses

    def members(self, group: str) -> tuple[str, ...]:
        """A group that is merely called `REQUESTER` has no say."""
        return () if group == REQUESTER else self.snapshot.groups.get(group, ())

    def groups_of(self, person: str) -> list[str]:
        return sorted(group for group in self.snapshot.groups if person in self.members(group)) if person else []

    def may_use(self, person: str, agent: str) -> bool:
        spec = self.snapshot.agents.get(agent)
        return spec is not None and any(person in self.members(group) for group in spec.used_by)


def compile_policy(
    snapshot: Snapshot, *, version: int = 0, also_forbidden: Collection[str] = (), like: Policy | None = None
) -> Policy:
    """The result is the same with or without `like`, which only lends what it has compiled from the very same specs."""
    forbidden = FORBIDDEN_SCOPES.union(also_forbidden)
    if like and like.forbidden == forbidden and all(vars(like.snapshot)[s] is vars(snapshot)[s] for s in COMPILED):
        return replace(like, version=version, snapshot=snapshot, keys=_by_digest(snapshot.keys))
    marks = _marks_by_tool(snapshot, forbidden)
    agents = {}
    for name, spec in snapshot.agents.items():
        try:
            if spec.active:
                agents[name] = credential_of(name, spec, forbidden)
        except CredentialError:
            # A scope can become forbidden after the snapshot was taken. Its holder then counts as switched off.
            continue
    lent, sound = (_lent_tools(like, snapshot, marks), _sound_pins(like, snapshot)) if like else ({}, set())
    untried = not (like and like.agents == agents)
    tools = {}
    for name in sorted(snapshot.tools):
        tool = lent.get(name) or _with_settings(_compile_tool(snapshot, name, marks, name in sound))
        tools[name] = _tried(tool, agents) if untried or name not in lent else tool
    return Policy(
        version=version,
        snapshot=snapshot,
        forbidden=forbidden,
        tools=tools,
        agents=agents,
        keys=_by_digest(snapshot.keys),
        guards=guards_by_tool(snapshot, tools),
        lists=snapshot.lists,
        seen=frozenset(name for tool in snapshot.tools.values() for name in tool.remember),
        people=people_of(snapshot.tools.values()),
        marks=marks,
    )


def binding_of(policy: Policy, tool_name: str) -> JsonObject:
    """Where a call of this tool goes under this policy."""
    if (tool := policy.tools.get(tool_name)) is None:
        return {}
    server = policy.snapshot.servers.get(tool.spec.server)
    # A stored secret can choose the tenant or the database as well as a URL can.
    secrets = policy.snapshot.secrets.get(tool.spec.server)
    target = server and [server.command, server.env, server.url, server.headers, secrets]
    if server and server.client:
        target = [server.client]
    elif server and server.credentials:
        target = [digest(target), server.credentials]
    return {
        "server": tool.spec.server,
        "endpoint": tool.endpoint,
        "target": digest([target, server.cwd] if server and server.cwd else target),
        "remote_name": tool.remote_name,
        "pin": tool.pin,
    }


def credential_of(name: str, spec: AgentSpec, also_forbidden: Collection[str]) -> Credential:
    return Credential(
        name=name,
        scopes=frozenset(spec.scopes),
        autonomy=spec.autonomy,
        clearance=spec.clearance,
        calls_per_minute=spec.calls_per_minute,
        reset_after=spec.reset_after,
        also_forbidden=frozenset(also_forbidden),
    )


def _by_digest(keys: Mapping[str, KeySpec]) -> dict[str, str]:
    return {key.digest: key_id for key_id, key in keys.items()}


def _marks_by_tool(snapshot: Snapshot, forbidden: frozenset[str]) -> _Marks:
    marks: dict[tuple[str, str], list[Mark]] = defaultdict(list)
    for mark in sorted(marks_of(snapshot, forbidden)):
        marks[mark.endpoint, mark.remote_name].append(mark)
    return marks


def _lent_tools(like: Policy, snapshot: Snapshot, marks: _Marks) -> dict[str, Tool]:
    """Specs count as the same only by identity, since Python takes `true` for 1 and a schema does not."""
    old = like.snapshot
    return {
        name: tool
        for name, tool in like.tools.items()
        if tool.definition
        and snapshot.tools.get(name) is tool.spec
        and snapshot.pins.get(name) is old.pins.get(name)
        and snapshot.servers.get(tool.spec.server) is old.servers.get(tool.spec.server)
        and marks.get(key := (tool.endpoint, tool.remote_name)) == like.marks.get(key)
    }


def _sound_pins(like: Policy, snapshot: Snapshot) -> set[str]:
    """Those whose definition is known to have no fault."""
    served = ((name, tool.definition) for name, tool in like.tools.items() if not tool.pin_fault)
    return {name for name, definition in served if (pin := snapshot.pins.get(name)) and pin.definition is definition}


def _compile_tool(snapshot: Snapshot, name: str, marks: _Marks, sound: bool) -> Tool:
    spec = snapshot.tools[name]
    remote_name = spec.remote_name or name
    endpoint = endpoint_of(snapshot, spec.server)
    stuck = marks.get((endpoint, remote_name), [])
    argument_scopes = {*spec.argument_scopes.items(), *((m.argument, m.scope) for m in stuck if m.argument)}
    server = snapshot.servers.get(spec.server)
    definition, pin_fault = _pinned(snapshot, name, remote_name, sound)
    if server and server.client and (unfit := [key for key in _FOR_SENT_CALLS if getattr(spec, key)]):
        pin_fault = f"its client runs it, so it can have no {unfit[0]}"
    return Tool(
        name=name,
        remote_name=remote_name,
        endpoint=endpoint,
        spec=spec,
        active=spec.active and (spec.server == GATEWAY_SERVER or (server is not None and server.active)),
        definition=definition,
        pin_fault=pin_fault,
        client=server.client if server else "",
        personal=bool(server and server.credentials),
        scopes=frozenset(spec.scopes).union(mark.scope for mark in stuck if not mark.argument),
        argument_scopes=tuple((ArgumentPath.parse(path), scope) for path, scope in sorted(argument_scopes)),
    )


def _with_settings(tool: Tool) -> Tool:
    """A tool whose masking or memory cannot be built is withheld, not served without it."""
    spec = tool.spec
    try:
        remember = {name: Expression(source, extra=("result",)) for name, source in spec.remember.items()}
        return replace(tool, mask=Mask(spec.mask) if spec.mask else None, remember=remember)
    except (ExpressionError, ValueError):
        return replace(tool, pin_fault=tool.pin_fault or "its mask or remember settings do not compile")


def _tried(tool: Tool, agents: Mapping[str, Credential]) -> Tool:
    """A schema can be valid and still hold junk under a keyword that its draft ignores. That withholds one tool."""
    if not tool.definition or not (tool.argument_scopes or tool.mask or tool.spec.contact):
        return tool
    try:
        for path, _ in tool.argument_scopes:
            arguments.resolve(tool.input_schema, path)
        for agent in agents.values():
            tool.view_for(agent)
    except Exception as error:
        fault = f"its outputSchema or inputSchema is malformed, so it cannot be adapted ({type(error).__name__})"
        return replace(tool, definition={}, pin_fault=fault)
    return tool


def _pinned(snapshot: Snapshot, name: str, remote_name: str, sound: bool) -> tuple[JsonObject, str]:
    if snapshot.tools[name].server == GATEWAY_SERVER:
        definition = GATEWAY_TOOLS.get(remote_name, {})
        return definition, "" if definition else "the gateway serves no such tool"
    if (server := snapshot.servers.get(snapshot.tools[name].server)) and server.client:
        return definition_of(server.client, remote_name), ""
    pin = snapshot.pins.get(name)
    if pin is None or pin.definition.get("name") != remote_name:
        return {}, "its definition is not pinned yet"
    if pin.status == "changed":
        return pin.definition, "its definition has changed, and no admin has accepted the change"
    if pin.status == "missing":
        return pin.definition, "its server no longer lists it"
    if not sound and (fault := definition_fault(pin.definition)):
        return {}, f"its {fault}"
    return pin.definition, ""
