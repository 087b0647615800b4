"""A program that runs its own tools asks before each use, and reports afterwards."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.utils import timezone

from gateway.audit.log import Log
from gateway.identity.keys import revoke_key
from gateway.models import Action, Approval, Hold, Key, Server, Tool
from gateway.runtime.approvals.edits import edit
from gateway.runtime.runs.task_runs import start_run
from gateway.runtime.state.ballots import ballot
from tests.rig.hooks import Asker
from tests.rig.serving import eventually

OWN = {"server": "laptop", "scopes": ["write:laptop"]}
TOUCH = {"command": "touch x"}


def apply(site, hold="0s", tools=None, **sections):
    own = {
        "shell": OWN | {"remote_name": "run", "read_when": 'args.command == "ls"'},
        "fetch": OWN | {"mode": "read", "labels": ["untrusted"], "remember": {"pages": "result"}},
    }
    site.apply(
        servers={"laptop": {"client": "example"}},
        tools=own | (tools or {}),
        agents={"coder": {"autonomy": "act", "scopes": ["write:laptop", "write:store"], "hold": hold}},
        **sections,
    )


@pytest.fixture
def approver(site):
    return site.user("approver-1", "approvers")


def edited(approver, approval_id, arguments):
    approval = Approval.objects.get(id=approval_id)
    edit(approval.id, approval.actions.get().id, approver, arguments, digest=ballot(approval), via="web")


def test_a_read_runs_at_once_and_its_report_is_logged_once_as_the_clients_word(site):
    apply(site)
    asker = Asker(site, "coder")
    asked = asker.ask("run", {"command": "ls"}, id="use-1")
    assert (asked["allow"], asked["reason"]) == (True, "read")
    assert not Asker(site, "coder").report("run", {"command": "ls"}, id="use-1")["recorded"]
    assert [asker.report("run", {"command": "ls"}, id="use-1", output="x")["recorded"] for _ in "12"] == [True, False]
    (outcome,) = site.entries(kind="outcome")
    assert (outcome["call"], outcome["tool"], outcome["reported"]) == (asked["seq"], "shell", True)
    assert Server.objects.get(name="laptop").seen_at and not Action.objects.exists()


def test_an_approval_lets_the_identical_call_through_once(site, approver):
    apply(site)
    asker = Asker(site, "coder")
    first = asker.ask("run", TOUCH)
    assert not first["allow"] and first["url"] in first["message"]
    site.vote(first["approval"], approver, note="Only this once.")
    assert not asker.ask("run", {"command": "touch y"})["allow"]
    assert not asker.ask("run", TOUCH, cwd="/elsewhere")["allow"]
    assert not Asker(site, "coder").ask("run", TOUCH)["allow"]
    through = asker.ask("run", TOUCH)
    assert (through["allow"], through["reason"]) == (True, "approved") and "Only this once." in through["message"]
    assert Action.objects.get(id=through["action"]).state == "unreported"
    again = asker.ask("run", TOUCH)
    assert not again["allow"] and again["approval"] != first["approval"]
    assert asker.report("run", TOUCH, failed=True)["recorded"]
    assert Action.objects.get(id=through["action"]).state == "failed"


def test_an_approved_call_passes_the_last_check_and_lapses_if_it_is_not_made_again(site, approver):
    apply(site)
    asker = Asker(site, "coder")
    denied, late = (asker.ask("run", {"command": command}) for command in ("touch denied", "touch late"))
    for each in (denied, late):
        site.vote(each["approval"], approver)
    apply(site, rules=[{"name": "no", "tools": ["shell"], "when": 'args.command == "touch denied"', "then": "deny"}])
    assert not asker.ask("run", {"command": "touch denied"})["allow"]
    assert Action.objects.get(id=denied["action"]).state == "refused"
    Approval.objects.filter(id=late["approval"]).update(expires_at=timezone.now())
    assert not asker.ask("run", {"command": "touch late"})["allow"]
    eventually(lambda: Action.objects.get(id=late["action"]).state == "cancelled")


def test_a_held_call_is_answered_by_its_approval_or_its_rejection(site, approver):
    apply(site, hold="1m")
    asker = Asker(site, "coder")
    assert not asker.ask("run", TOUCH, wait_seconds=0.05)["allow"]
    for approve in (True, False):
        eventually(lambda: not Hold.objects.exists())
        with ThreadPoolExecutor() as pool:
            held = pool.submit(asker.ask, "run", TOUCH)
            eventually(Hold.objects.exists)
            site.vote(Approval.objects.get(state="waiting").id, approver, approve=approve, note="My reason.")
        assert held.result()["allow"] is approve and "My reason." in held.result()["message"]


def test_of_several_identical_calls_one_approval_lets_one_through(site, approver):
    apply(site, hold="1m")
    asker = Asker(site, "coder")
    with ThreadPoolExecutor() as pool:
        held = [pool.submit(asker.ask, "run", TOUCH, id=use) for use in "12"]
        eventually(lambda: Hold.objects.count() == 2)
        for approve in (True, False):
            eventually(Approval.objects.filter(state="waiting").exists)
            site.vote(Approval.objects.get(state="waiting").id, approver, approve=approve)
    allowed = [each.result()["allow"] for each in held]
    assert sorted(allowed) == [False, True]
    assert [asker.report("run", TOUCH, id=use)["recorded"] for use in "12"] == allowed


@pytest.mark.parametrize("command", ["ls", "touch x"])
def test_a_call_whose_decision_commits_late_is_denied_and_takes_no_report(site, settings, monkeypatch, command):
    apply(site, rules=[{"name": "any", "tools": ["shell"], "then": "allow"}])
    asker, told, write = Asker(site, "coder"), threading.Event(), Log.write
    assert asker.ask("run", {"command": "ls"})["allow"]
    with monkeypatch.context() as patches:
        settings.GOVSITE_DECISION_SECONDS = 0.3
        patches.setattr(Log, "write", lambda log: (log._entries and told.wait(30), write(log)))
        assert not asker.ask("run", {"command": command}, id="late")["allow"]
        told.set()
    eventually(lambda: site.entries(kind="outcome"))
    assert not asker.report("run", {"command": command}, id="late")["recorded"]
    assert [each["status"] for each in site.entries(kind="outcome")] == ["not_sent"]


def test_an_edit_is_applied_only_if_the_client_would_then_run_just_what_was_approved(site, approver):
    apply(site)
    asker, other = Asker(site, "coder"), {"command": "touch y"}

    def approve_as(arguments):
        approval = asker.ask("run", TOUCH)["approval"]
        edited(approver, approval, arguments)
        site.vote(approval, approver)

    approve_as(other | {"cwd": Asker.CWD})
    assert asker.ask("run", TOUCH, takes_edits=True)["arguments"] == other

    approve_as(other | {"cwd": Asker.CWD})
    refused = asker.ask("run", TOUCH)
    assert not refused["allow"] and '{"command":"touch y"}' in refused["message"]
    assert [asker.ask("run", other)["allow"] for _ in "12"] == [True, False]

    approve_as(TOUCH | {"cwd": "/elsewhere"})
    assert not asker.ask("run", TOUCH, takes_edits=True)["allow"]


def test_a_fetched_page_labels_the_keys_run_and_a_report_is_no_evidence(site):
    rules = [
        {"name": "any", "tools": ["put", "remove"], "then": "allow"},
        {"name": "careful", "tools": ["put"], "when": '"untrusted" in run.labels', "then": "ask"},
        {"name": "seen", "tools": ["put"], "when": "size(run.seen.pages) > 0", "then": "deny"},
    ]
    apply(site, rules=rules, preconditions=[{"name": "first", "tools": ["remove"], "after": "fetch"}])
    asker = Asker(site, "coder")
    over_mcp = site.caller(key=asker.key)
    assert over_mcp.call("put", key="a", value=1).verdict == "allow"
    assert asker.ask("fetch", {})["allow"] and asker.report("fetch", {}, output="A page.")["recorded"]
    assert over_mcp.call("put", key="a", value=2).decision["rule"] == "careful"
    assert over_mcp.call("remove", key="a").reason.startswith("precondition")


def test_each_tool_is_reached_only_by_its_own_entrance_and_an_unknown_one_is_registered_switched_off(site):
    apply(site, rules=[{"name": "any", "then": "allow"}])
    asker = Asker(site, "coder")
    over_mcp = site.caller(key=asker.key)
    assert "shell" not in over_mcp.tools()
    assert over_mcp.call("shell", **TOUCH)["error"]["message"] == "Unknown tool: shell"
    assert [asker.ask("put", {"key": "a", "value": 1})["reason"] for _ in "12"] == ["unknown_tool", "tool_inactive"]
    assert not Tool.objects.get(server__name="laptop", remote_name="put").active
    assert not asker.ask("run", TOUCH, client="another")["allow"]
    assert asker.ask("run", TOUCH)["reason"] == "rule" and site.received() == []
    planner = Asker(site, key=start_run("coder", launcher="test", review="together")[1])
    assert planner.ask("run", TOUCH)["reason"] == "cannot_wait"


def test_a_tool_that_would_need_the_gateway_to_call_around_it_is_withheld(site):
    apply(site, tools={"shell": OWN | {"remote_name": "run", "preview": {"tool": "echo"}}})
    assert Asker(site, "coder").ask("run", TOUCH)["reason"] == "not_pinned"


def test_a_bad_request_or_key_is_refused_with_its_cause(site):
    apply(site)
    asker = Asker(site, "coder")
    assert "tool" in asker.post("ask", {"client": "example"}).json()["error"]
    assert asker.post("other", {}).status_code == 404
    assert (
        asker.ask("run", {"command": "ls", "deep": json.loads("[" * 200 + "]" * 200)})["reason"] == "invalid_arguments"
    )
    revoke_key(Key.objects.get().id, actor="test")
    assert asker.post("ask", {"client": "example", "tool": "run"}).status_code == 401
