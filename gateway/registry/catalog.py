"""Keeps the registry's tools in step with what their servers list."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from django.conf import settings

from gateway.models import PolicyVersion, Server, Tool
from gateway.policy.schema.definitions import pin_of
from gateway.policy.schema.pins import about_change, changed_places
from gateway.policy.values import JsonObject
from gateway.policy.written.specs import PinSpec, Snapshot, ToolSpec
from gateway.refusals import NotFound, Refused
from gateway.registry.changes import Change, make_change
from gateway.registry.in_force import current_policy, policy_at
from gateway.registry.row_writing import add_tools
from gateway.registry.servers.instructions import record_instructions
from gateway.upstreams.tools.proposals import propose_mode, propose_name, propose_scope, registrable

GATEWAY = "gateway"
MOST_UNKNOWN_TOOLS = 200
# Of the policy, for one server, with no other change in between.
MOST_VERSIONS = 10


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
    only_stops = actor == GATEWAY and changes_too_often(server_name)
    snapshot = current_policy().snapshot
    unknown, stale = _news(server_name, offered, snapshot, only_stops=only_stops)
    if not unknown and all(_only_another_text(tool, snapshot) for tool in stale):
        for tool in stale:
            Tool.objects.filter(pk=tool.pk, served__isnull=False, missing=False).update(served=tool.served)
        return Summary(changed=[tool.name for tool in stale])
    suspects = {tool.name for tool in stale}

    def record(change: Change) -> Summary:
        summary, snapshot = Summary(), policy_at(change.log.head).snapshot
        only_stops = actor == GATEWAY and changes_too_often(server_name)
        unknown, stale = _news(server_name, offered, snapshot, only_stops=only_stops, among=suspects)
        for tool in stale:
            tool.save(update_fields=["pinned", "served", "missing"])
            names = summary.missing if tool.missing else summary.changed if tool.served else summary.restored
            names.append(tool.name)
        taken, pins = {*Tool.objects.values_list("name", flat=True), *snapshot.tools}, {}
        for definition in unknown:
            taken.add(name := propose_name(server_name, definition["name"], taken))
            pins[name] = PinSpec(definition=definition)
        summary.new.extend(pins)
        add_tools({name: _proposed(name, server_name, snapshot, pin.definition) for name, pin in pins.items()}, pins)
        change.summary = change.summary or f"{summary_prefix(server_name)}{summary}"
        return summary

    return make_change(actor, "", record)[1]


def record_client_tool(server_name: str, remote_name: str) -> None:
    """Register, switched off, a tool that a client asked about. An agent chooses the names, so they are bounded."""

    def is_news(snapshot: Snapshot) -> bool:
        return (
            not changes_too_often(server_name)
            and Tool.objects.filter(server__name=server_name, active=False).count() < MOST_UNKNOWN_TOOLS
            and bool(_news(server_name, {remote_name: {}}, snapshot, among=())[0])
        )

    def record(change: Change) -> None:
        if is_news(snapshot := policy_at(change.log.head).snapshot):
            taken = {*Tool.objects.values_list("name", flat=True), *snapshot.tools}
            name = propose_name(server_name, f"{server_name}_{remote_name}", taken)
            add_tools({name: _proposed(name, server_name, snapshot, {"name": remote_name})}, {})

    if registrable(remote_name) and is_news(current_policy().snapshot):
        make_change(GATEWAY, f"{summary_prefix(server_name)}1 new", record)


def changes_too_often(server_name: str) -> bool:
    """Versions are kept for good. So the gateway then records only what stops an active tool, which it does once."""
    versions = PolicyVersion.objects.order_by("-version")
    since = versions.exclude(actor=GATEWAY).values_list("version", flat=True).first() or 0
    return versions.filter(version__gt=since, summary__startswith=summary_prefix(server_name)).count() >= MOST_VERSIONS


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

    def accept(_: Change) -> None:
        served = Tool.objects.filter(pk=tool.pk).values_list("served", flat=True).first()
        if served is None:
            raise NotFound(f"{tool.name} has no change to accept.")
        if pin_of(served) != seen_pin:
            raise Refused(f"{tool.name} has changed again since you looked. Review the new definition.")
        tool.pinned, tool.served, tool.missing = served, None, False
        tool.save(update_fields=["pinned", "served", "missing"])

    make_change(actor, f"Accept the changed definition of {tool.name}", accept)


def change_advice(name: str, served: JsonObject | None) -> str:
    """Where a tool's new definition differs from the pin in force."""
    snapshot = current_policy().snapshot
    if _status_in(snapshot, name) in ("changed", "missing") and changes_too_often(
        server := snapshot.tools[name].server
    ):
        return f"{server} changes its tools so often that this may be out of date. Sync it first."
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


def _news(
    server_name: str,
    offered: dict[str, JsonObject],
    snapshot: Snapshot,
    *,
    only_stops: bool = False,
    among: Collection[str] | None = None,
) -> tuple[list[JsonObject], list[Tool]]:
    """The definitions that have no tool, and the tools that need saving, of all or `among` these."""
    if server_name not in snapshot.servers or not Server.objects.filter(name=server_name).exists():
        return [], []
    rows = Tool.objects.filter(server__name=server_name)
    registered = {remote_name or name for name, remote_name in rows.values_list("name", "remote_name")}
    stale = [
        tool
        for tool in (rows if among is None else rows.filter(name__in=among))
        if (spec := snapshot.tools.get(tool.name))
        and (not only_stops or (spec.active and _status_in(snapshot, tool.name) == "pinned"))
        and _mark(tool, snapshot.pins.get(tool.name), offered.get(tool.remote_name or tool.name), spec.unpinned)
    ]
    return [] if only_stops else [offered[name] for name in sorted(offered.keys() - registered)], stale


def _only_another_text(tool: Tool, snapshot: Snapshot) -> bool:
    """For a tool that is withheld as changed already, that is no change to the policy."""
    return (
        tool.served is not None
        and _status_in(snapshot, tool.name) == "changed"
        and Tool.objects.filter(pk=tool.pk, served__isnull=False, missing=False).exists()
    )


def _status_in(snapshot: Snapshot, name: str) -> str:
    return snapshot.pins[name].status if name in snapshot.pins and name in snapshot.tools else ""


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


def _proposed(name: str, server_name: str, snapshot: Snapshot, definition: JsonObject) -> ToolSpec:
    server = snapshot.servers[server_name]
    mode = server.defaults.get("mode") or propose_mode(definition)
    remote_name = "" if definition["name"] == name else definition["name"]
    scope = propose_scope(server_name, mode, settings.GOVSITE_FORBIDDEN_SCOPES)
    return server.new_tool(server_name, remote_name=remote_name, mode=mode, scopes=[scope])
