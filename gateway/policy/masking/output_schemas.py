"""The output schema of a masked tool. Clients refuse a result that breaks the schema they were listed."""

import re

from gateway.policy.values import Json, JsonObject

_DEFINITION = re.compile(r"#/(\$defs|definitions)/[^/]+")


def loosened(schema: JsonObject) -> JsonObject:
    """The shape and the descriptions, without the constraints: any value or key may have become the marker."""
    return _loosened(schema) | {key: schema[key] for key in ("$schema", "type") if key in schema}


def _loosened(schema: Json) -> JsonObject:
    if not isinstance(schema, dict):
        return {}
    kept = {key: schema[key] for key in ("title", "description") if key in schema}
    if kinds := schema.get("type"):
        kinds = [kinds] if isinstance(kinds, str) else kinds
        kept["type"] = schema["type"] if "string" in kinds else [*kinds, "string"]
    if _DEFINITION.fullmatch(schema.get("$ref", "")):
        kept["$ref"] = schema["$ref"]
    for key in ("properties", "$defs", "definitions"):
        if isinstance(schema.get(key), dict):
            kept[key] = {name: _loosened(member) for name, member in schema[key].items()}
    if "items" in schema and "prefixItems" not in schema:
        kept["items"] = _loosened(schema["items"])
    # Once loosened, more than one branch of a oneOf may fit.
    for key, listed_as in (("allOf", "allOf"), ("oneOf", "anyOf"), ("anyOf", "anyOf")):
        if key in schema:
            kept[listed_as] = [_loosened(branch) for branch in schema[key]]
    return kept
