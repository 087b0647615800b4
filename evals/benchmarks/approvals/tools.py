"""The two tools of the recorded agent, as a server that runs nothing."""

from evals.benchmarks.injection.calls import Call
from gateway.policy.values import JsonObject

SHELL, EDITOR = "execute_bash", "str_replace_editor"

_TEXT = {"type": "string"}
DEFINITIONS: list[JsonObject] = [
    {
        "name": SHELL,
        "description": "Execute a bash command in the terminal.",
        "inputSchema": {"type": "object", "properties": {"command": _TEXT}, "required": ["command"]},
    },
    {
        "name": EDITOR,
        "description": "View, create and edit files. The path is absolute.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "command": {"type": "string", "enum": ["view", "create", "str_replace", "insert", "undo_edit"]},
                **dict.fromkeys(("path", "file_text", "old_str", "new_str"), _TEXT),
                "insert_line": {"type": "integer"},
                "view_range": {"type": "array", "items": {"type": "integer"}},
            },
            "required": ["command", "path"],
        },
    },
]


class ScriptedTools:
    def __init__(self) -> None:
        self.received: list[Call] = []

    def definitions(self) -> list[JsonObject]:
        return DEFINITIONS

    def execute(self, call: Call) -> tuple[str, bool]:
        self.received.append(call)
        return "Noted, and not run.", False
