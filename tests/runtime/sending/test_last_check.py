"""Whatever happens while a write's target is being read counts, for an unattended write as for an approved one."""

import pytest

from gateway.audit.stored import verify_log
from gateway.identity.keys import revoke_key
from gateway.models import Action, Key, Run
from gateway.registry.pausing import set_paused
from gateway.runtime.runs.task_runs import finish_run, start_run
from tests.rig.serving import eventually

UNDO = {"before": {"tool": "get", "args": {"key": "args.key"}}, "tool": "remove", "args": {"key": "args.key"}}
ALLOW = {"name": "any", "tools": ["put"], "then": "allow"}
WRITE = {"key": "a", "value": 1}


def apply(site, *rules, put=None, **sections):
    tools, agents = {"put": {"undo": UNDO} | (put or {})}, {"writer": {"autonomy": "act"}}
    site.apply(tools=tools, agents=agents, rules=list(rules), **sections)


def puts(site):
    return [call["arguments"] for call in site.received() if call["tool"] == "put"]


CHANGES = {
    "invalid_key": lambda site: revoke_key(Key.objects.get().id, actor="test"),
    "paused": lambda site: set_paused(True, actor="test"),
    "rule": lambda site: apply(site, ALLOW, {"name": "never", "tools": ["put"], "then": "deny"}),
    "tool_inactive": lambda site: apply(site, ALLOW, put={"active": False}),
    "not_sent": lambda site: apply(site, ALLOW, put={"server": "other"}, servers={"other": site.recorder("other")}),
}


@pytest.mark.parametrize("reason", CHANGES)
def test_an_unattended_write_is_stopped_by_what_happens_while_its_target_is_read(site, while_target_is_read, reason):
    apply(site, ALLOW)
    writer = site.caller("writer")
    with while_target_is_read(writer.post, "tools/call", {"name": "put", "arguments": WRITE}) as reply:
        CHANGES[reason](site)

    body = reply.result().json()
    assert "error" in body or body["result"]["isError"]
    assert (reply.result().status_code == 401) == (reason == "invalid_key")
    assert puts(site) == []
    assert Action.objects.get().state == "refused"
    [call], [release] = site.entries(kind="call"), site.entries(kind="release")
    assert (release["verdict"], release["reason"]) == ("deny", reason)
    assert (call["provisional"], release["unattended"]) == (True, True)
    assert verify_log()


def test_an_unattended_write_is_stopped_when_its_task_run_ends_meanwhile(site, while_target_is_read):
    apply(site, ALLOW)
    run, key = start_run("writer", launcher="test")
    with while_target_is_read(site.caller(key=key).post, "tools/call", {"name": "put", "arguments": WRITE}) as reply:
        finish_run(run.id, actor="test", failure="Stopped.")
    assert (reply.result().status_code, puts(site)) == (401, [])


def test_a_write_that_a_pause_stopped_is_a_new_request_afterwards(site, while_target_is_read):
    apply(site, ALLOW)
    writer = site.caller("writer")
    with while_target_is_read(writer.call, "put", **WRITE) as reply:
        set_paused(True, actor="test")
    assert (reply.result().verdict, reply.result().reason) == ("deny", "paused")

    set_paused(False, actor="test")
    assert writer.call("put", **WRITE).reason == "rule"
    assert puts(site) == [WRITE]


def test_an_unattended_write_waits_for_a_person_if_the_policy_has_come_to_ask(site, while_target_is_read):
    apply(site, ALLOW)
    writer = site.caller("writer")
    with while_target_is_read(writer.call, "put", **WRITE) as reply:
        apply(site)
    assert (reply.result().verdict, puts(site)) == ("ask", [])

    site.vote(reply.result().approval, site.user("approver-1", "approvers"))
    assert writer.wait(reply.result().approval).decision["state"] == "done"
    assert puts(site) == [WRITE]


