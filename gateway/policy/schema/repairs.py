"""A sloppy schema, put into a form that clients and the validator accept. No argument's name is lost on the way."""

from gateway.policy.schema.subschemas import NAMING, NESTING, pointer, with_each_subschema
from gateway.policy.schema.validators import schema_fault
from gateway.policy.values import Json, JsonObject

_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_BOUNDS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}
_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")


class Repair:
    """`places` has a pointer to each thing that was changed."""

    def __init__(self, schema: JsonObject, *, of_arguments: bool) -> None:
        self.places: list[str] = []
        draft = {"$schema": schema["$schema"]} if "$schema" in schema else {}
        self._draft = {} if draft and schema_fault(draft) else draft
        self.schema = self._for_clients(self._node(schema, "") if schema_fault(schema) else schema)
        kinds = self.schema.get("type", ["object"])
        if of_arguments and isinstance(kinds, list) and "object" in kinds:
            self.places.append("/type")
            self.schema = self.schema | {"type": "object"}

    def _for_clients(self, schema: JsonObject) -> JsonObject:
        """The SDKs refuse a whole tool list over one top level that JSON Schema allows and MCP does not."""
        properties = schema.get("properties", {})
        bare: JsonObject = {name: {} if it else {"not": {}} for name, it in properties.items() if type(it) is bool}
        if bare:
            self.places += [pointer("properties", name) for name in bare]
            schema = schema | {"properties": properties | bare}
        return schema

    def _node(self, node: Json, place: str) -> Json:
        if isinstance(node, bool):
            return node
        if not isinstance(node, dict):
            self.places.append(place)
            return {"type": node.lower()} if isinstance(node, str) and node.lower() in _TYPES else {}
        node = with_each_subschema(node, lambda each, step: self._node(each, place + step))
        for word in list(node):
            if word in node and not self._fits(word, node):
                self.places.append(place + pointer(word))
                node |= self._respelt(word, node.pop(word), node)
        return node

    def _fits(self, word: str, node: JsonObject) -> bool:
        """Subschemas have had their own turn. Patterns and references are for the validator to leave out."""
        value = node[word]
        if word in ("pattern", "$ref", "$dynamicRef", "$recursiveRef"):
            return isinstance(value, str)
        if word in NAMING and word != "dependencies":
            return isinstance(value, dict)
        if word in NESTING and not isinstance(value, dict | list | bool):
            return False
        alone = with_each_subschema({word: value}, lambda *_: {})
        if word in _BOUNDS and isinstance(node.get(_BOUNDS[word]), int | float):
            alone[_BOUNDS[word]] = 0
        return schema_fault(self._draft | alone) is None

    def _respelt(self, word: str, value: Json, node: JsonObject) -> JsonObject:
        """What it plainly means, in the draft's own words. Nothing, if that is not plain."""
        if word == "type":
            names = [str(name).lower() for name in (value if isinstance(value, list) else [value])]
            if value is None or not names or "any" in names:
                return {}
            # Rules rely on an argument's type, so one that is unknown stays, and withholds the tool.
            kinds = list(dict.fromkeys(names))
            return {"type": kinds if len(kinds) > 1 else kinds[0]}
        if word == "required" and isinstance(value, list | str):
            names = [name for name in (value if isinstance(value, list) else [value]) if isinstance(name, str)]
            return {word: list(dict.fromkeys(names))} if names else {}
        if word == "items" and value and isinstance(value, list):
            rest = node.pop("additionalItems", None)
            return {"prefixItems": value} | ({"items": rest} if isinstance(rest, dict | bool) else {})
        if word in _BOUNDS and value is True and type(node.get(_BOUNDS[word])) in (int, float):
            return {word: node.pop(_BOUNDS[word])}
        if word in _LISTS and isinstance(value, dict):
            return {word: [value]}
        return {}
