"""A tool's definition as its server gives it, and the pin that notices any change to it."""

import jsonschema_rs

from gateway.policy.values import JsonObject, digest

# All that an agent is shown of a tool. A field that is not pinned is never passed on.
PINNED_FIELDS = ("name", "title", "description", "inputSchema", "outputSchema", "annotations")
_ANNOTATION_TYPES = {
    "title": str,
    **dict.fromkeys(("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"), bool),
}


def definition_of(served: JsonObject) -> JsonObject:
    """The pinned part of one entry of `tools/list`, in its wire form."""
    return {field: served[field] for field in PINNED_FIELDS if served.get(field) is not None}


def pin_of(definition: JsonObject) -> str:
    return digest(definition)


def compile_schema(schema: JsonObject) -> jsonschema_rs.Validator:
    """A validator of the draft that the schema names. It never fetches a `$ref` from the network or the disk."""
    return jsonschema_rs.validator_for(schema, offline=True)


def definition_fault(definition: JsonObject) -> str | None:
    """Why no client could be given this definition, or None."""
    for field in ("title", "description"):
        if not isinstance(definition.get(field, ""), str):
            return f"{field} must be a string"
    hints = definition.get("annotations", {})
    if not isinstance(hints, dict):
        return "annotations must be an object"
    for hint, kind in _ANNOTATION_TYPES.items():
        if hints.get(hint) is not None and not isinstance(hints[hint], kind):
            return f"annotations.{hint} has the wrong type"
    for field in ("inputSchema", "outputSchema"):
        schema = definition.get(field)
        if schema is None and field == "outputSchema":
            continue
        if not isinstance(schema, dict) or (field == "inputSchema" and schema.get("type") != "object"):
            return f"{field} must be a JSON Schema" + (' with "type": "object"' if field == "inputSchema" else "")
        try:
            compile_schema(schema)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            return f"{field} is invalid: {str(error).splitlines()[0]}"
    return None
