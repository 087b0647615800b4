"""A list reads only the start of long arguments."""

import json

import pytest

from gateway.models import Action, Approval
from gateway.models.approvals import LISTED_BYTES
from gateway.models.columns import JsonText
from gateway.runtime.approvals.edits import edit
from gateway.runtime.state.ballots import ballot
from tests.web.plans import words

LONG = "é" * LISTED_BYTES


@pytest.fixture
def parsed(monkeypatch):
    """The long columns that have been loaded whole."""
    columns, parse = [], JsonText.from_db_value

    def watched(field, value, *more):
        columns.extend([field.name] * (len(value or "") >= LISTED_BYTES))
        return parse(field, value, *more)

    monkeypatch.setattr(JsonText, "from_db_value", watched)
    return columns


def test_no_list_loads_them_and_none_offers_to_approve_them(site, approver, writer, parsed):
    waiting, edited, rejected = (writer.call("put", key=key, value=LONG).approval for key in ("first", "b", "c"))
    site.vote(rejected, approver, approve=False)
    action = Action.objects.get(approval=edited)
    edit(edited, action.id, approver, {"key": "b", "value": f"{LONG}!"}, digest=ballot(action.approval), via="web")
    pages = site.pages(site.user("root", "approvers", admin=True))
    parsed.clear()
    lists = ["/approvals/?show=history", "/", "/home/", "/runs/", f"/runs/{action.run_id}/", "/admin/gateway/action/"]
    for address in [*lists, "/approvals/"]:
        page = pages.get(address)
        assert (page.status_code, parsed, len(page.text) < LISTED_BYTES) == (200, [], True), address
        assert "differ" not in words(page), address
    assert ("first" in words(page), "Only its own page shows all of it" in words(page)) == (True, True)
    assert 'name="selected"' not in page.text

    listed = site.command("approvals", "list")
    assert (parsed, "Ballot" in listed, f"approvals show {waiting}" in listed) == ([], False, True)
    assert json.loads(site.command("approvals", "list", "--json"))[0]["actions"][0]["arguments"]["value"] == LONG

    Action.objects.filter(approval=waiting).update(arguments={"key": "forged", "value": LONG})
    assert "differ" in words(pages.get("/approvals/"))


def test_a_vote_on_them_is_listed_without_reading_them_again_until_they_are_edited(site, approver, parsed):
    site.apply(tools={"put": {"quorum": 2}})
    approval, pages = site.caller("writer").call("put", key="a", value=LONG).approval, site.pages(approver)
    site.vote(approval, approver)
    assert approval not in pages.get("/approvals/").context["listed"]
    parsed.clear()
    assert "You have approved it" in words(pages.get("/approvals/?show=waiting"))
    assert parsed == []
    shown, action = ballot(Approval.objects.get()), Action.objects.get()
    edit(approval, action.id, site.user("bob", "approvers"), {"key": "b", "value": LONG}, digest=shown, via="web")
    assert approval in pages.get("/approvals/").context["listed"]
