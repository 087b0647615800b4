"""Task runs, their keys, and the review of a whole plan."""

from datetime import timedelta

import pytest
from django.utils import timezone

from gateway.identity.keys import revoke_key
from gateway.models import Action, Approval, Key, Run
from gateway.refusals import NotPermitted, Refused
from gateway.runtime.approvals.interventions import roll_back
from gateway.runtime.runs.task_runs import finish_run, start_run
from tests.runtime.plans import Desk, new, reaches

OLD = dict.fromkeys("abc", "old")


@pytest.fixture
def desk(site):
    return Desk(site)


def test_a_runs_key_reaches_only_the_named_tools_and_ends_with_the_run(desk):
    run, agent = desk.start("actor", tools=["put"])
    assert list(agent.tools()) == ["put", "govsite_check_approval"]
    assert agent.call("remove", key="a")["error"]["message"] == "Unknown tool: remove"
    assert agent.call("put", **new("a")).verdict == "allow"
    assert finish_run(run, actor="test").state == "completed"
    assert agent.post("tools/call", {"name": "put", "arguments": new("b")}).status_code == 401
    with pytest.raises(Refused, match="already ended"):
        finish_run(run, actor="test")
    with pytest.raises(Refused, match="can only narrow"):
        desk.start(tools=["get"])


def test_only_a_launcher_key_of_the_agent_starts_its_runs_and_its_revocation_ends_them(site, desk):
    site.key("writer"), site.key("actor", launcher=True), site.key("writer", launcher=True)
    own, others, ordinary = Key.objects.exclude(agent__name="editor")
    for key in (ordinary, others):
        with pytest.raises(NotPermitted):
            start_run("writer", launcher="test", launcher_key=key.id)
    _, agent = desk.start(launcher_key=own.id)
    assert agent.call("put", **new("a")).verdict == "ask"
    revoke_key(own.id, actor="test")
    assert agent.post("tools/call", {"name": "put", "arguments": new("b")}).status_code == 401


def test_a_run_whose_key_expires_or_whose_launcher_dies_is_interrupted_with_nothing_applied(desk):
    for lost in ({"key_expires_at": timezone.now() - timedelta(seconds=1)}, {"worker": "wrk_dead"}):
        run, agent = desk.start(review="together")
        agent.call("put", **new("a"))
        Run.objects.filter(id=run).update(**lost)
        reaches(run, "interrupted")
        assert agent.post("tools/list").status_code == 401
        assert Action.objects.get(run=run).state == "cancelled"
        assert roll_back(run, desk.approver, via="web").state == "rolled_back"
    assert not Approval.objects.exists()


def test_a_plan_parks_with_nothing_applied_and_then_applies_in_order(site, desk):
    run, approval = desk.plan(new("b", "1", sleep=0.1), new("a", "2"), new("a", "2"), new("b", "3"))
    assert (Run.objects.get(id=run).state, desk.writes()) == ("awaiting_review", [])
    site.vote(approval, desk.approver)
    reaches(run, "completed")
    assert desk.writes() == [("b", "1"), ("a", "2"), ("a", "2"), ("b", "3")]
    states = [entry["state"] for entry in site.entries(kind="run", run=run)]
    assert states == ["running", "awaiting_review", "applying", "completed"]


def test_even_a_write_that_a_rule_allows_is_staged(desk):
    _, agent = desk.start("actor", review="together")
    assert (agent.call("put", **new("a")).reason, desk.writes()) == ("staged", [])


def test_a_rejected_plan_is_rolled_back(site, desk):
    run, approval = desk.plan(new("a"), new("b"))
    site.vote(approval, desk.approver, approve=False)
    assert (Run.objects.get(id=run).state, desk.writes()) == ("rolled_back", [])


def test_each_step_needs_the_quorum_of_its_own_tools_group(site, desk):
    desk.apply(put={"quorum": 2}, remove={"approvers": "owners"})
    run, approval = desk.plan(new("a"), {"key": "b"})
    assert site.vote(approval, desk.approver).state == "waiting"
    with pytest.raises(Refused, match="another person"):
        site.vote(approval, desk.approver)
    assert site.vote(approval, site.user("approver-2", "approvers")).state == "waiting"
    site.vote(approval, site.user("owner-1", "owners"))
    reaches(run, "completed")


def test_a_plan_whose_tool_is_gone_fails_and_applies_nothing(site, desk):
    run, approval = desk.plan(new("a"), {"key": "b"})
    desk.apply(remove={"active": False})
    site.vote(approval, desk.approver)
    reaches(run, "failed")
    assert (desk.writes(), desk.values()) == ([], OLD)


def test_a_plan_that_will_be_denied_never_reaches_an_approver(desk):
    run, agent = desk.start(review="together")
    agent.call("remove", key="a")
    desk.apply(remove={"active": False})
    assert finish_run(run, actor="test").state == "failed"
    assert not Approval.objects.exists()


def test_a_run_whose_agent_failed_asks_for_nothing(desk):
    for review in ("each", "together"):
        run, agent = desk.start(review=review)
        agent.call("put", **new("a"))
        assert finish_run(run, actor="test", failure="synthetic").state == "failed"
        assert Action.objects.get(run=run).state == "cancelled"


def test_a_finished_run_awaits_its_waiting_requests(site, desk):
    run, agent = desk.start()
    approval = agent.call("put", **new("a")).approval
    assert finish_run(run, actor="test").state == "awaiting_review"
    site.vote(approval, desk.approver)
    reaches(run, "completed")
