"""A new colleague's first day, in Chromium."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import connection
from playwright.sync_api import expect

from tests.registry.servers.personal.team import PROGRAM, Team, token_of
from tests.rig.programs import node
from tests.rig.site import PASSWORD
from tests.web.test_every_page import barriers_on

pytestmark = pytest.mark.slow


def install(site, team):
    server = {"command": [sys.executable, "-S", PROGRAM, str(team.record)], "env": {"API_TOKEN": "<token>"}}
    with closing(connection):
        site.apply(
            servers={"git": server | {"credentials": "person", "listing_token": "sample-listing-token"}},
            tools={
                "commit": {"server": "git", "remote_name": "put", "scopes": ["write:git"], "approvers": "@requester"}
            },
            agents={"coder": {"autonomy": "propose", "scopes": ["write:git"], "used_by": ["staff"]}},
        )


def test_a_new_colleague_connects_makes_a_key_and_confirms_their_write_unseen_by_others(site, open_page):
    node()
    with ThreadPoolExecutor() as pool:  # Playwright's event loop has this thread.
        pool.submit(install, site, team := Team(site)).result()
    site.user("dev-1", "staff")
    other, signals = open_page(site.user("dev-2", "staff"), "/password/"), []
    other.on("websocket", lambda socket: socket.on("framereceived", lambda frame: signals.append(frame)))
    other.goto("/")
    expect(other.locator("#connection")).to_have_text("Live")

    page = open_page(None, viewport={"width": 390, "height": 900})
    page.get_by_label("Username").fill("dev-1")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()
    page.locator("#first").get_by_role("link", name="Connect git").click()
    page.get_by_label("Token").fill(token_of("dev-1"))
    page.get_by_role("button", name="Save token").click()
    page.get_by_role("link", name="Home", exact=True).click()
    expect(page.locator("#connections")).to_contain_text("You connected it")

    page.get_by_label("Label").fill("laptop")
    page.get_by_role("button", name="Make the key").click()
    entry = json.loads(page.locator("#entry").inner_text())["mcpServers"]["govsite"]
    assert (barriers_on(page), page.evaluate("document.documentElement.scrollWidth > innerWidth")) == ([], False)
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("already made")
    expect(page.locator("#keys li")).to_have_count(1)
    page.get_by_role("link", name="Home", exact=True).click()
    expect(page.locator("#connection")).to_have_text("Live")

    agent = site.caller(url=entry["url"].removesuffix("/mcp"), key=entry["headers"]["Authorization"].split()[1])
    request = agent.call("commit").approval
    expect(page.locator("#first")).to_contain_text("Waiting for you to confirm")
    assert (barriers_on(page), page.evaluate("document.documentElement.scrollWidth > innerWidth")) == ([], False)
    for viewer in (other, open_page(site.user("approver-1", "approvers", "staff"))):
        assert viewer.request.get(f"/approvals/{request}/").status == 404
        for path in ("/", "/home/", "/approvals/?show=waiting", "/runs/", "/connections/"):
            text = viewer.request.get(path).text()
            assert [word for word in (request, "commit", "dev-1", "count due", "You connected") if word in text] == []

    page.locator("#first").get_by_role("link", name="commit").click()
    page.get_by_role("button", name="Approve").click()
    assert agent.wait(request).verdict == "allow"
    assert [(call["params"]["name"], call["token"]) for call in team.calls()] == [("put", token_of("dev-1"))]
    page.get_by_role("link", name="Home", exact=True).click()
    expect(page.locator("#requests")).to_contain_text("done")
    # Only the one with which every socket begins.
    assert len(signals) == 1
