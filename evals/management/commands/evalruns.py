"""`govsite evalruns`: the history of the gate."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from evals.history.comparing import compare
from evals.history.exchange import as_line, import_runs
from evals.history.storing import load
from evals.models import EvalRun
from evals.reports import terminal
from evals.reports.wording import share
from evals.subjects import policy_digest
from gateway.management.base import GovsiteCommand, Row, text
from gateway.registry.in_force import current_policy

_COLUMNS = ("id", "started_at", "passed", "cases", "quality", "mutation", "policy", "in_force", "imported")


class Command(GovsiteCommand):
    help = "List, show, compare, export or import the results of `govsite evals`."

    def add_arguments(self, parser: CommandParser) -> None:
        self.subcommand(parser, "list", self.list_runs, "The runs of the gate, newest first.", listing=True)
        show = self.subcommand(parser, "show", self.show, "Print a run's report again.")
        show.add_argument("run", type=text, metavar="ID")
        show.add_argument("--json", action="store_true", dest="as_json", help="print the report as a JSON object")
        both = self.subcommand(parser, "compare", self.compare, "What differs between two runs.", listing=True)
        both.add_argument("before", type=text, metavar="BEFORE")
        both.add_argument("after", type=text, metavar="AFTER")
        export = self.subcommand(parser, "export", self.export, "Print these runs, or all, as JSON Lines.")
        export.add_argument("runs", type=text, nargs="*", metavar="ID")
        add = self.subcommand(parser, "import", self.add, "Add the runs of an export, all or nothing.")
        add.add_argument("file", type=Path, metavar="FILE")

    def list_runs(self, *, as_json: bool, **_: Any) -> None:
        digest = policy_digest(current_policy().snapshot)
        rows = [
            {**row, "in_force": row["policy_digest"] == digest}
            for row in EvalRun.objects.values(
                *("id", "started_at", "seconds", "passed", "scores", "only", "imported"),
                *("policy_source", "policy_file", "policy_version", "policy_digest"),
            )
        ]
        empty = "The gate has not run here. Try `govsite evals`."
        self.listing(rows if as_json else map(_cells, rows), _COLUMNS, as_json=as_json, empty=empty)

    def show(self, *, run: str, as_json: bool, **_: Any) -> None:
        if as_json:
            self.print_json(load(run).model_dump(mode="json"))
        else:
            self.stdout.write("\n".join(terminal.lines(load(run))))

    def compare(self, *, before: str, after: str, as_json: bool, **_: Any) -> None:
        old, new = load(before), load(after)
        self.note(f"The policy {'is the same' if old.policy.digest == new.policy.digest else 'differs'}.")
        for kind in sorted(old.scores.mutants.keys() ^ new.scores.mutants.keys()):
            self.note(f"Only one of the runs has {kind} mutants, so those are not compared.")
        rows = (
            {"id": f"{each.kind}:{each.name}"} | asdict(each) | ({} if as_json else {"name": each.title})
            for each in compare(old, new)
        )
        columns = ("kind", "name", "before", "after", "worse")
        self.listing(rows, columns, as_json=as_json, empty="The results are the same.")

    def export(self, *, runs: list[str], **_: Any) -> None:
        # A mistyped id must be refused before anything is printed.
        named = [load(run) for run in runs]
        for report in named or map(load, EvalRun.objects.reverse().values_list("id", flat=True)):
            self.say(as_line(report))

    def add(self, *, file: Path, **_: Any) -> None:
        added, known = import_runs(file)
        self.say(f"Runs added: {added}. Here already: {known}.")


def _cells(row: Row) -> Row:
    scores = row["scores"]
    names = {"examples": "examples", "file": row["policy_file"], "in_force": f"version {row['policy_version']}"}
    return {
        **row,
        "cases": f"{scores['cases_passed']} of {scores['cases']}",
        "quality": share(scores["quality"]),
        "mutation": "partial" if row["only"] else share(scores["mutation"]),
        "policy": names[row["policy_source"]],
    }
