"""Switching a person off, or deleting them, ends what is in their name for good."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from gateway.identity.consents import revoke_consents
from gateway.identity.keys import create_key
from gateway.models import Action, Allowance, Approval, Hold, Run
from gateway.policy.controls.allowances import Terms
from gateway.registry.allowances import live
from gateway.registry.changes import drift, governed_change
from gateway.registry.in_force import current_policy
from gateway.runtime.approvals.allowances import give
from gateway.runtime.runs.task_runs import start_run
from tests.admin.conftest import Admin
from tests.oauth.apps import App
from tests.rig.hooks import Asker
from tests.rig.serving import eventually
from tests.runtime.sending.test_contact import POST


@pytest.fixture
def user(site):
    post = {"server": "store", "mode": "contact", "scopes": ["contact:all"], "contact": {"to": "to", "text": "text"}}
    site.apply(
        servers={"store": site.recorder(tools=[POST]), "laptop": {"client": "example"}},
        tools={"post": post, "shell": {"server": "laptop", "scopes": ["write:laptop"]}, "remove": {"allowances": "1h"}},
        agents={
            "writer": {
                "used_by": ["staff"],
                "autonomy": "contact",
                "scopes": ["write:store", "write:laptop", "contact:all"],
            }
        },
    )
    return site.user("dev-1", "staff", "approvers")


def by_command(site, user):
    site.command("users", "switch-off", "dev-1")
    site.command("users", "switch-on", "dev-1")


def in_the_admin(site, user):
    admin = Admin(site, site.user("admin-1", admin=True))
    admin.act("switch_off", user), admin.act("activate", user)


def from_outside(site, user):
    User.objects.filter(id=user.id).update(is_active=False)
    site.command("users", "switch-on", "dev-1")


def by_deletion_from_outside(site, user):
    user.delete()
    site.user("dev-1", "staff", "approvers")


def by_sign_on(site, user):
    revoke_consents(user, actor="sign-on")


@pytest.mark.parametrize(
    "leave_and_return",
    [
        by_command,
        *(
            pytest.param(way, marks=pytest.mark.slow)
            for way in (in_the_admin, from_outside, by_deletion_from_outside, by_sign_on)
        ),
    ],
)
def test_nothing_in_their_name_survives_or_comes_back(site, user, leave_and_return):
    approver, colleague = site.user("approver-1", "approvers"), site.user("dev-2", "staff")
    theirs, other = (site.caller(key=site.key("writer", person=each)) for each in (user, colleague))
    app, hook = App(site), Asker(site, key=theirs.key)
    tokens = app.connect(user)
    launcher, _ = create_key("writer", actor="test", person=user, launcher=True)
    plan, run_key = start_run("writer", launcher="test", launcher_key=launcher.id, review="together")
    site.caller(key=run_key).call("put", key="staged", value="1")
    waiting, kept = (each.call("put", key="a", value="1").approval for each in (theirs, other))
    site.vote(hook.ask("shell", {"command": "touch x"})["approval"], approver)
    theirs.call("post", to="someone", gives="News")
    for giver, person in ((approver, "dev-1"), (user, "dev-2"), (approver, "dev-2")):
        give(Terms(agent="writer", tools=("remove",), seconds=600, person=person), giver, shown={}, via="cli")
    actions = Action.objects.filter(run__person="dev-1").values_list("state", flat=True)
    assert list(actions.all()) == ["staged", "waiting", "queued", "bundled"]

    leave_and_return(site, user)
    assert "dev-1" in current_policy().members("staff")
    assert (list(actions.all()), site.received(), drift()) == (["cancelled"] * 4, [], [])
    assert [Approval.objects.get(id=each).state for each in (waiting, kept)] == ["withdrawn", "waiting"]
    assert Run.objects.get(id=plan.id).state == "interrupted"
    callers = (theirs, app.caller(tokens), site.caller(key=run_key), other)
    assert [each.post("tools/list").status_code for each in callers] == [401, 401, 401, 200]
    assert app.refresh(tokens).get("error") == "invalid_grant"
    assert [key.person for key in current_policy().snapshot.keys.values()] == ["dev-2"]
    assert list(live(timezone.now()).values_list("giver", "person")) == [("approver-1", "dev-2")]
    ended = [entry["approval"] for entry in site.entries(kind="allowance") if entry["event"] == "ended"]
    assert sorted(ended) == sorted(Allowance.objects.exclude(ended_at=None).values_list("id", flat=True))
    site.command("audit", "verify")


def test_the_next_holder_of_a_deleted_name_has_none_of_its_groups(site, user):
    user.delete()
    site.user("dev-1", "guests")
    assert (current_policy().snapshot.groups, drift()) == ({"guests": ("dev-1",)}, [])


def test_leaving_a_group_only_suspends(site, user):
    theirs, staff = site.caller(key=site.key("writer", person=user)), user.groups.get(name="staff")
    approval = theirs.call("put", key="a", value="1").approval
    for change, status in ((user.groups.remove, 401), (user.groups.add, 200)):
        with governed_change("test"):
            change(staff)
        assert theirs.post("tools/list").status_code == status
    assert Approval.objects.get(id=approval).state == "waiting"


@pytest.mark.slow
def test_a_call_that_another_process_holds_ends_at_once(site):
    site.apply(agents={"writer": {"used_by": ["staff"], "hold": "4m"}})
    agent = site.caller(key=site.key("writer", person=site.user("dev-1", "staff")), url=site.spawn().url)
    with ThreadPoolExecutor() as pool:
        held = pool.submit(agent.call, "put", key="a", value="1")
        eventually(Hold.objects.exists)
        site.command("users", "switch-off", "dev-1")
        assert "revoked" in held.result()["error"]["message"]
    assert (Action.objects.get().state, site.received()) == ("cancelled", [])
