"""What a client's own tools take. No server lists them, so their definitions need no pin."""

from gateway.policy.values import JsonObject


def definition_of(client: str, tool: str) -> JsonObject:
    """The client checks the arguments itself, so the schema refuses none that it does not name."""
    schema = {"type": "object", "properties": {"cwd": {"type": "string"}}, "additionalProperties": True}
    return {"name": tool, "inputSchema": schema}
