"""From a client's config to an approved write, on the real filesystem and git servers."""

import json
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.e2e.clients import python_sdk
from tests.e2e.desk import USER, desk_with, filesystem_server, git_server
from tests.e2e.processes import stop


def test_a_write_changes_nothing_until_a_person_clicks_approve_and_then_runs_once(browser, tmp_path):
    with (
        desk_with(tmp_path, files=filesystem_server, git=git_server) as desk,
        python_sdk(desk.http) as client,
        browser.new_context() as window,
        ThreadPoolExecutor() as meanwhile,
    ):
        plan = desk.notes / "plan.txt"
        plan.write_text("first draft")
        assert {"read_text_file", "write_file", "git_status", "git_commit"} <= client.tools().keys()
        assert client.call("read_text_file", path=str(plan)).text == "first draft"
        assert "plan.txt" in client.call("git_status", repo_path=str(desk.notes)).text

        write = {"path": str(plan), "content": "second draft, by Zoë"}
        waiting = client.call("write_file", **write)
        assert waiting.verdict == "ask"
        assert client.call("write_file", **write).approval == waiting.approval
        outcome = meanwhile.submit(client.wait, waiting.approval)

        page = window.new_page()
        page.goto(waiting.decision["url"])
        page.get_by_label("Username").fill(USER)
        page.get_by_label("Password").fill(desk.password)
        page.get_by_role("button", name="Log in").click()
        expect(page.locator(".arguments")).to_contain_text(write["content"], timeout=15_000)
        assert plan.read_text() == "first draft"
        assert not outcome.done()
        page.get_by_role("button", name="Approve", exact=True).click()

        assert "Successfully wrote" in outcome.result().text
        assert plan.read_text(encoding="utf-8") == write["content"]
        plan.write_text("third draft")
        assert "Successfully wrote" in client.wait(waiting.approval).text
        stop(desk.gateway)
        assert plan.read_text() == "third draft"

        assert desk.site.run("audit", "verify").returncode == 0
        log = map(json.loads, desk.site.run("audit", "export").stdout.splitlines())
        story = [entry for entry in log if entry.get("approval") == waiting.approval]
        assert [(entry["actor"], entry["via"]) for entry in story if entry["kind"] == "vote"] == [(USER, "web")]
        assert [entry["verdict"] for entry in story if entry["kind"] == "release"] == ["allow"]
        assert [entry["status"] for entry in story if entry["kind"] == "outcome"] == ["done"]
