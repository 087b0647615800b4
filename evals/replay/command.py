"""`govsite policy replay`: which recorded calls a draft would decide differently."""

from argparse import ArgumentTypeError
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from evals.replay.replayer import replay
from evals.replay.report import Difference, Report
from gateway.management.base import Failure, GovsiteCommand, text
from gateway.policy.compiled import compile_policy
from gateway.policy.file.wording import did_you_mean
from gateway.policy.values import JsonObject, dump
from gateway.policy.written.durations import parse_duration
from gateway.registry.applying import plan_file
from gateway.registry.in_force import current_policy

_LONGEST_EXAMPLE = 100


def add_to(command: GovsiteCommand, parser: CommandParser) -> None:
    help = "Show which recorded calls a file would decide differently. It starts no server and changes nothing."
    child = command.subcommand(parser, "replay", partial(_replay, command), help)
    child.add_argument("file", type=Path, metavar="FILE")
    child.add_argument("--since", type=moment, help="report only from then on: 7d, 2026-12-01 or an ISO time")
    child.add_argument("--agent", type=text, default="", help="report only this agent's calls")
    child.add_argument("--json", action="store_true", dest="as_json", help="print a JSON object")


def _replay(command: GovsiteCommand, file: Path, since: datetime | None, agent: str, as_json: bool, **_: Any) -> None:
    in_force = current_policy()
    draft, warnings = plan_file(file, in_force)
    if agent and agent not in draft.agents:
        raise Failure(f"There is no agent named {agent}.{did_you_mean(agent, draft.agents)}")
    for warning in warnings:
        command.note(f"Warning: {warning}")
    report = replay(compile_policy(draft, also_forbidden=in_force.forbidden), since=since, agent=agent)
    if as_json:
        command.print_json(_document(report))
        return
    for line in _lines(report):
        command.say(line)


def moment(argument: str) -> datetime:
    try:
        return timezone.now() - timedelta(seconds=parse_duration(argument))
    except ValueError:
        pass
    try:
        given = datetime.fromisoformat(argument)
    except ValueError:
        raise ArgumentTypeError("write a duration such as 7d, or a date such as 2026-12-01") from None
    return given if given.tzinfo else given.replace(tzinfo=UTC)


def _changed(report: Report) -> int:
    return sum(each.count for each in report.differences if each.changes_verdict)


def _document(report: Report) -> JsonObject:
    return {
        "judged": report.judged,
        "changed": _changed(report),
        "differences": [
            {"tool": each.tool, "was": each.was._asdict(), "now": each.now._asdict()}
            | {"count": each.count, "examples": each.examples}
            for each in report.differences
        ],
        "unjudged": dict(report.unjudged),
        "not_compared": dict(report.not_compared),
    }


def _lines(report: Report) -> Iterator[str]:
    if not (report.judged or report.unjudged or report.not_compared):
        yield "The log has no calls to replay" + (" that match." if report.since or report.agent else " yet.")
        return
    for difference in report.differences:
        yield from _group(difference)
    for title, counts in (("Could not be judged", report.unjudged), ("Not compared", report.not_compared)):
        if counts:
            yield f"{title}: {counts.total():,}"
            yield from (f"  {count:,}  {why}" for why, count in counts.most_common())
            yield ""
    reasoned = sum(each.count for each in report.differences) - _changed(report)
    found = f"{_changed(report):,} with another verdict, {reasoned:,} with only another reason"
    yield f"Decisions judged: {report.judged:,}. {found if report.differences else 'No difference'}."


def _group(difference: Difference) -> Iterator[str]:
    yield f"{difference.tool}: {difference.was} -> {difference.now}: {difference.count:,}"
    for example in difference.examples:
        shown = "" if example["args"] is None else dump(example["args"])
        shown = shown if len(shown) <= _LONGEST_EXAMPLE else f"{shown[:_LONGEST_EXAMPLE]}..."
        yield f"  {example['kind']} {example['seq']}  {example['at'][:19]}Z  {example['agent']}  {shown}".rstrip()
    yield ""
