"""`govsite cases`: suites to start from."""

import shutil
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from evals.saving import case_from_run
from evals.suites import builtin
from gateway.management.base import Failure, GovsiteCommand, text


class Command(GovsiteCommand):
    help = "Save a recorded run as an eval case, or copy out the built-in suites."

    def add_arguments(self, parser: CommandParser) -> None:
        save = self.subcommand(parser, "save", self.save, "Print a suite that repeats a recorded run.")
        save.add_argument("run", type=text, metavar="RUN", help="an id from `govsite runs list`")
        copy = self.subcommand(parser, "copy", self.copy, "Copy the built-in suites into a folder.")
        copy.add_argument("folder", type=Path, metavar="FOLDER")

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
