"""A read that the gateway makes for a write's approvers."""

import json

import pytest

from gateway.models import Action, Approval, AuditEntry, Payload, Run
from gateway.policy.controls.allowances import Terms
from gateway.runtime.approvals.allowances import give
from gateway.runtime.approvals.edits import edit
from gateway.runtime.jobs.erasure import erase_run
from gateway.runtime.sending.previews import preview_of
from gateway.runtime.state.ballots import ballot
from tests.rig.serving import eventually
from tests.runtime.plans import Desk, new, reaches

PREVIEW = {"tool": "get", "args": {"key": "args.key"}, "compare": "value"}


@pytest.fixture
def desk(site):
    desk = Desk(site)
    desk.apply(put={"undo": None, "preview": PREVIEW})
    return desk


def shown(approval, round=1):
    """The preview, once the request waits in that round and is ready."""
    ready = {"approval__round": round, "state": "waiting", "preparing": False}
    return preview_of(eventually(Action.objects.filter(approval=approval, **ready).last))


def previews(site):
    return [call["arguments"]["key"] for call in site.received() if call["tool"] == "get"]


def test_a_preview_is_masked_logged_sealed_and_erased_and_leaves_nothing_with_the_agent(site, desk):
    get = {"labels": ["untrusted"], "remember": {"values": "[result.value.note]"}, "mask": {"fields": ["value.pin"]}}
    desk.apply(put={"undo": None, "preview": PREVIEW}, get=get)
    desk.edit("a", {"note": "confidential", "pin": "synthetic-pin"})
    assert site.caller("actor").call("put", key="b", value="unattended").verdict == "allow"
    assert previews(site) == []

    agent = site.caller("writer")
    asked = agent.call("put", key="a", value={"note": "new"})
    seen = shown(asked.approval).value
    assert (seen["note"], "synthetic-pin" in json.dumps(seen)) == ("confidential", False)
    site.vote(asked.approval, desk.approver)
    replies = [asked, agent.wait(asked.approval)]
    assert (desk.values()["a"], "confidential" in json.dumps(replies)) == ({"note": "new"}, False)

    action = Action.objects.get(approval=asked.approval)
    assert (list(action.run.labels), action.run.seen) == ([], Run().seen)
    logged = [entry for entry in site.entries(action=action.id) if entry.get("purpose") == "preview"]
    assert [entry.get("verdict") or entry["status"] for entry in logged] == ["allow", "done"] * 2
    stored = [action.preview, *Payload.objects.filter(seq__gte=action.seq).values_list("body", flat=True)]
    assert "confidential" not in str(stored + site.entries(seq__gte=action.seq))
    erase_run(action.run_id, actor="test")
    assert Action.objects.get(id=action.id).preview == ""


def test_an_edit_is_previewed_afresh_and_a_change_from_outside_asks_again(site, desk):
    agent = site.caller("writer")
    approval = Approval.objects.get(id=agent.call("put", **new("a")).approval)
    desk.edit("b", "first")
    edit(approval.id, approval.actions.get().id, desk.approver, new("b"), digest=ballot(approval), via="web")
    assert shown(approval, 2).value == "first"
    desk.edit("b", "second")
    site.vote(approval.id, desk.approver)
    assert (shown(approval, 3).value, desk.values()["b"]) == ("second", "second")
    site.vote(approval.id, desk.approver)
    agent.wait(approval.id)
    assert desk.values()["b"] == "new"


def test_only_earlier_approved_writes_to_the_same_thing_may_change_it_unasked(site, desk):
    desk.applied(new("a", "one"), new("a", "two"), new("a", "three"))
    assert desk.values()["a"] == "three"

    run, approval = desk.plan(new("a"), new("b"))
    desk.edit("b", "from outside")
    site.vote(approval, desk.approver)
    assert (shown(approval, 2).value, desk.values()["b"]) == ("from outside", "from outside")
    site.vote(approval, desk.approver)
    reaches(run, "completed")

    agent = site.caller("writer")
    first, second, third = (agent.call("put", **new("c", value)).approval for value in ("one", "two", "three"))
    site.vote(second, desk.approver)
    assert shown(third, 2).value == "two"
    site.vote(first, desk.approver)
    assert (shown(first, 2).value, desk.values()["c"]) == ("two", "two")


def test_a_write_that_an_allowance_releases_is_not_asked_again_over_its_preview(site, desk):
    desk.apply(put={"undo": None, "preview": PREVIEW, "allowances": "1h"})
    agent = site.caller("writer")
    approval = Approval.objects.get(id=agent.call("put", **new("a")).approval)
    desk.edit("a", "from outside")
    terms = Terms(agent="writer", tools=("put",), seconds=60)
    give(terms, desk.approver, shown={approval.id: ballot(approval)}, via="web")
    agent.wait(approval.id)
    agent.call("put", **new("b"))
    assert (desk.values(), previews(site)) == ({"a": "new", "b": "new", "c": "old"}, ["a"])


def test_a_preview_that_fails_or_is_refused_says_so_and_blocks_nothing(site, desk):
    calls = {
        "broken": PREVIEW | {"args": {"key": "args.key", "fail": "'Out of order.'"}},
        "writing": {"tool": "edit", "args": {"key": "args.key", "value": "'by the preview'"}},
    }
    tools = {
        name: {"server": "store", "remote_name": "put", "scopes": ["write:store"], "preview": call}
        for name, call in calls.items()
    }
    edit = {"server": "store", "remote_name": "put", "scopes": ["write:direct"], "read_when": "args.key == 'z'"}
    desk.apply(edit=edit, **tools)
    agent = site.caller("writer")
    for name, error in (("broken", "Out of order."), ("writing", "edit is a write tool")):
        approval = agent.call(name, **new("a", name)).approval
        assert error in shown(approval).error
        site.vote(approval, desk.approver)
        agent.wait(approval)
    assert desk.writes() == [("a", "broken"), ("a", "writing")]
    assert AuditEntry.objects.filter(kind="undo", verdict="deny").count() == 1
