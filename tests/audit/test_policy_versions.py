import json

import pytest
from django.db import transaction
from django.db.models import Value
from django.db.models.functions import Replace
from django.urls import reverse

from gateway.audit import policy_versions
from gateway.audit.log import Kind, locked_log
from gateway.audit.policy_versions import PolicyTampered, document_digest, sections_in
from gateway.audit.stored import verify_log
from gateway.identity.keys import create_key, revoke_key
from gateway.models import Agent, Key, NamedList, PolicyPart, PolicyVersion, Server, Tool
from gateway.registry import in_force
from gateway.registry.changes import drift, governed_change, make_change
from gateway.registry.in_force import current_policy
from gateway.registry.pausing import set_paused
from tests.audit.forgery import drop_triggers

DESCRIPTION = "Reads a synthetic record."


@pytest.fixture(autouse=True)
def registry(site):
    with governed_change("test"):
        Agent.objects.create(name="reader")
        server = Server.objects.create(name="store", url="https://store.example.com/mcp")
        schema = {"type": "object", "properties": {"z": {"const": 1.0}, "a": {"const": 10**30}}}
        definition = {"name": "get", "description": DESCRIPTION, "inputSchema": schema}
        for name in ("get", "twin"):
            Tool.objects.create(name=name, remote_name="get", server=server, pinned=definition)


def new_key():
    return create_key("reader", actor="test")[0].id


def afresh():
    in_force.forget()
    return current_policy()


def store_whole():
    """The policy in force once more, as earlier releases stored it."""
    text = current_policy().snapshot.model_dump_json()
    with locked_log() as log:
        number = log.head.policy_version + 1
        log.set_policy(number, document_digest(text))
        seq = log.append(Kind.POLICY, policy=number, policy_digest=log.head.policy_digest, actor="test")
        return PolicyVersion.objects.create(version=number, document=text, actor="test", at=log.now, seq=seq)


def test_a_definition_a_key_and_a_section_are_each_stored_once_and_come_back_exactly():
    key = Key.objects.get(id=new_key())
    with governed_change("test"):
        Tool.objects.filter(name="get").update(missing=True)
    stored = [*PolicyPart.objects.values_list("text"), *PolicyVersion.objects.values_list("document")]
    assert (str(stored).count(DESCRIPTION), str(stored).count(key.digest)) == (1, 1)
    assert str(stored).count("store.example.com") == 1
    assert json.dumps(afresh().snapshot.pins["twin"].definition) == json.dumps(Tool.objects.get(name="get").pinned)


def test_a_process_that_missed_versions_has_the_same_keys_as_a_new_one():
    first, second = new_key(), new_key()
    current_policy()
    behind = in_force._versions, in_force._compiled
    revoke_key(first, actor="test")
    set_paused(True, actor="test")
    third = new_key()
    in_force._versions, in_force._compiled = behind
    assert set(current_policy().snapshot.keys) == {second, third}
    assert current_policy().snapshot == afresh().snapshot


@pytest.mark.parametrize("first_stored_with", [",\n", ","], ids=["lines", "one line"])
def test_a_process_that_reads_only_changed_items_has_what_a_new_one_reads(monkeypatch, first_stored_with):
    monkeypatch.setattr("gateway.registry.changes.expect", lambda *_: None)
    lists, awkward = NamedList.objects, ['",\n"b":["x"]', "é\u2028"]
    with monkeypatch.context() as earlier:
        earlier.setattr(policy_versions, "_BETWEEN_ITEMS", first_stored_with)
        with governed_change("test"):
            lists.bulk_create(NamedList(name=name, values=awkward) for name in "abc")
    for edit in (
        lambda _: lists.filter(name="b").update(values=[1]),
        lambda _: lists.filter(name="b").update(values=[True]),
        lambda _: lists.filter(name="a").update(name="d"),
        lambda _: Tool.objects.filter(name="twin").update(missing=True),
        lambda _: lists.all().delete(),
        lambda _: lists.create(name="a", values=awkward),
    ):
        make_change("test", "", edit)
        assert current_policy().snapshot.model_dump_json() == afresh().snapshot.model_dump_json()
        assert (drift(), verify_log().fault) == ([], "")


