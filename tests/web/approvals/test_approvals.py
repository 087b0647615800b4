import re

import pytest
from django.core.management import CommandError
from django.test import Client

from gateway.models import Action, Approval, Run, Vote
from gateway.web.approvals import inbox_rows
from tests.web.plans import words


def vote(pages, approval, decision="approve", **given):
    path = f"/approvals/{approval}/"
    return pages.post(path, {"decision": decision, "ballot": given.get("ballot") or shown(pages, approval), **given})


def shown(pages, approval):
    return re.search(r'name="ballot" value="(\w+)"', pages.get(f"/approvals/{approval}/").text)[1]


def test_the_second_person_is_told_who_decided_and_keeps_their_note(site, approver, writer):
    approval = writer.call("put", key="a", value="1").approval
    second = site.pages(site.user("bo", "approvers"))
    ballot = shown(second, approval)
    assert [vote(site.pages(approver), approval, ballot=ballot).status_code for _ in range(2)] == [302, 302]
    late = vote(second, approval, "reject", ballot=ballot, note="half a thought")
    assert late.status_code == 409
    assert re.search(r"Your vote was not recorded\.[^<]*ada", late.text)
    assert "half a thought</textarea>" in late.text


def test_a_vote_that_is_stale_forged_or_malformed_records_nothing(site, approver, writer):
    approval = writer.call("put", key="a", value="1").approval
    pages = site.pages(approver)
    ballot = shown(pages, approval)

    forger = Client(headers={"host": "localhost"}, enforce_csrf_checks=True)
    forger.cookies = pages.cookies
    forged = vote(forger, approval, ballot=ballot)
    assert (forged.status_code, "Nothing has changed" in forged.text) == (403, True)
    assert vote(pages, approval, "maybe").status_code == 400
    assert vote(pages, approval, note="a\x00b").status_code == 400
    assert "Shorten it to 2000" in vote(pages, approval, note="x" * 2001).text

    Action.objects.update(arguments={"key": "a", "value": "something else"})
    for decision in ("approve", "reject"):
        stale = vote(pages, approval, decision, ballot=ballot)
        assert (stale.status_code, "something else" in stale.text) == (409, True)
    assert not Vote.objects.exists()


def test_a_vote_sent_again_is_shown_as_made_unless_it_has_lapsed_or_has_another_note(site, approver, writer):
    approval, pages = writer.call("put", key="a", value="1").approval, site.pages(approver)
    ballot = shown(pages, approval)
    vote(pages, approval, ballot=ballot, note="Fine")
    writer.wait(approval)
    site.apply(servers={"other": site.recorder("other")}, tools={"put": {"server": "other"}, "remove": {"quorum": 2}})
    assert vote(pages, approval, ballot=ballot, note="Fine").status_code == 302
    assert "One more thing</textarea>" in vote(pages, approval, ballot=ballot, note="One more thing").text
    assert (Vote.objects.count(), len(site.received())) == (1, 1)

    approval = writer.call("remove", key="a").approval
    vote(pages, approval, ballot=(ballot := shown(pages, approval)))
    site.command("approvals", "edit", approval, "--as", "ada", "--arguments", '{"key": "b"}')
    for name in ("bo", "cy"):
        assert vote(pages, approval, ballot=ballot).status_code == 409
        site.vote(approval, site.user(name, "approvers"))
    assert vote(pages, approval, ballot=ballot).status_code == 409


def test_rejecting_what_has_since_been_edited_is_refused_by_every_way_in(site, approver, writer):
    approval, pages = writer.call("put", key="a", value="1").approval, site.pages(approver)
    ballot = shown(pages, approval)
    site.command("approvals", "edit", approval, "--as", "ada", "--arguments", '{"key": "b", "value": "1"}')
    assert vote(pages, approval, "reject", ballot=ballot).status_code == 409
    assert pages.post(f"/approvals/{approval}/", {"decision": "reject", "ballot": " "}).status_code == 400
    assert pages.post("/approvals/", {"decision": "reject", "selected": f"{approval}:{ballot}"}).status_code == 409
    with pytest.raises(CommandError, match="has changed since"):
        site.command("approvals", "reject", approval, "--as", "ada", "--ballot", ballot)
    assert not Vote.objects.exists()


def test_a_vote_or_edit_after_the_login_or_role_has_ended_is_reported_with_what_was_typed(site, approver, writer):
    approval = writer.call("put", key="a", value="1").approval
    path, edit = f"/approvals/{approval}/", f"/approvals/{approval}/edit/{Action.objects.get().id}/"
    sent = {"decision": "approve", "ballot": shown(site.pages(approver), approval), "note": "<half a thought"}
    for pages, address, told in [
        (Client(headers={"host": "localhost"}), path, "vote was not recorded.*login had ended"),
        (Client(headers={"host": "localhost"}), edit, "edit was not saved.*login had ended"),
        (site.pages(site.user("bystander")), "/approvals/", "vote was not recorded.*not one of"),
        (site.pages(site.user("cy", "owners")), path, "vote was not recorded.*not one of"),
    ]:
        answer = pages.post(address, sent)
        assert answer.status_code in (403, 404)
        assert re.search(f"{told}.*&lt;half a thought", words(answer))
    assert not Vote.objects.exists()


