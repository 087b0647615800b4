"""Cursor, from its documentation. It has not been tried, so an edit is not left to it."""

from gateway.hook.events import Answer, Object, Outcome

BEFORE = "preToolUse"
TAKES_EDITS = False


def answer(answer: Answer) -> Object:
    if answer.allow:
        return {}
    return {"permission": "deny", "user_message": answer.message, "agent_message": answer.message}


def outcome(name: str, event: Object) -> Outcome | None:
    if name == "postToolUseFailure":
        return Outcome(event.get("error_message"), failed=True)
    return Outcome(event.get("tool_output")) if name == "postToolUse" else None


def remark(name: str, message: str) -> Object:
    return {"additional_context": message} if name == "postToolUse" else {}
