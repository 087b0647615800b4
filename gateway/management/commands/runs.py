from collections.abc import Iterable
from datetime import timedelta
from functools import partial
from typing import Any

from django.core.management.base import CommandParser

from gateway.identity.people import find_person
from gateway.management.base import CHECK_FAILED, Failure, GovsiteCommand, Row, duration, text
from gateway.management.waiting import wait_while
from gateway.models import Action, Run
from gateway.registry.address import dashboard_address
from gateway.runtime.approvals import interventions
from gateway.runtime.runs.reports import report, run_named, summary
from gateway.runtime.runs.task_runs import finish_run, start_run
from gateway.runtime.sending.queues import is_undoing

_UNDO_CHOICES = {
    "retry": "compare the target again, and undo if nobody has changed it",
    "force": "undo, and overwrite the later change",
    "keep": "leave it applied, and go on with the rest",
    "undone": "record that it has been undone by hand",
}


class Command(GovsiteCommand):
    help = "Start, finish and roll back runs."

    def add_arguments(self, parser: CommandParser) -> None:
        start = self.subcommand(parser, "start", self.start, "Start a task run, and print only its key on stdout.")
        start.add_argument("agent", type=text, metavar="AGENT")
        start.add_argument("--tools", type=_names, metavar="A,B", help="narrow the run to these tools")
        start.add_argument("--review", choices=Run.Review.values, default="each", help="together: one plan to approve")
        start.add_argument("--title", type=text, default="", help="what the run is for, as approvers see it")
        start.add_argument("--expires", type=duration, default="1h", metavar="DURATION", help="default 1h, at most 24h")
        listing = self.subcommand(parser, "list", self.show_all, "List runs, newest first.", listing=True)
        listing.add_argument("--state", choices=Run.State.values)
        listing.add_argument("--agent", type=text)
        show = self.subcommand(parser, "show", self.show, "Show a run and its actions.")
        finish = self.subcommand(parser, "finish", self.finish, "End a run. Its staged writes become one request.")
        finish.add_argument("--failed", type=text, metavar="WHY", help="fail it, and drop what it has staged")
        rollback = self.subcommand(parser, "rollback", self.roll_back, "Undo what a run applied, newest first.")
        resolve = self.subcommand(parser, "resolve", self.resolve, "Record whether an unknown action ran.")
        found = resolve.add_mutually_exclusive_group(required=True)
        found.add_argument("--ran", action="store_const", const=True, dest="ran")
        found.add_argument("--did-not-run", action="store_const", const=False, dest="ran")
        resolve.add_argument("--note", type=text, default="", help="how you know")
        undo = self.subcommand(parser, "undo", self.steer_undo, "Decide what becomes of an undo that has stopped.")
        choices = undo.add_mutually_exclusive_group(required=True)
        for choice, meaning in _UNDO_CHOICES.items():
            choices.add_argument(f"--{choice}", action="store_const", const=choice, dest="choice", help=meaning)

        for each in (start, show, finish):
            each.add_argument("--json", action="store_true", dest="as_json", help="print a JSON object")
        for each in (show, finish, rollback):
            each.add_argument("run_id", type=text, metavar="ID")
        for each in (resolve, undo):
            each.add_argument("action_id", type=text, metavar="ACTION")
        for each in (rollback, resolve, undo):
            each.add_argument("--as", type=text, required=True, dest="person", metavar="USER", help="an approver")
            each.add_argument("--wait", type=duration, default="5m", metavar="DURATION", help="for undos; default 5m")

    def start(
        self,
        *,
        agent: str,
        tools: list[str] | None,
        review: str,
        title: str,
        expires: timedelta,
        as_json: bool,
        **_: Any,
    ) -> None:
        lifetime = expires.total_seconds()
        run, key = start_run(agent, launcher=self.actor, tools=tools, review=review, title=title, lifetime=lifetime)
        if as_json:
            self.print_json(summary(run) | {"key": key})
        else:
            self.note(f"Started {run.id} for {agent}. End it with `govsite runs finish {run.id}`.")
            self.say(key)

    def show_all(self, *, state: str | None, agent: str | None, as_json: bool, **_: Any) -> None:
        wanted = {column: value for column, value in (("state", state), ("agent", agent)) if value is not None}
        rows: Iterable[Row] = map(summary, Run.objects.filter(**wanted).defer("seen"))
        if not as_json:
            rows = ({**row, "state": row["wording"]["word"]} for row in rows)
        empty = "There are no such runs. Start one with `govsite runs start AGENT`."
        self.listing(rows, ["id", "agent", "state", "standing", "started_at", "title"], as_json=as_json, empty=empty)

    def show(self, *, run_id: str, as_json: bool, **_: Any) -> None:
        self._show(run_id, as_json=as_json)

    def finish(self, *, run_id: str, failed: str | None, as_json: bool, **_: Any) -> None:
        failure = "" if failed is None else failed or "Its launcher reported a failure."
        run = finish_run(run_id, actor=self.actor, failure=failure)
        self._show(run.id, as_json=as_json)
        if not failure and run.state in (Run.State.FAILED, Run.State.INTERRUPTED):
            raise Failure(f"{run.id} did not finish well. {run.detail}", CHECK_FAILED)

    def roll_back(self, *, run_id: str, person: str, wait: timedelta, **_: Any) -> None:
        interventions.roll_back(run_id, find_person(person), via="host")
        if (run := self._after_undos(run_id, wait))["state"] != Run.State.ROLLED_BACK:
            raise Failure(f"{run_id} is not rolled back. {run['detail']}", CHECK_FAILED)

    def resolve(self, *, action_id: str, person: str, ran: bool, note: str, wait: timedelta, **_: Any) -> None:
        action = interventions.resolve(action_id, find_person(person), ran=ran, note=note, via="host")
        self._after_undos(action.run_id, wait)

    def steer_undo(self, *, action_id: str, person: str, choice: str, wait: timedelta, **_: Any) -> None:
        action = interventions.steer_undo(action_id, find_person(person), choice, via="host")
        self._after_undos(action.run_id, wait)
        action.refresh_from_db()
        if action.undo_state in Action.UNDO_OPEN:
            raise Failure(f"{action.id} is not undone. {action.undo_detail}", CHECK_FAILED)

    def _after_undos(self, run_id: str, wait: timedelta) -> Row:
        if not wait_while(partial(is_undoing, run_id), wait.total_seconds(), stand_in=run_id):
            self.note("Undoing has not ended yet. It goes on while a gateway is serving.")
        return self._show(run_id)

    def _show(self, run_id: str, *, as_json: bool = False) -> Row:
        run = run_named(run_id)
        shown = report(run, dashboard_address())
        actions = run.actions.in_bulk()
        for step in shown["actions"]:
            names = ("arguments", "detail", "irreversible", "undo_detail")
            step |= {name: getattr(actions[step["id"]], name) for name in names}
        if as_json:
            self.print_json(shown)
            return shown
        wording = shown["wording"]
        self.say(f"{run.id} of {run.agent} is {wording['word']}. {wording['sentence']}".strip())
        if run.title:
            self.say(f"  Title: {run.title}")
        for step in shown["actions"]:
            self._show_step(step)
        if shown["approval"]:
            self.say(f"A person can decide {shown['approval']} at {shown['approval_url']}")
        return shown

    def _show_step(self, step: Row) -> None:
        self.say(f"  {step['id']}  {step['tool']}  {step['state']}  {step['wording']['sentence']}")
        if step["undo"]:
            self.say(f"    Undo: {step['undo']}. {step['undo_detail']}".rstrip())
        elif step["irreversible"]:
            self.say(f"    Cannot be undone. {step['irreversible']}")
        if step["state"] == Action.State.UNKNOWN:
            self.say(f"    Next: govsite runs resolve {step['id']} --as USER --ran|--did-not-run")
        elif choices := interventions.CHOICES.get(step["undo"]):
            self.say(f"    Next: govsite runs undo {step['id']} --as USER --{'|--'.join(choices)}")


def _names(argument: str) -> list[str]:
    return [name.strip() for name in text(argument).split(",") if name.strip()]
