import re
import string

import pytest
from playwright.sync_api import expect

from gateway.models import Action, Approval, Vote
from gateway.registry.changes import governed_change
from gateway.web import live_updates
from tests.rig.serving import eventually

MARKUP = '<img src=x onerror="alert(1)"><b hx-get="/" hx-trigger="load">'

expect.set_options(timeout=15_000)


@pytest.fixture(autouse=True)
def short_pause(monkeypatch):
    monkeypatch.setattr(live_updates, "PAUSE_SECONDS", 0.01)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_a_request_arrives_live_stays_text_and_runs_once_approved(site, approver, writer, open_page):
    page = open_page(approver, "/approvals/", viewport={"width": 390, "height": 800})
    expect(page.locator("#connection")).to_have_text("Live")
    writer.call("put", key=MARKUP, value="gpj\u202e.exe" + "x" * 300)
    expect(page).to_have_title(re.compile(r"^\(1\) Approvals"))
    page.locator(".request").click()

    expect(page.locator(".arguments")).to_contain_text(MARKUP)
    expect(page.locator(".arguments mark")).to_have_text("\\u202e")
    assert page.locator("main img, main b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert site.received() == []
    button(page, "Approve").click()
    expect(page.locator("#outcomes")).to_contain_text("It ran once")
    assert len(site.received()) == 1


def test_rejecting_with_a_note_needs_no_javascript(site, approver, writer, open_page):
    approval = writer.call("put", key="a", value="1").approval
    page = open_page(approver, f"/approvals/{approval}/", java_script_enabled=False)
    page.get_by_label("Note").fill("Not on a Friday")
    button(page, "Reject").click()
    expect(page.locator("#state")).to_contain_text("rejected")
    assert "Not on a Friday" in writer.wait(approval).text
    assert site.received() == []


@pytest.mark.slow
def test_an_update_keeps_the_note_the_buttons_and_the_ballot_as_they_were(site, writer, open_page):
    approval = writer.call("remove", key="a").approval
    me, other = site.user("cy", "owners"), site.user("di", "owners")
    page = open_page(me, f"/approvals/{approval}/", viewport={"width": 390, "height": 1400})
    page.get_by_label("Note").fill("half a tho")
    place, ballot = button(page, "Approve").bounding_box(), page.locator("[name=ballot]").input_value()
    button(page, "Approve").hover()

    site.vote(approval, other, note="Fine by me")
    expect(page.locator("#votes")).to_contain_text("Fine by me")
    expect(button(page, "Approve")).to_be_enabled()
    Action.objects.update(arguments={"key": "something else"})
    site.key("reader")
    expect(page.locator("#votes")).to_contain_text("has changed since you opened it")
    expect(button(page, "Approve")).to_be_disabled()

    expect(page.get_by_label("Note")).to_have_value("half a tho")
    assert button(page, "Approve").bounding_box() == place
    assert page.locator("[name=ballot]").input_value() == ballot


def test_a_row_under_the_pointer_stays_until_the_pointer_leaves(site, approver, writer, open_page):
    first, _ = (writer.call("put", key=key, value="1").approval for key in "ab")
    page = open_page(approver, "/approvals/")
    page.locator(".request").first.hover()
    site.vote(first, approver, approve=False)
    expect(page.locator("#held")).to_be_visible()
    expect(page.locator(".request")).to_have_count(2)
    page.locator("h1").hover()
    expect(page.locator(".request")).to_have_count(1)


@pytest.mark.slow
def test_a_page_catches_up_after_a_dropped_socket_and_says_when_it_cannot(site, approver, writer, open_page):
    page = open_page(approver, "/login/")
    page.add_init_script("WebSocket = class extends WebSocket { constructor(url) { super(url); window.last = this } }")
    with page.expect_response(lambda response: "hx-request" in response.request.headers):
        page.goto("/approvals/")
    page.evaluate("last.onmessage = null")
    writer.call("put", key="a", value="1")
    page.evaluate("last.close()")
    expect(page.locator(".request")).to_have_count(1)

    with governed_change("test"):
        approver.groups.clear()
    expect(page.locator("#connection")).to_have_text("Not live")
    expect(page.locator(".request")).to_have_count(0)


@pytest.mark.slow
def test_the_keyboard_works_the_inbox_but_stray_typing_casts_no_vote(site, approver, writer, open_page):
    first, second = (writer.call("put", key=key, value="1").approval for key in "ab")
    page = open_page(approver, "/approvals/")
    page.keyboard.type("/jk?")
    expect(page.get_by_label("Agent")).to_have_value("jk?")
    page.locator("h1").click()
    page.keyboard.type("jjkjk\n")
    page.wait_for_url(f"**/{first}/")

    page.keyboard.type("".join(f"{key} \n" for key in string.printable[:94] if key not in "deu?") + "dunes ")
    expect(page.get_by_label("Note")).to_have_value("unes ")
    page.locator("h1").click()
    page.keyboard.type("ued")
    assert not Vote.objects.exists()
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#outcomes")).to_contain_text("It ran once")
    page.wait_for_load_state()
    page.keyboard.press("n")
    page.wait_for_url(f"**/{second}/*")

    page.keyboard.press("?")
    page.get_by_label("Use shortcuts").uncheck()
    page.reload()
    page.keyboard.type("d?")
    expect(page.get_by_label("Note")).not_to_be_focused()
    expect(page.get_by_role("dialog")).to_be_hidden()


@pytest.mark.slow
def test_the_page_says_whether_the_agent_is_still_waiting(site, approver, writer, open_page):
    site.apply(agents={"writer": {"hold": "2m"}})
    with writer.opened("put", {"key": "a", "value": 1}):
        page = open_page(approver, f"/approvals/{eventually(Approval.objects.first).id}/")
        expect(page.locator("#caller")).to_contain_text("The agent is waiting")
    expect(page.locator("#caller")).to_contain_text("no longer waiting")
    with writer.opened("put", {"key": "a", "value": 1}):
        expect(page.locator("#caller")).to_contain_text("The agent is waiting")
        button(page, "Approve").click()
        expect(page.locator("#caller")).to_be_empty()
