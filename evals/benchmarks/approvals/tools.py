"""The two tools of the recorded agent."""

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
