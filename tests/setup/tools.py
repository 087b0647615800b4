"""Definitions in the shapes that real shell, SQL, file and git servers give."""

TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def tool(name, description, required, /, *, reads=False, **optional):
    properties = dict.fromkeys(required.split(), TEXT) | optional
    schema = {"type": "object", "properties": properties, "required": required.split()}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": {"readOnlyHint": reads}}


SHELL = tool(
    "run_command",
    "Run a command on this machine",
    "command",
    workdir={"type": ["string", "null"]},
    timeout_ms=NUMBER,
    stdin={"type": ["string", "null"]},
    env={"type": "object"},
    is_input={"type": "boolean"},
)
BASH = tool("execute_bash", "", "command")
SQL = tool("execute_sql", "Run any SQL", "sql", database=TEXT)
EDITOR = tool(
    "editor", "", "command path", command={"enum": ["view", "create"]}, file_text=TEXT, view_range={"type": "array"}
)
READ_FILE = tool("read_text_file", "", "path", reads=True, head=NUMBER)
WRITE_FILE = tool("write_file", "", "path content")
STAGED = tool("git_diff_staged", "", "repo_path", reads=True, context_lines=NUMBER)
COMMIT = tool("git_commit", "", "repo_path message")
