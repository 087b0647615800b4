"""Double clicks, reloads and the admin's list, in Chromium."""

import threading

import pytest
from playwright.sync_api import expect

from gateway.identity.keys import key_digest
from gateway.models import Key
from gateway.registry.in_force import current_policy
from gateway.web.forms.sends import Send


def click_twice_during_one_send(page, button, monkeypatch):
    """The first send is answered only once the second has arrived, by when the browser has hung up on it."""
    first, second, claim = threading.Event(), threading.Event(), Send.claim

    def claim_and_linger(send):
        if first.is_set():
            second.set()
            return claim(send)
        earlier = claim(send)
        first.set()
        second.wait(30)
        return earlier

    button.scroll_into_view_if_needed()
    box = button.bounding_box()
    with monkeypatch.context() as patch:
        patch.setattr(Send, "claim", claim_and_linger)
        page.mouse.click(box["x"] + 5, box["y"] + 5)
        assert first.wait(30)
        page.mouse.click(box["x"] + 5, box["y"] + 5)
        assert second.wait(30)


@pytest.mark.slow
@pytest.mark.parametrize("scripts", [True, False])
def test_a_double_click_makes_one_key_and_shows_it_and_a_reload_offers_to_rotate_it(
    site, open_page, monkeypatch, scripts
):
    site.apply(agents={"writer": {"used_by": ["staff"]}})
    page = open_page(site.user("root", "staff", admin=True), "/login/", java_script_enabled=scripts)
    for made, (path, label) in enumerate([("/admin/gateway/key/add/", "Save"), ("/home/", "Make the key")], 1):
        page.goto(path)
        page.select_option("[name=agent] >> visible=true", label="writer")
        button = page.get_by_role("button", name=label, exact=True)
        if scripts:
            button.dblclick()
        else:
            click_twice_during_one_send(page, button, monkeypatch)
        key = Key.objects.get(digest=key_digest(page.locator("#secret").inner_text()))
        page.reload()
        expect(page.locator("body")).to_contain_text(f"already made {key.id}")
        expect(page.get_by_role("button", name="Rotate")).to_be_visible()
        assert Key.objects.count() == made


@pytest.mark.slow
def test_a_tool_that_is_changed_to_write_and_activated_in_the_list_goes_live_as_a_write(site, open_page):
    site.apply(tools={"echo": {"active": False}})
    page = open_page(site.user("root", admin=True), "/admin/gateway/tool/")
    row = page.locator("#result_list tr", has_text="echo")
    row.locator("[name$=-mode]:visible").select_option("write")
    row.get_by_role("checkbox").check()
    page.select_option("[name=action]", "activate")
    # Playwright would dismiss a warning that the edit will be lost, and nothing would be sent.
    page.click("button[name=index]")
    expect(page.locator(".messagelist")).to_contain_text("Activated: echo")
    spec = current_policy().snapshot.tools["echo"]
    assert (spec.active, spec.mode) == (True, "write")
