"""Requests whose approvers a rule names, and those that their own person confirms."""

import pytest

from gateway.audit.log import locked_log
from gateway.deploy_checks import policy_can_work
from gateway.identity.people import switch_person
from gateway.models import Action, Approval, Key, Run
from gateway.notifications.audience import Audience
from gateway.notifications.channels.chat import Chat
from gateway.notifications.matters import Topic, key_of, still_open
from gateway.policy.decisions import Allow
from gateway.refusals import NotPermitted
from gateway.registry.changes import governed_change
from gateway.registry.in_force import current_policy
from gateway.runtime.approvals import edits, interventions, offers, rerouting
from gateway.runtime.approvals.votes import may_decide, waiting_for
from gateway.runtime.runs.task_runs import finish_run, start_run
from gateway.runtime.state.ballots import ballot
from gateway.web.roles import viewer_of
from tests.rig.rows import differences_from_log
from tests.rig.serving import eventually

PEOPLE = {"dev": ["staff", "dba"], "peer": ["staff"], "lead": ["approvers"], "dba": ["dba"], "namesake": ["DBA"]}
TO_DBA = {"name": "to_dba", "tools": ["put"], "when": 'args.key.startsWith("db")', "then": "ask", "approvers": "dba"}
MINE = {"name": "mine", "tools": ["put"], "when": '"dba" in person.groups', "then": "ask", "approvers": "@requester"}


class Team:
    def __init__(self, site, *rules, **tools):
        self.site = site
        self.apply(*rules, **tools)
        self.users = {name: site.user(name, *groups) for name, groups in PEOPLE.items()}
        self.dev, self.peer = (site.caller(key=site.key("writer", person=self.users[n])) for n in ("dev", "peer"))

    def apply(self, *rules, **tools):
        self.site.apply(tools=tools, agents={"writer": {"used_by": ["staff"]}}, rules=list(rules))

    def asked(self, request):
        """Who may decide it. The inbox, the pages and the notifications must all agree."""
        policy, approval = current_policy(), Approval.objects.get(id=request)
        names = [name for name in PEOPLE if may_decide(policy, name, approval)]
        readers = {name for name in PEOPLE if approval in viewer_of(self.users[name]).approvals()}
        assert readers == {*names, approval.run.person} - {""}
        inboxes = {name for name in PEOPLE if approval in waiting_for(policy, name)}
        [matter] = still_open([key_of(Topic.REQUESTED, request)], policy)
        assert {user.username for user in Audience(policy).people(matter)} == inboxes <= set(names)
        return names

    def vote(self, request, name):
        return self.site.vote(request, self.users[name]).state


def test_a_rules_group_decides_in_place_of_the_tools_and_an_edit_hands_the_request_over(site):
    team = Team(site, TO_DBA | {"message": ',"approvers":"staff"'})
    request = team.peer.call("put", key="db1", value="v").approval
    assert (team.asked(request), site.entries(kind="call")[-1]["approvers"]) == (["dev", "dba"], {"dba": 1})
    with pytest.raises(NotPermitted, match="Only a member of the group dba"):
        team.vote(request, "lead")
    shown = ballot(Approval.objects.get())
    edits.edit(request, Action.objects.get().id, team.users["dba"], {"key": "a", "value": "v"}, digest=shown, via="web")
    assert team.asked(request) == ["lead"]
    team.vote(request, "lead")
    assert team.peer.wait(request).verdict == "allow"


def test_confirming_is_not_approving_for_a_group_that_the_requester_is_in(site):
    team = Team(site, TO_DBA, MINE)
    request = team.dev.call("put", key="db1", value="v").approval
    assert team.asked(request) == ["dev", "dba"]
    assert [team.vote(request, name) for name in ("dev", "dba")] == ["waiting", "approved"]
    assert team.dev.wait(request).verdict == "allow"


def test_votes_do_not_carry_once_the_person_has_left_the_group_that_let_them_confirm(site, monkeypatch):
    # The last check alone must see to it.
    monkeypatch.setattr(rerouting, "misrouted", lambda log: iter(()))
    team = Team(site, MINE)
    request = team.dev.call("put", key="a", value="v").approval
    with governed_change("test"):
        team.users["dev"].groups.remove(team.users["dba"].groups.get())
    assert team.vote(request, "dev") == "approved"
    for _ in range(1000):
        if Approval.objects.get().state == "waiting":
            break
        team.dev.wait(request, 0)
    assert (team.asked(request), site.received()) == (["lead"], [])


def test_a_change_of_policy_hands_waiting_requests_over_and_their_votes_lapse(site):
    team = Team(site, put={"quorum": 2, "self_approval": True})
    request, other = (team.peer.call("put", key=key, value="v").approval for key in ("db1", "a"))
    team.vote(request, "lead")
    team.apply(TO_DBA | {"approvers": "approvers"}, put={"quorum": 2})
    with locked_log() as log:
        rerouting.reroute(log)
    assert dict(Approval.objects.values_list("id", "round")) == {request: 2, other: 1}
    assert waiting_for(current_policy(), "lead").count() == 2


