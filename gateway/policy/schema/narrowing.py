"""A tool's schema as an agent sees it when some arguments are out of its reach."""

import copy
import re
from itertools import count

from gateway.policy.schema.paths import ArgumentPath
from gateway.policy.schema.subschemas import pointer_of, target_of
from gateway.policy.values import Json, JsonObject, strings

Paths = frozenset[ArgumentPath]

_NONE: Paths = frozenset()
_SAME_VALUE = {"allOf", "anyOf", "oneOf", "if", "then", "else", "not"}
_ITEMS = {"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"}
_ELSEWHERE = {"additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema"}
_DEPENDENCIES = {"dependentRequired", "dependentSchemas", "dependencies"}
# Definitions are rebuilt at the top, so whatever located the old ones goes.
_LOCATORS = {"$defs", "definitions", "$id", "$anchor", "$dynamicAnchor", "$dynamicRef", "$recursiveRef"}


class Narrowing:
    """One copy of a schema. A reference gets one definition for each set of paths that it is reached with.

    So a shared definition keeps a field at its other paths, recursion ends, and what is not reached is left behind.
    """

    def __init__(self, root: JsonObject) -> None:
        self._root = root
        self._section = "definitions" if "definitions" in root and "$defs" not in root else "$defs"
        self._names: dict[tuple[str, Paths], str] = {}
        self._waiting: list[tuple[str, Paths]] = []

    def without(self, paths: Paths) -> JsonObject:
        schema: JsonObject = self._schema(self._root, paths)
        while self._waiting:
            reference, hidden = reached = self._waiting.pop(0)
            definition = self._schema(target_of(reference, self._root), hidden)
            if isinstance(definition, dict):
                definition.pop("$schema", None)
            schema.setdefault(self._section, {})[self._names[reached]] = definition
        return schema

    def _reference(self, reference: str, paths: Paths) -> str:
        if (reference, paths) not in self._names:
            pointer = pointer_of(reference)
            # Any other pointer may run through the hidden argument, and so spell its name.
            defined = len(pointer) == 2 and pointer[0] in _LOCATORS and re.fullmatch(r"[\w.-]+", pointer[1], re.ASCII)
            stem = pointer[1] if defined else "Shared"
            names = (stem if number == 1 else f"{stem}{number}" for number in count(1))
            self._names[reference, paths] = next(name for name in names if name not in self._names.values())
            self._waiting.append((reference, paths))
        return f"#/{self._section}/{self._names[reference, paths]}"

    def _schema(self, node: Json, paths: Paths) -> Json:
        if isinstance(node, list):
            return [self._schema(member, paths) for member in node]
        if not isinstance(node, dict):
            return node
        dropped = _LOCATORS | _conditions_on(node, paths)
        narrowed = {word: self._keyword(word, value, paths) for word, value in node.items() if word not in dropped}
        if narrowed.get("required") == []:
            del narrowed["required"]
        if paths and "oneOf" in narrowed:
            # Alternatives that differed only in a hidden argument now overlap, and oneOf would refuse both.
            holder = narrowed
            if "anyOf" in narrowed:
                narrowed.setdefault("allOf", []).append(holder := {})
            holder["anyOf"] = narrowed.pop("oneOf")
        return narrowed

    def _keyword(self, word: str, value: Json, paths: Paths) -> Json:
        if word == "$ref":
            return self._reference(value, paths)
        if word in _SAME_VALUE:
            return self._schema(value, paths)
        if word in _ITEMS:
            return self._schema(value, past_item(paths))
        if word in _ELSEWHERE:
            return self._schema(value, _NONE)
        if word == "patternProperties":
            return {pattern: self._schema(member, _NONE) for pattern, member in value.items()}
        if word == "properties":
            return {name: self._schema(value[name], past_key(paths, name)) for name in _shown(value, paths)}
        if word == "required" and isinstance(value, list):
            return _shown(value, paths)
        if word in _DEPENDENCIES and isinstance(value, dict):
            return {name: self._dependency(value[name], paths) for name in _shown(value, paths)}
        if word in ("examples", "enum") and isinstance(value, list):
            return [_sample(sample, paths) for sample in value]
        return _sample(value, paths) if word in ("default", "const", "example") else copy.deepcopy(value)

    def _dependency(self, needs: Json, paths: Paths) -> Json:
        return _shown(needs, paths) if isinstance(needs, list) else self._schema(needs, paths)


def past_key(paths: Paths, key: str) -> Paths:
    return frozenset(filter(None, (path.past_key(key) for path in paths)))


def past_item(paths: Paths) -> Paths:
    return frozenset(filter(None, (path.past_item() for path in paths)))


def arrived(paths: Paths) -> bool:
    return any(not path.steps for path in paths)


def _shown(names: list[str] | JsonObject, paths: Paths) -> list[str]:
    return [name for name in names if not arrived(past_key(paths, name))]


def _sample(value: Json, paths: Paths) -> Json:
    if isinstance(value, list):
        return [_sample(item, past_item(paths)) for item in value]
    if isinstance(value, dict):
        return {key: _sample(value[key], past_key(paths, key)) for key in _shown(value, paths)}
    return value


def _conditions_on(node: JsonObject, paths: Paths) -> set[str]:
    """Keywords that test a hidden argument. With only its name taken out, they would say something else."""
    telling = {path.steps[-1] for path in paths} | ({"$ref"} if paths else set())
    words = {word for word in ("not", "if", "propertyNames") if telling.intersection(strings(node.get(word)))}
    if paths:
        words.add("discriminator")
    return words | {"then", "else"} if "if" in words else words
