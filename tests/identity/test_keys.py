from datetime import timedelta

import pytest
from django.contrib.auth.models import Group, User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from gateway.identity.consents import give_consent, revoke_leaked, withdraw_consent
from gateway.identity.keys import create_key, key_digest, revoke_key, rotate_key
from gateway.identity.principals import principal_of
from gateway.models import Agent, Consent, Key, PolicyPart, PolicyVersion, Server, Tool
from gateway.policy.controls.resources import resources_as_tools
from gateway.refusals import Refused
from gateway.registry import in_force
from gateway.registry.changes import drift, governed_change, key_change
from gateway.registry.in_force import current_policy
from tests.admin.conftest import Admin


@pytest.fixture
def ada(site):
    with governed_change("test"):
        server = Server.objects.create(name="store", url="https://store.example.com/mcp", resources={"tier": 1})
        Tool.objects.create(name="get", server=server, pinned={"name": "get", "inputSchema": {"type": "object"}})
        for name in ("reader", "writer"):
            Agent.objects.create(name=name, used_by=["staff"])
        user = User.objects.create(username="ada", is_staff=True, is_superuser=True)
        user.groups.add(Group.objects.create(name="staff"))
    return user


def consent(user, client="app"):
    return give_consent(user, "reader", client_id=client, client_name="App", destination="https://app.example.com")


def rename(user, name):
    with governed_change("test"):
        User.objects.filter(pk=user.pk).update(username=name)


def about_tools(queries):
    return [query["sql"] for query in queries if "gateway_tool" in query["sql"] or "policypart" in query["sql"]]


def test_a_change_of_keys_is_one_small_version_that_reads_and_compiles_no_tool(site, ada):
    first, parts = current_policy(), PolicyPart.objects.count()
    admin = Admin(site, ada)
    steps = [
        lambda: create_key("reader", actor="test"),
        lambda: rotate_key(Key.objects.get().id, actor="test", overlap=timedelta(hours=1)),
        lambda: revoke_key(Key.objects.first().id, actor="test"),
        lambda: consent(ada),
        lambda: consent(ada),
        lambda: withdraw_consent(ada, Consent.objects.get().key_id),
        lambda: consent(ada),
        lambda: revoke_leaked(Key.objects.first().id),
        lambda: admin.client.post(admin.url(Key), {"agent": Agent.objects.first().pk, "seen": ""}),
    ]
    for number, step in enumerate(steps, first.version + 1):
        with CaptureQueriesContext(connection) as queries:
            step()
            policy = current_policy()
        assert (policy.version, about_tools(queries), drift()) == (number, [], [])
        assert policy.tools is first.tools and resources_as_tools(policy).guards is resources_as_tools(first).guards
        assert len(PolicyVersion.objects.first().document) < 700
    assert PolicyPart.objects.count() == parts


def test_a_new_process_makes_and_revokes_a_key_without_loading_the_snapshot(site, ada):
    in_force.forget()
    with CaptureQueriesContext(connection) as queries:
        site.command("keys", "revoke", site.command("keys", "create", "reader").strip())
    assert (about_tools(queries), in_force.last_policy()) == ([], None)


def test_a_key_that_was_added_edited_or_unrevoked_from_outside_grants_nothing_and_shows_as_drift(ada):
    (edited, secret), (revoked, old_secret) = (create_key("reader", actor="test") for _ in range(2))
    revoke_key(revoked.id, actor="test")
    held = current_policy().snapshot.keys
    writer = Agent.objects.get(name="writer")
    Key.objects.create(id="key_added", agent=writer, digest=key_digest("added"))
    Key.objects.filter(id=edited.id).update(agent=writer, digest=key_digest("edited"), launcher=True)
    Key.objects.filter(id=revoked.id).update(revoked_at=None)
    revoke_key(create_key("reader", actor="test")[0].id, actor="test")
    rename(ada, "grace")
    in_force.forget()
    policy, now = current_policy(), timezone.now()
    assert policy.snapshot.keys == held and principal_of(policy, key_digest(secret), now).agent == "reader"
    assert not any(principal_of(policy, key_digest(each), now) for each in ("added", "edited", old_secret))
    assert set(drift()) == {("keys", key_id) for key_id in ("key_added", edited.id, revoked.id)}


def test_renaming_a_person_takes_along_their_consents_and_no_edit_from_outside(ada):
    edited, revoked = consent(ada), consent(ada, "other")
    revoke_key(revoked, actor="test")
    held = current_policy().snapshot.keys[edited]
    writer = Agent.objects.get(name="writer")
    Consent.objects.create(key=Key.objects.create(id="key_added", agent=writer, digest="0"), user=ada, client_id="app")
    Key.objects.update(agent=writer, revoked_at=None, expires_at=None)
    rename(ada, "grace")
    assert current_policy().snapshot.keys == {edited: held.model_copy(update={"person": "grace"})}


def test_a_consent_moved_from_outside_does_not_follow_the_other_person(site, ada):
    key_id, eve = consent(ada), User.objects.create(username="eve")
    Consent.objects.update(user=eve)
    rename(eve, "eva")
    assert current_policy().snapshot.keys[key_id].person == "ada"


def test_neither_rotating_nor_renewing_adopts_an_edit_from_outside(ada):
    key_id, given = create_key("reader", actor="test")[0].id, consent(ada)
    held = current_policy().snapshot.keys
    Consent.objects.create(key_id=key_id, user=ada, client_id="app")
    Key.objects.filter(id=given).update(replaces="key_other")
    with pytest.raises(Refused, match="edited from outside"):
        rotate_key(key_id, actor="test", overlap=timedelta(0))
    assert consent(ada) != given
    assert held.items() <= current_policy().snapshot.keys.items()


def test_a_governed_change_inside_a_change_of_keys_makes_one_version_of_both(site, ada):
    with key_change("test") as change:
        key, _ = create_key("reader", actor="test")
        with governed_change("test"):
            Agent.objects.filter(name="writer").update(active=False)
    entry = site.entries(kind="policy")[-1]
    assert (change.version, entry["changed"], drift()) == (2, ["agents.writer", f"keys.{key.id}"], [])
