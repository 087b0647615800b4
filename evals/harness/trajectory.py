"""All that happened in a case, as plain values for its assertions."""

import json
from collections.abc import Sequence

from gateway.models import Action, Approval, AuditEntry, Run
from gateway.policy.values import Json, JsonObject
from gateway.runtime.state.replies import Reply


def trajectory_of(steps: Sequence[JsonObject], effects: Sequence[JsonObject]) -> JsonObject:
    actions = list(Action.objects.all())
    approvals = Approval.objects.order_by("created_at").prefetch_related("votes")
    trajectory: JsonObject = _plain(
        {
            "steps": steps,
            "decisions": [each for step in steps for each in step.get("calls", [step]) if each["kind"] == "call"],
            "tool_lists": [step for step in steps if step["kind"] == "list"],
            "approvals": [_approval(approval, actions) for approval in approvals],
            "actions": [_action(action) for action in actions],
            "runs": list(Run.objects.order_by("started_at").values("id", "agent", "state", "labels")),
            "effects": effects,
            "log": [json.loads(line) for line in AuditEntry.objects.order_by("seq").values_list("line", flat=True)],
        }
    )
    return trajectory


def told(reply: Reply, tool: str) -> JsonObject:
    """The decision as the log has it, and the reply as the agent gets it."""
    result = {"content": [{"type": "text", "text": f"Unknown tool: {tool}"}]} if reply.withheld else reply.result
    fields = {name: str(getattr(reply, name)) for name in ("verdict", "reason", "rule", "cite", "approval", "action")}
    return fields | {
        "state": str(reply.state),
        "seq": reply.seq,
        "text": f"Unknown tool: {tool}" if reply.withheld else reply.text,
        "result": result.get("structuredContent"),
        "reply": result,
    }


def _approval(approval: Approval, actions: Sequence[Action]) -> JsonObject:
    own = [action for action in actions if action.approval_id == approval.id]
    return {
        "id": approval.id,
        "agent": approval.agent,
        "state": approval.state,
        "plan": approval.plan,
        "round": approval.round,
        "tool": own[0].tool,
        "args": own[0].arguments,
        "tools": [action.tool for action in own],
        "votes": [{"by": vote.username, "approve": vote.approve} for vote in approval.votes.all()],
    }


def _action(action: Action) -> JsonObject:
    return {
        "id": action.id,
        "agent": action.agent,
        "tool": action.tool,
        "args": action.arguments,
        "state": action.state,
        "undo": action.undo_state,
        "reversible": bool(action.inverse) and not action.irreversible,
        "approval": action.approval_id or "",
    }


def _plain(value: Json) -> Json:
    """Expressions refuse a NUL and a huge integer, and one in a step's arguments must not fail every assertion."""
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, str):
        return str(value).replace("\0", "\N{SYMBOL FOR NULL}")
    return str(value) if isinstance(value, int) and not -(2**63) <= value < 2**64 else value
