"""Gemini CLI. Its own checks follow the hook, on the edited arguments."""

from gateway.hook.events import Answer, Object, Outcome

BEFORE = "BeforeTool"
TAKES_EDITS = True


def answer(answer: Answer) -> Object:
    if not answer.allow:
        return {"decision": "deny", "reason": answer.message}
    return {} if answer.edit is None else {"hookSpecificOutput": {"hookEventName": BEFORE, "tool_input": answer.edit}}


def outcome(name: str, event: Object) -> Outcome | None:
    if name != "AfterTool":
        return None
    if not isinstance(response := event.get("tool_response"), dict):
        return Outcome(response)
    return Outcome(response.get("llmContent", response), failed=bool(response.get("error")))


def remark(name: str, message: str) -> Object:
    return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": message}}
