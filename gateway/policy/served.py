"""Definitions of the tools that the gateway serves itself."""

from gateway.policy.values import JsonObject

MAX_WAIT_SECONDS = 45
_READ_ONLY = {"readOnlyHint": True, "openWorldHint": False}

# It is in no registry: every agent that can be made to wait gets it.
CHECK_APPROVAL: JsonObject = {
    "name": "govsite_check_approval",
    "description": (
        "Wait for a person's decision on one of your requests. Returns its state, the approver's note or edits and, "
        "once it has run, the real result. If it is still waiting, call this again or go on with other work. "
        "It cannot approve anything."
    ),
    "inputSchema": {
        "type": "object",
        "properties": {
            "id": {"type": "string", "maxLength": 64, "description": "The approval's id, from the waiting reply."},
            "wait_seconds": {
                "type": "number",
                "minimum": 0,
                "description": f"How long to wait for an outcome. Default 0; over {MAX_WAIT_SECONDS} is cut to that.",
            },
            "withdraw": {"type": "boolean", "description": "True takes the request back, if it is still waiting."},
        },
        "required": ["id"],
        "additionalProperties": False,
    },
    "annotations": {"destructiveHint": False, "idempotentHint": True, "openWorldHint": False},
}

_REGISTRABLE: list[JsonObject] = [
    {
        "name": "read_ledger",
        "description": "Work done per agent: calls made, actions applied and people interrupted.",
        "inputSchema": {"type": "object", "properties": {}, "additionalProperties": False},
        "annotations": _READ_ONLY,
    },
    {
        "name": "read_audit_log",
        "description": "The gateway's decisions on your own run's calls, newest first. Other runs are never shown.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "limit": {"type": "integer", "minimum": 1, "maximum": 200, "description": "How many. Default 50."}
            },
            "additionalProperties": False,
        },
        "annotations": _READ_ONLY,
    },
]

# Those that a policy can register with `server: govsite`.
GATEWAY_TOOLS: dict[str, JsonObject] = {definition["name"]: definition for definition in _REGISTRABLE}
