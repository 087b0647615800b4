import pytest
from playwright.sync_api import expect

from gateway.registry.in_force import current_policy


@pytest.mark.slow
def test_an_admin_accepts_a_change_and_makes_an_agent_under_the_content_security_policy(site, admin, open_page):
    site.recorder(tools=[{"name": "echo", "description": "New wording.", "inputSchema": {"type": "object"}}])
    page = open_page(admin.user, "/admin/gateway/server/")
    page.check("#action-toggle")
    page.select_option("[name=action]", "sync")
    page.click("button[name=index]")
    expect(page.locator(".messagelist")).to_contain_text("Tools of store")

    page.goto("/admin/gateway/tool/?status=changed")
    page.get_by_role("link", name="echo", exact=True).click()
    page.get_by_text("Add another Argument scope").click()
    page.get_by_role("button", name="Review and accept").click()
    expect(page.locator(".diff .added", has_text="New wording.")).to_be_visible()
    page.get_by_role("button", name="Accept this change").click()
    expect(page.locator(".messagelist")).to_contain_text("Accepted: echo")

    page.goto("/admin/gateway/agent/add/")
    page.fill("#id_name", "scribe")
    page.select_option("#id_scopes_from", label="write:store")
    page.click("#id_scopes_add")
    page.click("[name=_continue]")
    expect(page.locator(".errorlist")).to_contain_text("Raise its autonomy")
    page.select_option("#id_autonomy", "propose")
    page.click("[name=_continue]")
    page.get_by_role("link", name="make one").click()
    page.click("[name=_save]")
    expect(page.locator("#secret")).to_contain_text("gsk_")
    assert current_policy().agents["scribe"].scopes == {"write:store"}