def test_a_row_names_its_plan_and_counts_its_approvals(site, store):
    store.plan(a="1", b="2")
    site.vote(site.caller("writer").call("remove", key="a").approval, site.user("cy", "owners"))
    pages = site.pages(site.user("di", "approvers", "owners"))
    for path in ("/approvals/", "/"):
        rows = [
            re.sub(r"<[^>]*>", "", row) for row in re.findall(r'<a class="request".*?</a>', pages.get(path).text, re.S)
        ]
        assert [("Tidy the notes" in row, "1 of 2 approvals" in row) for row in rows] == [(True, False), (False, True)]


def test_votes_are_shown_against_the_quorum(site, writer):
    approval = writer.call("remove", key="a").approval
    pages = site.pages(site.user("cy", "owners"))
    vote(pages, approval, note="line one\r\nline two")
    text = pages.get(f"/approvals/{approval}/").text
    assert "1 of 2" in text
    assert "line one\nline two" in text
    assert 'value="approve"' not in text
    assert 'value="reject">' in text


def test_a_repeat_says_that_the_same_thing_just_ran(site, approver, writer):
    first = writer.call("put", key="a", value="1").approval
    site.vote(first, approver)
    writer.wait(first)
    again = writer.call("put", key="a", value="1").approval
    pages = site.pages(approver)
    assert "The same thing just ran" in pages.get(f"/approvals/{again}/").text
    assert "The same thing just ran" not in pages.get(f"/approvals/{first}/").text


def test_the_inbox_is_paged_oldest_first_and_counted_in_the_title(site, approver, writer, monkeypatch):
    monkeypatch.setattr(inbox_rows, "PAGE_SIZE", 2)
    asked = [writer.call("put", key=key, value="1").approval for key in "abcd"]
    site.vote(asked.pop(), approver, approve=False)
    pages = site.pages(approver)

    def listed(query):
        return re.findall(r'class="request" href="/approvals/(\w+)/', pages.get(f"/approvals/?{query}").text)

    assert listed("") + listed("page=2") == asked
    assert listed("page=x&show=y") == asked[:2]
    assert listed("show=history") == [Approval.objects.get(state="rejected").id]
    assert "<title>(3) Approvals" in pages.get("/approvals/").text


def test_a_request_is_shown_as_it_would_run_now_to_those_who_decide_it_now(site, writer):
    approval = writer.call("put", key="a", value="1").approval
    site.apply(servers={"other": site.recorder("other")}, tools={"put": {"server": "other", "approvers": "editors"}})
    text = site.pages(site.user("eve", "editors")).get(f"/approvals/{approval}/").text
    assert "on the server <strong>other</strong>" in text
    assert "has changed since the agent asked" in text


def test_a_request_of_several_actions_shows_each_in_order_with_each_quorum(site, approver, writer):
    approval = writer.call("put", key="first step", value="1").approval
    writer.call("remove", key="second step")
    Action.objects.update(approval=approval)
    pages = site.pages(approver)
    text = pages.get(f"/approvals/{approval}/").text
    assert re.search("2 calls, in order.*first step.*second step.*0 of 1.*approvers.*0 of 2.*owners", text, re.S)
    assert "<code>put</code> and 1 more" in pages.get("/approvals/").text


def test_filters_narrow_each_list_and_show_nothing_of_other_groups(site, approver, auditor, writer):
    waiting, rejected = (writer.call("put", key=key, value="1").approval for key in "ab")
    theirs = writer.call("remove", key="a").approval
    site.vote(rejected, approver, approve=False)

    def listed(user, query):
        return re.findall(r'class="request" href="/approvals/(\w+)/', site.pages(user).get(f"/approvals/?{query}").text)

    assert listed(auditor, "agent=writer") == [waiting, theirs]
    assert listed(auditor, "agent=writer&tool=remove") == [theirs]
    assert listed(auditor, "agent=reader") == listed(approver, "show=waiting&tool=remove") == []
    assert listed(approver, "show=history&state=rejected&decided_by=ada") == [rejected]
    assert listed(approver, "show=history&state=approved") == listed(approver, "show=history&decided_by=bo") == []
    for query in ("show=history&state=lost", "agent=%00"):
        assert site.pages(approver).get(f"/approvals/?{query}").status_code == 400


def test_a_request_whose_run_cannot_be_decrypted_says_so_and_can_be_rejected(site, approver, writer):
    approval = writer.call("put", key="a", value="still shown").approval
    Run.objects.update(seen="sealed with another key")
    pages = site.pages(approver)
    text = pages.get(f"/approvals/{approval}/").text
    assert ("cannot be decrypted" in text, "still shown" in text) == (True, True)
    assert vote(pages, approval, "reject").status_code == 302
    assert pages.get(f"/approvals/{approval}/").status_code == 200


def test_erased_arguments_do_not_read_as_a_call_that_had_none(site, approver, writer):
    approval, pages = writer.call("put", key="a", value="1").approval, site.pages(approver)
    site.vote(approval, approver, approve=False)
    site.command("audit", "erase", "--run", Run.objects.get().id)
    for path in (f"/approvals/{approval}/", "/approvals/?show=history"):
        text = pages.get(path).text
        assert ("The arguments have been erased." in text, "No arguments" in text) == (True, False)
