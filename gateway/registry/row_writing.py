"""A snapshot, written to the registry's rows. It is the inverse of `rows.read_rows`."""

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
    document: Document = snapshot.model_dump(mode="json", include=set(WRITTEN_SECTIONS))
    rows = read_rows(WRITTEN_SECTIONS)
    stale = {(_HELD_BY[section], name) for section, name in differences(rows, document)}
    for section in FILE_SECTIONS:
        model = model_of(section)
        for name in sorted(name for kind, name in stale if kind == section):
            row = model.objects.filter(name=name).first() or model(name=name)
            if name in document[section]:
                _write_item(row, document[section][name], (section, name), snapshot)
            elif hasattr(row, "active"):
                _switch_off(row)
            else:
                row.delete()
    _add_groups(snapshot)
    return {(section, name) for section in document for name in {*document[section], *rows[section]}}


def write_items(registry: Registry) -> set[Item]:
    """Write just these, with no pins or secrets, and return them as the items vouched for."""
    document: Document = registry.model_dump(mode="json")
    items = [(section, name) for section in FILE_SECTIONS for name in document[section]]
    for section, name in items:
        row = model_of(section).objects.filter(name=name).first() or model_of(section)(name=name)
        _write_item(row, document[section][name], (section, name), Snapshot())
    _add_groups(registry)
    return set(items)


def add_tool(name: str, spec: ToolSpec, pin: PinSpec | None) -> None:
    _write(Tool(name=name), spec.model_dump(mode="json"), Snapshot.model_construct(pins={name: pin} if pin else {}))
    if spec.approvers != REQUESTER:
        Group.objects.get_or_create(name=spec.approvers)


def _add_groups(registry: Registry) -> None:
    askers: list[ToolSpec | RuleSpec] = [*registry.tools.values(), *registry.rules.values()]
    groups = {each.approvers for each in askers if each.active and each.approvers} - {REQUESTER}
    for group in sorted(groups.union(*(agent.used_by for agent in registry.agents.values() if agent.active))):
        Group.objects.get_or_create(name=group)


def _write_item(row: Any, written: Any, item: Item, snapshot: Snapshot) -> None:
    values = {"values": written} if isinstance(row, NamedList) else written
    _refuse_too_long(row, values, item)
    _write(row, values, snapshot)


def _write(row: Any, values: JsonObject, snapshot: Snapshot) -> None:
    values = dict(values)
    scopes, argument_scopes = values.pop("scopes", None), values.pop("argument_scopes", {})
    if isinstance(row, Server):
        row.secrets = snapshot.secrets.get(row.name, "")
        if row.instructions != (accepted := snapshot.instructions.get(row.name, "")):
            row.instructions, row.served_instructions = accepted, None
    if isinstance(row, Tool):
        server = values["server"]
        values["server"] = None if server == GATEWAY_SERVER else Server.objects.get(name=server)
        _pin(row, snapshot.pins.get(row.name))
    for name, value in values.items():
        setattr(row, name, "" if value is None and not row._meta.get_field(name).null else value)
    row.save()
    if scopes is not None:
        row.scopes.set([_scope(name) for name in scopes])
    if isinstance(row, Tool):
        row.argument_scopes.all().delete()
        ArgumentScope.objects.bulk_create(
            ArgumentScope(tool=row, path=path, scope=_scope(name)) for path, name in argument_scopes.items()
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
