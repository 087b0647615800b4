"""Sample calls that give the demo's pages content."""

import asyncio
from collections.abc import Mapping

from mcp import MCPError
from mcp_types import INVALID_PARAMS

from gateway.audit.log import Kind
from gateway.demo.agents import connected
from gateway.demo.handbook import ON_CALL, ON_CALL_PATH
from gateway.demo.installation import APPROVER
from gateway.identity.people import find_person
from gateway.models import Approval, AuditEntry
from gateway.policy.builtin_tools.definitions import CHECK_APPROVAL
from gateway.policy.values import JsonObject
from gateway.registry.in_force import current_policy
from gateway.runtime.approvals import offers, votes
from gateway.runtime.runs.task_runs import finish_run, start_run
from gateway.runtime.state import ballots

Sample = tuple[str, JsonObject]

# The demo approves this one itself, so that one request can be followed from start to end.
APPROVED: Sample = ("propose_issue_note", {"issue_id": "ISSUE-5", "text": "A fix for the rounding is in review."})

# The demo takes the offer that this one's page recommends, which covers the editor's next draft too.
ALLOWED: Sample = ("write_page", {"path": "/handbook/drafts/outages.md", "content": "# Writing up an outage\n"})

# One task run, whose writes wait to be reviewed together.
PLAN: list[Sample] = [
    ("propose_issue_note", {"issue_id": "ISSUE-2", "text": "Weekly summary: still blocked on the storage quota."}),
    ("propose_issue_note", {"issue_id": "ISSUE-5", "text": "Weekly summary: the rounding fix awaits a review."}),
]

SAMPLES: dict[str, list[Sample]] = {
    "analyst": [
        ("read_digest", {"team": "platform"}),
        ("read_issue", {"issue_id": "ISSUE-2"}),
        ("read_private_channel", {"channel": "leads"}),  # denied: nobody holds the scope
        ("read_ledger", {}),
    ],
    "viewer": [
        ("list_document_types", {}),
        ("list_blocked_documents", {}),
        ("get_order_status", {"document_id": "PO-1002"}),  # denied: above its clearance
    ],
    "clerk": [
        ("get_order_status", {"document_id": "INV-2001"}),
        ("explain_rejection", {}),  # denied: an argument is missing
    ],
    "operator": [
        ("explain_rejection", {"document_id": "PO-1002"}),
        ("cancel_document", {"document_id": "INV-2002"}),  # denied: switched off
        ("resubmit_document", {"document_id": "PO-1002"}),  # waits for process-owner
    ],
    "notifier": [
        ("read_digest", {"team": "billing"}),
        ("contact_person", {"person": "lead-1", "gives": "ISSUE-2 is blocked on a storage quota, and is due soon."}),
        ("contact_person", {"person": "lead-1", "gives": "The quota request is in.", "asks": "Can you chase it?"}),
        ("contact_person", {"person": "lead-2", "asks": "Any news on ISSUE-5?"}),  # denied: it gives nothing
    ],
    "reporter": [
        ("draft_update", {"issue_id": "ISSUE-2", "summary": "The quota request is with the storage team."}),
        ("update_issue", {"issue_id": "ISSUE-3", "owner": "engineer-2"}),  # denied: a forbidden scope
        ("propose_issue_note", {"issue_id": "ISSUE-2", "text": "The quota request is with the storage team."}),
    ],
    "editor": [
        ("write_page", {"path": "/handbook/drafts/handover.md", "content": "# Handing over a week\n"}),
        ("read_page", {"path": ON_CALL_PATH}),
        ("write_page", {"path": ON_CALL_PATH, "content": ON_CALL.replace("15 minutes", "30 minutes")}),  # waits
    ],
    "treasurer": [
        ("transfer_funds", {"party": "Example Second Clear Ltd", "amount": 1200}),  # denied: no screen yet
        ("screen_party", {"party": "Example Second Clear Ltd"}),
        ("transfer_funds", {"party": "Example Second Clear Ltd", "amount": 1200}),
        ("screen_party", {"party": "Example Listed Ltd"}),
        ("transfer_funds", {"party": "Example Listed Ltd", "amount": 800}),  # denied: the screen was a hit
    ],
}


def send_samples(url: str, keys: Mapping[str, str]) -> None:
    """Only into a log that has no calls yet, so that starting the demo again adds nothing."""
    if AuditEntry.objects.filter(kind=Kind.CALL).exists():
        return
    if key := keys.get("reporter"):
        _approve_one(url, key)
    if key := keys.get("editor"):
        _allow_drafts(url, key)
    for agent, key in keys.items():
        asyncio.run(_call(url, key, SAMPLES.get(agent, [])))
    if "reporter" in keys:
        _stage_plan(url)


def _stage_plan(url: str) -> None:
    run, key = start_run("reporter", launcher="demo", review="together", title="Weekly summary notes")
    asyncio.run(_call(url, key, PLAN))
    finish_run(run.id, actor="demo")


def _approve_one(url: str, key: str) -> None:
    asyncio.run(_call(url, key, [APPROVED]))
    for approval in Approval.objects.filter(agent="reporter", actions__tool=APPROVED[0]).order_by("created_at")[:1]:
        note = "A sample decision, made by govsite demo."
        approver = find_person(APPROVER.name)
        votes.vote(approval.id, approver, approve=True, digest=ballots.ballot(approval), note=note, via="host")
        _collect(url, key, approval)


def _allow_drafts(url: str, key: str) -> None:
    asyncio.run(_call(url, key, [ALLOWED]))
    for approval in Approval.objects.filter(agent="editor").order_by("created_at")[:1]:
        for choice in offers.offers_to(current_policy(), APPROVER.name, approval)[:1]:
            offers.take(approval.id, find_person(APPROVER.name), digest=choice.digest, via="host")
            _collect(url, key, approval)


def _collect(url: str, key: str, approval: Approval) -> None:
    asyncio.run(_call(url, key, [(CHECK_APPROVAL["name"], {"id": approval.id, "wait_seconds": 30})]))


async def _call(url: str, key: str, samples: list[Sample]) -> None:
    async with connected(url, key) as client:
        for tool, arguments in samples:
            try:
                await client.call_tool(tool, arguments)
            except MCPError as error:
                # This is how a withheld tool is refused, and some samples are meant to be.
                if error.code != INVALID_PARAMS:
                    raise
