"""A server's settings, from the policy to the process."""

import pytest

from gateway.models import Action
from gateway.runtime.approvals.interventions import roll_back
from gateway.runtime.runs.task_runs import finish_run, start_run
from tests.rig.programs import NODE_PROJECT, node
from tests.rig.serving import eventually
from tests.runtime.plans import reaches
from tests.upstreams.rig import QUIRKY

READ = {"server": "browser", "mode": "read", "scopes": ["read:store"]}
WRITE = {"server": "browser", "scopes": ["write:store"]}
UNDO = {"before": {"tool": "look"}, "tool": "open", "args": {"page": "before.page"}}


def browser(site, **keys):
    shown = {"scopes": ["read:store"]}
    command = [*QUIRKY, "--record", str(site.folder / "browser.record")]
    site.apply(
        servers={"browser": {"command": command, "resources": shown, "prompts": shown, **keys}},
        tools={"look": READ, "open": WRITE | {"undo": UNDO}, "work": WRITE},
    )


def all_that_it_sees(agent):
    return [
        str(agent.call("look")["structuredContent"]["page"]),
        agent.request("resources/read", {"uri": "page://look"})["contents"][0]["text"],
        agent.request("prompts/get", {"name": "look"})["messages"][0]["content"]["text"],
    ]


@pytest.mark.parametrize("separate", [None, "agent", "person", "run"])
def test_an_approved_action_its_target_reads_and_its_undo_use_the_requesters_instance(site, separate):
    browser(site, separate=separate)
    run, key = start_run("writer", launcher="test")
    a, b = site.caller(key=key), site.caller("reader")
    assert all_that_it_sees(b) == ["None"] * 3
    pid = a.call("look")["structuredContent"]["pid"]
    earlier = len(site.received("browser"))

    request = a.call("open", page="private").approval
    site.vote(request, approver := site.user("approver-1", "approvers"))
    assert not a.wait(request)["isError"]
    eventually(Action.objects.exclude(after="").first)
    assert all_that_it_sees(a) == ["private"] * 3
    assert {message["pid"] for message in site.received("browser")[earlier:]} == {pid}
    assert all_that_it_sees(b) == ["None" if separate else "private"] * 3

    earlier = len(site.received("browser"))
    finish_run(run.id, actor="test")
    roll_back(run.id, approver, via="web")
    reaches(run.id, "rolled_back")
    undoing = site.received("browser")[earlier:]
    assert [(message["params"]["name"], message["pid"]) for message in undoing] == [("look", pid), ("open", pid)]


@pytest.mark.slow
@pytest.mark.parametrize(("seconds", "state"), [(1.5, "done"), (30, "unknown")])
def test_an_approved_write_that_reports_progress_goes_on_up_to_max_timeout(site, seconds, state):
    browser(site, timeout="1s", max_timeout="2s" if state == "unknown" else None)
    agent = site.caller("writer")
    request = agent.call("work", seconds=seconds, step=0.05).approval
    site.vote(request, site.user("approver-1", "approvers"))
    agent.wait(request)
    assert Action.objects.get().state == state


@pytest.mark.slow
@pytest.mark.parametrize("has_cwd", [False, True])
def test_the_real_filesystem_server_serves_its_cwd_from_the_first_call_or_else_its_arguments(site, has_cwd):
    for name in ("argument", "project"):
        (site.folder / name).mkdir()
    program = NODE_PROJECT / "node_modules" / ".bin" / "mcp-server-filesystem"
    server = {"command": [node(), str(program), str(site.folder / "argument")], "separate": "agent"}
    site.apply(
        servers={"files": server | ({"cwd": str(site.folder / "project")} if has_cwd else {})},
        tools={"list_allowed_directories": READ | {"server": "files"}},
    )
    for agent in ("reader", "writer"):
        folders = site.caller(agent).call("list_allowed_directories").text.splitlines()[1:]
        assert folders == [str(site.folder / ("project" if has_cwd else "argument"))]
