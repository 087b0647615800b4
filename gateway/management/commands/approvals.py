import shlex
import sys
from collections.abc import Iterable
from functools import partial
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser
from django.db.models import Prefetch
from django.utils import timezone

from gateway.identity.people import find_person
from gateway.management.base import Failure, GovsiteCommand, text
from gateway.management.requests import action_lines, offer_row, request_lines, request_row, tally_lines
from gateway.management.waiting import is_served, wait_while
from gateway.models import Action, Approval
from gateway.policy.values import Json, parse
from gateway.registry.in_force import current_policy
from gateway.runtime.approvals import edits, offers, votes
from gateway.runtime.state.approvers import members_of
from gateway.runtime.wording.requests import can_be_decided, decision_on, of_request
from gateway.web.approvals.arguments.layout import found_in
from gateway.web.approvals.arguments.previews import preview_text

_READING_SECONDS = 10


class Command(GovsiteCommand):
    help = "The requests that wait for a person. A vote from here passes the same checks as one from the page."

    def add_arguments(self, parser: CommandParser) -> None:
        self.subcommand(parser, "list", self.show_all, "List waiting requests, with their arguments.", listing=True)
        show = self.subcommand(parser, "show", self.show, "Show a waiting request, and the allowances that it offers.")
        show.add_argument("approval_id", type=text, metavar="ID")
        show.add_argument("--as", type=text, dest="viewer", metavar="USER", help="whose offers; default any approver's")
        show.add_argument("--json", action="store_true", dest="as_json", help="print one JSON object")
        for name, approve in (("approve", True), ("reject", False)):
            vote = self.subcommand(parser, name, partial(self.vote, approve=approve), f"{name.title()} a request.")
            vote.add_argument("approval_id", type=text, metavar="ID")
            vote.add_argument("--as", type=text, required=True, dest="voter", metavar="USER", help="who decides")
            vote.add_argument("--note", type=text, default="", help="shown to the agent, and kept beside the log")
            seen = vote.add_mutually_exclusive_group()
            seen.add_argument("--ballot", type=text, help="from `approvals list`: refuse if it has changed since")
            if approve:
                seen.add_argument("--offer", type=text, help="from `approvals show`: give that allowance")
        edit = self.subcommand(parser, "edit", self.edit, "Replace a waiting action's arguments. It is not a vote.")
        edit.add_argument("approval_id", type=text, metavar="ID")
        edit.add_argument("--as", type=text, required=True, dest="editor", metavar="USER", help="who edits")
        edit.add_argument("--arguments", type=text, required=True, metavar="JSON", help="all of them; - reads stdin")
        edit.add_argument("--action", type=text, dest="action_id", metavar="ACTION", help="which step of a plan")
        edit.add_argument("--ballot", type=text, help="from `approvals list`: refuse if it has changed since")

    def show_all(self, *, as_json: bool, **_: Any) -> None:
        policy = current_policy()
        waiting = Approval.objects.filter(state=Approval.State.WAITING, expires_at__gt=timezone.now())
        if not as_json:
            waiting = waiting.prefetch_related(Prefetch("actions", Action.objects.listed()))
        rows = [request_row(policy, approval) for approval in waiting.order_by("created_at")]
        if as_json:
            self.print_json(rows)
            return
        for row in rows:
            self._print(request_lines(row))
        self.say("Decide with `govsite approvals approve|reject ID --as USER`." if rows else "Nothing is waiting.")
        if rows and any(tool.spec.allowances for tool in policy.tools.values()):
            self.say("To be asked less, see the allowances that `govsite approvals show ID` offers.")

    def show(self, *, approval_id: str, viewer: str | None, as_json: bool, **_: Any) -> None:
        policy, approval = current_policy(), _find(approval_id)
        if not can_be_decided(approval):
            raise Failure(f"{_how_it_stands(approval)} `govsite approvals list` shows what is waiting.")
        row = request_row(policy, approval)
        for shown, action in zip(row["actions"], approval.actions.all(), strict=True):
            shown["found"] = [each.text for each in found_in(policy.tools.get(action.tool), action.arguments)]
            shown["preview"] = preview_text(action)
        approvers = (name for need in row["needs"] for name in members_of(policy, need["group"], approval.run))
        viewers = [find_person(viewer).username] if viewer else approvers
        choices = next(filter(None, (offers.offers_to(policy, name, approval) for name in viewers)), [])
        if as_json:
            self.print_json({**row, "offers": [offer_row(choice) for choice in choices]})
            return
        self._print(request_lines(row))
        approve = f"govsite approvals approve {approval_id} --as {shlex.quote(viewer or 'USER')}"
        self.say(f"Approve it this once: {approve} --ballot {row['ballot']}")
        for choice in choices:
            self.say()
            self.say(f"{'Recommended' if choice.offer.recommended else 'Offer'}: {choice.offer.sentence}")
            if choice.offer.caution:
                self.say(f"  Caution: {choice.offer.caution}")
            self.say(f"  When: {choice.offer.terms.when}")
            for other in (each for each in choice.releases if each.id != approval_id):
                self.say(f"  It also releases {other.id}:")
                self._print(action_lines(request_row(policy, other)))
            self.say(f"  {approve} --offer {choice.digest}")

    def vote(
        self,
        *,
        approval_id: str,
        voter: str,
        approve: bool,
        note: str,
        ballot: str | None = None,
        offer: str | None = None,
        **_: Any,
    ) -> None:
        if offer is not None:
            self._take(approval_id, voter, offer, note)
            return
        unread = _find(approval_id).actions.filter(preparing=True, state=Action.State.WAITING)
        if approve and unread.exists():
            if not is_served():
                raise Failure("A gateway must first read what this would change. Start `govsite serve`, then approve.")
            wait_while(unread.exists, _READING_SECONDS)
        seen = request_row(current_policy(), _find(approval_id))
        digest = seen["ballot"] if ballot is None else ballot
        approval = votes.vote(approval_id, find_person(voter), approve=approve, digest=digest, note=note, via="host")
        if approval.state == Approval.State.WAITING:
            self.say(f"The vote is recorded, and {approval_id} still waits.")
            self._print(tally_lines(request_row(current_policy(), approval)))
            return
        self.say(_how_it_stands(approval))
        self._print(action_lines(seen))
        if approval.actions.filter(state=Action.State.QUEUED, hooked=False).exists():
            self.say("The gateway runs it while `govsite serve` is up, if policy still allows it.")

    def edit(
        self, *, approval_id: str, editor: str, arguments: str, action_id: str | None, ballot: str | None, **_: Any
    ) -> None:
        seen = request_row(current_policy(), _find(approval_id))
        if action_id is None and len(seen["actions"]) > 1:
            raise Failure("A plan has several steps. Name one with --action, from `govsite approvals list`.")
        action_id = seen["actions"][0]["id"] if action_id is None else action_id
        digest = seen["ballot"] if ballot is None else ballot
        edits.edit(approval_id, action_id, find_person(editor), _parsed(arguments), digest=digest, via="host")
        self.say(f"{approval_id} is edited, and still waits. Earlier votes no longer count.")
        self._print(action_lines(request_row(current_policy(), _find(approval_id))))

    def _take(self, approval_id: str, voter: str, offer: str, note: str) -> None:
        if note:
            raise Failure("An allowance carries no note. Leave out --note, or approve without --offer.")
        choice = offers.take(approval_id, find_person(voter), digest=offer, via="host")
        self.say(f"{choice.allowance_id} is given: {choice.offer.sentence}")
        self.say(f"It releases {', '.join(each.id for each in choice.releases)}.")
        self.say(f"To end it early: govsite allowances revoke {choice.allowance_id} --as {shlex.quote(voter)}")

    def _print(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.say(line)


def _find(approval_id: str) -> Approval:
    approval = Approval.objects.filter(id=approval_id).first()
    if approval is None:
        raise Failure(f"There is no request with the id {approval_id}. `govsite approvals list` shows the ids.")
    return approval


def _how_it_stands(approval: Approval) -> str:
    return f"{approval.id} is {decision_on(approval)}. {of_request(approval).sentence}"


def _parsed(arguments: str) -> Json:
    limit = settings.GOVSITE_MAX_REQUEST_BYTES
    source = sys.stdin.buffer.read(limit + 1) if arguments == "-" else arguments.encode()
    if len(source) > limit:
        raise Failure("The arguments are larger than GOVSITE_MAX_REQUEST_BYTES allows.")
    try:
        return parse(source)
    except (ValueError, RecursionError) as error:
        raise Failure(f"The arguments are not JSON: {error}.") from None
