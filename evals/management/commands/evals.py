"""`govsite evals`: the gate."""

from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from evals.gate import evaluate
from evals.management.options import add_policy_options
from evals.reports import terminal
from evals.reports.junit import junit
from evals.reports.progress import ProgressLine
from gateway.management.base import CHECK_FAILED, Failure, GovsiteCommand


class Command(GovsiteCommand):
    help = "Play cases against a policy, and exit 1 if the gate blocks. With no PATH: the built-in suites and mutants."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", type=Path, nargs="?", metavar="PATH", help="a suite, or a folder of suites")
        add_policy_options(parser)
        parser.add_argument("--mutants", action="store_true", help="also find what no case protects in the policy")
        parser.add_argument("--strict", action="store_true", help="as --mutants, and widened mutants block too")
        parser.add_argument("--controls", action="store_true", help="also put defects into the gateway's controls")
        parser.add_argument("--json", action="store_true", dest="as_json", help="print the report as a JSON object")
        parser.add_argument("--junit", type=Path, metavar="FILE", dest="xml", help="also write JUnit XML to this file")

    def handle(self, *args: Any, **options: Any) -> None:
        xml = options["xml"]
        flags = {name: options[name] for name in ("examples", "mutants", "controls", "only", "strict")}
        if xml and (xml.is_dir() or not xml.parent.is_dir()):
            raise Failure(f"Cannot write {xml}. Give --junit the name of a file, in a folder that exists.")
        report = evaluate(options["path"], options["policy"], progress=ProgressLine(self.stderr), **flags)
        try:
            if options["as_json"]:
                self.print_json(report.model_dump(mode="json"))
            else:
                self.stdout.write("\n".join(terminal.lines(report)))
            self.stdout.flush()
        except BrokenPipeError:
            # A reader that leaves early, as `head` does, must not turn a blocked gate into exit status 0.
            self.note("The report was cut short.")
        if xml:
            try:
                xml.write_bytes(junit(report))
            except OSError as error:
                raise Failure(f"Cannot write {xml}: {error.strerror}.") from None
        if not report.passed:
            raise Failure(f"The gate blocks, for {'; '.join(report.blockers)}.", CHECK_FAILED)
