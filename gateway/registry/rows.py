"""The registry's rows, read into the form of a snapshot."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

from django.apps import apps
from django.contrib.auth.models import User
from django.db import connection
from django.db.models import BooleanField, IntegerField, Model, Q, TextField
from django.db.models.functions import Cast, JSONArray
from pydantic import TypeAdapter, ValidationError

from gateway.models import Agent, ArgumentScope, Key, NamedList, Pause, Server, Tool
from gateway.models.columns import JsonText
from gateway.models.prepared import Texts
from gateway.policy.values import Json, JsonObject
from gateway.policy.written.fields import Spec
from gateway.policy.written.sections import SECTIONS, SPECS
from gateway.policy.written.specs import GATEWAY_SERVER, AgentSpec, KeySpec, Snapshot, ToolSpec

# Section, then name, then value.
Document = dict[str, JsonObject]

_ADAPTERS: dict[str, TypeAdapter[JsonObject]] = {
    section: TypeAdapter(field.rebuild_annotation()) for section, field in Snapshot.model_fields.items()
}
_OF_TOOLS = {"tools", "pins"}
_TOOLS_TABLES = re.compile(r"gateway_(tool|argumentscope|scope|server)", re.IGNORECASE)
_KEY_COLUMNS = {"agent": "agent__name", "person": "consent__user__username", "client": "consent__client_id"}

# Each change reads these under the log's lock.
_AGENT_SCOPES = Texts(Agent.scopes.through.objects.values_list("agent__name", "scope__name"))
_TOOL_SCOPES = Texts(Tool.scopes.through.objects.values_list("tool__name", "scope__name"))
_ARGUMENT_SCOPES = Texts(ArgumentScope.objects.values_list("tool__name", "path", "scope__name"))
_PIN_COLUMNS = [Cast(name, TextField()) for name in ("pinned", "missing", "served")]
_PINS = Texts(Tool.objects.exclude(pinned=None).order_by().values_list("name", *_PIN_COLUMNS))
_SECRETS = Texts(Server.objects.exclude(secrets="").values_list("name", "secrets"))
_INSTRUCTIONS = Texts(Server.objects.exclude(instructions="").values_list("name", "instructions"))
_MEMBERS = Texts(User.groups.through.objects.filter(user__is_active=True).values_list("group__name", "user__username"))
_PAUSES = Texts(Pause.objects.values_list("name", "by"))

# A flag as each database casts it to text. Django's own conversion would copy every row.
_FLAGS = {"1": True, "true": True, "0": False, "false": False}

# By section and name, the columns as last read and the items that they gave.
_read: dict[str, tuple[Mapping[str, Any], JsonObject]] = {}
# By section, the specs that were last dumped and their plain form.
_dumped: dict[str, tuple[object, JsonObject]] = {}


class _EqualAsJson:
    """Python takes `true` for 1 and ignores the order of keys. A list's values and `require` depend on both."""

    def __eq__(self, other: object) -> bool:
        return json.dumps(self) == json.dumps(other)

    def __ne__(self, other: object) -> bool:
        return not self == other


class _Values(_EqualAsJson, list[Json]):
    pass


class _Ordered(_EqualAsJson, dict[str, Json]):
    pass


def read_rows(sections: Iterable[str] = SECTIONS) -> Document:
    """Valid rows come in their canonical form, and invalid ones as they are, for validation to name.

    Every row is read each time, but one whose columns are as they were gives the same object, which nobody may change.
    """
    return {section: _section(section) for section in sections}


@contextmanager
def rows_before_writes() -> Iterator[Document]:
    """The rows as the block finds them. The largest sections are added only as it first writes to their tables."""
    rows = read_rows(section for section in SECTIONS if section not in _OF_TOOLS)

    def watch(execute: Callable[..., Any], sql: str, *more: Any) -> Any:
        if not rows.keys() >= _OF_TOOLS and not sql.startswith("SELECT") and _TOOLS_TABLES.search(sql):
            rows.update(read_rows(_OF_TOOLS))
        return execute(sql, *more)

    with connection.execute_wrapper(watch):
        yield rows


def document_of(snapshot: Snapshot, sections: Iterable[str] = SECTIONS) -> Document:
    """A snapshot in the same form, and likewise shared."""
    document = {}
    for section in sections:
        items, dumped = _dumped.get(section, (None, {}))
        if items is not getattr(snapshot, section):
            dumped = snapshot.model_dump(mode="json", include={section})[section]
            _dumped[section] = getattr(snapshot, section), dumped
        document[section] = dumped
    return document


def model_of(section: str) -> Any:
    return apps.get_model(SECTIONS[section].model)


def read_keys(key_ids: Collection[str] | None = None) -> JsonObject:
    """The keys and consents that the rows say are not revoked, of these or of all."""
    return {key_id: _canonical("keys", key_id, _key(raw)) for key_id, raw in _raw_keys(key_ids).items()}


def columns(row: Model, spec: type[Spec], **given: object) -> JsonObject:
    """The columns that a spec has fields for. One that is empty takes the spec's default."""
    return _given({name: given[name] if name in given else getattr(row, name) for name in spec.model_fields})


