import json
from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission
from django.core.management import CommandError

from gateway.identity import own_keys
from gateway.identity.consents import consents_of, revoke_consents
from gateway.identity.own_keys import keys_of, make_own_key, revoke_own_key
from gateway.models import Key
from gateway.refusals import NotFound, NotPermitted, Refused
from gateway.registry.changes import drift, governed_change
from gateway.registry.in_force import current_policy
from gateway.runtime.runs.task_runs import start_run
from tests.admin.conftest import Admin


@pytest.fixture
def user(site):
    site.apply(agents={"reader": {"used_by": ["staff"]}})
    return site.user("dev-1", "staff")


def listed(site):
    return [(key["person"], key["state"]) for key in json.loads(site.command("keys", "list", "--json"))]


def test_a_key_and_its_successor_and_a_launchers_runs_call_in_the_name_while_it_may_use_the_agent(site, user):
    with pytest.raises(CommandError, match="none of the groups that may use writer"):
        site.command("keys", "create", "writer", "--person", "dev-1")
    first = site.command("keys", "create", "reader", "--person", "dev-1").strip()
    second = site.command("keys", "rotate", first).strip()
    site.key("reader", person=user, launcher=True)
    _, of_a_run = start_run("reader", launcher="test", launcher_key=Key.objects.get(launcher=True).id)
    callers = [site.caller(key=key) for key in (first, second, of_a_run)]
    assert [caller.call("echo", text="hello").verdict for caller in callers] == ["allow"] * 3
    assert [entry["person"] for entry in site.entries(kind="call")] == ["dev-1"] * 3

    with governed_change("test"):
        user.groups.clear()
    assert listed(site) == [("dev-1", "suspended")] * 3
    assert [caller.post("tools/list").status_code for caller in callers] == [401] * 3
    revoke_consents(user, actor="test")
    assert (listed(site), drift()) == ([("dev-1", "revoked")] * 3, [])


def test_a_person_makes_and_revokes_only_their_own_keys(site, user, monkeypatch):
    other = site.user("dev-2", "staff")
    with pytest.raises(NotPermitted):
        make_own_key(user, "writer")
    with pytest.raises(Refused, match="at most"):
        make_own_key(user, "reader", lifetime=timedelta(days=10_000))
    with pytest.raises(Refused, match="cannot be stored"):
        make_own_key(user, "reader", label="\0")
    key, _ = make_own_key(user, "reader", label="laptop")
    policy = current_policy()
    assert (keys_of(policy, user), keys_of(policy, other), consents_of(policy, user)) == ([key], [], {})
    monkeypatch.setattr(own_keys, "MOST_KEYS", 1)
    with pytest.raises(Refused, match="Revoke one first"):
        make_own_key(user, "reader")
    with pytest.raises(NotFound):
        revoke_own_key(other, key.id)
    revoke_own_key(user, key.id)
    assert listed(site) == [("dev-1", "revoked")]


def test_in_the_admin_only_a_superuser_comes_by_a_key_in_anothers_name(site, user):
    clerk = site.user("clerk")
    clerk.is_staff = True
    clerk.save()
    clerk.user_permissions.set(Permission.objects.filter(codename__endswith="_key"))
    form = {"agent": Key.agent.get_queryset().get(name="reader").pk, "user": user.pk}
    for admin in (clerk, site.user("ada", admin=True)):
        site.pages(admin).post("/admin/gateway/key/add/", form)
    assert listed(site) == [("", "active"), ("dev-1", "active")]
    assert "only a superuser" in Admin(site, clerk).act("rotate", Key.objects.first(), overlap="1h").text
