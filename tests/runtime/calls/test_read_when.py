"""A call for which its tool's `read_when` is true takes the path of a read."""

from gateway.models import Action, Approval
from gateway.runtime.approvals.edits import edit
from gateway.runtime.state.ballots import ballot
from tests.runtime.plans import Desk, new


def test_it_makes_no_action_is_never_staged_and_an_edit_can_make_a_write_of_it_or_a_read(site):
    desk = Desk(site)
    desk.apply(put={"read_when": 'args.value == "look"'})
    run, planner = desk.start(review="together")
    assert [planner.call("put", **new("a", "look")).reason for _ in range(2)] == ["read", "read"]
    assert desk.writes() == [("a", "look")] * 2 and not Action.objects.filter(run=run).exists()
    assert planner.call("put", **new("a", "change")).reason == "staged"

    asked = site.caller("writer").call("put", **new("b", "change")).approval
    for value, has_undo in (("look", False), ("other", True)):
        approval = Approval.objects.get(id=asked)
        edit(asked, approval.actions.get().id, desk.approver, new("b", value), digest=ballot(approval), via="web")
        assert bool(approval.actions.get().inverse) is has_undo
