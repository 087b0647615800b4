"""Agents and pages behind the manual's nginx configuration."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from playwright.sync_api import expect

from tests.e2e.nginx import HOST, nginx
from tests.rig.serving import free_port
from tests.rig.site import PASSWORD


@pytest.mark.slow
def test_login_live_pages_held_calls_and_the_longest_wait_work_through_nginx_over_tls(site, open_page):
    port = free_port()
    public = f"https://{HOST}:{port}"
    site.apply()
    site.user("approver-1", "approvers")
    gateway = site.spawn(env={"GOVSITE_PUBLIC_URL": public})
    agent = site.caller("writer", url=f"https://127.0.0.1:{port}")
    headers = {**agent.http.headers, "host": f"{HOST}:{port}"}
    with (
        nginx(site.folder, port, gateway.url) as trusted,
        httpx2.Client(headers=headers, verify=trusted, timeout=60, trust_env=False) as agent.http,
        ThreadPoolExecutor() as meanwhile,
    ):
        ignored = agent.call("put", key="a", value="nobody decides this")
        assert ignored.decision["url"].startswith(public)
        began = time.monotonic()
        longest = meanwhile.submit(agent.wait, ignored.approval, 45)

        refusal = agent.http.post(agent.url, headers={"authorization": "Bearer wrong"})
        assert f'resource_metadata="{public}/' in refusal.headers["www-authenticate"]
        assert agent.call("echo", text="x" * 2_000_000).verdict == "allow"

        page = open_page(None, "/approvals/", url=public, ignore_https_errors=True)
        sockets = []
        page.on("websocket", sockets.append)
        page.get_by_label("Username").fill("approver-1")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Log in").click()
        expect(page.locator("#connection")).to_have_text("Live", timeout=15_000)
        assert all(cookie["secure"] for cookie in page.context.cookies())

        assert longest.result().decision["state"] == "waiting"
        assert time.monotonic() - began >= 45

        asked = agent.call("put", key="b", value="approved")
        outcome = meanwhile.submit(agent.wait, asked.approval, 45)
        expect(page).to_have_title(re.compile(r"^\(2\)"), timeout=15_000)
        assert [each.url for each in sockets] == [f"wss://{HOST}:{port}/ws/changes/"]
        page.goto(asked.decision["url"])
        page.get_by_role("button", name="Approve", exact=True).click()
        assert outcome.result().decision["state"] == "done"
        expect(page.locator("#state")).to_contain_text("approved", timeout=15_000)

        site.apply(agents={"writer": {"hold": "2m"}})
        params = {"name": "put", "arguments": {"key": "c", "value": "held"}, "_meta": {"progressToken": 1}}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        with agent.http.stream("POST", agent.url, json=call) as held:
            events = (json.loads(event.data) for event in httpx2.EventSource(held))
            # The link comes while the call is open, so nginx has buffered nothing.
            page.goto(next(events)["params"]["message"].split()[-1])
            expect(page.locator("#caller")).to_contain_text("The agent is waiting", timeout=15_000)
            page.get_by_role("button", name="Approve", exact=True).click()
            assert list(events)[-1]["result"]["structuredContent"] == params["arguments"]
        page.context.close()
    assert [call["arguments"]["key"] for call in site.received() if call["tool"] == "put"] == ["b", "c"]


@pytest.mark.slow
def test_a_notice_of_changed_tools_passes_through_nginx_while_its_stream_is_open(site):
    site.apply()
    port = free_port()
    headers = {"authorization": f"Bearer {site.key('reader')}", "accept": "text/event-stream"}
    with (
        nginx(site.folder, port, site.serve()) as trusted,
        httpx2.Client(headers=headers, verify=trusted, timeout=60, trust_env=False) as http,
        http.stream("GET", f"https://127.0.0.1:{port}/mcp") as notices,
    ):
        site.apply(tools={"get": {"active": False}})
        assert "tools/list_changed" in next(iter(httpx2.EventSource(notices))).data
