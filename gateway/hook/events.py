"""What every client's adapter takes and gives."""

import json
import os
from typing import Any, NamedTuple, Protocol

Object = dict[str, Any]


class Failure(Exception):
    """There is no decision, so the client must not run its tool."""


class Outcome(NamedTuple):
    output: object
    failed: bool = False


class Answer(NamedTuple):
    allow: bool
    # For the model: why not, or what the approvers said.
    message: str = ""
    # The arguments to run the tool with, if an approver changed them.
    edit: Object | None = None


class Adapter(Protocol):
    # The name of the event that comes before a tool runs.
    BEFORE: str
    TAKES_EDITS: bool

    def answer(self, answer: Answer) -> Object:
        """The reply to a before event. If it is empty, nothing is printed."""

    def outcome(self, name: str, event: Object) -> Outcome | None:
        """None if the event of this name is no after event."""

    def remark(self, name: str, message: str) -> Object:
        """The reply to an after event, for a client that can pass on an approver's note only then."""


def parse(text: bytes) -> Object:
    try:
        event = json.loads(text)
    except (ValueError, RecursionError):
        event = None
    match event:
        case {"hook_event_name": str(), "tool_name": str(), "tool_input": dict()}:
            return dict(event)
    raise Failure("The event on stdin is not a JSON object with hook_event_name, tool_name and tool_input.")


def use_in(event: Object) -> Object:
    """As the gateway takes it. The clients agree on these fields, except that Cursor may leave `cwd` empty."""
    match event.get("cwd"), event.get("workspace_roots"):
        case (str(folder), _) if folder:
            pass
        case ("" | None, [str(folder), *_]) if folder:
            pass
        case (None, None | []) if "cwd" not in event:
            # A client starts its hook in the folder where it works. pathlib would slow every start.
            folder = os.getcwd()  # noqa: PTH109
        case _:
            raise Failure("The event's cwd names no folder, so its paths cannot be judged.")
    # Some models number their calls afresh in each session.
    use = f"{event.get('session_id', '')}/{event['tool_use_id']}"[-255:] if event.get("tool_use_id") else ""
    return {"tool": event["tool_name"], "arguments": event["tool_input"], "cwd": folder, "id": use}
