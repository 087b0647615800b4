import sys
from datetime import timedelta
from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from gateway.identity.people import find_person
from gateway.management.base import Failure, GovsiteCommand, Row, cell, duration, text
from gateway.management.requests import argument_lines
from gateway.models import Allowance, Run
from gateway.policy.controls.allowances import Terms
from gateway.registry.allowances import live, state_of
from gateway.runtime.approvals import allowances

_COLUMNS = ("id", "state", "agent", "person", "run", "giver", "expires_at", "used", "uses", "sentence")


class Command(GovsiteCommand):
    help = "Approve a narrow kind of write ahead, for a short time."

    def add_arguments(self, parser: CommandParser) -> None:
        add = self.subcommand(parser, "add", self.add, "Give one and print its id. It releases what it covers.")
        add.add_argument("agent", type=text, metavar="AGENT")
        add.add_argument("--tools", type=text, required=True, metavar="A,B", help="their exact names")
        add.add_argument("--when", type=text, default="true", metavar="EXPR", help="left out, any arguments")
        add.add_argument("--for", type=duration, required=True, dest="time", metavar="TIME", help="such as 1h")
        add.add_argument("--as", type=text, required=True, dest="user", metavar="USER", help="the approver")
        add.add_argument("--run", type=text, default="", help="only this run, with the labels that it has now")
        add.add_argument("--uses", type=int, metavar="N", help="at most this many calls")
        add.add_argument("--person", type=text, metavar="NAME", help="calls in this person's name, not in nobody's")
        show = self.subcommand(parser, "list", self.show, "List the allowances in force.", listing=True)
        show.add_argument("--all", action="store_true", dest="ended_too", help="also those that have ended")
        revoke = self.subcommand(parser, "revoke", self.revoke, "End an allowance now.")
        revoke.add_argument("allowance_id", type=text, metavar="ID")
        revoke.add_argument("--as", type=text, required=True, dest="user", metavar="USER", help="who revokes it")

    def add(self, *, user: str, **options: Any) -> None:
        giver, terms = find_person(user), _terms(**options)
        covered = allowances.would_release(terms, giver)
        self.note(terms.in_words)
        for approval, action, _ in covered:
            self.note(f"It releases {approval.id}: {action.tool}")
            for line in argument_lines(action.arguments):
                self.note(f"  {line}")
        if covered and sys.stdin.isatty() and not self._agrees():
            raise Failure("Nothing was allowed or released.")
        shown = {each.approval.id: each.digest for each in covered}
        row, released = allowances.give(terms, giver, shown=shown, via="host")
        self.say(row.id)
        self.note(f"It lasts until {cell(row.expires_at)}. Waiting requests released: {len(released)}.")
        if row.labels:
            self.note(f"It holds although the run has these labels: {cell(row.labels)}.")
        elif not row.run and Run.objects.filter(agent=row.agent, ended_at=None).exclude(labels=[]).exists():
            self.note(f"It covers no run that has a label, and {row.agent} has such a run. For that one, add --run.")

    def show(self, *, as_json: bool, ended_too: bool, **_: Any) -> None:
        rows = map(_row, Allowance.objects.all() if ended_too else live(timezone.now()))
        self.listing(rows, _COLUMNS, as_json=as_json, empty="None is in force. Give one with `govsite allowances add`.")

    def revoke(self, *, allowance_id: str, user: str, **_: Any) -> None:
        row = allowances.revoke(allowance_id, find_person(user), via="host")
        self.say(f"{row.id} has ended. {row.ended_why}")

    def _agrees(self) -> bool:
        self.note("Allow it, and release these? [y/N]")
        return sys.stdin.readline().strip().lower() in ("y", "yes")


def _terms(
    *, agent: str, tools: str, when: str, time: timedelta, run: str, uses: int | None, person: str | None, **_: Any
) -> Terms:
    """With no run to take labels from, it records none."""
    found = Run.objects.filter(id=run).first() if run else Run()
    if found is None:
        raise Failure(f"There is no run with the id {run}. `govsite runs list` shows the ids.")
    return Terms(
        agent=agent,
        tools=tuple(dict.fromkeys(filter(None, map(str.strip, tools.split(","))))),
        when=when,
        seconds=time.total_seconds(),
        person=found.person if person is None else person,
        run=run,
        labels=tuple(found.labels),
        uses=uses,
    )


def _row(allowance: Allowance) -> Row:
    columns = ("id", "agent", "person", "run", "labels", "sentence", "giver", "given_at", "expires_at", "uses", "used")
    return {name: getattr(allowance, name) for name in (*columns, "ended_at", "ended_why")} | {
        "state": state_of(allowance, timezone.now()),
        "tools": list(allowance.tools),
        "when": allowance.condition,
    }
