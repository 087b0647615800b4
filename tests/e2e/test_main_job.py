"""From a client's config to an approved write, on the real filesystem and git servers."""

import json
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from playwright.sync_api import expect

from tests.e2e.clients import python_sdk
from tests.e2e.desk import USER, desk_with, filesystem_server, git_server, log_in
from tests.e2e.processes import stop
from tests.rig.programs import output_of, program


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
        log_in(page, desk)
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


def edit_and_commit(client, notes, names):
    """An agent that waits for each result before its next call. Half of its edits rewrite the whole file."""
    for number, name in enumerate(names):
        path = str(notes / name)
        if number % 2:
            assert "diff" in client.call("edit_file", path=path, edits=[{"oldText": "draft", "newText": "final"}]).text
        else:
            assert "Successfully" in client.call("write_file", path=path, content=f"{name}\nfinal\n").text
    assert "staged" in client.call("git_add", repo_path=str(notes), files=names).text
    assert "committed" in client.call("git_commit", repo_path=str(notes), message="Finish the notes").text


@pytest.mark.slow
def test_eight_edits_an_add_and_a_commit_take_three_decisions_with_no_yaml_written(browser, tmp_path):
    names = [f"{folder}/{name}.md" for folder in ("plans/2027", "plans", "minutes", "ideas") for name in "ab"]
    with (
        ThreadPoolExecutor() as meanwhile,
        desk_with(tmp_path, "--recommended", files=filesystem_server, git=git_server) as desk,
        python_sdk(desk.http) as client,
        browser.new_context(base_url=desk.http["url"].removesuffix("/mcp")) as window,
    ):

        def git(*arguments):
            return output_of(program("git"), "-C", desk.notes, *arguments)

        for name in names:
            (desk.notes / name).parent.mkdir(parents=True, exist_ok=True)
            (desk.notes / name).write_text(f"{name}\ndraft\n")
        git("add", ".")
        git("-c", "user.name=Example", "-c", "user.email=someone@example.com", "commit", "-m", "Start")

        page = window.new_page()
        page.goto("/approvals/")
        log_in(page, desk)
        work, decided = meanwhile.submit(edit_and_commit, client, desk.notes, names), {}
        while not wait([work], timeout=0.2).done:
            page.goto("/approvals/")
            links = page.locator('main a[href^="/approvals/apr_"]').evaluate_all("all => all.map(a => a.pathname)")
            for link in set(links) - decided.keys():
                page.goto(link)
                decided[link] = " ".join(page.locator(".change").all_inner_texts())
                assert len(decided) <= 3, decided
                offered = page.locator(".offer", has_text="recommended").get_by_role("button")
                (offered if offered.count() else page.get_by_role("button", name="Approve", exact=True)).click()
        work.result()

        edit, *_, commit = decided.values()
        assert all(text in edit for text in ("draft", "final"))
        assert all(text in commit for text in ("git_diff_staged", "draft", "final", *names))
        assert git("log", "-1", "--format=%s").strip() == "Finish the notes"
        assert git("grep", "-l", "final", "HEAD").split() == [f"HEAD:{name}" for name in sorted(names)]
