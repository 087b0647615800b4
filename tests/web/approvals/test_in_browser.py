"""No vote by accident, and no note lost."""

import json

import pytest
from playwright.sync_api import expect

from gateway.models import Vote
from gateway.registry.changes import governed_change
from gateway.registry.pausing import set_paused
from gateway.web import live_updates
from tests.rig.site import PASSWORD

pytestmark = pytest.mark.slow
expect.set_options(timeout=15_000)

PHONE = {"width": 390, "height": 664}


@pytest.fixture(autouse=True)
def short_pause(monkeypatch):
    monkeypatch.setattr(live_updates, "PAUSE_SECONDS", 0.01)


def button(page, name):
    return page.get_by_role("button", name=name).first


def middle(locator):
    locator.evaluate("(element) => element.scrollIntoView({ block: 'nearest' })")
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def stop_the_clock(page):
    """Whatever appears or moves from now on has only just done so, however slow the test is."""
    page.context.new_cdp_session(page).send("Animation.setPlaybackRate", {"playbackRate": 0})


def submissions(page):
    """Has the page count the decisions that it would send, and send none."""
    page.evaluate("sent = 0; addEventListener('submit', (e) => (e.preventDefault(), e.submitter.name && sent++))")
    return lambda: page.evaluate("sent")


def test_a_click_meant_for_what_stood_there_before_decides_nothing(site, approver, writer, open_page):
    site.apply(tools={"put": {"allowances": "8h"}})
    approval = writer.call("put", key="a", value=1).approval
    page = open_page(approver, "/approvals/", viewport={"width": 1280, "height": 800})
    stop_the_clock(page)
    page.locator(".request").click()
    page.wait_for_url(f"**/{approval}/")
    sent = submissions(page)
    for name in ("Approve", "Reject", "Allow for"):
        page.mouse.click(*middle(button(page, name)))
    assert sent() == 0

    page.evaluate("document.getAnimations().forEach((each) => each.finish())")
    for name in ("Approve", "Reject", "Allow for"):
        page.mouse.move(*middle(button(page, name)))
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
    assert sent() == 0
    button(page, "Approve").dblclick()
    assert sent() == 1

    page.mouse.move(0, 0)
    page.evaluate("document.activeElement.blur(); scrollTo(0, 0)")
    set_paused(True, actor="test")
    expect(page.locator("#paused")).not_to_be_empty()
    for name in ("Approve", "Reject", "Allow for"):
        page.mouse.click(*middle(button(page, name)))
    assert sent() == 1


def test_enter_in_a_box_and_the_keys_that_approved_pressed_again_cast_no_vote(site, writer, open_page):
    approval = writer.call("remove", key="a").approval
    page = open_page(site.user("cy", "owners"), "/approvals/")
    page.get_by_label("1. remove").check()
    page.keyboard.press("Enter")
    expect(page.get_by_label("1. remove")).to_be_checked()
    sent = submissions(page)
    page.keyboard.press("Enter")
    assert sent() == 0

    def keys():
        for key in ("d", "Tab", "Enter"):
            page.keyboard.press(key)

    page.goto(f"/approvals/{approval}/")
    with page.expect_navigation():
        keys()
    sent = submissions(page)
    keys()
    assert (sent(), [vote.approve for vote in Vote.objects.all()]) == (0, [True])
    expect(button(page, "Reject")).to_be_enabled()


def test_on_a_phone_a_note_outlives_edits_and_a_login_and_nothing_needs_scrolling(site, writer, open_page):
    approval, _ = (writer.call("remove", key=key * 3000).approval for key in "ab")
    me = site.user("cy", "owners")
    page = open_page(me, f"/approvals/{approval}/", viewport=PHONE, has_touch=True, is_mobile=True)
    note, following = page.get_by_label("Note"), page.get_by_role("link", name="Next request")
    for control in (note, button(page, "Approve"), button(page, "Reject"), following):
        expect(control).to_be_in_viewport(ratio=1)

    note.fill("half a thought")
    page.get_by_role("link", name="Edit arguments").click()
    page.get_by_role("textbox", name="key").fill("mine" * 700)
    button(page, "Save the edit").click()
    expect(note).to_have_value("half a thought")
    site.command("approvals", "edit", approval, "--as", "cy", "--arguments", json.dumps({"key": "changed" * 400}))
    expect(again := page.get_by_role("link", name="Read it again").first).to_be_in_viewport()
    again.click()
    expect(page.locator(".arguments")).to_contain_text("changed")
    expect(note).to_have_value("half a thought")

    # A live update would find out first.
    page.route("**/*showing=*", lambda route: route.fulfill(status=204))
    page.context.clear_cookies(name="govsite_session")
    button(page, "Approve").click()
    expect(page.locator("main")).to_contain_text("Your vote was not recorded")
    page.unroute_all(behavior="ignoreErrors")
    page.get_by_role("link", name="Log in again").click()
    page.get_by_label("Username").fill("cy")
    page.get_by_label("Password").fill(PASSWORD)
    button(page, "Log in").click()
    expect(note).to_have_value("half a thought")
    button(page, "Approve").click()
    for shown in (page.get_by_text("You approved this request"), page.locator("#state"), following):
        expect(shown).to_be_in_viewport(ratio=1)
    page.wait_for_load_state()
    expect(note).to_be_empty()
    assert Vote.objects.get().note == "half a thought"


@pytest.mark.parametrize("ending", ["leaving one group", "being switched off"])
def test_requests_go_from_the_open_tabs_of_someone_who_loses_them(site, writer, open_page, ending):
    approval, me = writer.call("remove", key="confidential").approval, site.user("cy", "owners", "approvers")
    inbox, request = open_page(me, "/approvals/"), open_page(me, f"/approvals/{approval}/")
    inbox.get_by_label("1. remove").check()
    request.get_by_label("Note").fill("half a thought")
    with governed_change("test"):
        if ending == "leaving one group":
            me.groups.remove(me.groups.get(name="owners"))
        else:
            me.is_active = False
            me.save()
    for page in (inbox, request):
        expect(page.locator("main")).not_to_contain_text("confidential")
        expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    expect(request.get_by_label("What you typed")).to_have_value("half a thought")
