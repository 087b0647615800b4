"""Which calls the `read_when` that init proposes takes for reads."""

from contextlib import suppress

import pytest

from gateway.policy.cel.expressions import Bindings, EvaluationError, Expression
from gateway.setup.reads import reads_of
from gateway.setup.workspaces import Workspace
from tests.setup.tools import BASH, EDITOR, SHELL, SQL, WRITE_FILE, tool

HERE = Workspace(folders=("/srv/app", '/srv/"zoë"'), dialect="postgres", start="/srv/app")
ELSEWHERE = Workspace(folders=("/srv/app",), start="/srv/app-old")


def is_read(definition, arguments, workspace=HERE):
    condition = Expression(reads_of(definition).condition(workspace), condition=True)
    with suppress(EvaluationError):
        return condition.holds(Bindings(args=arguments))
    return False


@pytest.mark.parametrize(
    ("definition", "arguments", "reads"),
    [
        (SHELL, {"command": "ls src", "timeout_ms": 5}, True),
        (SHELL, {"command": "ls", "workdir": '/srv/"zoë"/src'}, True),
        (SHELL, {"command": "ls", "workdir": None, "stdin": None}, True),
        (SHELL, {"command": "git status -s && touch x"}, False),
        (SHELL, {"command": "cat /srv/other/notes"}, False),
        (SHELL, {"command": "ls", "workdir": "/srv/other"}, False),
        (SHELL, {"command": "ls", "workdir": "/srv/app/.."}, False),
        (SHELL, {"command": "ls", "workdir": ""}, False),
        (SHELL, {"command": "ls", "env": {"PATH": "."}}, False),
        (SHELL, {"command": "ls", "stdin": "y"}, False),
        (SHELL, {"command": "ls", "is_input": True}, False),
        (SHELL, {"command": "ls", "undeclared": "python3"}, False),
        (tool("shell", "", "shell-command"), {"shell-command": "ls"}, True),
        (SQL, {"sql": "SELECT count(*) FROM orders"}, True),
        (SQL, {"sql": "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone"}, False),
        (SQL, {"sql": "SELECT 1", "database": "other"}, False),
        (EDITOR, {"command": "view", "path": "/srv/app/a.py", "view_range": [1, 9]}, True),
        (EDITOR, {"command": "view", "path": "/srv/app-old/a.py"}, False),
        (EDITOR, {"command": "view", "path": "/srv/app/a.py", "file_text": "x"}, False),
        (EDITOR, {"command": "create", "path": "/srv/app/a.py"}, False),
    ],
)
def test_only_a_plain_read_inside_the_project_is_one(definition, arguments, reads):
    assert is_read(definition, arguments) is reads


@pytest.mark.parametrize("workspace", [ELSEWHERE, Workspace(folders=("/srv/app",))])
def test_a_shell_that_may_start_outside_the_project_must_be_told_where_to_run(workspace):
    assert is_read(SHELL, {"command": "ls", "workdir": "/srv/app"}, workspace)
    assert not is_read(SHELL, {"command": "ls"}, workspace)
    assert not is_read(SHELL, {"command": "ls", "workdir": None}, workspace)


@pytest.mark.parametrize(
    ("definition", "workspace", "lacking"),
    [(BASH, ELSEWHERE, "cwd is outside"), (EDITOR, Workspace(), "--folder"), (SQL, ELSEWHERE, "dialect")],
)
def test_nothing_is_proposed_on_a_guess(definition, workspace, lacking):
    assert lacking in reads_of(definition).lacks(workspace)


@pytest.mark.parametrize(
    "definition",
    [
        WRITE_FILE,
        tool("block_command", "Keep a shell command from being run", "command"),
        tool("保存_sql", "", "sql"),
        tool("saveQuery", "Save some SQL", "sql"),
        tool("execute_command", "Send a command to Redis", "command"),
        tool("run_command", "Run a command in PowerShell", "command"),
        tool("exec", "Run a shell command", "command host"),
        tool("shell", "", "command", command={"type": "array", "items": {"type": "string"}}),
    ],
)
def test_a_tool_that_only_resembles_one_is_left_a_write(definition):
    assert reads_of(definition) is None
