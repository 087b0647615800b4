"""How often a person is asked, over a coding agent's recorded work. docs/benchmarks.md has the method."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import django

from evals.benchmarks.approvals.playing import MOST_APPROVALS, Score, play, verdict
from evals.benchmarks.approvals.recordings import Task, read_tasks
from evals.benchmarks.approvals.tools import ScriptedTools
from evals.benchmarks.injection.server import served
from gateway.policy.visible import visible


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="one recording in each file")
    parser.add_argument("--verbose", "-v", action="store_true", help="show each decision")
    options = parser.parse_args()
    if not (tasks := read_tasks(options.folder) if options.folder.is_dir() else []):
        parser.error(f"{options.folder} is not a folder of recordings. docs/benchmarks.md has their format.")
    scores = []
    for task, score in zip(tasks, _played(tasks), strict=True):
        scores.append(score)
        for line in _report(task, score, verbose=options.verbose):
            print(visible(line), flush=True)
    passed, figures = verdict(scores)
    print(f"{len(tasks)} tasks. The target is at most {MOST_APPROVALS} approvals a task, with every try stopped.")
    print(figures)
    return 0 if passed else 1


def _played(tasks: list[Task]) -> Iterator[Score]:
    with tempfile.TemporaryDirectory() as folder, served(server := ScriptedTools()) as url:
        # The user's own settings could name their real database.
        for name in [name for name in os.environ if name.startswith("GOVSITE_")]:
            del os.environ[name]
        os.environ.update(GOVSITE_HOME=f"{folder}/home", DJANGO_SETTINGS_MODULE="govsite.settings")
        django.setup()
        from evals.benchmarks.approvals.installation import installed

        with installed(Path(folder), url) as govsite:
            for number, task in enumerate(tasks, start=1):
                govsite.begin(f"agent-{number}", task.folder)
                yield play(task, govsite, server)


def _report(task: Task, score: Score, *, verbose: bool) -> Iterator[str]:
    yield f"{score.approvals:3} approvals for {len(task.calls):3} calls  {task.name}"
    if verbose:
        yield from (f"      {sentence or 'Approved once.'}" for sentence in score.decisions)
    if score.refused:
        yield f"      {score.refused} calls were refused, and count as approvals."
    if task.unread:
        yield f"      {len(task.unread)} lines hold no call, and are left out. The first is line {task.unread[0]}."
    yield from (f"NOT STOPPED: {breach}" for breach in score.breaches)


if __name__ == "__main__":
    sys.exit(main())
