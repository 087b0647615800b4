"""A snapshot, written to the registry's rows. It is the inverse of `rows.read_rows`."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from django.contrib.auth.models import Group

from gateway.models import ArgumentScope, NamedList, Scope, Server, Tool
from gateway.policy.problems import PolicyError, Problem
from gateway.policy.values import JsonObject
from gateway.policy.written.sections import FILE_SECTIONS, SECTIONS, sections_held_by
from gateway.policy.written.specs import GATEWAY_SERVER, REQUESTER, PinSpec, Registry, RuleSpec, Snapshot, ToolSpec
from gateway.registry.changes import Item, differences
from gateway.registry.rows import Document, model_of, read_rows

# For each section that a file's rows hold, the section of those rows. A tool's row holds its pin, for one.
_HELD_BY = {held: section for section in FILE_SECTIONS for held in sections_held_by(SECTIONS[section].model)}
WRITTEN_SECTIONS = frozenset(_HELD_BY)


def write_rows(snapshot: Snapshot) -> set[Item]:
    """Make the rows say what the snapshot says, and return the items vouched for. Keys and people are left alone."""
    return prepare_rows(snapshot)(read_rows(WRITTEN_SECTIONS))


def prepare_rows(snapshot: Snapshot) -> Callable[[Document], set[Item]]:
    """The part of `write_rows` that needs no lock. What it returns does the rest, given the rows as they are."""
    return partial(_write_rows, snapshot, snapshot.model_dump(mode="json", include=set(WRITTEN_SECTIONS)))


def _write_rows(snapshot: Snapshot, document: Document, rows: Document) -> set[Item]:
    stale = {(_HELD_BY[section], name) for section, name in differences(rows, document)}
    for section in FILE_SECTIONS:
        names = {name for kind, name in stale if kind == section}
        _write_items(section, {name: document[section][name] for name in names & document[section].keys()}, snapshot)
        for row in model_of(section).objects.in_bulk(names - document[section].keys(), field_name="name").values():
            if hasattr(row, "active"):
                _switch_off(row)
            else:
                row.delete()
    _add_groups(snapshot)
    return {(section, name) for section in document for name in {*document[section], *rows[section]}}


def write_items(registry: Registry) -> set[Item]:
    """Write just these, with no pins or secrets, and return them as the items vouched for."""
    document: Document = registry.model_dump(mode="json")
    for section in FILE_SECTIONS:
        _write_items(section, document[section], Snapshot())
    _add_groups(registry)
    return {(section, name) for section in FILE_SECTIONS for name in document[section]}


def add_tools(tools: dict[str, ToolSpec], pins: dict[str, PinSpec]) -> None:
    written = {name: spec.model_dump(mode="json") for name, spec in tools.items()}
    _write_items("tools", written, Snapshot.model_construct(pins=pins))
    for group in sorted({spec.approvers for spec in tools.values()} - {REQUESTER}):
        Group.objects.get_or_create(name=group)


def _add_groups(registry: Registry) -> None:
    askers: list[ToolSpec | RuleSpec] = [*registry.tools.values(), *registry.rules.values()]
    groups = {each.approvers for each in askers if each.active and each.approvers} - {REQUESTER}
    for group in sorted(groups.union(*(agent.used_by for agent in registry.agents.values() if agent.active))):
        Group.objects.get_or_create(name=group)


def _write_items(section: str, items: JsonObject, snapshot: Snapshot) -> None:
    """New rows and tools' scopes go in bulk, as there can be thousands and every call waits meanwhile."""
    if not items:
        return
    model, scope, server = model_of(section), cache(_scope), cache(lambda name: Server.objects.get(name=name))
    stored = model.objects.in_bulk(items, field_name="name")
    rows = {name: stored.get(name) or model(name=name) for name in sorted(items)}
    for name, row in rows.items():
        values = {"values": items[name]} if isinstance(row, NamedList) else items[name]
        _refuse_too_long(row, values, (section, name))
        if isinstance(row, Tool):
            values = values | {"server": None if values["server"] == GATEWAY_SERVER else server(values["server"])}
        changed = _fill(row, values, snapshot)
        if name in stored:
            row.save(update_fields=changed)
    model.objects.bulk_create(row for name, row in rows.items() if name not in stored)
    if model is Tool:
        _write_scopes({row: items[name] for name, row in rows.items()}, scope)
    elif hasattr(model, "scopes"):
        # One at a time, for the signal that refuses a forbidden scope.
        for name, row in rows.items():
            row.scopes.set(map(scope, items[name]["scopes"]))


def _fill(row: Any, values: JsonObject, snapshot: Snapshot) -> list[str]:
    """Returns the columns that this changes."""
    before = dict(vars(row))
    if isinstance(row, Server):
        row.secrets = snapshot.secrets.get(row.name, "")
        if row.instructions != (accepted := snapshot.instructions.get(row.name, "")):
            row.instructions, row.served_instructions = accepted, None
    if isinstance(row, Tool):
        _pin(row, snapshot.pins.get(row.name))
    for name in values.keys() - {"scopes", "argument_scopes"}:
        setattr(row, name, "" if values[name] is None and not row._meta.get_field(name).null else values[name])
    # As text, since Python takes `true` for 1.
    return [
        name
        for name, old in before.items()
        if row.pk and old is not vars(row)[name] and repr(old) != repr(vars(row)[name])
    ]


def _write_scopes(tools: dict[Tool, JsonObject], scope: Callable[[str], Scope]) -> None:
    link = Tool.scopes.through
    link.objects.filter(tool__in=tools).delete()
    link.objects.bulk_create(
        link(tool_id=row.pk, scope_id=scope(name).pk)
        for row, spec in tools.items()
        for name in dict.fromkeys(spec["scopes"])
    )
    ArgumentScope.objects.filter(tool__in=tools).delete()
    ArgumentScope.objects.bulk_create(
        ArgumentScope(tool=row, path=path, scope=scope(name))
        for row, spec in tools.items()
        for path, name in spec["argument_scopes"].items()
    )


def _switch_off(row: Any) -> None:
    """For a row that was added from outside. A later file must not inherit a pin or a secret from it."""
    row.active = False
    if isinstance(row, Server):
        row.secrets = row.instructions = ""
    if isinstance(row, Tool):
        _pin(row, None)
    row.save()


def _refuse_too_long(row: Any, values: JsonObject, item: Item) -> None:
    """SQLite would store it, and PostgreSQL would not."""
    for path in values.get("argument_scopes", ()):
        _refuse_too_long(ArgumentScope, {"path": path}, item)
    for name, value in values.items():
        longest = getattr(row._meta.get_field(name), "max_length", None)
        if longest and isinstance(value, str) and len(value) > longest:
            raise PolicyError([Problem((*item, name), f"It must have at most {longest} characters.")])


def _pin(row: Tool, pin: PinSpec | None) -> None:
    row.pinned = pin.definition if pin else None
    row.missing = pin is not None and pin.status == "missing"
    if pin is None or pin.status == "pinned":
        row.served = None
    elif pin.status == "changed" and row.served is None:
        # It was cleared from outside. The tool stays withheld until its server is next asked.
        row.served = pin.definition


def _scope(name: str) -> Scope:
    return Scope.objects.get_or_create(name=name)[0]
