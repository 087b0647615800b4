"""What a server of one revision sent, in a form that a client of another can be given.

The SDK answers -32603 in place of a result that its client's revision does not admit, though the call has run by
then. It likewise refuses a whole list for one tool.
"""

from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from gateway.policy.values import Json, JsonObject

_WRAPPER = "result"
_MOST_COMPLETIONS = 100
_UNTYPED = "The server sent a part that does not name its type. It is left out."
# The keywords that hold data, and those that map names of the schema's own choosing to schemas.
_DATA = {"const", "enum", "default", "examples"}
_NAMING = {"properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"}


def needs_wrapping(output_schema: Json) -> bool:
    """Up to 2025-11-25, structured content is an object, and its schema must say so."""
    return bool(output_schema) and output_schema.get("type") != "object"


def listing_for(revision: str, tool: JsonObject) -> JsonObject:
    if revision in MODERN_PROTOCOL_VERSIONS or not needs_wrapping(tool.get("outputSchema")):
        return tool
    return tool | {"outputSchema": _wrapped(tool["outputSchema"])}


def result_for(revision: str, result: JsonObject, output_schema: JsonObject | None) -> JsonObject:
    """A result is wrapped whenever its schema is, also one that happens to be an object."""
    if "structuredContent" in result and revision not in MODERN_PROTOCOL_VERSIONS:
        content = result["structuredContent"]
        if needs_wrapping(output_schema) or not isinstance(content, dict | None):
            result = result | {"structuredContent": {_WRAPPER: content}}
    for part in result["content"]:
        if "type" not in part:
            return result | {"content": list(map(_typed, result["content"]))}
    return result


def well_formed(result: JsonObject) -> JsonObject:
    """For the result of a prompt or a completion."""
    if "messages" in result:
        return result | {"messages": [each | {"content": _typed(each["content"])} for each in result["messages"]]}
    if len(values := result.get("completion", {}).get("values", ())) > _MOST_COMPLETIONS:
        return result | {"completion": result["completion"] | {"values": values[:_MOST_COMPLETIONS], "hasMore": True}}
    return result


def _typed(part: JsonObject) -> JsonObject:
    """The SDK reads a part that does not name its type, and will not write one. Masking has seen only its text."""
    return part if "type" in part else {"type": "text", "text": str(part.get("text", _UNTYPED))}


def _wrapped(schema: JsonObject) -> JsonObject:
    inner = _moved({keyword: value for keyword, value in schema.items() if keyword != "$schema"})
    draft = {"$schema": schema["$schema"]} if "$schema" in schema else {}
    return draft | {"type": "object", "properties": {_WRAPPER: inner}, "required": [_WRAPPER]}


def _moved(schema: Json) -> Json:
    """Its references point to where their targets are under the wrapper. Within an `$id`, they already do."""
    if isinstance(schema, list):
        return list(map(_moved, schema))
    if not isinstance(schema, dict) or not str(schema.get("$id", "#")).startswith("#"):
        return schema
    moved: JsonObject = {}
    for keyword, value in schema.items():
        if keyword in ("$ref", "$dynamicRef") and isinstance(value, str) and value.partition("/")[0] == "#":
            moved[keyword] = f"#/properties/{_WRAPPER}{value[1:]}"
        elif keyword in _NAMING and isinstance(value, dict):
            moved[keyword] = {name: _moved(member) for name, member in value.items()}
        else:
            moved[keyword] = value if keyword in _DATA else _moved(value)
    return moved
