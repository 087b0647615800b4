from gateway.models import Server, Tool
from gateway.runtime.changes import governed_change


def test_a_new_installation_is_led_step_by_step_to_its_first_call(site):
    pages = site.pages(site.user("root", admin=True))
    assert "govsite init" in pages.get("/").text
    site.apply()
    assert "govsite users add" in pages.get("/").text
    site.user("ada", "approvers")
    assert "govsite keys create" in pages.get("/").text
    key = site.key("reader")
    assert "http://localhost/mcp" in pages.get("/").text
    site.caller(key=key).call("get", key="a")
    assert "Next:" not in pages.get("/").text


def test_an_outage_and_a_changed_tool_are_shown_with_their_causes(site, approver, auditor):
    Server.objects.update(fault="It exited: <b>no such folder</b>")
    with governed_change("test"):
        Tool.objects.filter(name="put").update(served={"name": "put"})
    text = site.pages(auditor).get("/").text
    assert "It exited: &lt;b&gt;no such folder" in text
    assert "Its definition has changed" in text
    assert "no such folder" not in site.pages(approver).get("/").text
