from datetime import timedelta

import pytest

from evals.replay.report import Doubt
from gateway.models import Run
from gateway.policy.controls.allowances import Terms
from gateway.registry.changes import governed_change
from gateway.runtime.approvals import allowances
from tests.evals.replay.test_replay import changes, erase
from tests.evals.replay.test_saving import saved_and_played


@pytest.mark.slow
def test_a_history_of_allowances_replays_and_is_saved_as_it_went(office, pool):
    site, clerk = office.site, office.clerk
    office.written["tools"]["remove"]["allowances"] = "8h"
    site.command("policy", "apply", office.draft())

    def give(**more):
        terms = Terms(agent="clerk", tools=("remove",), when='args.key != "kept"', seconds=600, **more)
        shown = {each.approval.id: each.digest for each in allowances.would_release(terms, office.approver)}
        return allowances.give(terms, office.approver, shown=shown, via="web").allowance

    def remove(*keys):
        return [clerk.call("remove", key=key).verdict for key in keys]

    waiting = clerk.call("remove", key="a").approval
    give(uses=2)
    clerk.wait(waiting)
    assert remove("kept", "b", "c") == ["ask", "allow", "ask"]
    site.vote(site.entries(kind="call")[-1]["approval"], office.approver, approve=False)
    revoked = give(run=Run.objects.get().id)
    assert remove("d") == ["allow"]
    allowances.revoke(revoked.id, office.approver, via="web")
    site.vote(clerk.call("remove", key="e").approval, office.approver, approve=False)
    give()
    assert remove("f") == ["allow"]
    office.ahead = timedelta(minutes=11)
    assert remove("g") == ["ask"]

    text, case, effects = saved_and_played(pool, Run.objects.get().id)
    assert [arguments["key"] for _, arguments in effects] == list("abdf")
    assert [step.expect.reason for step in case.steps if step.call].count("allowance") == 3
    assert "was recorded as" not in text

    with governed_change("test"):
        office.approver.groups.clear()
    assert (office.replay()["differences"], office.replay()["judged"]) == ([], 9)
    without = office.replay(lambda policy: policy["tools"]["remove"].pop("allowances"))
    assert changes(without) == {("remove", "allow", "ask", ""): 4}
    erase(site, kind="allowance")
    report = office.replay()
    assert (report["differences"], report["unjudged"]) == ([], {Doubt.CONDITION_ERASED: 2})
