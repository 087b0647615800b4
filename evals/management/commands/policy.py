"""`govsite policy`, with what the evals add to it: `apply --gate`, `replay` and `suggest`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from evals.cases.files import SuiteFile, load_suites
from evals.replay import command as replay
from evals.reports import terminal
from evals.reports.progress import ProgressLine
from evals.subjects import Subject
from evals.suggesting import command as suggest
from gateway.management.base import CHECK_FAILED, Failure
from gateway.management.commands import policy
from gateway.policy.file.parsing import PolicyFile
from gateway.policy.written.specs import Snapshot


class Command(policy.Command):
    help = "Check, lock, compare, replay, apply or export a policy file, or suggest rules for it."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        replay.add_to(self, parser)
        suggest.add_to(self, parser)

    def subcommand(
        self, parser: CommandParser, name: str, handler: Callable[..., None], help: str, *, listing: bool = False
    ) -> CommandParser:
        child = super().subcommand(parser, name, handler, help, listing=listing)
        if name == "apply":
            child.add_argument(
                "--gate", type=Path, metavar="CASES", dest="cases", help="apply it only if it passes these eval cases"
            )
        return child

    def apply(self, file: Path, **options: Any) -> None:
        cases = options["cases"]
        super().apply(file, gate=partial(self._judge, load_suites(cases)) if cases else None)

    def _judge(self, suites: list[SuiteFile], snapshot: Snapshot, file: PolicyFile) -> None:
        # The harness and its mutants are slow to import, and no other subcommand needs them.
        from evals.gate import run_gate

        report = run_gate(Subject("file", snapshot, file), suites, progress=ProgressLine(self.stderr))
        for line in terminal.lines(report):
            self.note(line)
        if not report.passed:
            reasons = "; ".join(report.blockers)
            raise Failure(f"{file.name} was not applied. The gate blocks, for {reasons}.", CHECK_FAILED)
