"""A place in a result's structured content for what its approvers said or changed.

Some clients show the model nothing but the structured content of a result that has any, and most refuse content that
breaks the tool's output schema.
"""

from contextlib import suppress

from gateway.policy.schema.bounded import bounded_validator
from gateway.policy.values import JsonObject

REMARKS_KEY = "govsite_approval"

_PLACE = {"type": "string", "description": "Present if a person edited this call or left a note. Read it."}
# With any of these at its top, a schema could refuse a property that it lists.
_OPAQUE = {"$ref", "allOf", "anyOf", "oneOf", "not", "if", "propertyNames", "patternProperties", "maxProperties"}


def with_room_for_remarks(listing: JsonObject) -> JsonObject:
    """The tool, with an output schema that admits remarks, or with none if it cannot be made to."""
    if not (schema := listing.get("outputSchema")):
        return listing
    if schema.get("type") != "object" or _OPAQUE & schema.keys():
        return {key: value for key, value in listing.items() if key != "outputSchema"}
    if not {"additionalProperties", "unevaluatedProperties"} & schema.keys():
        return listing
    return listing | {"outputSchema": schema | {"properties": (schema.get("properties") or {}) | {REMARKS_KEY: _PLACE}}}


def with_remarks(result: JsonObject, remarks: str, listing: JsonObject) -> JsonObject:
    """`listing` is the called tool as the agent has it. A result that its schema would then refuse is left as it is."""
    if (content := result.get("structuredContent")) is None:
        return result
    content = (content if isinstance(content, dict) else {"result": content}) | {REMARKS_KEY: remarks}
    with suppress(ValueError):
        if not (schema := listing.get("outputSchema")) or bounded_validator(schema).is_valid(content):
            return result | {"structuredContent": content}
    return result
