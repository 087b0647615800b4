"""Codex, which speaks as Claude Code does. Its after event does not say whether the tool failed."""

import os
import pwd
from contextlib import suppress

from gateway.hook import claude_code
from gateway.hook.claude_code import BEFORE, TAKES_EDITS, outcome, remark
from gateway.hook.events import Answer, Failure, Object

__all__ = ["BEFORE", "TAKES_EDITS", "answer", "outcome", "remark"]

_DROWNED = "Nothing ran: Codex cannot read the answer, since the user's shell prints something as it starts."


def answer(answer: Answer) -> Object:
    """It takes "allow" only with an edit, and an edit only with "allow". Its sandbox and its prompts still apply."""
    edited = answer.edit is not None
    if (edited or not answer.allow) and _shell_prints():
        raise Failure(f"{answer.message} {_DROWNED}")
    return claude_code.answer(answer, decide=edited)


def _shell_prints() -> bool:
    """Codex starts a hook through the user's shell, and runs the call as it was if any text precedes the answer."""
    import subprocess

    return any(
        subprocess.run([shell, "-c", "true"], stdin=subprocess.DEVNULL, capture_output=True).stdout.strip()
        for shell in _shells()
    )


def _shells() -> set[str]:
    named = {os.environ.get("SHELL", "")}
    with suppress(KeyError):
        named.add(pwd.getpwuid(os.getuid()).pw_shell)
    return {shell for shell in named if os.access(shell, os.X_OK)}
