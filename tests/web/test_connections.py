"""The pages on which a person connects their own accounts, in Chromium."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connections

from tests.registry.servers.personal.team import Team
from tests.servers.hosted import WithAccounts, hosting
from tests.web.test_every_page import barriers_on


@pytest.fixture
def team(site):
    # Playwright's event loop may have this thread.
    with hosting(WithAccounts) as hosted, ThreadPoolExecutor(1) as thread:
        team = Team(site, hosted)
        thread.submit(team.apply_with_oauth).result()
        thread.submit(connections.close_all).result()
        yield team


@pytest.mark.slow
def test_a_person_connects_both_kinds_in_a_browser(team, open_page):
    one, team.hosted.signing_in = team.join("dev-1", token=False), "dev-1"
    page = open_page(one, "/connections/", viewport={"width": 390, "height": 900})
    page.get_by_role("link", name="notes").click()
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name="Allow").click()
    page.get_by_text("Server notes is connected.").wait_for()
    page.goto("/connections/git/")
    page.get_by_label("Token").fill(" Bearer sample-typed-token ")
    page.get_by_role("button", name="Save token").click()
    page.get_by_text("Server git is connected.").wait_for()
    assert (barriers_on(page), page.evaluate("document.documentElement.scrollWidth > innerWidth")) == ([], False)
    agent = team.agent(one)
    assert [agent.call("echo").text, agent.call("notes_echo").text] == ["done", "{}"]
    assert (team.calls()[0]["token"], team.hosted.callers()) == ("sample-typed-token", [("dev-1", {})])
