"""Waiting requests as the commands print them: as rows for JSON, and as lines for a person."""

import json
from collections.abc import Iterator

from gateway.management.base import Row, cell
from gateway.models import Approval
from gateway.policy.compiled import Policy
from gateway.policy.values import JsonObject
from gateway.runtime.approvals import offers
from gateway.runtime.state import ballots
from gateway.runtime.wording.requests import of_request
from gateway.web.readable import glance


def request_row(policy: Policy, approval: Approval) -> Row:
    """If its actions were read for a list and cut short, it has only their start, and no ballot to approve it by."""
    cut_short = any(action.cut_short() for action in approval.actions.all())
    return {
        "id": approval.id,
        "agent": approval.agent,
        "person": approval.run.person,
        "run": approval.run_id,
        "title": approval.run.title,
        "plan": approval.plan,
        "state": approval.state,
        "wording": of_request(approval).as_json(),
        "created_at": approval.created_at,
        "expires_at": approval.expires_at,
        "notice": approval.notice,
        # Read before the actions, so that an edit in between makes the ballot stale and not the display.
        "ballot": "" if cut_short else ballots.ballot(approval, policy),
        "actions": [
            {
                "id": action.id,
                "tool": action.tool,
                "state": action.state,
                "arguments": {"…": glance(action.outline, whole=False)} if action.cut_short() else action.arguments,
                "questions": action.questions,
                "repeat_of": action.repeat_of_id,
                "edited_by": action.edited_by,
                "irreversible": action.irreversible,
                "preparing": action.preparing,
            }
            for action in approval.actions.all()
        ],
        "needs": [
            {"group": tally.group, "quorum": tally.quorum, "voters": tally.voters}
            for tally in ballots.tallies(policy, approval)
        ],
    }


def offer_row(choice: offers.Choice) -> Row:
    offer = choice.offer
    return {
        "offer": choice.digest,
        "kind": offer.kind,
        "recommended": offer.recommended,
        "sentence": offer.sentence,
        "caution": offer.caution,
        "tools": offer.terms.tools,
        "when": offer.terms.when,
        "seconds": offer.terms.seconds,
        "releases": [approval.id for approval in choice.releases],
    }


def request_lines(row: Row) -> Iterator[str]:
    yield f"{row['id']}  from {row['agent']}, expires {cell(row['expires_at'])}"
    if row["person"]:
        yield f"  In the name of {row['person']}."
    if row["title"]:
        yield f"  Title: {row['title']}"
    if row["plan"]:
        yield f"  The plan of {row['run']}. Its steps apply in order. {row['wording']['sentence']}"
    yield from action_lines(row)
    if row["notice"]:
        yield f"  Asked again: {row['notice']}"
    yield from tally_lines(row)
    too_long = f"It is too long to list. See all of it with `govsite approvals show {row['id']}`."
    yield f"  Ballot: {row['ballot']}" if row["ballot"] else f"  {too_long}"
    yield ""


def action_lines(row: Row) -> Iterator[str]:
    for number, action in enumerate(row["actions"], start=1):
        yield f"  {number}. {action['tool']}  {action['id']}" if row["plan"] else f"  {action['tool']}"
        yield from (f"    {line}" for line in argument_lines(action["arguments"]))
        for phrase in action.get("found", ()):
            yield f"  Found: {phrase}"
        for place, line in enumerate(action.get("preview", ())):
            yield f"  {'        ' if place else 'Preview:'} {line}"
        for question in action["questions"]:
            yield f"  Why: {question['message']}"
        if action["edited_by"]:
            yield f"  Edited by {action['edited_by']}."
        if action["preparing"]:
            yield "  The gateway is still reading what this would change."
        elif action["irreversible"]:
            yield f"  Cannot be undone. {action['irreversible']}"
        if action["repeat_of"]:
            yield f"  The same call has already run, as {action['repeat_of']}."


def tally_lines(row: Row) -> Iterator[str]:
    for tally in row["needs"]:
        yield f"  Needs {tally['quorum']} of {tally['group']}. So far: {', '.join(tally['voters']) or 'nobody'}"


def argument_lines(arguments: JsonObject) -> list[str]:
    """As JSON, where no argument can start a line of its own and pass for another request."""
    return json.dumps(arguments, ensure_ascii=False, indent=2).split("\n")
