"""Deciding several requests from the inbox."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from playwright.sync_api import expect

from gateway.models import Action, Approval, Vote
from gateway.runtime.approvals.edits import edit
from gateway.runtime.state.ballots import ballot
from gateway.web import live_updates
from gateway.web.approvals import inbox_rows
from tests.web.plans import words


def boxes(response):
    return {value.partition(":")[0]: value for value in re.findall(r'name="selected" value="([^"]+)"', response.text)}


def test_a_runs_requests_are_together_in_order_and_a_page_costs_the_same_however_many_wait(
    site, approver, writer, monkeypatch
):
    monkeypatch.setattr(inbox_rows, "PAGE_SIZE", 2)
    other, pages = site.caller("writer"), site.pages(approver)
    a, x, b = (caller.call("put", key="k", value=n).approval for n, caller in enumerate([writer, other, writer]))
    with CaptureQueriesContext(connection) as few:
        assert list(boxes(first := pages.get("/approvals/"))) == [a, b]
    queries = len(few)
    c = writer.call("put", key="c", value=1).approval
    assert list(boxes(second := pages.get("/approvals/?page=2"))) == [c, x]
    assert [page.text.count("not on this page") for page in (first, second)] == [0, 1]
    for n in range(3):
        other.call("put", key="more", value=n)
    with CaptureQueriesContext(connection) as many:
        pages.get("/approvals/")
    assert len(many) == queries
    assert "2 earlier requests of this run were still waiting" in words(pages.get(f"/approvals/{c}/"))
    assert "earlier request" not in words(pages.get(f"/approvals/{x}/"))


def test_only_a_request_that_is_all_in_view_has_a_box(site, approver, auditor, writer):
    site.vote(ran := writer.call("put", key="again", value=1).approval, approver)
    writer.wait(ran)
    plain, edited, _, _ = (
        writer.call("put", key=key, value=value).approval
        for key, value in (("plain", 1), ("edited", 1), ("again", 1), ("long", "line\n" * 2000))
    )
    action = Action.objects.get(approval=edited)
    edit(edited, action.id, approver, {"key": "b", "value": 2}, digest=ballot(action.approval), via="web")
    inbox = site.pages(approver).get("/approvals/")
    assert list(boxes(inbox)) == [plain]
    for why in ("An approver has edited it", "The same thing just ran", "Only its own page shows all of it"):
        assert why in words(inbox)
    assert boxes(site.pages(auditor).get("/approvals/")) == {}

    site.apply(rules=[{"name": "never", "tools": ["put"], "when": "true", "then": "deny"}])
    inbox = site.pages(approver).get("/approvals/")
    assert (boxes(inbox), "the policy would refuse it" in words(inbox)) == ({}, True)


def test_the_answer_says_what_was_and_was_not_decided_and_keeps_the_note(site, writer):
    _, changed, behind = (writer.call("remove", key=key).approval for key in ("first", "second", "third"))
    pages = site.pages(site.user("cy", "owners"))
    seen = boxes(pages.get("/approvals/"))
    vote = {"decision": "approve", "selected": list(seen.values()), "note": "half a thought"}
    for malformed in ({"selected": []}, {"selected": [changed]}, {"selected": ["\0:" + "0" * 64]}, {"decision": "x"}):
        answer = pages.post("/approvals/", vote | malformed)
        assert (answer.status_code, "Nothing was decided" in answer.text) == (400, True)
    Action.objects.filter(approval=changed).update(arguments={"key": "swapped"})

    for _ in range(2):
        answer = pages.post("/approvals/", vote)
        told = "not recorded on 2 requests.*swapped.*third.*is recorded on 1 request.*first.*another person's approval"
        assert (answer.status_code, bool(re.search(told, words(answer)))) == (409, True)
        assert re.findall(r'value="(\w+):\w+"[^>]* checked', answer.text) == [behind]
        assert "half a thought</textarea>" in answer.text
    assert Vote.objects.count() == 1


@pytest.mark.slow
def test_several_are_rejected_without_javascript_and_passing_over_is_pointed_out(site, approver, writer, open_page):
    asked = [writer.call("put", key=key, value=1).approval for key in "abc"]
    page = open_page(approver, "/approvals/", java_script_enabled=False)
    page.get_by_label("2. put").check()
    expect(page.locator(".waiting .passing:visible")).to_have_count(1)
    page.get_by_label("1. put").check()
    expect(page.locator(".passing:visible")).to_have_count(0)
    page.get_by_label("Note").fill("Not on a Friday")
    page.get_by_role("button", name="Reject selected").click()
    expect(page.locator("#voted")).to_contain_text("recorded on 2 requests")
    assert [Approval.objects.get(id=each).note for each in asked] == ["Not on a Friday", "Not on a Friday", ""]


@pytest.mark.slow
def test_an_update_keeps_the_selection_and_never_moves_a_tick_to_what_has_changed(
    site, approver, writer, open_page, monkeypatch
):
    monkeypatch.setattr(live_updates, "PAUSE_SECONDS", 0.01)
    *_, changed = (
        writer.call("put", key=key, value=1, **more).approval for key, more in [("a", {"fail": "No."}), ("b", {})]
    )
    page = open_page(approver, "/approvals/", viewport={"width": 390, "height": 800})
    page.get_by_label("Select all 2").check()
    page.get_by_label("Note").fill("Go on")
    Action.objects.filter(approval=changed).update(arguments={"key": "swapped", "value": 1})
    writer.call("put", key="c", value=1)
    expect(page).to_have_title(re.compile(r"^\(3\)"), timeout=15_000)
    expect(page.locator("#requests")).not_to_contain_text("swapped")

    page.get_by_role("button", name="Show", exact=True).click()
    expect(page.locator("#unselected")).to_contain_text("1 that changed")
    assert [box.is_checked() for box in page.locator("[name=selected]").all()] == [True, False, False]
    # As the second click of a double click on the page before.
    page.get_by_role("button", name="Approve 1").dispatch_event("click", {"detail": 2})
    page.get_by_label("Note").fill("Go on, then")
    page.get_by_role("button", name="Approve 1").click()
    expect(page.locator("#voted")).to_contain_text("failed", timeout=15_000)
    assert [(vote.note, vote.approval.actions.get().arguments["key"]) for vote in Vote.objects.all()] == [
        ("Go on, then", "a")
    ]
