"""A finished task run's state follows from how its writes ended."""

import pytest

from gateway.audit.log import locked_log
from gateway.models import Action, Run
from gateway.runtime.approvals.interventions import resolve
from gateway.runtime.jobs import periodic
from gateway.runtime.runs.task_runs import finish_run
from gateway.runtime.state.run_endings import misjudged
from gateway.runtime.state.run_states import reconsider
from tests.runtime.plans import Desk, new, reaches

FAILING = new("b", fail="The disk is full.")


@pytest.fixture
def desk(site):
    return Desk(site)


def finished(desk, *writes, agent="writer", **ending):
    run, caller = desk.start(agent)
    asked = [caller.call("put", **write).decision.get("approval") for write in writes]
    finish_run(run, actor="test", **ending)
    return run, asked


def stored(run):
    return Run.objects.values_list("state", "detail").get(id=run)


def test_a_run_fails_if_an_approved_write_does_and_says_what_ran(site, desk):
    for writes, detail in (
        ([FAILING], "Its writes: 1 did not succeed."),
        ([new("a"), FAILING], "Its writes: 1 ran, 1 did not succeed. Nothing was undone."),
    ):
        run, asked = finished(desk, *writes)
        for approval in asked:
            site.vote(approval, desk.approver)
        reaches(run, "failed", detail)
    assert desk.values()["a"] == "new"

    run, [approval] = finished(desk, new("c"))
    desk.apply(put={"active": False})
    site.vote(approval, desk.approver)
    reaches(run, "failed")
    assert Action.objects.get(run=run).state == "refused"


@pytest.mark.slow
def test_a_run_completes_if_its_agent_got_round_a_failure_or_people_said_no(site, desk):
    assert stored(finished(desk, FAILING, agent="actor")[0])[0] == "failed"
    run, _ = finished(desk, FAILING, new("b"), agent="actor")
    assert stored(run) == ("completed", "Its writes: 1 ran, 1 did not succeed.")

    run, [approval] = finished(desk, new("a"))
    site.vote(approval, desk.approver, approve=False)
    assert stored(run) == ("completed", "Its writes: 1 cancelled.")
    assert 'neutral">completed' in site.pages(desk.approver).get(f"/runs/{run}/").text

    run, agent = desk.start()
    for _ in range(2):
        Action.objects.filter(run=run).update(state="failed")
        site.vote(approval := agent.call("put", **new("a")).approval, desk.approver)
        agent.wait(approval)
    assert finish_run(run, actor="test").state == "completed"

    desk.editor.call("edit", **FAILING)
    assert finish_run(Run.objects.get(agent="editor").id, actor="test").state == "completed"


def test_resolving_a_lost_outcome_ends_a_finished_run_and_no_other(desk):
    def with_a_lost_outcome(**ending):
        run, agent = desk.start("actor")
        agent.call("put", **new("a"))
        Action.objects.filter(run=run).update(state="unknown")
        finish_run(run, actor="test", **ending)
        return run, Action.objects.get(run=run).id

    for ran, state in ((True, "completed"), (False, "failed")):
        run, action = with_a_lost_outcome()
        assert stored(run)[0] == "interrupted"
        resolve(action, desk.approver, ran=ran, via="web")
        assert stored(run)[0] == state
    # The server's answer can come late, and overrule the finding.
    Action.objects.filter(id=action).update(state="done")
    with locked_log() as log:
        reconsider(log, run)
    assert stored(run) == ("completed", "")

    run, action = with_a_lost_outcome(failure="Its agent gave up.")
    resolve(action, desk.approver, ran=True, via="web")
    assert stored(run) == ("failed", "Its agent gave up.")


def test_runs_that_an_earlier_version_misjudged_are_corrected_in_the_log(site, desk):
    failed, resolved, sound = (finished(desk, new("a"), agent="actor")[0] for _ in range(3))
    Action.objects.filter(run=failed).update(state="failed")
    Run.objects.filter(id=resolved).update(state="interrupted", detail="The outcome of one of its actions was lost.")
    periodic.do_what_is_due()
    assert [stored(run)[0] for run in (failed, resolved, sound)] == ["failed", "completed", "completed"]
    assert [entry["state"] for entry in site.entries(kind="run", run=failed)] == ["running", "completed", "failed"]
    assert not misjudged().exists()
