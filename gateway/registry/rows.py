"""The registry's rows, read into the form of a snapshot."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable

from django.contrib.auth.models import User
from django.db.models import Model, Q
from pydantic import TypeAdapter, ValidationError

from gateway.models import Agent, ArgumentScope, Budget, Key, NamedList, Pause, Precondition, Rule, Server, Tool
from gateway.policy.values import Json, JsonObject
from gateway.policy.written.fields import Spec
from gateway.policy.written.specs import (
    AgentSpec,
    BudgetSpec,
    KeySpec,
    PreconditionSpec,
    RuleSpec,
    ServerSpec,
    Snapshot,
    ToolSpec,
)

# Section, then name, then value.
Document = dict[str, JsonObject]

_SECTIONS: dict[str, TypeAdapter[JsonObject]] = {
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


class _Requirements(_EqualAsJson, dict[str, str]):
    pass


def read_rows() -> Document:
    """Valid rows come in their canonical form, and invalid ones as they are, for validation to name."""
    servers, tools = list(Server.objects.all()), list(Tool.objects.select_related("server"))
    tool_scopes = _grouped(Tool.scopes.through.objects.values_list("tool__name", "scope__name"))
    agent_scopes = _grouped(Agent.scopes.through.objects.values_list("agent__name", "scope__name"))
    argument_scopes: dict[str, dict[str, str]] = defaultdict(dict)
    for tool_name, path, scope in ArgumentScope.objects.values_list("tool__name", "path", "scope__name"):
        argument_scopes[tool_name][path] = scope
    members = User.groups.through.objects.filter(user__is_active=True).values_list("group__name", "user__username")

    document: Document = {
        "servers": {server.name: columns(server, ServerSpec) for server in servers},
        "tools": {
            tool.name: columns(
                tool,
                ToolSpec,
                server=tool.server_name,
                remote_name="" if tool.remote_name == tool.name else tool.remote_name,
                scopes=tool_scopes.get(tool.name, []),
                argument_scopes=argument_scopes[tool.name],
            )
            for tool in tools
        },
        "agents": {
            agent.name: columns(agent, AgentSpec, scopes=agent_scopes.get(agent.name, []))
            for agent in Agent.objects.all()
        },
        "lists": {row.name: row.values for row in NamedList.objects.all()},
        "rules": {row.name: columns(row, RuleSpec) for row in Rule.objects.all()},
        "preconditions": {row.name: columns(row, PreconditionSpec) for row in Precondition.objects.all()},
        "budgets": {row.name: columns(row, BudgetSpec) for row in Budget.objects.all()},
        "pins": {tool.name: _pin(tool) for tool in tools if tool.pinned is not None},
        "secrets": {server.name: server.secrets for server in servers if server.secrets},
        "keys": read_keys(),
        "pauses": dict(Pause.objects.values_list("name", "by")),
        "groups": _grouped(members),
    }
    return {
        section: {name: _canonical(section, name, value) for name, value in sorted(items.items())}
        for section, items in document.items()
    }


def read_keys(key_ids: Collection[str] | None = None) -> JsonObject:
    """The keys and consents that the rows say are not revoked, of these or of all."""
    # A consent goes with its account, and never passes to another of the same name.
    keys = Key.objects.filter(Q(consent=None) | Q(consent__user__isnull=False), revoked_at=None)
    keys = keys if key_ids is None else keys.filter(id__in=key_ids)
    return {key.id: _canonical("keys", key.id, _key(key)) for key in keys.select_related("agent", "consent__user")}


def columns(row: Model, spec: type[Spec], **given: object) -> JsonObject:
    """The columns that a spec has fields for. One that is empty takes the spec's default."""
    values = {name: given[name] if name in given else getattr(row, name) for name in spec.model_fields}
    return {name: value for name, value in values.items() if value is not None and value != ""}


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
    adapter = _SECTIONS[section]
    try:
        item = adapter.dump_python(adapter.validate_python({name: value}), mode="json")[name]
    except ValidationError:
        return value
    if section == "preconditions":
        item["require"] = _Requirements(item["require"])
    return _Values(item) if section == "lists" else item
