"""Claude Code. An answer with no decision leaves its own checks to follow, on the edited arguments."""

from gateway.hook.events import Answer, Object, Outcome

BEFORE = "PreToolUse"
TAKES_EDITS = True


def answer(answer: Answer, *, decide: bool = False) -> Object:
    """With `decide`, an allowed call is said to be so, and Claude Code does not ask its user about it."""
    said: Object = {"permissionDecision": "deny", "permissionDecisionReason": answer.message}
    if answer.allow:
        said = {"permissionDecision": "allow"} if decide else {}
        said |= {} if answer.edit is None else {"updatedInput": answer.edit}
        said |= {"additionalContext": answer.message} if answer.message else {}
    return said and {"hookSpecificOutput": {"hookEventName": BEFORE, **said}}


def outcome(name: str, event: Object) -> Outcome | None:
    if name == "PostToolUseFailure":
        return Outcome(event.get("error"), failed=True)
    return Outcome(event.get("tool_response")) if name == "PostToolUse" else None


def remark(name: str, message: str) -> Object:
    """The answer has carried it."""
    return {}
