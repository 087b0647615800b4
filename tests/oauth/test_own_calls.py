import pytest
from django.core.management import CommandError

from gateway.models import Action, Approval, Consent, Run
from gateway.refusals import NotPermitted
from gateway.registry.changes import governed_change
from gateway.registry.in_force import current_policy
from gateway.runtime.approvals import votes
from gateway.runtime.approvals.edits import edit
from gateway.runtime.gateway import Gateway
from gateway.runtime.state import ballots

USED = {"writer": {"used_by": ["staff"]}}


def test_nobody_approves_a_call_made_in_their_name_by_any_way(site, ada, app):
    caller = app.caller(app.connect(ada))
    approval = Approval.objects.get(id=caller.call("put", key="a", value=1).approval)
    pages, path = site.pages(ada), f"/approvals/{approval.id}/"
    assert "someone else must approve" in pages.get(path).text
    assert not votes.waiting_for(current_policy(), "ada").exists()
    assert pages.post(path, {"decision": "approve", "ballot": ballots.ballot(approval)}).status_code == 403
    with pytest.raises(CommandError, match="someone else must approve"):
        site.command("approvals", "approve", approval.id, "--as", "ada")

    edit(
        approval.id,
        approval.actions.get().id,
        ada,
        {"key": "a", "value": 2},
        digest=ballots.ballot(approval),
        via="web",
    )
    with governed_change("test"):
        ada.username = "ada-renamed"
        ada.save()
    with pytest.raises(NotPermitted, match="someone else"):
        site.vote(approval.id, ada)
    site.vote(approval.id, site.user("bob", "approvers"))
    assert caller.wait(approval.id).decision["state"] == "done"
    assert site.vote(caller.call("put", key="b", value=1).approval, ada, approve=False).state == "rejected"


def test_a_tool_can_allow_it_and_a_vote_lapses_when_it_no_longer_does(site, ada, app):
    site.apply(agents=USED, tools={"put": {"self_approval": True}, "remove": {"self_approval": True, "quorum": 2}})
    caller = app.caller(app.connect(ada))
    assert site.vote(caller.call("put", key="a", value=1).approval, ada).state == "approved"
    approval = caller.call("remove", key="a").approval
    site.vote(approval, ada)
    site.apply(agents=USED, tools={"remove": {"quorum": 2}})
    assert site.vote(approval, site.user("bob", "approvers")).state == "waiting"


def test_a_plan_needs_every_one_of_its_tools_to_allow_it(site, ada):
    site.apply(tools={"put": {"self_approval": True}})
    caller = site.caller(key=site.command("runs", "start", "writer", "--review", "together").strip())
    caller.call("put", key="a", value=1), caller.call("remove", key="b")
    # No entrance starts a plan in a person's name. The rule must hold all the same.
    Run.objects.update(person="ada")
    site.command("runs", "finish", Run.objects.get().id)
    with pytest.raises(NotPermitted, match="someone else"):
        site.vote(Approval.objects.get(plan=True).id, ada)


def test_a_request_is_its_persons_alone_and_does_not_outlive_the_consent(site, ada, app):
    bob = site.user("bob", "staff", "approvers")
    approval = app.caller(app.connect(ada)).call("put", key="a", value=1).approval
    for other in (app.caller(app.connect(bob)), site.caller("writer")):
        assert other.call("govsite_check_approval", id=approval, withdraw=True).reason == "unknown_approval"
    site.pages(ada).post("/oauth/consents/", {"key": Consent.objects.get(user=ada).key_id})
    site.vote(approval, bob)
    assert app.caller(app.connect(ada)).wait(approval).decision["state"] == Action.State.REFUSED
    assert site.received() == []


def test_a_token_works_after_a_rename_that_this_process_has_not_seen_yet(site, ada, app, monkeypatch):
    async def stale(gateway):
        return gateway.policy

    caller = app.caller(app.connect(ada))
    assert caller.call("echo").verdict == "allow"
    monkeypatch.setattr(Gateway, "refresh", stale)
    with governed_change("test"):
        ada.username = "ada-renamed"
        ada.save()
    assert caller.call("echo").verdict == "allow"
