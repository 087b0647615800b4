"""A tool's definition as its server gives it, and as agents can be given it."""

import jsonschema_rs

from gateway.policy.schema.repairs import Repair
from gateway.policy.schema.validators import checkable, lenient_validator, schema_fault, unchecked_places
from gateway.policy.values import JsonObject, digest

# All that an agent is shown of a tool. A field that is not pinned is never passed on.
PINNED_FIELDS = ("name", "title", "description", "inputSchema", "outputSchema", "annotations")
SCHEMA_FIELDS = ("inputSchema", "outputSchema")
# Marks a definition that had a secret taken out of its name or a schema, and so is not the server's any more.
HOLDS_SECRET = "govsite/holdsSecret"
_TASK_ONLY = {"taskSupport": "required"}
_ANNOTATION_TYPES = {
    "title": str,
    **dict.fromkeys(("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"), bool),
}


def definition_of(served: JsonObject) -> JsonObject:
    """The pinned part of one entry of `tools/list`, in its wire form, and whatever else withholds the tool."""
    definition = {field: served[field] for field in PINNED_FIELDS if served.get(field) is not None}
    if isinstance(execution := served.get("execution"), dict) and execution.get("taskSupport") == "required":
        definition["execution"] = dict(_TASK_ONLY)
    return definition | {HOLDS_SECRET: True} if served.get(HOLDS_SECRET) else definition


def pin_of(definition: JsonObject) -> str:
    """Of this very text. Votes are bound to it, so a pin's text is kept for as long as `changed_places` finds none."""
    return digest(definition)


def compile_schema(schema: JsonObject) -> jsonschema_rs.Validator:
    """A validator of the draft that the schema names. It never fetches a `$ref` from the network or the disk."""
    return lenient_validator(schema)


def usable_definition(definition: JsonObject) -> JsonObject:
    """With its schemas repaired."""
    usable = dict(definition)
    if isinstance(schema := definition.get("inputSchema"), dict):
        usable["inputSchema"] = Repair(schema, of_arguments=True).schema
    if isinstance(schema := definition.get("outputSchema"), dict):
        # Clients compile this one, and fail on what does not compile.
        schema = Repair(schema, of_arguments=False).schema
        schema = checkable(schema) if unchecked_places(schema) else schema
        usable["outputSchema"] = schema
        if not schema or schema_fault(schema):
            del usable["outputSchema"]
    return usable


def definition_warning(definition: JsonObject) -> str | None:
    """What is sloppy in a definition that has no fault."""
    places = [
        f"/{field}{place}"
        for field in SCHEMA_FIELDS
        if isinstance(schema := definition.get(field), dict)
        for place in (*Repair(schema, of_arguments=field == "inputSchema").places, *unchecked_places(schema))
    ]
    if not places:
        return None
    named = ", ".join(ascii(place[:200])[1:-1] for place in places[:3])
    more = f" and {len(places) - 3} more" if len(places) > 3 else ""
    return f"Its schema cannot be checked as written at {named}{more}. What cannot be checked is left to the server."


def definition_fault(definition: JsonObject) -> str | None:
    """Why no client could be given this definition, or None."""
    if definition.get(HOLDS_SECRET):
        return "name or schema holds one of its server's secrets. If that is chance, change the secret"
    if definition.get("execution") == _TASK_ONLY:
        return "server runs it only as a task, and the gateway does not relay tasks"
    for field in ("title", "description"):
        if not isinstance(definition.get(field, ""), str):
            return f"{field} must be a string"
    hints = definition.get("annotations", {})
    if not isinstance(hints, dict):
        return "annotations must be an object"
    for hint, kind in _ANNOTATION_TYPES.items():
        if hints.get(hint) is not None and not isinstance(hints[hint], kind):
            return f"annotations.{hint} has the wrong type"
    usable = usable_definition(definition)
    for field in SCHEMA_FIELDS:
        schema = usable.get(field)
        if schema is None and field == "outputSchema":
            continue
        if not isinstance(schema, dict) or (field == "inputSchema" and schema.get("type") != "object"):
            return f"{field} must be a JSON Schema" + (' with "type": "object"' if field == "inputSchema" else "")
        if schema_fault(schema) and (fault := schema_fault(checkable(schema))):
            return f"{field} is invalid: {fault}"
    return None
