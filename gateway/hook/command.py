"""One event in, one answer out. It exits with 0 only once the gateway has answered and the client has been told."""

import json
import os
import re
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from gateway.hook import claude_code, codex, cursor, gemini, opencode
from gateway.hook.connection import post
from gateway.hook.events import Adapter, Answer, Failure, Object, Outcome, parse, use_in

ADAPTERS: dict[str, Adapter] = {
    "claude-code": claude_code,
    "codex": codex,
    "gemini": gemini,
    "opencode": opencode,
    "cursor": cursor,
}
# The one status on which every client blocks.
FAILED = 2
# With the margin, it is below 60 s, which is the shortest of the clients' own limits.
DEFAULT_WAIT = 35
# What the gateway has to answer in, beyond the wait.
MARGIN_SECONDS = 20
LONGEST_OUTPUT = 16_000

USAGE = f"""\
usage: govsite hook {{{",".join(ADAPTERS)}}} [--wait SECONDS] [--skip-prompts]

Read one of the client's hook events on stdin, and ask the gateway or report to it.
`govsite hooks add` prints the settings that run this command.

  --wait SECONDS    the longest that a call waits for a person (default {DEFAULT_WAIT})
  --skip-prompts    claude-code only: it does not ask about what Govsite has allowed

GOVSITE_URL is the gateway's address. The key is in the file GOVSITE_KEY_FILE, or else in GOVSITE_KEY.
"""


def main(argv: list[str]) -> int:
    try:
        for number in (signal.SIGALRM, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
            signal.signal(number, _stop)
        if argv in (["-h"], ["--help"]):
            print(USAGE, end="")
            return 0
        client, wait, skip_prompts = _options(argv)
        signal.alarm(wait + MARGIN_SECONDS)
        if reply := respond(client, sys.stdin.buffer.read(), wait=wait, skip_prompts=skip_prompts):
            # Not sys.stdout: if the write failed, it would be tried again at exit, and change the status.
            with open(1, "w", closefd=False) as stdout:
                json.dump(reply, stdout)
    except BaseException as error:
        reason = str(error) if isinstance(error, Failure) else f"It failed with {type(error).__name__}: {error}"
        with suppress(OSError):
            os.write(2, f"govsite hook: {reason}\n".encode(errors="replace"))
        return FAILED
    return 0


def respond(client: str, text: bytes, *, wait: int = DEFAULT_WAIT, skip_prompts: bool = False) -> Object:
    """What to print for this event. Raises `Failure` if the gateway has not answered it."""
    adapter, event = ADAPTERS[client], parse(text)
    name, use = event["hook_event_name"], {"client": client, **use_in(event)}
    if name == adapter.BEFORE:
        answer = _ask(use, wait, takes_edits=adapter.TAKES_EDITS)
        return claude_code.answer(answer, decide=True) if skip_prompts else adapter.answer(answer)
    if (outcome := adapter.outcome(name, event)) is None:
        raise Failure(f"{name[:60]!r} is not one of {client}'s tool events. Check the client's name in its settings.")
    message = _report(use, outcome)
    return adapter.remark(name, message) if message else {}


def _ask(use: Object, wait: int, *, takes_edits: bool) -> Answer:
    match {"message": "", "arguments": None} | post("ask", use | {"takes_edits": takes_edits, "wait_seconds": wait}):
        case {"allow": False, "message": str(message)}:
            return Answer(allow=False, message=f"Govsite: {message or 'This call is denied.'}")
        case {"allow": True, "message": str(message), "arguments": dict() | None as edit} if (
            takes_edits or edit is None
        ):
            return Answer(allow=True, message=message and f"Govsite: {message}", edit=edit)
    raise Failure("The reply is no decision. Check that GOVSITE_URL is the gateway's own address.")


def _report(use: Object, outcome: Outcome) -> str:
    """Returns what the call's approvers said."""
    output = outcome.output or ""
    text = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
    if (over := len(text) - LONGEST_OUTPUT) > 0:
        text = f"{text[:LONGEST_OUTPUT]}\n[{over} more characters]"
    # The gateway stores neither, and a tool can print anything.
    text = text.encode(errors="replace").decode().replace("\0", "?")
    match {"message": ""} | post("report", use | {"failed": outcome.failed, "output": text}):
        case {"recorded": bool(), "message": str(message)}:
            return message and f"Govsite: {message}"
    raise Failure("The reply is no receipt. Check that GOVSITE_URL is the gateway's own address.")


def _options(argv: list[str]) -> tuple[str, int, bool]:
    """argparse would slow every start, and quote a stray argument that may be a key."""
    skip_prompts = argv[:1] == ["claude-code"] and "--skip-prompts" in argv
    match [word for word in argv if not (skip_prompts and word == "--skip-prompts")]:
        case [client] if client in ADAPTERS:
            return client, DEFAULT_WAIT, skip_prompts
        case [client, "--wait", seconds] if client in ADAPTERS and re.fullmatch("[0-9]{1,9}", seconds):
            return client, int(seconds), skip_prompts
    raise Failure(USAGE.partition("\n")[0])


def _stop(number: int, _frame: object) -> NoReturn:
    if number == signal.SIGALRM:
        raise Failure("No answer came in time. Check the gateway, and make the call again.")
    raise Failure(f"It was stopped by {signal.Signals(number).name} before the gateway answered.")
