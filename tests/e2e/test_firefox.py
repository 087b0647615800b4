"""The approver's main path in Firefox, over TLS behind the manual's nginx."""

import pytest

from tests.e2e.nginx import HOST, nginx
from tests.rig.firefox import firefox
from tests.rig.serving import free_port
from tests.rig.site import PASSWORD

AS_IT_APPEARS = "(button) => ((button.getAnimations()[0].currentTime = 0), getComputedStyle(button).pointerEvents)"


@pytest.mark.slow
def test_an_approver_logs_in_sees_requests_arrive_and_decides_one_after_another(site):
    public = f"https://{HOST}:{(port := free_port())}"
    site.apply()
    site.user("approver-1", "approvers")
    gateway = site.spawn(env={"GOVSITE_PUBLIC_URL": public})
    agent = site.caller("writer", url=gateway.url)
    with nginx(site.folder, port, gateway.url), firefox(site.folder) as tab:
        tab.goto(f"{public}/approvals/")
        tab.type("[name=username]", "approver-1")
        tab.type("[name=password]", PASSWORD)
        tab.click("main button")
        tab.shows("#connection", "Live")
        # Rows hold still under the pointer.
        tab.click("h1")

        # With no socket, the page would ask again only after a minute.
        agent.call("put", key="first", value=1)
        tab.shows("#requests", "first")
        second = agent.call("put", key="second", value=2).approval
        tab.shows("#requests", "second")
        tab.click(".request")
        tab.shows(".arguments", "first")
        tab.type("#note", "Go ahead")
        assert tab.ask(".approve", AS_IT_APPEARS) == "none"
        tab.click(".approve")
        tab.shows("#outcomes", "It ran once")
        tab.shows("#votes", "Go ahead")

        tab.click("#following")
        tab.shows(".arguments", "second")
        tab.type("#note", "Not on a Friday")
        tab.click(".reject")
        tab.shows("#state", "rejected")
        tab.shows("#onward", "No other request is waiting")
        assert tab.errors == []
    assert "Not on a Friday" in agent.wait(second).text
    assert [call["arguments"]["key"] for call in site.received()] == ["first"]
