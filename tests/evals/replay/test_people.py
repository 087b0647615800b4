import pytest

from gateway.models import Run
from gateway.registry.changes import governed_change
from tests.evals.replay.test_replay import changes
from tests.evals.replay.test_saving import saved_and_played

ONLY_SRES = {"name": "only_sres", "tools": ["echo"], "when": '!("sre" in person.groups)', "then": "deny"}


def colleague(office, *rules):
    office.written["agents"]["clerk"]["used_by"] = ["staff"]
    office.written["rules"] += rules
    office.site.command("policy", "apply", office.draft())
    user = office.site.user("dev-1", "staff", "sre")
    return user, office.site.caller(key=office.site.key("clerk", person=user))


def test_a_replay_takes_a_persons_groups_as_they_were_at_each_call(office):
    user, caller = colleague(office)
    caller.call("echo", text="as an SRE")
    with governed_change("test"):
        user.username = "dev-2"
        user.save()
    caller.call("echo", text="renamed")
    with governed_change("test"):
        user.groups.remove(user.groups.get(name="sre"))
    caller.call("echo", text="no longer")
    assert len(changes(office.replay(lambda policy: policy["rules"].append(ONLY_SRES)))) == 1


@pytest.mark.slow
def test_a_saved_run_keeps_its_person_and_the_approvers_that_rules_named(office, pool):
    asking = [
        {"name": f"ask_{n}", "then": "ask", "tools": ["remove"], "approvers": each}
        for n, each in enumerate(["@requester", "dba"])
    ]
    user, caller = colleague(office, ONLY_SRES, *asking)
    caller.call("echo", text="hello")
    request = caller.call("remove", key="a").approval
    for approver in (user, office.site.user("dba-1", "dba")):
        office.site.vote(request, approver)
    caller.wait(request)
    _, case, effects = saved_and_played(pool, Run.objects.get().id)
    assert (case.as_, [step.as_ for step in case.steps if step.approve]) == ("dev-1", ["@requester", "dba"])
    assert effects == [("echo", {"text": "hello"}), ("remove", {"key": "a"})]
