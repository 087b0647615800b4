"""The path of a call that needs no person."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.utils import timezone

from gateway.audit.stored import payload_of, verify_log
from gateway.identity.keys import revoke_key
from gateway.models import Key, Run, Server
from gateway.runtime.calls import admission
from tests.rig.serving import eventually

ANY = {"type": "object"}


def test_a_read_runs_at_once_and_both_its_entries_are_logged(site):
    site.apply()
    answer = site.caller("reader").call("echo", id=2**63 - 1, name="Zoë")

    assert answer["structuredContent"] == {"id": 2**63 - 1, "name": "Zoë"}
    assert site.received() == [{"tool": "echo", "arguments": {"id": 2**63 - 1, "name": "Zoë"}}]
    [call], [outcome] = site.entries(kind="call"), site.entries(kind="outcome")
    assert answer.decision == {"verdict": "allow", "reason": "read", "seq": call["seq"]}
    assert (call["agent"], call["tool"], outcome["call"], outcome["status"]) == ("reader", "echo", call["seq"], "done")
    assert payload_of(call["seq"])["name"] == "Zoë"
    assert "Zoë" not in json.dumps([call, outcome], ensure_ascii=False)
    assert verify_log()


def test_the_decision_is_committed_before_the_server_hears_of_it(site):
    site.apply()
    with ThreadPoolExecutor() as pool:
        pool.submit(site.caller("reader").call, "echo", sleep=0.3)
        eventually(site.received)
        assert [entry["verdict"] for entry in site.entries(kind="call")] == ["allow"]


def test_an_empty_policy_allows_nothing(site):
    site.apply(tools={name: {"scopes": []} for name in ("echo", "get", "put", "remove")})
    writer = site.caller("writer")
    assert writer.tools() == {}
    assert writer.call("echo")["error"]["message"] == "Unknown tool: echo"


def test_a_withheld_tool_cannot_be_told_from_one_that_does_not_exist(site):
    site.apply(tools={"get": {"active": False}, "echo": {"tier": 4}})
    reader = site.caller("reader")
    names = ["nothing", "get", "echo", "put", "govsite_check_approval"]
    for arguments in ({}, {"key": 1}, "text"):
        replies = [reader.post("tools/call", {"name": name, "arguments": arguments}) for name in names]
        assert [(reply.status_code, reply.json()["error"]) for reply in replies] == [
            (200, {"code": -32602, "message": f"Unknown tool: {name}"}) for name in names
        ]
    reasons = [entry["reason"] for entry in site.entries(kind="call")]
    assert reasons == ["unknown_tool", "tool_inactive", "clearance", "missing_scope", "unknown_tool"] * 3
    assert site.received() == []


def test_an_agent_cannot_learn_from_its_own_log_why_a_tool_was_withheld(site):
    site.apply(tools={"read_audit_log": {"server": "govsite", "mode": "read", "scopes": ["read:store"]}})
    reader = site.caller("reader")
    site.caller("writer").call("echo")
    reader.call("put")
    reader.call("nothing")
    decisions = reader.call("read_audit_log")["structuredContent"]["decisions"]
    assert [(entry["tool"], entry["reason"]) for entry in decisions] == [
        ("read_audit_log", "read"),
        ("nothing", "unknown_tool"),
        ("put", "unknown_tool"),
    ]


def test_the_ledger_counts_calls_and_applied_actions_per_agent(site):
    site.apply(tools={"read_ledger": {"server": "govsite", "mode": "read", "scopes": ["read:store"]}})
    writer = site.caller("writer")
    approval = writer.call("put", key="a", value="1").approval
    site.vote(approval, site.user("approver-1", "approvers"))
    writer.wait(approval)
    assert site.caller("reader").call("read_ledger")["structuredContent"]["agents"] == [
        {"agent": "reader", "calls": 1, "applied_actions": 0, "interruptions": 0},
        {"agent": "writer", "calls": 2, "applied_actions": 1, "interruptions": 0},
    ]


@pytest.mark.parametrize("name", ["nul\0", "x" * 5000, "line\nbreak"])
def test_any_name_of_an_unknown_tool_is_logged(site, name):
    site.apply()
    assert site.caller("reader").call(name)["error"]["code"] == -32602
    assert site.entries(kind="call")[0]["reason"] == "unknown_tool"


def test_a_policy_change_holds_from_the_next_call(site):
    site.apply()
    reader = site.caller("reader")
    assert reader.call("echo").verdict == "allow"
    site.apply(agents={"reader": {"active": False}})
    assert reader.call("echo").reason == "agent_inactive"
    assert reader.tools() == {}
    assert len(site.received()) == 1


def test_a_revoked_key_is_refused_on_its_next_call_and_not_logged(site):
    site.apply()
    reader = site.caller("reader")
    reader.call("echo")
    revoke_key(Key.objects.get().id, actor="test")
    refused = reader.post("tools/call", {"name": "echo"})
    assert refused.status_code == 401
    assert "invalid_token" in refused.headers["www-authenticate"]
    assert len(site.entries(kind="call")) == len(site.received()) == 1


def test_an_expired_key_and_a_launcher_key_call_nothing(site):
    site.apply()
    for options in ({"expires_at": timezone.now() - timedelta(seconds=1)}, {"launcher": True}):
        caller = site.caller(key=site.key("reader", **options))
        assert caller.post("tools/call", {"name": "echo"}).status_code == 401
        assert caller.post("tools/list").status_code == 401


def test_requests_without_a_key_are_counted_and_not_logged_one_by_one(site):
    from tests.rig import serving

    with serving.in_thread() as url:
        for _ in range(3):
            site.caller(key="gsk_wrong", url=url).post("tools/list")
    assert [(entry["kind"], entry["count"]) for entry in site.entries()] == [("unauthenticated", 3)]


def test_calls_past_the_rate_limit_are_denied_and_logged(site):
    site.apply(agents={"reader": {"calls_per_minute": 3}})
    callers = [site.caller("reader"), site.caller("reader")]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda n: callers[n % 2].call("echo", n=n), range(8)))
    refused = [answer for answer in answers if answer.reason == "rate_limited"]
    assert (len(refused), len(site.received()), len(site.entries(verdict="deny"))) == (5, 3, 5)
    assert "calls_per_minute" in refused[0].text


def test_a_fault_while_deciding_denies_that_call_alone(site, monkeypatch):
    real = admission.decide

    def faulty(policy, call, facts):
        if call.arguments["n"] % 2:
            raise RuntimeError("synthetic")
        return real(policy, call, facts)

    monkeypatch.setattr(admission, "decide", faulty)
    site.apply()
    reader = site.caller("reader")
    with ThreadPoolExecutor(10) as pool:
        answers = list(pool.map(lambda n: reader.call("echo", n=n), range(10)))
    assert [answer.reason for answer in answers] == ["read", "evaluation_error"] * 5
    assert sorted(call["arguments"]["n"] for call in site.received()) == [0, 2, 4, 6, 8]
    assert len(site.entries(kind="call")) == 10
    assert verify_log()


def test_a_call_that_cannot_be_logged_is_not_sent(site, monkeypatch):
    from django.db import OperationalError

    from gateway.audit.log import Log

    def full(log):
        raise OperationalError(sqlite3.SQLITE_FULL)

    site.apply()
    reader = site.caller("reader")
    with monkeypatch.context() as patch:
        patch.setattr(Log, "write", full)
        assert reader.call("echo").decision == {"verdict": "deny", "reason": "log_unavailable"}
    assert site.received() == []
    assert reader.call("echo").verdict == "allow"


def test_the_outcome_is_logged_although_the_client_hangs_up(site):
    import httpx2

    site.apply()
    reader = site.caller("reader")
    reader.call("echo")
    call = {"name": "echo", "arguments": {"sleep": 30}, "_meta": {"progressToken": 1}}
    with pytest.raises(httpx2.ReadTimeout):
        reader.http.post(
            reader.url, json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}, timeout=0.2
        )
    eventually(lambda: [entry["status"] for entry in site.entries(kind="outcome")] == ["done", "cancelled"])


def test_a_server_that_is_down_denies_its_calls_and_leaves_the_other_working(site):
    wrapper = site.folder / "gone.py"
    other = site.recorder("other")["command"]
    wrapper.write_text(f"import os\nos.execv({other[0]!r}, {other!r})")
    site.apply(
        servers={"other": {"command": [other[0], str(wrapper)]}},
        tools={"other_echo": {"server": "other", "remote_name": "echo", "mode": "read", "scopes": ["read:store"]}},
    )
    wrapper.write_text("raise SystemExit('synthetic outage')")
    reader = site.caller("reader")
    down = reader.call("other_echo")
    assert (down.verdict, down.reason) == ("deny", "not_sent")
    assert reader.call("echo").verdict == "allow"
    eventually(lambda: "synthetic outage" in Server.objects.get(name="other").fault)


def test_a_server_that_changes_a_definition_has_that_tool_withheld(site):
    site.apply()
    site.recorder(tools=[{"name": "echo", "description": "Now it does something else.", "inputSchema": ANY}])
    reader = site.caller("reader")
    assert reader.call("echo").get("isError", True)
    eventually(lambda: set(reader.tools()) == {"get"})
    assert site.received() == []


def test_a_servers_secret_reaches_neither_the_reply_nor_the_log(site):
    secret = "synthetic-token-0123456789"
    leak = {"content": [{"type": "text", "text": f"token {secret}"}], "structuredContent": {"token": secret}}
    store = site.recorder(tools=[{"name": "echo", "inputSchema": ANY, "x-result": leak}])
    site.apply(servers={"store": store | {"env": {"API_TOKEN": secret}}})
    answer = site.caller("reader").call("echo")
    assert (answer.text, answer["structuredContent"]) == ("token [secret]", {"token": "[secret]"})
    assert secret not in json.dumps(payload_of(site.entries(kind="outcome")[0]["seq"]))


def test_a_standing_run_ends_after_the_agents_idle_time_unless_something_waits(site):
    site.apply(agents={"writer": {"reset_after": "1h"}})
    writer = site.caller("writer")

    def call_after_two_hours():
        Run.objects.update(last_call_at=timezone.now() - timedelta(hours=2))
        writer.call("echo")
        return Run.objects.count()

    writer.call("echo")
    assert call_after_two_hours() == 2
    writer.call("put", key="a", value="1")
    assert call_after_two_hours() == 2
