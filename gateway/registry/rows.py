"""The registry's rows, read into the form of a snapshot."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from django.apps import apps
from django.contrib.auth.models import User
from django.db.models import Model, Q
from pydantic import TypeAdapter, ValidationError

from gateway.models import Agent, ArgumentScope, Key, NamedList, Pause, Server, Tool
from gateway.policy.values import Json, JsonObject
from gateway.policy.written.fields import Spec
from gateway.policy.written.sections import SECTIONS, SPECS
from gateway.policy.written.specs import AgentSpec, KeySpec, Snapshot, ToolSpec

# Section, then name, then value.
Document = dict[str, JsonObject]

_ADAPTERS: dict[str, TypeAdapter[JsonObject]] = {
    section: TypeAdapter(field.rebuild_annotation()) for section, field in Snapshot.model_fields.items()
}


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
    """Valid rows come in their canonical form, and invalid ones as they are, for validation to name."""
    return {
        section: {name: _canonical(section, name, value) for name, value in sorted(_items(section).items())}
        for section in sections
    }


def model_of(section: str) -> Any:
    return apps.get_model(SECTIONS[section].model)


def read_keys(key_ids: Collection[str] | None = None) -> JsonObject:
    """The keys and consents that the rows say are not revoked, of these or of all."""
    return {key_id: _canonical("keys", key_id, key) for key_id, key in _keys(key_ids).items()}


def columns(row: Model, spec: type[Spec], **given: object) -> JsonObject:
    """The columns that a spec has fields for. One that is empty takes the spec's default."""
    values = {name: given[name] if name in given else getattr(row, name) for name in spec.model_fields}
    return {name: value for name, value in values.items() if value is not None and value != ""}


def _items(section: str) -> JsonObject:
    """A section needs a case here only if its items are more than the columns of their rows."""
    match section:
        case "tools":
            return _tools()
        case "agents":
            scopes = _grouped(Agent.scopes.through.objects.values_list("agent__name", "scope__name"))
            return {row.name: columns(row, AgentSpec, scopes=scopes.get(row.name, [])) for row in Agent.objects.all()}
        case "lists":
            return dict(NamedList.objects.values_list("name", "values"))
        case "pins":
            return {
                tool.name: _pin(tool)
                for tool in Tool.objects.only("name", "pinned", "served", "missing")
                if tool.pinned is not None
            }
        case "secrets":
            return dict(Server.objects.exclude(secrets="").values_list("name", "secrets"))
        case "instructions":
            return dict(Server.objects.exclude(instructions="").values_list("name", "instructions"))
        case "keys":
            return _keys(None)
        case "groups":
            members = User.groups.through.objects.filter(user__is_active=True)
            return _grouped(members.values_list("group__name", "user__username"))
        case "pauses":
            return dict(Pause.objects.values_list("name", "by"))
    return {row.name: columns(row, SPECS[section]) for row in model_of(section).objects.all()}


def _tools() -> JsonObject:
    scopes = _grouped(Tool.scopes.through.objects.values_list("tool__name", "scope__name"))
    argument_scopes: dict[str, dict[str, str]] = defaultdict(dict)
    for tool_name, path, scope in ArgumentScope.objects.values_list("tool__name", "path", "scope__name"):
        argument_scopes[tool_name][path] = scope
    return {
        tool.name: columns(
            tool,
            ToolSpec,
            server=tool.server_name,
            remote_name="" if tool.remote_name == tool.name else tool.remote_name,
            scopes=scopes.get(tool.name, []),
            argument_scopes=argument_scopes[tool.name],
        )
        for tool in Tool.objects.select_related("server").defer("pinned", "served")
    }


def _keys(key_ids: Collection[str] | None) -> JsonObject:
    # A consent goes with its account, and never passes to another of the same name.
    keys = Key.objects.filter(Q(consent=None) | Q(consent__user__isnull=False), revoked_at=None)
    keys = keys if key_ids is None else keys.filter(id__in=key_ids)
    return {key.id: _key(key) for key in keys.select_related("agent", "consent__user")}


def _key(key: Key) -> JsonObject:
    consent = getattr(key, "consent", None)
    person, client = (consent.user.username, consent.client_id) if consent else ("", "")
    return columns(key, KeySpec, agent=key.agent.name, person=person, client=client)


def _pin(tool: Tool) -> JsonObject:
    status = "missing" if tool.missing else "pinned" if tool.served is None else "changed"
    return {"definition": tool.pinned, "status": status}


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
