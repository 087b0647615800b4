"""A snapshot, written to the registry's rows. It is the inverse of `rows.read_rows`."""

from collections.abc import Callable, Collection
from functools import cache, partial
from typing import Any

from django.contrib.auth.models import Group

from gateway.models import ArgumentScope, NamedList, Scope, Server, Tool
from gateway.models.prepared import database, insert
from gateway.policy.problems import PolicyError, Problem
from gateway.policy.values import Json, JsonObject
from gateway.policy.written.sections import FILE_SECTIONS, SECTIONS, sections_held_by
from gateway.policy.written.specs import GATEWAY_SERVER, REQUESTER, PinSpec, Registry, RuleSpec, Snapshot, ToolSpec
from gateway.registry.changes import Item, differences
from gateway.registry.rows import Document, model_of, read_rows

# For each section that a file's rows hold, the section of those rows. A tool's row holds its pin, for one.
_HELD_BY = {held: section for section in FILE_SECTIONS for held in sections_held_by(SECTIONS[section].model)}
WRITTEN_SECTIONS = frozenset(_HELD_BY)
# Older SQLite takes 999 values in a statement.
_ROWS_AT_ONCE = 25

_NewRows = dict[Item, dict[str, Any]]


def write_rows(snapshot: Snapshot) -> set[Item]:
    """Make the rows say what the snapshot says, and return the items vouched for. Keys and people are left alone."""
    return prepare_rows(snapshot)(read_rows(WRITTEN_SECTIONS))


def prepare_rows(snapshot: Snapshot) -> Callable[[Document], set[Item]]:
    """The part of `write_rows` that needs no lock. What it returns does the rest, given the rows as they are."""
    document, ready = snapshot.model_dump(mode="json", include=set(WRITTEN_SECTIONS)), {}
    for section in FILE_SECTIONS:
        stored = set(model_of(section).objects.values_list("name", flat=True))
        for name in sorted(document[section].keys() - stored):
            ready[section, name] = _new_row(section, name, document[section][name], snapshot)
    return partial(_write_rows, snapshot, document, ready)


def _write_rows(snapshot: Snapshot, document: Document, ready: _NewRows, rows: Document) -> set[Item]:
    stale = {(_HELD_BY[section], name) for section, name in differences(rows, document)}
    for section in FILE_SECTIONS:
        names = {name for kind, name in stale if kind == section}
        items = {name: document[section][name] for name in names & document[section].keys()}
        _write_items(section, items, snapshot, ready)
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


def _write_items(section: str, items: JsonObject, snapshot: Snapshot, ready: _NewRows | None = None) -> None:
    """New rows and tools' scopes go in bulk, as there can be thousands and every call waits meanwhile."""
    if not items:
        return
    model, scope, server_id = model_of(section), cache(_scope), cache(_server_id)
    ids = dict(model.objects.order_by().values_list("name", "id"))
    stored = model.objects.in_bulk(items.keys() & ids.keys(), field_name="name")
    for name, row in sorted(stored.items()):
        link = {"server_id": server_id(items[name]["server"])} if model is Tool else {}
        row.save(update_fields=_fill(row, section, items[name], snapshot, **link))
    if new := sorted(items.keys() - ids.keys()):
        rows = [(ready or {}).get((section, name)) or _new_row(section, name, items[name], snapshot) for name in new]
        if model is Tool:
            rows = [row | {"server_id": server_id(items[row["name"]]["server"])} for row in rows]
        columns = ", ".join(map(database().ops.quote_name, rows[0]))
        insert(f"{model._meta.db_table} ({columns})", [list(row.values()) for row in rows], at_once=_ROWS_AT_ONCE)
        ids = dict(model.objects.order_by().values_list("name", "id"))
    if model is Tool:
        _write_scopes({ids[name]: items[name] for name in sorted(items)}, stored.values(), scope)
    elif hasattr(model, "scopes"):
        # One at a time, for the signal that refuses a forbidden scope.
        for name, row in sorted(model.objects.in_bulk(items, field_name="name").items()):
            row.scopes.set(map(scope, items[name]["scopes"]))


def _new_row(section: str, name: str, item: Json, snapshot: Snapshot) -> dict[str, Any]:
    """Its columns as the database takes them, but for a tool's server. This is most of what `bulk_create` costs."""
    _fill(row := model_of(section)(name=name), section, item, snapshot)
    connection = database()
    fields = (each for each in row._meta.concrete_fields if not each.primary_key)
    return {each.column: each.get_db_prep_save(each.pre_save(row, True), connection) for each in fields}


def _fill(row: Any, section: str, item: Json, snapshot: Snapshot, **links: int | None) -> list[str]:
    """Returns the columns that this changes."""
    values, before = {"values": item} if isinstance(row, NamedList) else item, dict(vars(row))
    _refuse_too_long(row, values, (section, row.name))
    vars(row).update(links)
    if isinstance(row, Server):
        row.secrets = snapshot.secrets.get(row.name, "")
        if row.instructions != (accepted := snapshot.instructions.get(row.name, "")):
            row.instructions, row.served_instructions = accepted, None
    if isinstance(row, Tool):
        _pin(row, snapshot.pins.get(row.name))
    for name in values.keys() - {"server", "scopes", "argument_scopes"}:
        setattr(row, name, "" if values[name] is None and not row._meta.get_field(name).null else values[name])
    # As text, since Python takes `true` for 1.
    return [
        name
        for name, old in before.items()
        if row.pk and old is not vars(row)[name] and repr(old) != repr(vars(row)[name])
    ]


def _write_scopes(tools: dict[int, JsonObject], stored: Collection[Tool], scope: Callable[[str], Scope]) -> None:
    """By their rows' ids. Only those that were `stored` already can have any."""
    for model in (Tool.scopes.through, ArgumentScope):
        model.objects.filter(tool__in=stored).delete()
    links = [(tool, scope(name).pk) for tool, spec in tools.items() for name in dict.fromkeys(spec["scopes"])]
    insert("gateway_tool_scopes (tool_id, scope_id)", links)
    ArgumentScope.objects.bulk_create(
        ArgumentScope(tool_id=tool, path=path, scope=scope(name))
        for tool, spec in tools.items()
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


def _server_id(name: str) -> int | None:
    return None if name == GATEWAY_SERVER else Server.objects.get(name=name).pk


def _scope(name: str) -> Scope:
    return Scope.objects.get_or_create(name=name)[0]
