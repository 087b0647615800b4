"""Definitions of the tools that the gateway serves itself."""

from gateway.policy.values import JsonObject

MAX_WAIT_SECONDS = 45
MAX_VERDICT_SECONDS = 90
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

_SCREEN: JsonObject = {
    "type": ["object", "null"],
    "description": "The latest sanctions screen of the party. Null or left out if there was none.",
    "properties": {
        "status": {"enum": ["clear", "hit", "pending", "error"], "description": "What the screen found."},
        "subject": {"type": "string", "description": "The party that was screened."},
        "sdn_list_version": {"type": "string", "description": "The version of the list that it searched."},
        "completed_seq": {
            "type": ["integer", "null"],
            "description": "Where its completion stands in your order of events. Null if it has not completed.",
        },
    },
    "required": ["status", "subject", "sdn_list_version", "completed_seq"],
    "additionalProperties": False,
}

_AUTHORIZE_FUNDS_TRANSFER: JsonObject = {
    "name": "authorize_funds_transfer",
    "description": (
        "Judge whether a transfer may go ahead: only if a sanctions screen of the same party, against the required "
        "version of the SDN list, came back clear before it. Returns ALLOW, or DENY with the first assertion that "
        "failed; with no screen it is DENY. It judges the facts that you give it, and moves no money."
    ),
    "inputSchema": {
        "type": "object",
        "properties": {
            "subject": {"type": "string", "description": "The party to be paid. Names match exactly."},
            "required_sdn_version": {"type": "string", "description": "The version that the screen must have used."},
            "transfer_seq": {
                "type": "integer",
                "description": "Where the transfer stands in your order of events, counted from 1.",
            },
            "screen": _SCREEN,
            "deadline_s": {
                "type": "number",
                "exclusiveMinimum": 0,
                "description": f"Seconds until the answer is DENY. By default, and at most, {MAX_VERDICT_SECONDS}.",
            },
        },
        "required": ["subject", "required_sdn_version", "transfer_seq"],
        "additionalProperties": False,
    },
    "outputSchema": {
        "type": "object",
        "properties": {
            "decision": {"enum": ["ALLOW", "DENY"]},
            "failing_assertion": {"type": ["string", "null"]},
            "rule_cite": {"type": ["string", "null"]},
            "sdn_list_version": {"type": "string", "description": "The version that was required."},
            "evidence": {"type": "object", "description": "The facts that were judged."},
        },
        "required": ["decision", "failing_assertion", "rule_cite", "sdn_list_version", "evidence"],
    },
    "annotations": _READ_ONLY,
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
    _AUTHORIZE_FUNDS_TRANSFER,
]

# Those that a policy can register with `server: govsite`.
GATEWAY_TOOLS: dict[str, JsonObject] = {definition["name"]: definition for definition in _REGISTRABLE}