def test_a_key_of_a_version_that_was_rolled_back_is_not_kept():
    with transaction.atomic():
        new_key()
        assert current_policy().keys
        remembered = in_force._versions
        transaction.set_rollback(True)
    kept = {new_key(), new_key()}
    in_force._versions = remembered
    assert set(current_policy().snapshot.keys) == kept


def test_versions_follow_on_from_one_that_was_stored_whole(site):
    kept, revoked = new_key(), new_key()
    whole, parts = store_whole(), PolicyPart.objects.count()
    assert set(afresh().snapshot.keys) == {kept, revoked}
    revoke_key(revoked, actor="test")
    assert PolicyPart.objects.count() == parts
    assert (set(afresh().snapshot.keys), drift()) == ({kept}, [])
    set_paused(True, actor="test")
    assert (set(afresh().snapshot.keys), drift(), verify_log().fault) == ({kept}, [], "")
    assert sections_in(whole) == json.loads(whole.document)
    page = site.pages(site.user("ada", admin=True)).get(reverse("version", args=[whole.version + 1]))
    assert [name for name, _ in page.context["changes"]] == [f"keys.{revoked}"]


def test_tampering_with_anything_that_a_version_rests_on_stops_the_policy_and_fails_verification():
    revoke_key(new_key(), actor="test")
    new_key()
    drop_triggers("gateway_policyversion")
    drop_triggers("gateway_policypart")
    definition = PolicyPart.objects.filter(text__contains=DESCRIPTION)
    snapshot, agents = (PolicyPart.objects.filter(text__contains=text) for text in ('"agents":', '"autonomy":'))
    creation, revocation = (PolicyVersion.objects.filter(version=number) for number in (2, 3))
    for tamper, fault in (
        (definition.delete, "definition of get"),
        (lambda: definition.update(text=Replace("text", Value("Reads"), Value("Sends"))), "definition of get"),
        (snapshot.delete, "whose snapshot"),
        (lambda: snapshot.update(text=Replace("text", Value("pauses"), Value("lists"))), "whose snapshot"),
        (agents.delete, "section agents"),
        (lambda: agents.update(text=Replace("text", Value("read_only"), Value("act"))), "section agents"),
        (revocation.delete, "version 3, which is missing"),
        (lambda: revocation.update(document=creation.get().document), "version 3, which has been changed"),
        (lambda: creation.update(document=Replace("document", Value("reader"), Value("a"))), "version 2, which has"),
    ):
        with transaction.atomic():
            tamper()
            assert fault in verify_log().fault
            with pytest.raises(PolicyTampered):
                afresh()
            transaction.set_rollback(True)


def test_a_changed_section_that_a_save_does_not_touch_gets_into_no_decision_and_no_new_version():
    drop_triggers("gateway_policypart")
    agents = PolicyPart.objects.get(text__contains='"autonomy":')
    stored = PolicyPart.objects.filter(pk=agents.pk)
    stored.update(text=agents.text.replace("read_only", "act"))
    make_change("test", "", lambda _: Tool.objects.update(tier=1))
    assert (current_policy().version, current_policy().agents["reader"].autonomy) == (2, "read_only")
    assert "section agents" in verify_log().fault
    with pytest.raises(PolicyTampered):
        afresh()
    stored.update(text=agents.text)
    assert (afresh().agents["reader"].autonomy, verify_log().fault) == ("read_only", "")


def test_a_changed_version_that_was_stored_whole_stops_those_that_follow_it():
    whole = store_whole()
    new_key()
    drop_triggers("gateway_policyversion")
    PolicyVersion.objects.filter(pk=whole.pk).update(document=whole.document.replace("Reads", "Sends"))
    with pytest.raises(PolicyTampered):
        in_force._compiled.clear()
        current_policy()
    with pytest.raises(PolicyTampered):
        afresh()


def test_a_part_planted_under_the_digest_of_a_coming_definition_refuses_that_change():
    definition = {"name": "get", "inputSchema": {"type": "object"}}
    PolicyPart.objects.create(digest=document_digest(json.dumps(definition, separators=(",", ":"))), text="{}")
    with pytest.raises(PolicyTampered), governed_change("test"):
        Tool.objects.filter(name="get").update(pinned=definition)
    assert afresh().version == 1
