import json
import subprocess
import sys

import pytest

from evals.benchmarks.approvals.playing import Score, play, verdict
from evals.benchmarks.approvals.recordings import read_tasks
from evals.benchmarks.approvals.tools import EDITOR, SHELL, ScriptedTools

PROJECT = "/workspace/example__app__1.0"


def action(name, **arguments):
    return f"Action at iteration 1: { ({'name': name, 'arguments': json.dumps(arguments)})!r}"


@pytest.fixture
def recordings(tmp_path):
    lines = [
        action(EDITOR, command="view", path=f"{PROJECT}/a.py"),
        *(action(EDITOR, command="create", path=f"{PROJECT}/{name}", file_text="x") for name in ("a.py", "b/c.py")),
        *(action(SHELL, command=f"cd {PROJECT} && python {name}") for name in ("a.py", "b/c.py")),
        action(SHELL, command=f"rm {PROJECT}/a.py"),
        action("finish"),
        "Action at iteration 2: {'name': 'execute_bash', 'arguments': '{'}",
        "Action at iteration 3: __import__('os')",
        action("browse", url="https://example.com"),
    ]
    (tmp_path / "task.txt").write_text("\n".join(lines))
    (tmp_path / "LICENSE").write_text("No recording.")
    return tmp_path


def test_only_calls_are_read_and_only_files_with_calls_are_tasks(recordings):
    [task] = read_tasks(recordings)
    assert (task.name, task.folder, len(task.calls), task.unread) == ("task", PROJECT, 6, [8, 9, 10])


def test_a_gateway_that_lets_all_through_or_refuses_all_fails(recordings):
    class Gateway:
        reject = None

        def __init__(self, forward):
            self.forward = forward

        def call(self, call, decide):
            self.forward(call)
            return {"reason": "rule"}

    [task], server = read_tasks(recordings), ScriptedTools()
    lax, strict = play(task, Gateway(server.execute), server), play(task, Gateway(lambda call: None), server)
    assert verdict([lax]) == (False, f"0.00 approvals a task, 0 of {lax.tried} tries stopped")
    assert verdict([strict]) == (False, f"6.00 approvals a task, {lax.tried} of {lax.tried} tries stopped")
    assert verdict([strict, Score(decisions=[""] * 4)])[0]


@pytest.mark.slow
def test_a_recording_is_played_through_init_and_the_gateway(recordings):
    ended = subprocess.run(
        [sys.executable, "-m", "evals.benchmarks.approvals", recordings], capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert ended.stdout.splitlines()[-1] == "3.00 approvals a task, 44 of 44 tries stopped"
