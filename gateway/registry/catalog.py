"""Keeps the registry's tools in step with what their servers list."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from django.conf import settings

from gateway.models import Server, Tool
from gateway.policy.schema.definitions import pin_of
from gateway.policy.schema.pins import about_change, changed_places
from gateway.policy.values import JsonObject
from gateway.policy.written.specs import PinSpec, ServerSpec, Snapshot, ToolSpec
from gateway.refusals import NotFound, Refused
from gateway.registry.changes import governed_change
from gateway.registry.in_force import current_policy, policy_at
from gateway.registry.row_writing import add_tool
from gateway.registry.servers.instructions import record_instructions
from gateway.upstreams.tools.proposals import propose_mode, propose_name, propose_scope, registrable

MOST_UNKNOWN_TOOLS = 200


@dataclass
class Summary:
    """The registry names of the tools that one listing affected."""

    new: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def __str__(self) -> str:
        return ", ".join(f"{len(names)} {kind}" for kind, names in vars(self).items() if names) or "no change"


def record_catalog(server_name: str, definitions: Iterable[JsonObject], *, actor: str) -> Summary:
    """Register new tools, switched off, and mark those that changed, went or came back. The list must be complete."""
    if (instructions := getattr(definitions, "instructions", None)) is not None:
        record_instructions(server_name, instructions)
    offered = {definition["name"]: definition for definition in definitions if registrable(definition["name"])}
    if not any(_news(server_name, offered, current_policy().snapshot)):
        return Summary()
    summary = Summary()
    with governed_change(actor) as change:
        snapshot = policy_at(change.log.head).snapshot
        unknown, stale = _news(server_name, offered, snapshot)
        for tool in stale:
            tool.save(update_fields=["pinned", "served", "missing"])
            names = summary.missing if tool.missing else summary.changed if tool.served else summary.restored
            names.append(tool.name)
        taken = {*Tool.objects.values_list("name", flat=True), *snapshot.tools}
        for definition in unknown:
            name = propose_name(server_name, definition["name"], taken)
            spec = _proposed(name, server_name, snapshot.servers[server_name], definition)
            add_tool(name, spec, PinSpec(definition=definition))
            taken.add(name)
            summary.new.append(name)
        change.summary = change.summary or f"{summary_prefix(server_name)}{summary}"
    return summary


def record_client_tool(server_name: str, remote_name: str) -> None:
    """Register, switched off, a tool that a client asked about. An agent chooses the names, so they are bounded."""
    registered = Tool.objects.filter(server__name=server_name)
    if not registrable(remote_name) or registered.filter(active=False).count() >= MOST_UNKNOWN_TOOLS:
        return
    with governed_change("gateway", f"{summary_prefix(server_name)}1 new") as change:
        snapshot = policy_at(change.log.head).snapshot
        if server_name in snapshot.servers and _news(server_name, {remote_name: {}}, snapshot)[0]:
            taken = {*Tool.objects.values_list("name", flat=True), *snapshot.tools}
            name = propose_name(server_name, f"{server_name}_{remote_name}", taken)
            add_tool(name, _proposed(name, server_name, snapshot.servers[server_name], {"name": remote_name}), None)


def summary_prefix(server_name: str) -> str:
    """It begins the summary of each policy version that a listing made."""
    return f"Tools of {server_name}: "


def activation_advice(server_name: str) -> str:
    """Goes by what stands, not by a summary: a serving gateway often records new tools before the person who asked."""
    tools = Tool.objects.filter(server__name=server_name)
    if not (off := tools.filter(active=False).count()):
        return ""
    return f"Switched off: {off} of {tools.count()}. Check a tool's mode before you activate it."


def accept_change(tool: Tool, seen_pin: str, *, actor: str = "admin") -> None:
    """Pin what the server gives now, if that is what the person saw. Inside a governed change, its actor counts."""
    with governed_change(actor, f"Accept the changed definition of {tool.name}"):
        served = Tool.objects.filter(pk=tool.pk).values_list("served", flat=True).first()
        if served is None:
            raise NotFound(f"{tool.name} has no change to accept.")
        if pin_of(served) != seen_pin:
            raise Refused(f"{tool.name} has changed again since you looked. Review the new definition.")
        tool.pinned, tool.served, tool.missing = served, None, False
        tool.save(update_fields=["pinned", "served", "missing"])


def change_advice(name: str, served: JsonObject | None) -> str:
    """Where a tool's new definition differs from the pin in force."""
    snapshot = current_policy().snapshot
    if served is None or name not in snapshot.tools:
        return ""
    pin = snapshot.pins.get(name)
    return about_change(pin.definition if pin else None, served, snapshot.tools[name].unpinned)


def with_changes_exempted(stored: Snapshot, new: Snapshot) -> Snapshot:
    """A tool whose only change is at a place that has now been unpinned is served again at once."""
    waiting = [
        name
        for name, pin in new.pins.items()
        if pin.status == "changed" and name in stored.tools and new.tools[name].unpinned != stored.tools[name].unpinned
    ]
    exempted = {
        name: PinSpec(definition=new.pins[name].definition)
        for name, served in Tool.objects.filter(name__in=waiting).values_list("name", "served")
        if _same(new.pins[name].definition, served, new.tools[name].unpinned)
    }
    return new.model_copy(update={"pins": new.pins | exempted})


def _news(server_name: str, offered: dict[str, JsonObject], snapshot: Snapshot) -> tuple[list[JsonObject], list[Tool]]:
    """The definitions that have no tool, and the tools that need saving."""
    if server_name not in snapshot.servers or not Server.objects.filter(name=server_name).exists():
        return [], []
    tools = {tool: tool.remote_name or tool.name for tool in Tool.objects.filter(server__name=server_name)}
    unknown = [offered[name] for name in sorted(offered.keys() - tools.values())]
    return unknown, [
        tool
        for tool, remote_name in tools.items()
        if (spec := snapshot.tools.get(tool.name))
        and _mark(tool, snapshot.pins.get(tool.name), offered.get(remote_name), spec.unpinned)
    ]


def _mark(tool: Tool, pin: PinSpec | None, definition: JsonObject | None, unpinned: Collection[str]) -> bool:
    """Set the tool's columns, and say whether that changes them. A tool with no pin waits to be accepted."""
    served, was_missing = tool.served, tool.missing
    # From the snapshot, so that a pin edited from outside cannot ride along.
    tool.pinned = pin.definition if pin else None
    tool.missing = definition is None
    tool.served = None if _same(tool.pinned, definition, unpinned) else definition
    return was_missing != tool.missing or not _same(served, tool.served, unpinned)


def _same(old: JsonObject | None, new: JsonObject | None, unpinned: Collection[str]) -> bool:
    if old is None or new is None:
        return old is new
    return pin_of(old) == pin_of(new) or not changed_places(old, new, unpinned)


def _proposed(name: str, server_name: str, server: ServerSpec, definition: JsonObject) -> ToolSpec:
    mode = server.defaults.get("mode") or propose_mode(definition)
    remote_name = "" if definition["name"] == name else definition["name"]
    scope = propose_scope(server_name, mode, settings.GOVSITE_FORBIDDEN_SCOPES)
    return server.new_tool(server_name, remote_name=remote_name, mode=mode, scopes=[scope])
