"""What a client's own tools take. No server lists them, so their definitions need no pin."""

from gateway.policy.hooks.own_tools import Does, OwnTool, own_tool, understood_arguments
from gateway.policy.values import JsonObject

_TEXT: JsonObject = {"type": "string"}


def definition_of(client: str, tool: str) -> JsonObject:
    """The client checks the arguments itself, so the schema refuses none that it does not name."""
    schema = {"type": "object", "properties": {"cwd": _TEXT}, "additionalProperties": True}
    if (own := own_tool(client, tool)) is None:
        return {"name": tool, "inputSchema": schema}
    return {"name": tool, "description": own.does.value, "inputSchema": schema | _named(client, own)}


def _named(client: str, own: OwnTool) -> JsonObject:
    texts = dict.fromkeys(f"cwd {own.path} {own.patch} {own.texts}".split(), _TEXT)
    if own.does is Does.RUNS:
        judged, needed = {"command": _TEXT}, []
    elif own.names_files:
        # With its file under some other name, an edit would be taken for one of `cwd`.
        judged, needed = (
            {"paths": {"type": "array", "items": _TEXT}},
            [] if own.does is Does.READS else own.arguments[:1],
        )
    else:
        return {"properties": texts}
    others = {name: texts.get(name, {}) for name in understood_arguments(client, own)}
    return {"properties": others | judged, "required": [*judged, "cwd", *needed]}
