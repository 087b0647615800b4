"""The subschemas that describe one place in a tool's arguments, and the steps from there to the next place."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self
from urllib.parse import unquote

from gateway.policy.values import Json, JsonObject

# The keywords that hold a subschema or a list of them, and those that hold subschemas by name.
NESTING = frozenset(
    {"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contentSchema", "propertyNames", "contains"}
    | {"items", "prefixItems", "additionalItems", "unevaluatedItems", "additionalProperties", "unevaluatedProperties"}
)
NAMING = frozenset({"properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"})


def with_each_subschema(node: JsonObject, change: Callable[[Json, str], Json]) -> JsonObject:
    """A copy with `change(subschema, its pointer from the node)` in place of each of the node's own subschemas."""
    changed = dict(node)
    for word, value in node.items():
        if word in NAMING and isinstance(value, dict):
            changed[word] = {
                # Under `dependencies`, a list is of names.
                name: each if word == "dependencies" and isinstance(each, list) else change(each, pointer(word, name))
                for name, each in value.items()
            }
        elif word in NESTING and isinstance(value, list):
            changed[word] = [change(each, pointer(word, index)) for index, each in enumerate(value)]
        elif word in NESTING and isinstance(value, dict):
            changed[word] = change(value, pointer(word))
    return changed


def pointer(*steps: str | int) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)


def pointer_of(reference: str) -> list[str]:
    return [part.replace("~1", "/").replace("~0", "~") for part in unquote(reference).split("/")[1:]]


def target_of(reference: str, root: JsonObject) -> Json:
    """The schema at a local JSON pointer. Any other reference gives one that names nothing."""
    if reference != "#" and not reference.startswith("#/"):
        return {}
    node: Json = root
    try:
        for part in pointer_of(reference):
            node = node[int(part)] if isinstance(node, list) else node[part]
    except (LookupError, TypeError, ValueError):
        return {}
    return node if isinstance(node, dict | bool) else {}


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _alongside(node: JsonObject, root: JsonObject) -> list[Json]:
    """The subschemas that describe the same value as their parent."""
    found = [branch for word in ("allOf", "anyOf", "oneOf", "then", "else") for branch in _listed(node.get(word))]
    for word in ("dependentSchemas", "dependencies"):
        found += [branch for branch in node.get(word, {}).values() if isinstance(branch, dict)]
    if "$ref" in node:
        found.append(target_of(node["$ref"], root))
    return found


@dataclass(frozen=True)
class Place:
    """Every alternative counts, since a server may follow any of them."""

    root: JsonObject
    nodes: tuple[JsonObject, ...]

    @classmethod
    def top(cls, schema: JsonObject) -> Self:
        return cls(schema, ()).described_by([schema])

    def described_by(self, schemas: Iterable[Json]) -> Self:
        found: dict[int, JsonObject] = {}
        waiting = list(schemas)
        while waiting:
            node = waiting.pop(0)
            node = {} if node is True else node
            if isinstance(node, dict) and id(node) not in found:
                found[id(node)] = node
                waiting += _alongside(node, self.root)
        return type(self)(self.root, tuple(found.values()))

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for node in self.nodes for name in node.get("properties", ())))

    def under(self, name: str) -> Self:
        return self.described_by(node.get("properties", {}).get(name) for node in self.nodes)

    @property
    def positions(self) -> int:
        """How many leading items of a list have a schema of their own."""
        return max((len(_tuple_of(node)[0]) for node in self.nodes), default=0)

    def item(self, index: int | None = None) -> Self:
        """The item at an index, or any item."""
        schemas = []
        for node in self.nodes:
            leading, rest = _tuple_of(node)
            schemas += [*leading, rest] if index is None else [leading[index] if index < len(leading) else rest]
            schemas.append(node.get("contains"))
        return self.described_by(schemas)

    @property
    def untyped(self) -> bool:
        """Whether nothing here, or nothing in one of the alternatives, says what kind of value this is."""
        if any("type" in node for node in self.nodes[:1]):
            return False
        alternatives = [
            branch for node in self.nodes for word in ("anyOf", "oneOf") for branch in _listed(node.get(word))
        ]
        places = [self, *(self.described_by([branch]) for branch in alternatives)]
        kinds = {"type", "enum", "const", "properties", "items", "prefixItems"}
        return any(place.nodes and not any(kinds & node.keys() for node in place.nodes) for place in places)

    @property
    def nameless(self) -> bool:
        """Whether an object with keys may stand here although no key is named."""
        objects = (node for node in self.nodes if "object" in _listed(node.get("type")))
        return not self.names and (self.untyped or any(map(_takes_other_keys, objects)))

    @property
    def invites_other_keys(self) -> bool:
        words = ("additionalProperties", "patternProperties", "unevaluatedProperties")
        return self.nameless or any(node.get(word, False) is not False for node in self.nodes for word in words)


def _takes_other_keys(node: JsonObject) -> bool:
    return node.get("additionalProperties") is not False or "patternProperties" in node


def _tuple_of(node: JsonObject) -> tuple[list[Json], Json]:
    """The schemas of a list's leading items and of the rest, in the spelling of draft 7 or of 2020-12."""
    items = node.get("items")
    if isinstance(items, list):
        return items, node.get("additionalItems")
    leading = node.get("prefixItems", [])
    bare = items is None and not leading and "array" in _listed(node.get("type"))
    return leading, True if bare else items
