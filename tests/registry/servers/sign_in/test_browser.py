import pytest

from gateway.models import ServerGrant
from tests.servers.hosted import SCOPE


@pytest.mark.slow
def test_an_admin_connects_and_disconnects_a_server_in_the_browser(desk, hosted, open_page):
    page = open_page(desk.admin, f"{desk.path}/change/")
    assert "Not connected" in page.inner_text("#oauth")
    page.get_by_role("link", name="Connect…").click()
    assert page.get_by_label("Scopes").input_value() == SCOPE
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name="Allow").click()
    page.get_by_text("Switched off: 3 of 3.").wait_for()
    assert f"admin:ada signed in at {hosted.origin}" in page.inner_text("#oauth")

    desk.apply()
    agent = desk.site.caller("writer")
    assert agent.call("echo", n=1).text == '{"n": 1}'

    page.get_by_role("button", name="Disconnect").click()
    page.get_by_text("its tokens are revoked").wait_for()
    assert (hosted.access, hosted.refresh, ServerGrant.objects.count()) == ({}, {}, 0)
    answer = agent.call("echo", n=2)
    assert (answer.reason, "choose Connect" in answer.text, hosted.ran) == ("not_sent", True, ["echo"])
    assert desk.history() == [("connected", "admin:ada"), ("disconnected", "admin:ada")]
