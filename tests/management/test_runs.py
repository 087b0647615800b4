import json

import pytest
from django.core.management import CommandError

import govsite
from gateway.models import Action, Run

UNDO = {
    "before": {"tool": "get", "args": {"key": "args.key"}},
    "tool": "put",
    "args": {"key": "args.key", "value": "before.value"},
}
UNATTENDED = {
    "agents": {"writer": {"autonomy": "act"}},
    "rules": [{"name": "free", "tools": ["put", "remove"], "then": "allow"}],
}
AS = ("--as", "approver-1")


@pytest.fixture
def site(site):
    site.apply(tools={"put": {"undo": UNDO}}, **UNATTENDED)
    site.user("approver-1", "approvers")
    return site


def put(value, **more):
    return govsite.run("writer", lambda tools: tools["put"](key="k", value=value, **more)).id


def status_of(site, *arguments):
    with pytest.raises(CommandError) as failure:
        site.command(*arguments)
    return failure.value.returncode


def test_a_plan_is_started_listed_edited_approved_and_rolled_back_from_the_host(site):
    site.caller("writer").call("put", key="k", value="old")
    options = ("--tools", "put, remove", "--review", "together", "--title", "Tidy\x1b[2J", "--json")
    run = json.loads(site.command("runs", "start", "writer", *options))
    agent = site.caller(key=run["key"])
    assert set(agent.tools()) - {"govsite_check_approval"} == {"put", "remove"}
    agent.call("put", key="k", value="new")
    agent.call("remove", key="absent")
    plan = json.loads(site.command("runs", "finish", run["id"], "--json"))
    assert plan["state"] == "awaiting_review" and agent.post("tools/list").status_code == 401
    shown = site.command("approvals", "list")
    assert "2. remove" in shown and shown.count("Cannot be undone") == 1 and "Needs 1 of approvers" in shown
    assert "\x1b" not in shown + site.command("runs", "list") + site.command("runs", "show", run["id"])

    first, second = (step["id"] for step in plan["actions"])
    edit = ("approvals", "edit", plan["approval"], *AS, "--arguments")
    assert status_of(site, *edit, '{"key": "k", "value": "which step?"}') == 2
    assert [status_of(site, *edit, bad, "--action", first) for bad in ("{", "[]", '{"key": 1}')] == [2, 2, 2]
    site.command(*edit, '{"key": "k", "value": "edited"}', "--action", first)
    site.command("approvals", "approve", plan["approval"], *AS)
    site.caller("writer").wait(plan["approval"])
    assert site.caller("reader").call("get", key="k")["structuredContent"] == {"value": "edited"}

    assert status_of(site, "runs", "rollback", run["id"], *AS) == 1, "one step is irreversible"
    assert site.caller("reader").call("get", key="k")["structuredContent"] == {"value": "old"}
    assert "is rolled_back" in site.command("runs", "undo", second, *AS, "--undone")
    assert [row["id"] for row in json.loads(site.command("runs", "list", "--state", "rolled_back", "--json"))] == [
        run["id"]
    ]


def test_with_no_gateway_a_rollback_does_the_work_and_stops_at_a_later_edit(site):
    put("old")
    run = put("new")
    put("someone else's")
    assert status_of(site, "runs", "rollback", run, *AS) == 1
    action = Action.objects.get(run=run).id
    assert f"runs undo {action} --as USER --retry|--force|--keep|--undone" in site.command("runs", "show", run)
    assert status_of(site, "runs", "undo", action, *AS, "--retry") == 1
    assert "is rolled_back" in site.command("runs", "undo", action, *AS, "--force")
    assert site.received()[-1] == {"tool": "put", "arguments": {"key": "k", "value": "old"}}


def test_only_an_approver_resolves_an_unknown_action(site):
    action = Action.objects.get(run=put("lost", crash=True))
    site.user("admin-1", admin=True)
    assert status_of(site, "runs", "resolve", action.id, "--as", "admin-1", "--ran") == 2
    site.command("runs", "resolve", action.id, *AS, "--did-not-run")
    assert (action.state, Action.objects.get().state) == ("unknown", "failed")


def test_bad_input_starts_nothing(site):
    for arguments in (["nobody"], ["reader", "--tools", "put"], ["writer", "--expires", "25h"]):
        assert status_of(site, "runs", "start", *arguments) == 2
    assert status_of(site, "runs", "show", "run_unknown") == 2
    assert not Run.objects.exists()
