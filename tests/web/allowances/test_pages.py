"""Giving an allowance from a request's page, and following and revoking it."""

import re

import pytest
from playwright.sync_api import expect

from gateway.models import Action, Allowance, Approval, AuditEntry
from gateway.models.approvals import LISTED_BYTES
from gateway.policy.controls.allowances import Terms
from gateway.runtime.approvals.allowances import give
from tests.web.plans import words


@pytest.fixture
def approver(site):
    site.apply(tools={"put": {"allowances": "8h"}, "remove": {"approvers": "owners", "allowances": "8h"}})
    return site.user("ada", "approvers")


def offers(response):
    return re.findall(r'name="offer" value="(\w+)"', response.text)


def test_an_offer_is_bound_to_what_it_was_shown_to_release_and_is_given_once(site, approver, auditor, writer):
    approval = writer.call("put", key="a", value=1).approval
    pages, path = site.pages(approver), f"/approvals/{approval}/"
    before = offers(pages.get(path))[0]
    assert offers(site.pages(auditor).get(path)) == []
    assert site.pages(auditor).post(path, {"offer": before}).status_code == 403

    twin = site.caller("writer").call("put", key="a", value=1).approval
    stale = pages.post(path, {"offer": before})
    assert (stale.status_code, "No allowance was given" in stale.text) == (409, True)
    assert re.search(f'and 1 more:.*href="/approvals/{twin}/"', stale.text, re.S)
    noted = pages.post(path, {"offer": offers(stale)[0], "note": "half a thought"})
    assert (noted.status_code, "half a thought</textarea>" in noted.text) == (409, True)
    assert not Allowance.objects.exists()

    assert [pages.post(path, {"offer": offers(stale)[0]}).status_code for _ in range(2)] == [302, 302]
    assert [each.allowance for each in Approval.objects.all()] == [Allowance.objects.get().id] * 2


def test_an_offer_releases_no_more_than_its_page_lists(site, approver, monkeypatch):
    monkeypatch.setattr("gateway.runtime.approvals.offers.MOST_AT_ONCE", 2)
    first, second, last = (site.caller("writer").call("put", key="a", value=1).approval for _ in range(3))
    pages, path = site.pages(approver), f"/approvals/{last}/"
    page = pages.get(path)
    assert re.findall(r'class="released"><a href="/approvals/(\w+)/', page.text) == [first]
    pages.post(path, {"offer": offers(page)[0]})
    assert [each.id for each in Approval.objects.filter(state="waiting")] == [second]


def test_long_content_does_not_hide_the_path_of_a_write_that_an_offer_would_release(site):
    schema = {"type": "object", "properties": {"content": {"type": "string"}, "path": {"type": "string"}}}
    site.apply(
        servers={"store": site.recorder(tools=[{"name": "write_file", "inputSchema": schema}])},
        tools={"write_file": {"server": "store", "scopes": ["write:store"], "allowances": "8h"}},
    )
    writer, pages = site.caller("writer"), site.pages(site.user("ada", "approvers"))
    writer.call("write_file", content="x" * LISTED_BYTES, path="/srv/shop/src/behind.py")
    approval = writer.call("write_file", content="x", path="/srv/shop/src/shown.py").approval
    (released,) = re.findall(r'class="released">.*?</dl>', pages.get(f"/approvals/{approval}/").text, re.S)
    assert "behind.py" in released


def test_each_page_that_shows_a_decision_names_the_allowance_that_made_it(site, approver, auditor, writer):
    approval, pages = writer.call("put", key="a", value=1).approval, site.pages(approver)
    pages.post(f"/approvals/{approval}/", {"offer": offers(pages.get(f"/approvals/{approval}/"))[0]})
    writer.wait(approval)
    allowance, action = Allowance.objects.get(), Action.objects.get()
    link = f'href="/allowances/{allowance.id}/">an allowance from ada'
    for path in (f"/approvals/{approval}/", f"/runs/{action.run_id}/"):
        assert link in pages.get(path).text
    assert "approved by an allowance from ada" in words(pages.get("/approvals/?show=history"))
    audit = site.pages(auditor)
    for path in (f"/audit/{action.sent_seq}/", "/audit/"):
        assert link in audit.get(path).text
    given = AuditEntry.objects.filter(kind="allowance").last()
    assert f'/allowances/{allowance.id}/">Its allowance' in audit.get(f"/audit/{given.seq}/").text
    uses = audit.get(f"/allowances/{allowance.id}/").text
    assert [f'href="{path}"' in uses for path in (f"/runs/{action.run_id}/", f"/audit/{action.sent_seq}/")] == [
        True
    ] * 2


def test_those_in_force_come_first_and_only_their_own_approvers_see_or_revoke_them(site, approver, auditor):
    pages = site.pages(approver)
    assert "choose one of its offers" in pages.get("/allowances/").text
    older, newer, theirs = (
        give(
            Terms(agent="writer", tools=(tool,), seconds=60, sentence=f"<b>{n}"), user, shown={}, via="web"
        ).allowance.id
        for n, (tool, user) in enumerate([("put", approver), ("put", approver), ("remove", site.user("cy", "owners"))])
    )
    assert site.pages(auditor).post(f"/allowances/{newer}/").status_code == 403
    assert [send(f"/allowances/{theirs}/").status_code for send in (pages.get, pages.post)] == [404, 404]
    assert [pages.post(f"/allowances/{newer}/").status_code for _ in range(2)] == [302, 302]
    listed = pages.get("/allowances/")
    assert re.findall(r'href="/allowances/(\w+)/', listed.text) == [older, newer]
    assert re.search("In force.*&lt;b&gt;0.*Ended.*ada revoked it", words(listed))
    Allowance.objects.filter(id=older).update(condition="true || true")
    assert re.search("None is in force.*edited from outside", words(pages.get("/allowances/")))


@pytest.mark.slow
def test_one_click_gives_it_its_uses_arrive_live_and_one_revokes_it(site, approver, writer, open_page):
    approval = writer.call("put", key="a", value=1).approval
    page = open_page(approver, f"/approvals/{approval}/", viewport={"width": 390, "height": 800})
    other_tab = open_page(approver, f"/approvals/{approval}/")
    expect(other_tab.locator("#offers")).to_be_visible()
    page.get_by_role("button", name="Allow for 1h").first.click()
    expect(other_tab.locator("#offers")).to_be_hidden(timeout=15_000)
    page.get_by_role("link", name="an allowance from ada").first.click()
    writer.wait(approval)
    assert writer.call("put", key="a", value=1).reason == "allowance"
    expect(page.locator("#uses")).to_contain_text("Used 2 times", timeout=15_000)
    page.get_by_role("button", name="Revoke").click()
    expect(page.locator("#standing")).to_contain_text("ada revoked it")
    assert writer.call("put", key="a", value=1).verdict == "ask"
