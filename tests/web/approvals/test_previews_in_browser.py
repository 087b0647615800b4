"""Previews and diffs, on the real filesystem and git servers."""

import pytest
from playwright.sync_api import expect

from gateway.models import Action
from gateway.registry.in_force import current_policy
from gateway.web.approvals.glances import glance_at
from tests.e2e.desk import git_server
from tests.rig.programs import NODE_PROJECT, node, output_of, program
from tests.rig.serving import eventually

WRITE = {"scopes": ["write:store"]}
FILE = {"tool": "read_text_file", "args": {"path": "args.path"}, "compare": "content"}
STAGED = {"tool": "git_diff_staged", "args": {"repo_path": "args.repo_path"}}


@pytest.mark.slow
def test_a_write_and_a_commit_show_what_they_change(site, open_page, auditor):
    repo = site.folder / "repo"
    git = git_server(repo)
    site.apply(
        servers={
            "files": {"command": [node(), str(NODE_PROJECT / "node_modules/.bin/mcp-server-filesystem"), str(repo)]},
            "git": {"command": [git["command"], *git["args"]]},
        },
        tools={
            "read_text_file": {"server": "files", "mode": "read"},
            "write_file": WRITE | {"server": "files", "preview": FILE},
            "git_diff_staged": {"server": "git", "mode": "read"},
            "git_add": WRITE | {"server": "git"},
            "git_commit": WRITE | {"server": "git", "preview": STAGED},
        },
    )
    approver, agent, notes = site.user("ada", "approvers"), site.caller("writer"), repo / "notes.txt"
    notes.write_text(old := "".join(f"line {number}\n" for number in range(300)))
    in_repo = (program("git"), "-C", repo, "-c", "user.name=Example", "-c", "user.email=example@example.com")
    output_of(*in_repo, "add", ".")
    output_of(*in_repo, "commit", "-m", "Start")

    fresh = agent.call("write_file", path=str(repo / "new.txt"), content="hello\n").approval
    page = open_page(approver, f"/approvals/{fresh}/")
    expect(page.locator(".change h3")).to_contain_text("a new file")

    write = agent.call("write_file", path=str(notes), content=old.replace("line 250\n", "changed\n")).approval
    add = agent.call("git_add", repo_path=str(repo), files=["notes.txt"]).approval
    commit = agent.call("git_commit", repo_path=str(repo), message="Change a line").approval
    page.goto(f"/approvals/{write}/")
    expect(page.locator(".diff :is(del, ins):visible")).to_have_text(["line 250", "changed"])
    assert "line 250" not in open_page(auditor, f"/approvals/{write}/").content()
    action = Action.objects.get(approval=write)
    assert [len(glance_at(current_policy(), action, mine=mine).changes) for mine in (True, False)] == [1, 0]
    page.goto(f"/approvals/{commit}/")
    expect(page.get_by_text("read before an earlier write of this run")).to_be_visible()

    for approval in (write, add):
        site.vote(approval, approver)
        agent.wait(approval)
    eventually(Action.objects.filter(approval=commit, approval__round=2, preparing=False).exists)
    page.reload()
    expect(page.locator(".diff :is(del, ins)")).to_have_text(["line 250", "changed"])
    site.vote(commit, approver)
    assert "committed successfully" in agent.wait(commit).text
