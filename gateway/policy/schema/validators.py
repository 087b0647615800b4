"""A validator for as much of a schema as can be checked as its server would check it. The rest is the server's."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import jsonschema_rs

from gateway.policy.schema.subschemas import pointer, target_of, with_each_subschema
from gateway.policy.values import Json, JsonObject, strings

# Old drafts assert these and new ones do not. No two servers agree on what fits them.
_HINTS = ("format", "contentEncoding", "contentMediaType")


def exact_validator(schema: JsonObject, backtracks: int | None = None) -> jsonschema_rs.Validator:
    """Of the draft that the schema names. It never fetches a `$ref` from the network or the disk."""
    return jsonschema_rs.validator_for(schema, offline=True, pattern_options=_up_to(backtracks))


def schema_fault(schema: JsonObject) -> str | None:
    try:
        exact_validator(schema)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        return str(error).splitlines()[0]
    return None


def lenient_validator(schema: JsonObject, backtracks: int | None = None) -> jsonschema_rs.Validator:
    if not _is_read_loosely(schema):
        try:
            return exact_validator(schema, backtracks)
        except (ValueError, jsonschema_rs.ReferencingError):
            pass
    return exact_validator(checkable(schema), backtracks)


def strict_validator(schema: JsonObject, backtracks: int | None = None) -> jsonschema_rs.Validator | None:
    """For what `lenient_validator` leaves to the server although it could be checked. None if there is nothing."""
    if not _is_read_loosely(schema) or schema_fault(schema):
        return None
    # An address may have letters of any script, as it may in a browser.
    formats = {"uri": _format_check("iri"), "uri-reference": _format_check("iri-reference")}
    return jsonschema_rs.validator_for(schema, offline=True, formats=formats, pattern_options=_up_to(backtracks))


def _up_to(backtracks: int | None) -> jsonschema_rs.FancyRegexOptions | None:
    return jsonschema_rs.FancyRegexOptions(backtrack_limit=backtracks) if backtracks else None


def _format_check(name: str) -> Callable[[str], bool]:
    return jsonschema_rs.Draft7Validator({"format": name}).is_valid


def _is_read_loosely(schema: JsonObject) -> bool:
    words = set(strings(schema))
    return "nullable" in words or ("draft-0" in str(schema.get("$schema")) and not words.isdisjoint(_HINTS))


def checkable(schema: JsonObject) -> JsonObject:
    """A copy without what cannot be checked. It accepts all that the schema does."""

    def loosened(node: Json, _: str = "") -> Json:
        if not isinstance(node, dict):
            return node
        dropped = {*_HINTS, *_unchecked_words(node, schema)}
        # In these a looser subschema would refuse more.
        dropped |= {word for word in ("not", "if", "oneOf", "contains") if _is_loosened(node.get(word), schema, set())}
        if dropped & {"patternProperties", "if", "contains"}:
            dropped |= {"unevaluatedProperties", "unevaluatedItems"}
        if "patternProperties" in dropped:
            dropped.add("additionalProperties")
        loose = with_each_subschema(node, loosened)
        if node.get("nullable") is True:
            # OpenAPI's way to admit null.
            kinds = loose.get("type", [])
            loose |= {"type": list({"null", *([kinds] if isinstance(kinds, str) else kinds)})} if kinds else {}
            loose |= {"enum": [*loose["enum"], None]} if None not in loose.get("enum", [None]) else {}
        if "oneOf" in dropped:
            loose["allOf"] = [*loose.get("allOf", ()), {"anyOf": loose["oneOf"]}]
        return {word: value for word, value in loose.items() if word not in dropped}

    loose: JsonObject = loosened(schema)
    return loose


def unchecked_places(schema: JsonObject) -> list[str]:
    """Pointers to the patterns that do not compile here, and the references that lead nowhere."""
    places: list[str] = []

    def visit(node: Json, place: str) -> None:
        if isinstance(node, dict):
            places.extend(place + pointer(word) for word in _unchecked_words(node, schema))
            with_each_subschema(node, lambda each, step: visit(each, place + step))

    visit(schema, "")
    return places


def _unchecked_words(node: JsonObject, root: JsonObject) -> Iterator[str]:
    if isinstance(pattern := node.get("pattern"), str) and not _compiles(pattern):
        yield "pattern"
    if isinstance(patterns := node.get("patternProperties"), dict) and not all(map(_compiles, patterns)):
        yield "patternProperties"
    if isinstance(reference := node.get("$ref"), str) and reference[:2] == "#/" and target_of(reference, root) == {}:
        yield "$ref"


def _is_loosened(node: Json, root: JsonObject, seen: set[int]) -> bool:
    if isinstance(node, list):
        return any(_is_loosened(each, root, seen) for each in node)
    if not isinstance(node, dict) or not node or id(node) in seen:
        return False
    seen.add(id(node))
    if any(word in node for word in (*_HINTS, "nullable")) or any(_unchecked_words(node, root)):
        return True
    inside = [target_of(node["$ref"], root)] if isinstance(node.get("$ref"), str) else []
    with_each_subschema(node, lambda each, _: inside.append(each))
    return _is_loosened(inside, root, seen)


@lru_cache(maxsize=1024)
def _compiles(pattern: str) -> bool:
    return schema_fault({"pattern": pattern}) is None
