"""An approver edits the arguments before approving."""

import pytest

from gateway.models import Action, Approval
from gateway.refusals import NotPermitted, Refused
from gateway.runtime.approvals.edits import edit
from gateway.runtime.sending.undo_plans import stored
from gateway.runtime.state.ballots import ballot
from tests.rig.serving import eventually
from tests.runtime.plans import Desk, new


def edit_as(user, arguments, digest=None):
    approval = Approval.objects.get()
    return edit(approval.id, approval.actions.get().id, user, arguments, digest=digest or ballot(approval), via="web")


def test_an_edit_lapses_earlier_votes_is_no_vote_and_the_agent_is_told_what_ran(site):
    site.apply(tools={"put": {"quorum": 2}})
    writer, first, second = site.caller("writer"), *(site.user(f"approver-{n}", "approvers") for n in (1, 2))
    approval = writer.call("put", **new("a", "proposed")).approval
    site.vote(approval, first)
    edit_as(second, new("a", "edited"))
    assert site.vote(approval, second).state == "waiting"
    site.vote(approval, first)
    eventually(lambda: Action.objects.get().state == "done")
    retry = writer.call("put", **new("a", "proposed"))
    assert 'approver-2 edited the arguments to {"key":"a","value":"edited"}' in retry.text
    assert site.received() == [{"tool": "put", "arguments": new("a", "edited")}]


def test_an_edit_is_held_to_the_policy_the_group_and_the_ballot(site):
    site.apply(
        tools={"put": {"argument_scopes": {"crash": "write:commitment"}}},
        rules=[{"name": "no_b", "tools": ["put"], "when": 'args.key == "b"', "then": "deny"}],
    )
    site.caller("writer").call("put", **new("a"))
    approver = site.user("approver-1", "approvers")
    for arguments in (new("b"), new("a", crash=False), new(5), [], new("a", float("nan")), new("a")):
        with pytest.raises(Refused):
            edit_as(approver, arguments)
    with pytest.raises(Refused, match="has changed"):
        edit_as(approver, new("c"), digest="stale")
    with pytest.raises(NotPermitted):
        edit_as(site.user("root-1", admin=True), new("c"))
    assert (Action.objects.get().arguments, Approval.objects.get().round) == (new("a"), 1)


def test_an_edit_that_changes_the_target_reads_it_again(site):
    desk = Desk(site)
    desk.edit("b", "other")
    approval = site.caller("writer").call("put", **new("a")).approval
    edit_as(desk.approver, new("b"))
    action = eventually(Action.objects.filter(approval=approval, preparing=False).first)
    assert stored(action.before) == {"value": {"value": "other"}}
