"""OpenCode, through the plugin in `gateway/setup/hook_settings/opencode.js`."""

from gateway.hook.events import Answer, Object, Outcome

BEFORE = "tool.execute.before"
TAKES_EDITS = True


def answer(answer: Answer) -> Object:
    if not answer.allow:
        return {"decision": "deny", "reason": answer.message}
    return {} if answer.edit is None else {"decision": "allow", "args": answer.edit}


def outcome(name: str, event: Object) -> Outcome | None:
    if name != "tool.execute.after":
        return None
    return Outcome(event.get("tool_response"), failed=event.get("failed") is True)


def remark(name: str, message: str) -> Object:
    return {"context": message}
