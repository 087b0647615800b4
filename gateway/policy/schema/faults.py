"""Finding where arguments break their schema.

To report an error, the library tries each alternative at each level, and copies the value into each error. Nine levels
of a recursive union take it gigabytes. It tells valid from invalid at once, so that is used to close in first.
"""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from urllib.parse import quote

import jsonschema_rs

from gateway.policy.schema.mending import item_schema, member_schema
from gateway.policy.schema.subschemas import Place, with_each_subschema
from gateway.policy.schema.validators import checkable
from gateway.policy.values import Json, JsonObject, dump

Location = Sequence[str | int]

# Values that the library may have to copy into errors. A long string counts as several.
_MOST_COPIES = 50_000
_CHARACTERS_PER_COPY = 256
_ROOT = "urn:govsite:arguments"


class Parts:
    """A schema's subschemas, each of which can judge a value."""

    def __init__(self, schema: JsonObject) -> None:
        self.root = checkable(schema)
        self._ways = 1
        self._pointers: dict[int, str] = {}
        self._validators: dict[int, jsonschema_rs.Validator] = {}
        self._note(self.root, "")

    def is_quick_to_explain(self, value: Json) -> bool:
        level, count, errors = [value], 1.0, 1
        while level and count * errors <= _MOST_COPIES:
            count += sum(len(each) / _CHARACTERS_PER_COPY for each in level if isinstance(each, str))
            holders = [each for each in level if isinstance(each, dict | list)]
            count, errors = count + sum(map(len, holders)), errors * self._ways
            if count <= _MOST_COPIES:
                level = [item for each in holders for item in (each.values() if isinstance(each, dict) else each)]
        return count * errors <= _MOST_COPIES

    def close_in(self, value: Json) -> tuple[Location, Json, list[Json]]:
        """A part that fits none of its subschemas, with those. It is quick to explain, unless none such was found."""
        location: list[str | int] = []
        schemas = [self.root]
        while not self.is_quick_to_explain(value) and (inner := next(self._misfits(value, schemas), None)):
            step, schemas = inner
            location.append(step)
            value = value[step]
        return location, value, schemas

    def validator(self, schema: JsonObject) -> jsonschema_rs.Validator:
        if id(schema) not in self._validators:
            reference = {"$ref": f"{_ROOT}#{quote(self._pointers[id(schema)])}"}
            registry = jsonschema_rs.Registry([(_ROOT, self.root)])
            self._validators[id(schema)] = jsonschema_rs.validator_for(reference, registry=registry, offline=True)
        return self._validators[id(schema)]

    def _misfits(self, value: Json, schemas: list[Json]) -> Iterator[tuple[str | int, list[Json]]]:
        place = Place(self.root, ()).described_by(schemas)
        if isinstance(value, dict):
            for key, item in value.items():
                if self._fits_none(item, given := _known([member_schema(node, key) for node in place.nodes])):
                    yield key, given
        elif isinstance(value, list):
            places = [_known([item_schema(node, at) for node in place.nodes]) for at in range(place.positions + 1)]
            for index, item in enumerate(value):
                if self._fits_none(item, given := places[min(index, len(places) - 1)]):
                    yield index, given

    def _fits_none(self, value: Json, schemas: list[Json]) -> bool:
        return bool(schemas) and not any(self.validator(schema).is_valid(value) for schema in schemas)

    def _note(self, node: Json, at: str) -> None:
        if isinstance(node, dict):
            self._pointers[id(node)] = at
            alternatives = (node.get(word) for word in ("anyOf", "oneOf"))
            self._ways = max([self._ways, *(len(each) for each in alternatives if isinstance(each, list))])
            with_each_subschema(node, lambda each, step: self._note(each, at + step))


def parts_of(schema: JsonObject) -> Parts:
    return _parts_of(dump(schema))


@lru_cache(maxsize=32)
def _parts_of(text: str) -> Parts:
    return Parts(json.loads(text))


def _known(schemas: list[Json]) -> list[Json]:
    return [schema for schema in schemas if isinstance(schema, dict)]
