"""What the policy in force becomes when a file is applied to it."""

import re
from collections.abc import Collection, Iterator, Mapping

from gateway.policy.controls.forbidden import Mark, endpoint_of, marks_of
from gateway.policy.file.parsing import sections_of
from gateway.policy.problems import Problem
from gateway.policy.schema.pins import may_stay
from gateway.policy.values import JsonObject
from gateway.policy.written.fields import Spec
from gateway.policy.written.sections import EXPRESSION_SECTIONS
from gateway.policy.written.specs import PinSpec, Registry, Snapshot

# Both lists.NAME and lists["NAME"], as they look in JSON.
_LIST_NAME = re.compile(r"""lists(?:\\[nrt]|[ .\["'\\])+(\w+)""")


def successor(
    stored: Snapshot,
    registry: Registry,
    pins: Mapping[str, PinSpec],
    secrets: Mapping[str, str],
    forbidden: Collection[str],
) -> Snapshot:
    """What the file omits stays as it was, switched off. So leaving a tool out takes no forbidden scope away."""
    sections = {
        section: _switched_off(getattr(stored, section)) | items for section, items in sections_of(registry).items()
    }
    sections["lists"] = _lists_still_named(stored, registry) | registry.lists
    for name in stored.agents.keys() - registry.agents.keys():
        # A scope may have become forbidden since it was granted.
        agent = sections["agents"][name]
        sections["agents"][name] = agent.model_copy(
            update={"scopes": tuple(scope for scope in agent.scopes if scope not in forbidden)}
        )
    sections["tools"] = {
        name: tool.model_copy(update={"remote_name": ""}) if tool.remote_name == name else tool
        for name, tool in sections["tools"].items()
    }
    sections["pins"] = kept_pins(stored, registry)
    for name, pin in pins.items():
        # Pinning the same definition again does not make a server serve it.
        if name not in sections["pins"] or not may_stay(sections["pins"][name].definition, pin.definition):
            sections["pins"][name] = pin
    sections["secrets"] = {name: sealed for name, sealed in {**stored.secrets, **secrets}.items() if sealed}
    return stored.model_copy(update=sections)


def kept_pins(stored: Snapshot, registry: Registry) -> dict[str, PinSpec]:
    """A name that now stands for another server's tool, or another of its tools, loses its pin."""
    return {name: pin for name, pin in stored.pins.items() if same_tool(stored, registry, name)}


def same_tool(stored: Registry, registry: Registry, name: str) -> bool:
    old = stored.tools.get(name)
    new = registry.tools.get(name, old)
    if old is None or new is None:
        return False
    return (old.server, old.remote_name or name) == (new.server, new.remote_name or name)


def forbidden_scope_warnings(
    stored: Snapshot, registry: Registry, new: Snapshot, forbidden: Collection[str]
) -> Iterator[Problem]:
    """Neither losing a forbidden scope nor keeping one that the file does not show should come as a surprise."""
    marks = marks_of(new, forbidden)
    for mark in sorted(marks_of(stored, forbidden) - marks):
        yield Problem(("tools",), f"The forbidden scope {mark.scope} no longer guards {_guarded(mark)}.", warning=True)
    for mark in sorted(marks - marks_of(registry, forbidden)):
        names = [
            name
            for name, tool in new.tools.items()
            if (tool.remote_name or name) == mark.remote_name and endpoint_of(new, tool.server) == mark.endpoint
        ]
        servers = [name for name in new.servers if endpoint_of(new, name) == mark.endpoint]
        if mark._replace(remote_name="") in marks:
            omitted = ", ".join(f"the server {name}" for name in servers if name not in registry.servers)
        else:
            omitted = ", ".join(name for name in names if name not in registry.tools)
        message = (
            f"The forbidden scope {mark.scope} still guards {_guarded(mark)}, since leaving out {omitted} takes "
            f"nothing away. To take it away, list {omitted} with `active: false` and without that scope."
        )
        yield from (Problem(("tools", name), message, warning=True) for name in names if name in registry.tools)


def _lists_still_named(stored: Registry, registry: Registry) -> JsonObject:
    """A list has no switch. It stays while something that the file omits, and so only switches off, names it."""
    users = list_users(stored)
    return {
        name: values
        for name, values in stored.lists.items()
        if any(user not in getattr(registry, section) for section, user in users.get(name, ()))
    }


def list_users(registry: Registry) -> dict[str, list[tuple[str, str]]]:
    """For each list, the section and name of all that mention it, switched off or not."""
    users: dict[str, list[tuple[str, str]]] = {}
    for section in EXPRESSION_SECTIONS:
        for name, spec in getattr(registry, section).items():
            for mentioned in set(_LIST_NAME.findall(spec.model_dump_json())):
                users.setdefault(mentioned, []).append((section, name))
    return users


def _switched_off(items: Mapping[str, Spec]) -> dict[str, Spec]:
    """What has no switch is left out instead. Earlier versions still hold it."""
    return {name: spec.model_copy(update={"active": False}) for name, spec in items.items() if hasattr(spec, "active")}


def _guarded(mark: Mark) -> str:
    return f"the argument {mark.argument} of {mark.tool}" if mark.argument else mark.tool
