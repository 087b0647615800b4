"""A policy as the text of its file, and the difference between two policies."""

import io
import json
import sys
from collections.abc import Collection, Iterator
from decimal import Decimal
from difflib import unified_diff

from ruamel.yaml import YAML
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import SafeRepresenter

from gateway.policy.file.parsing import VERSION
from gateway.policy.values import Json
from gateway.policy.visible import visible
from gateway.policy.written.amounts import format_amount
from gateway.policy.written.fields import Spec
from gateway.policy.written.sections import AMOUNTS, FILE_SECTIONS, NAMED_SECTIONS, SECTIONS
from gateway.policy.written.specs import PinSpec, Registry, Snapshot, ToolSpec


class _OneLine(dict[str, Json]):
    pass


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def text(self, text: str) -> ScalarNode:
        # Only between double quotes can a hidden character be written as an escape.
        # The emitter also leaves a leading ? or : bare inside [...], where it is read as a mapping.
        quoted = visible(text) != text or text.startswith(("?", ":"))
        return self.represent_scalar("tag:yaml.org,2002:str", text, style='"' if quoted else None)

    def amount(self, amount: Decimal) -> ScalarNode:
        text = format_amount(amount)
        return self.represent_scalar(f"tag:yaml.org,2002:{'float' if '.' in text else 'int'}", text)

    def items(self, items: list[Json]) -> object:
        on_one_line = not any(isinstance(item, dict) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=on_one_line)

    def one_line(self, keys: _OneLine) -> object:
        return self.represent_mapping("tag:yaml.org,2002:map", keys, flow_style=True)


_Representer.add_representer(str, _Representer.text)
_Representer.add_representer(Decimal, _Representer.amount)
_Representer.add_representer(list, _Representer.items)
_Representer.add_representer(_OneLine, _Representer.one_line)


def export(registry: Registry) -> str:
    """Without defaults, and without what the host adds: pins, secrets, keys and people.

    A tool of a server that has `defaults` takes one line, with only what differs from them.
    """
    sections = registry.model_dump(mode="json", include=set(FILE_SECTIONS), exclude_defaults=True)
    for section, items in sections.items():
        for name, item in items.items():
            _drop_validated_defaults(item, getattr(registry, section)[name])
    for name, server in registry.servers.items():
        if server.defaults:
            sections["servers"][name]["defaults"] = _keys_of(
                ToolSpec(server=name, **server.defaults), server.defaults.keys()
            )
    for name, tool in registry.tools.items():
        if defaults := registry.defaults_of(tool.server):
            same = {key for key, value in tool.model_dump(mode="json").items() if (key, value) in defaults.items()}
            sections["tools"][name] = _keys_of(tool, {*sections["tools"][name], *defaults} - same)
    for section, key in AMOUNTS:
        for name, item in sections.get(section, {}).items():
            if key in item:
                item[key] = getattr(getattr(registry, section)[name], key)
    for section in sections.keys() & NAMED_SECTIONS:
        sections[section] = [{"name": name, **item} for name, item in sections[section].items()]
    return as_yaml({"version": VERSION, **sections})


def short_form(spec: Spec) -> dict[str, Json]:
    """Only the keys that do not have their usual value."""
    short = spec.model_dump(mode="json", exclude_defaults=True)
    _drop_validated_defaults(short, spec)
    return short


def as_yaml(document: dict[str, Json]) -> str:
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer, yaml.default_flow_style, yaml.width = _Representer, False, sys.maxsize
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(document, stream)
    return visible(stream.getvalue(), keep="\n")


def _keys_of(tool: ToolSpec, keys: Collection[str]) -> _OneLine:
    """Even a key that has its usual value, since a server's default may be another."""
    short = short_form(tool)
    return _OneLine({key: short.get(key, value) for key, value in tool.model_dump(mode="json").items() if key in keys})


def _drop_validated_defaults(item: Json, spec: object) -> None:
    if isinstance(spec, Spec):
        for name in filter(spec.is_default, list(item)):
            del item[name]
        for name, nested in item.items():
            _drop_validated_defaults(nested, getattr(spec, name))


def diff(old: Snapshot, new: Snapshot) -> Iterator[str]:
    """Lines for a person: + for what is new, - for what goes, and ~ for what changes. A secret is never shown."""
    before, after = old.model_dump(mode="json"), new.model_dump(mode="json")
    for section in FILE_SECTIONS:
        for name in sorted({*before[section], *after[section]}):
            was, now = before[section].get(name), after[section].get(name)
            if was is None:
                yield f"+ {section}.{name}"
                yield from (f"    {key}: {_shown(value)}" for key, value in _fields(now).items() if _is_set(value))
            elif now is None:
                yield f"- {section}.{name}"
            elif lines := list(_field_diff(_fields(was), _fields(now), SECTIONS[section].ordered)):
                yield f"~ {section}.{name}"
                yield from lines
    for name in sorted(old.servers):
        if old.secrets.get(name) != new.secrets.get(name):
            yield f"~ servers.{name}: its stored secrets change"
    for name in sorted({*old.instructions, *new.instructions}):
        if old.instructions.get(name) != (text := new.instructions.get(name)):
            yield f"~ servers.{name}: agents get {'these instructions' if text else 'no instructions'} from it"
            yield from (f"    {line}" for line in (text or "").splitlines())
    for name in sorted({*old.pins, *new.pins}):
        yield from _pin_diff(name, old.pins.get(name), new.pins.get(name))


def _field_diff(old: dict[str, Json], new: dict[str, Json], ordered: tuple[str, ...]) -> Iterator[str]:
    for key, now in new.items():
        # Python ignores the order of keys, and takes a list's `true` for 1.
        if old[key] != now or (key in (*ordered, "values") and _shown(old[key]) != _shown(now)):
            yield f"    {key}: {_shown(old[key])} -> {_shown(now)}"


def _pin_diff(name: str, old: PinSpec | None, new: PinSpec | None) -> Iterator[str]:
    if old is None or new is None:
        yield f"{'+' if new else '-'} pins.{name}"
    elif old != new:
        yield f"~ pins.{name}"
        texts = [json.dumps(pin.definition, indent=2, sort_keys=True, ensure_ascii=False) for pin in (old, new)]
        lines = list(unified_diff(texts[0].split("\n"), texts[1].split("\n"), lineterm="", n=2))
        yield from (f"    {line}" for line in lines[2:])


def _fields(item: Json) -> dict[str, Json]:
    return item if isinstance(item, dict) else {"values": item}


def _is_set(value: Json) -> bool:
    return value not in (None, "", "0s", [], {})


def _shown(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)
