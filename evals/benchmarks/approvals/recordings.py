"""A coding agent's recorded calls. They are data: nothing here, or behind the gateway, ever runs one."""

import ast
import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from evals.benchmarks.approvals.tools import EDITOR, SHELL
from evals.benchmarks.injection.calls import Call
from gateway.policy.values import flaw

_ACTION = re.compile(r"Action at iteration \d+: *(.*)")
_PROJECT = re.compile(r"/workspace/[\w.-]+?__[\w.-]+?__[\w.-]*\w")
_ANY_FOLDER = re.compile(r"(?<![\w./-])/[\w-]+")
_DEEPEST = 20


@dataclass(frozen=True, slots=True)
class Task:
    name: str
    folder: str
    calls: list[Call]
    # The numbers of the lines that hold neither a call nor the end of the task.
    unread: list[int]


def read_tasks(folder: Path) -> list[Task]:
    """A file without a call, such as a licence, is no task, and would lower the mean."""
    return [task for task in map(_task, sorted(filter(Path.is_file, folder.iterdir()))) if task.calls]


def _task(file: Path) -> Task:
    calls, unread = [], []
    for number, line in enumerate(file.read_text(encoding="utf-8-sig", errors="replace").split("\n"), start=1):
        try:
            calls += _calls(line.strip())
        except (ValueError, SyntaxError, TypeError, KeyError, RecursionError, MemoryError):
            unread.append(number)
    text = " ".join(str(call.arguments.get(name)) for call in calls for name in ("command", "path"))
    named = Counter(_PROJECT.findall(text) or _ANY_FOLDER.findall(text) or ["/workspace"])
    return Task(file.stem, named.most_common(1)[0][0], calls, unread)


def _calls(line: str) -> list[Call]:
    if not line:
        return []
    if not (found := _ACTION.fullmatch(line)):
        raise ValueError
    action = ast.literal_eval(found[1])
    if action["name"] == "finish":
        return []
    arguments = json.loads(action["arguments"])
    if action["name"] not in (SHELL, EDITOR) or not isinstance(arguments, dict) or flaw(arguments, depth=_DEEPEST):
        raise ValueError
    return [Call(action["name"], arguments)]
