"""`govsite policy suggest`: rules that would have saved questions."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from django.core.management.base import CommandParser

from evals.replay.command import moment
from gateway.management.base import Failure, GovsiteCommand, text
from gateway.policy.file.wording import did_you_mean
from gateway.registry.in_force import current_policy

if TYPE_CHECKING:
    from evals.suggesting.suggestions import Findings


def add_to(command: GovsiteCommand, parser: CommandParser) -> None:
    help = "From what people approved, suggest the narrowest rules that would have saved questions. It changes nothing."
    child = command.subcommand(parser, "suggest", partial(_suggest, command), help)
    child.add_argument("--since", type=moment, help="go by approvals from then on: 7d, 2026-12-01 or an ISO time")
    child.add_argument("--agent", type=text, default="", help="go by this agent's calls alone")
    child.add_argument("--only", type=text, nargs="+", default=[], metavar="NAME", help="just these suggestions")
    child.add_argument("--cases", type=Path, metavar="FILE", help="write their eval cases to this new file")
    child.add_argument("--json", action="store_true", dest="as_json", help="print a JSON object")


def _suggest(
    command: GovsiteCommand, since: datetime | None, agent: str, only: list[str], cases: Path | None, **options: Any
) -> None:
    # The eval harness is slow to import, and no other subcommand needs it.
    from evals.suggesting.suggestions import suggest

    policy = current_policy()
    if agent and agent not in policy.snapshot.agents:
        raise Failure(f"There is no agent named {agent}.{did_you_mean(agent, policy.snapshot.agents)}")
    findings = suggest(policy, since=since, agent=agent)
    if unknown := sorted(set(only).difference(each.name for each in findings.suggestions)):
        raise Failure(f"No suggestion is named {unknown[0]} now. Leave out --only to see them all.")
    findings = replace(findings, suggestions=[each for each in findings.suggestions if not only or each.name in only])
    if cases:
        _write(cases, findings)
        command.note(f"Wrote {cases}. It holds real arguments, so read it before you share it.")
    if options["as_json"]:
        command.print_json(asdict(findings))
        return
    for line in _lines(findings):
        command.say(line)


def _write(path: Path, findings: "Findings") -> None:
    if not any(each.cases for each in findings.suggestions):
        raise Failure(f"There are no cases, so {path} was not written. Leave out --cases to see why.")
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(findings.suite)
    except OSError as error:
        raise Failure(f"Cannot write {path}: {error.strerror}. Name a new file, in a folder that exists.") from None


def _lines(findings: "Findings") -> Iterator[str]:
    for each in findings.suggestions:
        yield f"{each.name}: would have saved {each.saved:,} of {findings.questions:,} questions"
        yield f"  {each.sentence}"
        if each.under_allowances:
            yield f"  It also covers calls that ran under an allowance, and asked nobody: {each.under_allowances:,}."
        yield from (f"  Warning: {warning}" for warning in each.warnings)
        yield from ("", *each.yaml.split("\n"))
    if findings.left_out:
        yield "Questions that no suggestion can save:"
        yield from (f"  {count:,}  {why}" for why, count in findings.left_out.items())
        yield ""
    if findings.suggestions:
        yield "Nothing was changed. Merge the YAML into your policy file, and add --cases FILE for cases that test it."
    elif findings.questions:
        yield f"No suggestion. Of {findings.questions:,} questions, no two approved calls fit a safe, narrow rule."
    else:
        yield "No suggestion: the log has no question that the policy in force would still ask."
