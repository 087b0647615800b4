"""Arguments that break a schema in a way that servers forgive, put as the server would read them."""

import copy

from gateway.policy.schema.subschemas import target_of
from gateway.policy.values import Json, JsonObject, parse

_KINDS = {str: "string", list: "array", dict: "object", type(None): "null"}


class Mending:
    """It fills in the default of a required argument, and parses JSON text that stands for a list or an object.

    It goes only by subschemas that are sure to apply, so it never chooses between alternatives.
    """

    def __init__(self, schema: JsonObject) -> None:
        self._root = schema
        self._admitted: dict[tuple[int, str], bool] = {}

    def of(self, arguments: JsonObject) -> JsonObject:
        mended: JsonObject = self._value(arguments, [self._root])
        return mended

    def _value(self, value: Json, schemas: list[Json]) -> Json:
        if isinstance(value, str) and not self._all_admit(schemas, value):
            parsed = _parsed(value)
            value = parsed if isinstance(parsed, list | dict) and self._all_admit(schemas, parsed) else value
        if not (isinstance(value, list | dict) and (nodes := self._applying(schemas, value))):
            return value
        if isinstance(value, list):
            return [self._value(item, [item_schema(node, at) for node in nodes]) for at, item in enumerate(value)]
        mended = {key: self._value(item, [member_schema(node, key) for node in nodes]) for key, item in value.items()}
        for name in (name for node in nodes for name in node.get("required", ()) if name not in mended):
            schemas = [node.get("properties", {}).get(name) for node in nodes]
            defaults = [node["default"] for node in self._applying(schemas) if "default" in node]
            if defaults and self._all_admit(schemas, defaults[0]):
                mended[name] = copy.deepcopy(defaults[0])
        return mended

    def _applying(self, schemas: list[Json], value: Json = None) -> list[JsonObject]:
        """With a list or an object, the one alternative that it could fit counts too."""
        found: dict[int, JsonObject] = {}
        waiting = list(schemas)
        while waiting:
            if not isinstance(node := waiting.pop(0), dict) or not node or id(node) in found:
                continue
            found[id(node)] = node
            waiting += self._parts(node)
            for word in () if value is None else ("anyOf", "oneOf"):
                fitting = [each for each in node.get(word, ()) if self._could_fit(each, value)]
                waiting += fitting if len(fitting) == 1 else []
        return list(found.values())

    def _parts(self, node: JsonObject) -> list[Json]:
        return [*node.get("allOf", ()), *([target_of(node["$ref"], self._root)] if "$ref" in node else [])]

    def _could_fit(self, schema: Json, value: Json) -> bool:
        """By its kind, and by any key that tells the alternatives apart."""
        keys = value.keys() if isinstance(value, dict) else set()
        return self._all_admit([schema], value) and all(
            value[name] in _choices(each, [value[name]])
            for node in self._applying([schema])
            for name, each in node.get("properties", {}).items()
            if name in keys and isinstance(each, dict) and not isinstance(value[name], list | dict)
        )

    def _all_admit(self, schemas: list[Json], value: Json) -> bool:
        """Whether a value of this kind may stand here. Numbers and booleans are left to the validator."""
        return type(value) not in _KINDS or all(self._admits(schema, _KINDS[type(value)]) for schema in schemas)

    def _admits(self, node: Json, kind: str) -> bool:
        if not isinstance(node, dict) or not node:
            return node is not False
        if (key := (id(node), kind)) not in self._admitted:
            # This ends a reference to itself.
            self._admitted[key] = True
            kinds, choices = node.get("type", kind), _choices(node, [])
            self._admitted[key] = (
                kind in (kinds if isinstance(kinds, list) else [kinds])
                and (not choices or any(_KINDS.get(type(each)) == kind for each in choices))
                and all(self._admits(each, kind) for each in self._parts(node))
                and all(any(self._admits(each, kind) for each in node.get(word, [True])) for word in ("anyOf", "oneOf"))
            )
        return self._admitted[key]


def _choices(node: JsonObject, otherwise: list[Json]) -> list[Json]:
    return [node["const"]] if "const" in node else node.get("enum", otherwise)


def member_schema(node: JsonObject, key: str) -> Json:
    others = None if "patternProperties" in node else node.get("additionalProperties")
    return node.get("properties", {}).get(key, others)


def item_schema(node: JsonObject, index: int) -> Json:
    leading, rest = node.get("prefixItems", []), node.get("items")
    if isinstance(rest, list):
        leading, rest = rest, node.get("additionalItems")
    return leading[index] if index < len(leading) else rest


def _parsed(text: str) -> Json:
    """As a call's own text is, so that a number which had to be rounded is a `flaw`."""
    try:
        return parse(text)
    except (ValueError, RecursionError):
        return None
