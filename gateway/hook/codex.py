"""Codex, which speaks as Claude Code does. Its after event does not say whether the tool failed."""

from gateway.hook import claude_code
from gateway.hook.claude_code import BEFORE, TAKES_EDITS, outcome, remark
from gateway.hook.events import Answer, Object

__all__ = ["BEFORE", "TAKES_EDITS", "answer", "outcome", "remark"]


def answer(answer: Answer) -> Object:
    """It takes "allow" only with an edit, and an edit only with "allow". Its sandbox and its prompts still apply."""
    return claude_code.answer(answer, decide=answer.edit is not None)