def test_only_the_requester_sees_confirms_and_allows_their_calls(site):
    team = Team(site, put={"approvers": "@requester", "allowances": "8h"})
    assert site.caller("writer").call("put", key="a", value="v").reason == "no_approver"
    request, theirs = (caller.call("put", key="a", value="v").approval for caller in (team.peer, team.dev))
    assert (team.asked(request), team.asked(theirs)) == (["peer"], ["dev"])
    policy = current_policy()
    assert Chat("json://localhost").recipients(still_open([key_of(Topic.REQUESTED, request)], policy)[0], None) == []
    pages = {name: site.pages(team.users[name]).get(f"/approvals/{request}/") for name in ("peer", "dev", "lead")}
    assert [page.status_code for page in pages.values()] == [200, 404, 404]
    assert "peer, whose call it is" in pages["peer"].text

    choice, *_ = offers.offers_to(policy, "peer", Approval.objects.get(id=request))
    offers.take(request, team.users["peer"], digest=choice.digest, via="web")
    assert (team.peer.wait(request).verdict, team.asked(theirs)) == ("allow", ["dev"])
    assert [viewer_of(team.users[name]).allowances().count() for name in ("peer", "dev", "lead")] == [1, 0, 0]

    with governed_change("test"):
        team.users["dev"].username = "renamed"
        team.users["dev"].save()
    namesake = site.user("dev", "staff")
    assert not viewer_of(namesake).approvals()
    with pytest.raises(NotPermitted, match="Only the call's own person"):
        site.vote(theirs, namesake)
    callers = [site.caller(key=site.key("writer", person=each)) for each in (namesake, team.users["dev"])]
    assert [each.wait(theirs, 0).reason for each in callers] == ["unknown_approval", "read"]
    assert team.vote(theirs, "dev") == "approved"


def test_a_renamed_person_keeps_their_labels_and_leaves_their_old_name_nothing(site, monkeypatch):
    team, sent_for = Team(site, get={"labels": ["untrusted"]}), []
    permit = Allow.permit
    monkeypatch.setattr(Allow, "permit", lambda *given: sent_for.append(given[-1].person) or permit(*given))
    team.dev.call("get", key="a")
    request = team.dev.call("put", key="a", value="v").approval
    with governed_change("test"):
        team.users["dev"].username = "renamed"
        team.users["dev"].save()
    site.caller(key=site.key("writer", person=team.users["dev"])).call("echo")
    assert [run.labels for run in Run.objects.all()] == [["untrusted"]] * 2

    sent_for.clear()
    team.vote(request, "lead")
    eventually(lambda: Action.objects.get().state == "done")
    assert set(sent_for) == {"renamed"}
    team.dev.call("echo")
    assert site.entries(kind="call")[-1]["person"] == "renamed"
    assert differences_from_log() == []


def test_a_superuser_settles_only_what_a_requester_who_has_left_would_have(site):
    team, root = Team(site, TO_DBA, MINE), site.user("root", admin=True)
    requests = [team.dev.call("put", key=key, value="v").approval for key in ("a", "db1")]
    own, shared = (Action.objects.get(approval=each) for each in requests)
    Action.objects.update(state="unknown")
    Approval.objects.update(state="approved")
    with pytest.raises(NotPermitted):
        interventions.resolve(own.id, root, ran=False, via="host")

    switch_person("dev", on=False, actor="test")
    for action, user in ((shared, root), (own, team.users["lead"]), (own, team.users["dev"])):
        with pytest.raises(NotPermitted):
            interventions.resolve(action.id, user, ran=False, via="host")
    pages, path = site.pages(root), f"/runs/{own.run_id}/"
    assert {each["action"]: each["mine"] for each in pages.get(path).context["questions"]} == {own: True, shared: False}
    interventions.resolve(own.id, root, ran=True, via="host")
    interventions.resolve(shared.id, team.users["dba"], ran=False, via="host")
    finish_run(own.run_id, actor="test")
    assert pages.get(path).context["can_roll_back"]
    assert pages.post(f"{path}rollback/").status_code == 302


def test_a_plan_needs_the_approvers_of_each_of_its_steps(site):
    team = Team(site, TO_DBA, remove={"approvers": "@requester"})
    site.key("writer", person=team.users["peer"], launcher=True)
    run, key = start_run("writer", launcher="test", launcher_key=Key.objects.get(launcher=True).id, review="together")
    caller = site.caller(key=key)
    caller.call("put", key="db1", value="v")
    caller.call("remove", key="a")
    finish_run(run.id, actor="test")
    request = run.approvals.get().id
    assert [team.vote(request, name) for name in ("dba", "peer")] == ["waiting", "approved"]


def test_a_trial_and_the_deploy_check_know_whom_a_rule_names(site):
    Team(site, MINE, TO_DBA | {"quorum": 3})
    pages, call = site.pages(site.user("root", admin=True)), {"agent": "writer", "tool": "put"}
    call["arguments"] = '{"key": "a", "value": "v"}'
    trials = [pages.post("/policy/try/", call | {"person": name}).context for name in ("dev", "", "lead")]
    assert [dict(each.get("quorums") or ()) for each in trials] == [{"@requester": 1}, {"approvers": 1}, {}]
    assert "person" in trials[2]["form"].errors
    findings = [each.msg for each in policy_can_work()]
    assert findings == ["Group 'dba' has 2 of the 3 approvers that its tools need."]
