"""What is said of a request whose story is longer than one vote and one send."""

import json

import pytest

from gateway.audit.log import locked_log
from gateway.models import Action, Approval
from gateway.registry.changes import governed_change
from gateway.runtime.approvals.edits import edit
from gateway.runtime.approvals.interventions import roll_back
from gateway.runtime.jobs.erasure import erase_run
from gateway.runtime.runs.leaving import call_off
from gateway.runtime.state.ballots import ballot
from gateway.runtime.wording.requests import of_steps
from tests.rig.serving import eventually
from tests.runtime.plans import Desk, new, reaches
from tests.web.plans import words


@pytest.fixture
def desk(site):
    return Desk(site)


def page(desk, path):
    return words(desk.site.pages(desk.approver).get(path))


def edit_to(desk, approval, arguments):
    action = Action.objects.get(approval=approval)
    edit(approval, action.id, desk.approver, arguments, digest=ballot(action.approval), via="web")
    eventually(Action.objects.filter(approval=approval, preparing=False).exists)


def test_a_plan_that_is_asked_again_halfway_says_what_is_applied(site, desk):
    run, approval = desk.plan(new("a"), new("b"))
    desk.edit("b", "changed")
    site.vote(approval, desk.approver)
    reaches(run, "awaiting_review", "Step 1")
    shown = [page(desk, f"/approvals/{approval}/"), page(desk, f"/runs/{run}/")]
    for text in (*shown, site.command("approvals", "list"), site.command("runs", "show", run)):
        assert "Step 1 is applied. Step 2 has not run." in text and "othing has run" not in text
    assert shown[0].count("Edit arguments") == 1 and "This step is not sent again" in shown[0]
    told = site.caller("writer").call("govsite_check_approval", id=approval).text
    assert "This step has not run: put is waiting" in told and "Nothing has run" not in told

    site.vote(approval, desk.approver, approve=False)
    reaches(run, "rolled_back")
    assert "rejected by approver-1 · rolled back" in page(desk, f"/approvals/{approval}/")


def test_steps_that_fared_alike_are_named_together():
    steps = [Action(state=state) for state in ("done", "done", "unknown", "queued", "queued", "queued")]
    assert of_steps(steps) == "Steps 1 and 2 are applied. Step 3 may have run. Steps 4 to 6 have not run."


def test_the_history_says_that_a_plan_was_rolled_back(desk):
    run = desk.applied(new("a"), new("b"))
    assert "approved done" in page(desk, "/approvals/?show=history")
    roll_back(run, desk.approver, via="web")
    reaches(run, "rolled_back")
    assert "approved rolled back" in page(desk, "/approvals/?show=history")


@pytest.mark.slow
def test_a_step_behind_an_unknown_one_says_what_it_waits_for(site, desk):
    run, approval = desk.plan(new("a", crash=True), new("b"))
    site.vote(approval, desk.approver)
    reaches(run, "interrupted")
    shown = [page(desk, f"/approvals/{approval}/"), page(desk, f"/runs/{run}/"), site.command("runs", "show", run)]
    for text in (*shown, site.caller("writer").call("govsite_check_approval", id=approval).text):
        assert "It is not sent until a person has found out whether an earlier step ran." in text


def test_just_ran_is_said_of_what_ran_and_not_of_what_was_proposed(site, desk):
    writer, proposed, edited = site.caller("writer"), new("a", "A"), new("a", "B")
    first = writer.call("put", **proposed).approval
    edit_to(desk, first, edited)
    site.vote(first, desk.approver)
    writer.wait(first)
    asked = [writer.call("put", **arguments).approval for arguments in (proposed, edited)]

    def warned():
        listed = [
            bool(row["actions"][0]["repeat_of"]) for row in json.loads(site.command("approvals", "list", "--json"))
        ]
        assert listed == ["just ran" in page(desk, f"/approvals/{each}/") for each in asked]
        return listed

    assert warned() == [False, True]
    edit_to(desk, asked[0], edited)
    edit_to(desk, asked[1], new("a", "C"))
    assert warned() == [True, False]


@pytest.mark.parametrize("ending", ["approved", "withdrawn"])
def test_a_lapsed_vote_stays_lapsed_and_its_note_stays_behind(site, desk, ending):
    desk.apply(put={"quorum": 2})
    writer, second = site.caller("writer"), site.user("approver-2", "approvers")
    approval = writer.call("put", **new("a", "A")).approval
    site.vote(approval, desk.approver, note="A is right")
    assert "A is right" in writer.call("govsite_check_approval", id=approval).text
    edit_to(desk, approval, new("a", "B"))
    assert page(desk, f"/approvals/{approval}/").count("Lapsed") == 1
    if ending == "approved":
        site.vote(approval, second, note="B is right")
        site.vote(approval, desk.approver)
        eventually(Action.objects.filter(approval=approval, state="done", worker="").exists)
    told = writer.call("govsite_check_approval", id=approval, withdraw=True).text
    assert ("A is right" in told, "B is right" in told) == (False, ending == "approved")

    closed = Approval.objects.get(id=approval)
    erase_run(closed.run_id, actor="test")
    text = page(desk, f"/approvals/{approval}/")
    assert (closed.state, text.count("Lapsed"), "approver-1 lapsed" in text) == (ending, 1, True)


def test_a_vote_that_no_longer_counts_says_so_and_a_withdrawal_says_why(site, desk):
    desk.apply(put={"quorum": 2})
    approval, second = site.caller("writer").call("put", **new("a")).approval, site.user("approver-2", "approvers")
    site.vote(approval, second)
    assert "approver-2 approved" in page(desk, f"/approvals/{approval}/")
    with governed_change("test"):
        second.groups.clear()
    assert "approver-2 not counted" in page(desk, f"/approvals/{approval}/")
    with locked_log() as log:
        call_off(log, [Approval.objects.get().run.key])
    assert "withdrawn Nothing has run. The person in whose name" in page(desk, f"/approvals/{approval}/")
