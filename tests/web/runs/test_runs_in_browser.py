import pytest
from playwright.sync_api import expect

from gateway.models import Action
from gateway.runtime.approvals.interventions import resolve
from gateway.web import live_updates

expect.set_options(timeout=15_000)


@pytest.fixture(autouse=True)
def short_pause(monkeypatch):
    monkeypatch.setattr(live_updates, "PAUSE_SECONDS", 0.01)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    page.wait_for_load_state()
    page.mouse.move(0, 0)


@pytest.mark.slow
def test_an_edit_keeps_line_endings_and_is_what_runs(site, store, open_page):
    store.put(a="old")
    untouched = {"unix": "\n one\ntwo \n", "mixed": "a\r\nb\nc\r", "big": 2**63 - 1, "none": None}
    writer = site.caller("writer")
    approval = writer.call("put", key="a", value="one\r\ntwo", **untouched).approval
    page = open_page(store.approver, f"/approvals/{approval}/")
    page.get_by_role("link", name="Edit arguments").click()
    page.get_by_label("value Text").fill("one\nthree\n")
    press(page, "Save the edit")
    expect(page.locator(".diff ins").last).to_contain_text("three")
    expect(page.locator(".proposed")).to_contain_text("two")
    press(page, "Approve")
    expect(page.locator("#outcomes")).to_contain_text("It ran once")
    sent = [call["arguments"] for call in site.received() if call["tool"] == "put"]
    assert sent[1:] == [{"key": "a", "value": "one\r\nthree\r\n", **untouched}]


@pytest.mark.slow
def test_a_quorum_takes_two_people(site, store, open_page):
    path = f"/approvals/{site.caller('writer').call('remove', key='a').approval}/"
    first, second = (open_page(site.user(name, "owners"), path) for name in ("cy", "di"))
    press(first, "Approve")
    expect(second.locator("#votes")).to_contain_text("1 of 2")
    assert site.received() == []
    press(second, "Approve")
    expect(first.locator("#outcomes")).to_contain_text("It ran once")


@pytest.mark.slow
def test_a_plan_is_applied_and_rolled_back_past_a_conflict(site, store, open_page):
    store.put(a="1", b="2")
    run, _ = store.plan(a="10", b="20", new="30")
    page = open_page(store.approver, f"/runs/{run.id}/", viewport={"width": 390, "height": 800})
    page.get_by_role("link", name="Review it").click()
    press(page, "Approve")
    page.goto(f"/runs/{run.id}/")
    expect(page.locator("#state")).to_contain_text("completed")
    store.put(b="a later edit")

    page.get_by_role("link", name="Roll back").click()
    expect(page.locator("#undone")).to_contain_text("2 will be undone")
    expect(page.locator("#kept")).to_contain_text('key: "new"')
    press(page, "Roll back")
    expect(page.locator("#questions")).to_contain_text("Someone has changed the target")
    assert (store.get("a"), store.get("b")) == ("10", "a later edit")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    press(page, "Undo anyway")
    expect(page.locator("#state")).to_contain_text("2 of 3 applied actions undone.")
    assert (store.get("a"), store.get("b")) == ("1", "2")
    press(page, "It is already undone")
    expect(page.locator("#state .badge")).to_have_text("rolled back")


@pytest.mark.slow
def test_an_unknown_action_is_resolved_and_an_update_keeps_the_note(site, store, open_page):
    store.put(a="1", b="2")
    first, second = Action.objects.all()
    Action.objects.update(state="unknown")
    page = open_page(store.approver)
    page.get_by_role("link", name="Open its run").first.click()
    page.locator(f"#note-{first.id}").fill("Not in the store")
    page.locator("h1").click()
    resolve(second.id, store.approver, ran=True, via="web")
    expect(page.locator(".question")).to_have_count(1)
    press(page, "It did not run")
    expect(page.locator("#actions")).to_contain_text("ada found that it did not run. Not in the store")
