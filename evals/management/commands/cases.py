"""`govsite cases`: suites to start from."""

import shutil
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from evals import subjects
from evals.adding import add_cases
from evals.cases.format import Case
from evals.management.options import add_policy_options
from evals.reports.progress import ProgressLine
from evals.reports.wording import shortened
from evals.saving import case_from_run
from evals.suites import builtin
from gateway.management.base import Failure, GovsiteCommand, text
from gateway.policy.values import dump

_MOST_LISTED = 24
_WIDTH = 120


class Command(GovsiteCommand):
    help = "Add the cases that a policy lacks, save a recorded run as a case, or copy out the built-in suites."

    def add_arguments(self, parser: CommandParser) -> None:
        add = self.subcommand(parser, "add", self.add, "Save a case for each mutant that survives, in a new file.")
        add.add_argument("folder", type=Path, metavar="FOLDER", help="the folder of your suites, which need not exist")
        add_policy_options(add)
        save = self.subcommand(parser, "save", self.save, "Print a suite that repeats a recorded run.")
        save.add_argument("run", type=text, metavar="RUN", help="an id from `govsite runs list`")
        copy = self.subcommand(parser, "copy", self.copy, "Copy the built-in suites into a folder.")
        copy.add_argument("folder", type=Path, metavar="FOLDER")

    def add(self, *, folder: Path, policy: Path | None, examples: bool, only: list[str], **_: Any) -> None:
        subject = subjects.named(policy, examples=examples)
        added = add_cases(folder, subject, only=only, progress=ProgressLine(self.stderr))
        if cases := added.cases:
            for case in cases[:_MOST_LISTED]:
                self.say(shortened(_told(case), _WIDTH))
            if more := cases[_MOST_LISTED:]:
                self.say(f"And {len(more):,} more.")
            self.say(f"Cases added to {added.path}: {len(cases):,}. Check that they say what you mean.")
        else:
            self.say("Nothing was added, as no case is on offer.")
        if blocking := sum(result.status != "undistinguished" for result in added.left):
            self.say(f"Mutants that still need you: {blocking:,}. `govsite evals --strict` names them.")

    def save(self, *, run: str, **_: Any) -> None:
        for line in case_from_run(run).rstrip("\n").split("\n"):
            self.say(line)

    def copy(self, *, folder: Path, **_: Any) -> None:
        copies = {folder / Path(file.path).name: file.path for file in builtin()[1]}
        if taken := next((copy for copy in copies if copy.exists() or copy.is_symlink()), None):
            raise Failure(f"{taken} exists, so nothing was copied. Choose another folder.")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for copy, original in copies.items():
                shutil.copyfile(original, copy)
        except OSError as error:
            raise Failure(f"Cannot copy to {folder}: {error.strerror}.") from None
        self.say(f"Copied {len(copies)} suites. To run them: govsite evals {folder} --examples --controls --mutants")


def _told(case: Case) -> str:
    *earlier, last = [step for step in case.steps if step.call] or case.steps
    if last.writes:
        named = {"except": last.except_, "reads": last.reads}
        return "; ".join([case.name, *(f"{key}: {', '.join(names)}" for key, names in named.items() if names)])
    after = f" after {', '.join(dict.fromkeys(str(step.call) for step in earlier))}" if earlier else ""
    return f"{case.agent}: {case.name}{after}: {dump(last.args)}"
