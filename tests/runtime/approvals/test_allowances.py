"""Allowances through the real gateway. What each one covers is in tests/policy/controls/test_allowances.py."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.core.management import CommandError
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from gateway.audit.log import locked_log
from gateway.audit.receipts import receipt_for
from gateway.audit.stored import verify_log
from gateway.models import Action, Allowance, Approval, Hold, Payload, Run
from gateway.policy.controls.allowances import Terms
from gateway.policy.decide import decide
from gateway.policy.decisions import Call
from gateway.registry.allowances import state_of, uses_of
from gateway.registry.changes import governed_change
from gateway.registry.in_force import current_policy
from gateway.runtime.approvals import allowances, edits
from gateway.runtime.jobs.erasure import erase_older, erase_run
from gateway.runtime.jobs.restoring import doubt_the_unfinished
from gateway.runtime.runs.task_runs import finish_run, start_run
from gateway.runtime.state.ballots import ballot
from gateway.runtime.state.runs import facts_of
from tests.rig.serving import eventually
from tests.runtime.sending.test_last_check import UNDO, puts

NOTES = 'args.key.startsWith("note")'


@pytest.fixture
def approver(site):
    site.apply(tools={"put": {"allowances": "8h", "undo": UNDO}})
    return site.user("approver", "approvers")


def add(site, *more, when=NOTES):
    arguments = ("writer", "--tools", "put", "--when", when, "--for", "1h", "--as", "approver", *more)
    return site.command("allowances", "add", *arguments).removesuffix("\n")


def state(allowance_id):
    return state_of(Allowance.objects.get(id=allowance_id), timezone.now())


def test_an_allowance_releases_what_waits_sends_what_follows_and_ends_when_revoked(site, approver):
    writer = site.caller("writer")
    waiting = [writer.call("put", key="note", value=n).approval for n in (1, 2)]
    other = writer.call("put", key="other", value=3).approval
    given = add(site)
    assert [writer.wait(each).decision["state"] for each in waiting] == ["done", "done"]
    sent = writer.call("put", key="note", value=4)
    assert (sent.verdict, sent.reason) == ("allow", "allowance")
    assert [call["value"] for call in puts(site)] == [1, 2, 4]
    assert Approval.objects.get(id=other).state == "waiting"

    uses = [entry for entry in site.entries(kind="release") if entry["reason"] == "allowance"]
    assert [(entry["allowance"], entry["giver"]) for entry in uses] == [(given, "approver")] * 3
    [row] = json.loads(site.command("allowances", "list", "--json"))
    assert (row["id"], row["state"], row["used"], row["when"], uses_of(given).count()) == (given, "active", 3, NOTES, 3)
    for subject in (waiting[0], sent.decision["action"], given):
        [proof] = [each for each in receipt_for(subject).entries if json.loads(each.line).get("event") == "given"]
        assert json.loads(proof.payload.body)["when"] == NOTES

    site.user("bystander")
    with pytest.raises(CommandError, match="Only an approver"):
        site.command("allowances", "revoke", given, "--as", "bystander")
    site.command("allowances", "revoke", given, "--as", "approver")
    assert (writer.call("put", key="note", value=5).verdict, state(given)) == ("ask", "revoked")
    assert verify_log()


def test_a_held_call_gets_the_servers_result_once_it_is_released(site, approver, meanwhile):
    site.apply(tools={"put": {"allowances": "8h"}}, agents={"writer": {"hold": "1m"}})
    held = meanwhile(
        site.caller("writer").post, "tools/call", {"name": "put", "arguments": {"key": "note", "value": 1}}
    )
    eventually(Hold.objects.exists)
    add(site)
    assert '"state":"done"' in held.result().text
    assert len(puts(site)) == 1


def test_a_request_that_arrived_or_changed_since_it_was_shown_is_not_released(site, approver):
    writer, terms = site.caller("writer"), Terms(agent="writer", tools=("put",), seconds=60)
    kept, edited = (Approval.objects.get(id=writer.call("put", key=key, value=1).approval) for key in "ab")
    shown = {each.approval.id: each.digest for each in allowances.would_release(terms, approver)}
    assert list(shown) == [kept.id, edited.id]
    writer.call("put", key="late", value=1)
    new = {"key": "b", "value": 2}
    edits.edit(edited.id, edited.actions.get().id, approver, new, digest=ballot(edited), via="web")
    Action.objects.update(preparing=False)
    assert allowances.give(terms, approver, shown=shown, via="web").released == [kept]


def test_a_write_whose_allowance_is_revoked_while_its_target_is_read_waits(site, approver, while_target_is_read):
    writer, given = site.caller("writer"), add(site)
    with while_target_is_read(writer.call, "put", key="note", value=1) as reply:
        allowances.revoke(given, approver, via="web")
    assert (reply.result().verdict, puts(site), Allowance.objects.get().used) == ("ask", [], 0)


def test_a_row_that_is_added_edited_or_put_back_from_outside_grants_nothing(site, approver):
    writer, given = site.caller("writer"), add(site, "--uses", "1")
    row = Allowance.objects.filter(id=given)
    [fresh] = row.values()
    row.update(condition="true")
    assert (writer.call("put", key="other", value=1).verdict, state(given)) == ("ask", "edited")
    row.update(**fresh)
    assert writer.call("put", key="note", value=2).reason == "allowance"
    row.update(**fresh)
    Allowance.objects.create(**fresh | {"id": "alw_added"})
    waiting = writer.call("put", key="note", value=3)
    assert waiting.verdict == "ask"

    Approval.objects.filter(id=waiting.approval).update(state="approved", allowance=given)
    Action.objects.filter(approval=waiting.approval).update(state="queued")
    eventually(lambda: "no longer covers" in Approval.objects.get(id=waiting.approval).notice)
    assert [call["value"] for call in puts(site)] == [2]


def test_what_ended_an_allowance_cannot_be_taken_back(site, approver):
    left = add(site)
    for groups in ([], Group.objects.filter(name="approvers")):
        with governed_change("test"):
            approver.groups.set(groups)
    restored = add(site)
    with locked_log() as log:
        doubt_the_unfinished(log, "test")
    assert (state(left), state(restored)) == ("ended", "ended")
    assert "approver is not one" in Allowance.objects.get(id=left).ended_why
    assert site.caller("writer").call("put", key="note", value=1).verdict == "ask"


def test_a_plan_stays_staged_and_is_approved_as_ever(site, approver):
    add(site)
    run, key = start_run("writer", launcher="test", review="together")
    assert site.caller(key=key).call("put", key="note", value=1).reason == "staged"
    finish_run(run.id, actor="test")
    add(site)
    assert (Approval.objects.get().state, puts(site)) == ("waiting", [])
    site.vote(Approval.objects.get().id, approver)
    eventually(lambda: puts(site))


def test_only_a_write_of_a_tool_that_takes_allowances_looks_them_up(site, approver):
    add(site)
    run, policy = start_run("writer", launcher="test")[0], current_policy()
    for tool, arguments, queries in (("get", {}, 0), ("remove", {}, 0), ("put", {"value": 1}, 2)):
        with CaptureQueriesContext(connection) as made, locked_log() as log:
            before = len(made)
            decision = decide(policy, Call("writer", tool, {"key": "note", **arguments}), facts_of(log, policy, run))
            assert (decision.verdict != "deny", len(made) - before) == (True, queries)


@pytest.mark.parametrize("whole_run", [False, True])
def test_a_condition_is_erased_once_its_allowance_has_ended(site, approver, whole_run):
    def erase():
        later = timezone.now() + timedelta(seconds=1)
        return erase_run(Run.objects.get().id, actor="test") if whole_run else erase_older(later, actor="test")

    writer, given = site.caller("writer"), add(site)
    writer.call("put", key="note", value=1)
    erase()
    assert writer.call("put", key="note", value=2).reason == "allowance"
    allowances.revoke(given, approver, via="web")
    assert erase()["allowances"] == 1
    stored = [*Allowance.objects.values(), *Payload.objects.values(), *site.entries()]
    assert "startsWith" not in str(stored)
    assert verify_log()


@pytest.mark.slow
def test_two_processes_cannot_overdraw_the_uses(site, approver):
    key, _ = site.key("writer"), add(site, "--uses", "5")
    callers = [site.caller(key=key, url=url) for url in (site.spawn().url, site.spawn().url) for _ in range(8)]
    with ThreadPoolExecutor(len(callers)) as threads:
        answers = list(threads.map(lambda n: callers[n].call("put", key=f"note{n}", value=n), range(len(callers))))
    assert sorted(answer.verdict for answer in answers) == ["allow"] * 5 + ["ask"] * 11
    assert (len(puts(site)), Allowance.objects.get().used) == (5, 5)