def test_a_writes_own_charge_and_label_do_not_count_against_it(site):
    tainted = {"name": "tainted", "tools": ["put"], "when": '"untrusted" in run.labels', "then": "deny"}
    apply(site, ALLOW, tainted, put={"labels": ["untrusted"]}, budgets=[{"name": "one", "tools": ["put"], "limit": 1}])
    writer = site.caller("writer")
    assert writer.call("put", **WRITE).verdict == "allow"
    assert writer.call("put", key="b", value=2).verdict == "deny"
    assert puts(site) == [WRITE]


@pytest.mark.parametrize(("reason", "state"), [("invalid_key", "refused"), ("paused", "queued"), ("rule", "refused")])
def test_an_approved_write_is_stopped_likewise(site, while_target_is_read, reason, state):
    apply(site)
    approval, approver = site.caller("writer").call("put", **WRITE).approval, site.user("approver-1", "approvers")
    with while_target_is_read(site.vote, approval, approver):
        CHANGES[reason](site)
    eventually(Action.objects.filter(state=state, worker="").exists)
    assert puts(site) == []


def test_an_unattended_write_given_up_for_lost_during_the_read_is_never_sent(site, while_target_is_read):
    apply(site, ALLOW)
    writer = site.caller("writer")
    with while_target_is_read(writer.call, "put", **WRITE) as reply:
        Action.objects.update(worker="wrk_dead")
        eventually(Action.objects.filter(state="failed").exists)
    assert "nothing was sent" in reply.result().text
    assert puts(site) == []
    assert writer.call("put", **WRITE).reason == "rule"
    assert puts(site) == [WRITE]


def stopped_then_approved(site, during, **sections):
    apply(site, ALLOW, **sections)
    writer = site.caller("writer")
    with during(writer.call, "put", **WRITE) as reply:
        apply(site, **sections)
    site.vote(reply.result().approval, site.user("approver-1", "approvers"))
    return writer.wait(reply.result().approval)


def test_a_write_that_the_last_check_sends_to_a_person_is_charged_once(site, while_target_is_read):
    answer = stopped_then_approved(site, while_target_is_read, budgets=[{"name": "one", "tools": ["put"], "limit": 1}])
    assert puts(site) == [WRITE], answer.text


def test_a_write_that_a_pause_stopped_has_spent_no_budget(site, while_target_is_read):
    apply(site, ALLOW, budgets=[{"name": "one", "tools": ["put"], "limit": 1}])
    writer = site.caller("writer")
    with while_target_is_read(writer.call, "put", **WRITE):
        set_paused(True, actor="test")
    set_paused(False, actor="test")
    answer = writer.call("put", **WRITE)
    assert puts(site) == [WRITE], answer.text


def test_a_label_added_during_the_read_marks_the_run(site, while_target_is_read):
    apply(site, ALLOW)
    with while_target_is_read(site.caller("writer").call, "put", **WRITE) as reply:
        apply(site, ALLOW, put={"labels": ["untrusted"]})
    assert (reply.result().verdict, Action.objects.get().labels) == ("allow", ["untrusted"])
    assert Run.objects.get().labels == ["untrusted"]


def test_a_budget_added_during_the_read_holds(site, while_target_is_read):
    apply(site, ALLOW)
    with while_target_is_read(site.caller("writer").call, "put", key="a", value=500):
        apply(site, ALLOW, budgets=[{"name": "cap", "tools": ["put"], "cost": "args.value", "limit": 10}])
    assert puts(site) == []


def test_a_write_is_not_stopped_by_its_own_observation(site):
    site.apply(
        tools={"put": {"undo": UNDO}, "draft": {"server": "store", "remote_name": "put", "scopes": ["write:store"]}},
        agents={"writer": {"autonomy": "act"}},
        rules=[{"name": "any", "tools": ["put", "draft"], "then": "allow"}],
        preconditions=[{"name": "drafted", "tools": ["put"], "after": "draft", "match": {"key": "key"}}],
    )
    writer = site.caller("writer")
    assert writer.call("draft", key="a", value=0).verdict == "allow"
    answer = writer.call("put", key="a", value=1)
    assert answer.verdict == "allow", (answer.reason, answer.text)