def _given(values: JsonObject) -> JsonObject:
    return {name: value for name, value in values.items() if value is not None and value != ""}


def _section(section: str) -> JsonObject:
    raws, build = _source(section)
    last, items = _read.get(section, ({}, {}))
    if raws != last:
        items = {
            name: items[name] if last.get(name) == raws[name] else _canonical(section, name, build(raws[name]))
            for name in sorted(raws)
        }
        _read[section] = raws, items
    return items


def _source(section: str) -> tuple[Mapping[str, Any], Callable[[Any], object]]:
    """What is stored of each item, and what makes the item from that alone.

    A section needs a case here only if its items are more than the columns of their rows.
    """
    match section:
        case "tools":
            return _tools()
        case "agents":
            scopes = _grouped(_AGENT_SCOPES())
            raws, values = _plain(Agent, AgentSpec.model_fields.keys() - {"scopes"})
            linked = {name: (raw, scopes.get(name, [])) for name, raw in raws.items()}
            return linked, lambda raw: _given(values(raw[0]) | {"scopes": raw[1]})
        case "lists":
            raws, values = _plain(NamedList, ["values"])
            return raws, lambda raw: values(raw)["values"]
        case "pins":
            return {raw[0]: raw for raw in _PINS() if raw[1] != "null"}, _pin
        case "secrets":
            return dict(_SECRETS()), str
        case "instructions":
            return dict(_INSTRUCTIONS()), str
        case "keys":
            return _raw_keys(None), _key
        case "groups":
            return _grouped(_MEMBERS()), list
        case "pauses":
            return dict(_PAUSES()), str
    raws, values = _plain(model_of(section), SPECS[section].model_fields)
    return raws, lambda raw: _given(values(raw))


def _plain(model: type[Model], wanted: Collection[str]) -> tuple[dict[str, str], Callable[[str], JsonObject]]:
    """Each row's columns as one text, which is quick to read and to compare, and what makes values of that."""
    names = tuple(sorted(wanted))
    readers = {f.name: read for f in model._meta.fields for kind, read in _READERS.items() if isinstance(f, kind)}

    def values(raw: str) -> JsonObject:
        pairs = zip(names, json.loads(raw), strict=True)
        return {name: None if text is None else readers.get(name, str)(text) for name, text in pairs}

    return dict(_packed(model, names)()), values


@cache
def _packed(model: Any, names: tuple[str, ...]) -> Texts:
    columns = JSONArray(*(Cast(name, TextField()) for name in names))
    return Texts(model.objects.order_by().values_list("name", Cast(columns, TextField())))


def _tools() -> tuple[Mapping[str, Any], Callable[[Any], object]]:
    scopes = _grouped(_TOOL_SCOPES())
    argument_scopes: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for tool_name, path, scope in _ARGUMENT_SCOPES():
        argument_scopes[tool_name].append((path, scope))
    own = ToolSpec.model_fields.keys() - {"server", "scopes", "argument_scopes"}
    raws, values = _plain(Tool, {*own, "server__name"})

    def build(linked: Any) -> JsonObject:
        name, raw, held, by_path = linked
        tool = values(raw) | {"scopes": held, "argument_scopes": dict(by_path)}
        tool["server"] = tool.pop("server__name") or GATEWAY_SERVER
        return _given(tool | {"remote_name": ""} if tool["remote_name"] == name else tool)

    return {n: (n, raw, scopes.get(n, ()), argument_scopes.get(n, ())) for n, raw in raws.items()}, build


def _raw_keys(key_ids: Collection[str] | None) -> dict[str, Any]:
    # A consent goes with its account, and never passes to another of the same name.
    keys = Key.objects.filter(Q(consent=None) | Q(consent__user__isnull=False), revoked_at=None)
    keys = keys if key_ids is None else keys.filter(id__in=key_ids)
    return {raw[0]: raw for raw in keys.values_list("id", *(_KEY_COLUMNS.get(n, n) for n in KeySpec.model_fields))}


def _key(raw: Any) -> JsonObject:
    return _given(dict(zip(KeySpec.model_fields, raw[1:], strict=True)))


def _pin(raw: Any) -> JsonObject:
    _, text, missing, served = raw
    status = "missing" if _flag(missing) else "pinned" if served is None else "changed"
    return {"definition": json.loads(text), "status": status}


def _flag(text: str) -> object:
    return _FLAGS.get(text, text)


def _number(text: str) -> object:
    return int(text) if re.fullmatch(r"-?[0-9]{1,19}", text) else text


# For the columns that hold something other than text. What cannot be read stays text, for validation to name.
_READERS: dict[type, Callable[[str], object]] = {JsonText: json.loads, BooleanField: _flag, IntegerField: _number}


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for key, member in sorted(pairs):
        groups.setdefault(key, []).append(member)
    return groups


def _canonical(section: str, name: str, value: object) -> object:
    adapter = _ADAPTERS[section]
    try:
        item = adapter.dump_python(adapter.validate_python({name: value}), mode="json")[name]
    except ValidationError:
        return value
    for key in SECTIONS[section].ordered:
        item[key] = _Ordered(item[key])
    return _Values(item) if section == "lists" else item
