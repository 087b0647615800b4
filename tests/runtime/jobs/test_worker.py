"""An action that the worker cannot handle fails alone."""

import pytest

from gateway.models import Action, Approval
from gateway.runtime.approvals.interventions import resolve, roll_back
from tests.rig.serving import eventually
from tests.runtime.plans import Desk, new, reaches

UNREADABLE = "sealed with another key"


@pytest.fixture
def desk(site):
    return Desk(site)


def test_an_approved_action_that_cannot_be_read_is_not_sent_and_holds_up_nobody(site, desk):
    run, approval = desk.plan(new("a"))
    Action.objects.filter(run=run).update(before=UNREADABLE)
    assert "cannot be decrypted" in site.pages(desk.approver).get(f"/approvals/{approval}/").text
    site.vote(approval, desk.approver)
    desk.applied(new("b"))
    reaches(run, "failed", "Nothing was applied.")
    assert desk.writes() == [("b", "new")]


@pytest.mark.parametrize("column", ["before", "after", "undo_call"])
def test_an_undo_that_cannot_be_read_stops_for_a_person_and_is_not_tried_over_and_over(site, desk, column):
    run = desk.applied(new("a"))
    eventually(lambda: not Action.objects.exclude(worker="").exists())
    Action.objects.filter(run=run).update(**{column: UNREADABLE})
    roll_back(run, desk.approver, via="web")
    reaches(run, "completed", "needs a person")
    assert Action.objects.get(run=run).undo_state == "failed"
    assert [entry["purpose"] for entry in site.entries(kind="undo", run=run)].count("compare") <= 1
    desk.applied(new("b"))


def test_a_first_reading_that_cannot_be_made_marks_the_action_irreversible(desk):
    run, _ = desk.plan(new("a"))
    Action.objects.filter(run=run).update(before=UNREADABLE, preparing=True)
    assert eventually(Action.objects.filter(run=run, preparing=False).first).irreversible
    assert Approval.objects.get().state == "waiting"


def test_an_unknown_action_can_be_resolved_when_its_reading_cannot_be_decrypted(site, desk):
    run, approval = desk.plan(new("a", crash=True))
    site.vote(approval, desk.approver)
    reaches(run, "interrupted")
    Action.objects.filter(run=run).update(before=UNREADABLE)
    assert "decrypted" in resolve(Action.objects.get(run=run).id, desk.approver, ran=True, via="web").undo_detail
