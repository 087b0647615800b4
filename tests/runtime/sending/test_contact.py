"""Interruption budgets and bundles, through the gateway."""

from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from gateway.models import Action, Approval, Charge, Run
from gateway.policy.controls.messages import BareAskError, Message
from tests.rig import serving
from tests.rig.serving import eventually

PROPERTIES = {"to": {}, "text": {"type": "string", "maxLength": 200}, "thread": {"type": "string"}}
POST = {"name": "post", "inputSchema": {"type": "object", "properties": PROPERTIES, "required": ["to", "text"]}}
AGENT = {"autonomy": "contact", "scopes": ["contact:internal"]}


def with_contact(site, rules=(), budgets=(), second=AGENT, labels=(), **contact):
    post = {"server": "store", "remote_name": "post", "mode": "contact", "scopes": ["contact:internal"]}
    post |= {"labels": list(labels), "contact": {"to": "to", "text": "text"} | contact}
    site.apply(
        servers={"store": site.recorder(tools=[POST])},
        tools={"post": post, "page": post},
        agents={"first": AGENT, "second": second},
        rules=list(rules),
        budgets=list(budgets),
    )


def deliver(site):
    Action.objects.update(due_at=timezone.now())
    site.serve()
    eventually(lambda: not Action.objects.filter(state__in=["bundled", "sending"]).exists())
    return [call["arguments"] for call in site.received()]


def test_a_bare_ask_cannot_be_constructed():
    for gives in ("", " \n", "\u200b\u3164"):
        with pytest.raises(BareAskError):
            Message(gives, "Can you look at this?")


def test_an_agent_sees_gives_and_asks_and_cannot_send_a_bare_ask_or_the_text(site):
    with_contact(site, bundle=0)
    agent = site.caller("first")
    assert list(agent.tools()["post"]["inputSchema"]["properties"]) == ["to", "thread", "gives", "asks"]
    for bare in ({"asks": "Status?"}, {"gives": " ", "asks": "Status?"}):
        assert agent.call("post", to="lead-1", **bare).reason == "bare_ask"
    for smuggled in ({"text": "Status?"}, {"Text": "Status?"}, {"TO": "lead-2"}):
        assert agent.call("post", to="lead-1", gives="A draft.", **smuggled).verdict == "deny"
    assert agent.call("post", to="lead-1", gives="A draft.", asks="Is it right?").reason == "contact"
    assert [call["arguments"] for call in site.received()] == [{"to": "lead-1", "text": "A draft.\n\nIs it right?"}]


def test_six_messages_in_one_window_arrive_as_one_and_cost_one_interruption(site):
    with_contact(site)
    agents = [site.caller("first"), site.caller("second")]
    answers = [agents[n % 2].call("post", to="lead-1", gives=f"Finding {n}") for n in range(6)]
    due = f"{Action.objects.first().due_at:%Y-%m-%dT%H:%M:%SZ}"
    assert all(not answer["isError"] and "queued" in answer.text and due in answer.text for answer in answers)
    assert site.received() == []
    [message] = deliver(site)
    assert message["text"].split("\n\n---\n\n") == [f"Finding {n}" for n in range(6)]
    assert Charge.objects.count() == 1
    assert "Finding 1" not in agents[0].wait(answers[0].decision["action"]).text


def test_the_ceiling_holds_across_agents_tools_spellings_and_aliases(site):
    with_contact(site, bundle=0, aliases={"Lead One": ["U01"]})
    first, second = site.caller("first"), site.caller("second")
    assert first.call("post", to="lead one", gives="a").verdict == "allow"
    assert second.call("page", to="u01", gives="b").verdict == "allow"
    for to in ("LEAD  ONE", "@LeadOne", ["Lead\u00a0One"], " U01"):
        refused = first.call("post", to=to, gives="c")
        assert (refused.reason, "room again at" in refused.text) == ("interruption_ceiling", True)
    assert [entry["reason"] for entry in site.entries(verdict="deny")] == ["interruption_ceiling"] * 4
    assert first.call("post", to="lead-2", gives="d").verdict == "allow"
    Charge.objects.update(at=F("at") - timedelta(hours=24))
    assert first.call("post", to="U01", gives="e").verdict == "allow"


@pytest.mark.parametrize("to", ["a, b", ["a", "b"], "a@example.com b@example.com", "A <a@example.com>", "", None])
def test_a_message_names_exactly_one_person(site, to):
    with_contact(site, bundle=0)
    assert site.caller("first").call("post", to=to, gives="a").reason == "recipient"


def test_waiting_bundles_count_towards_the_ceiling_and_still_take_messages(site):
    with_contact(site)
    agent = site.caller("first")
    threads = ["1", "2", "3", "1"]
    reasons = [agent.call("post", to="lead-1", thread=t, gives=str(n)).reason for n, t in enumerate(threads)]
    assert reasons == ["queued", "queued", "interruption_ceiling", "queued"]
    assert sorted(message["thread"] for message in deliver(site)) == ["1", "2"]


def test_a_bundle_never_grows_past_what_the_server_takes(site):
    with_contact(site)
    agent = site.caller("first")
    assert [agent.call("post", to="lead-1", gives=text * 150).reason for text in "ab"] == ["queued", "queued"]
    assert agent.call("post", to="lead-2", gives="c" * 201).reason == "invalid_arguments"
    assert [len(message["text"]) for message in deliver(site)] == [150, 150]


def test_a_waiting_bundle_survives_a_restart_and_drops_an_agent_that_was_switched_off(site):
    with_contact(site)
    with serving.in_thread() as url:
        for agent in ("first", "first", "second"):
            site.caller(agent, url=url).call("post", to="lead-1", gives=f"From {agent}")
    with_contact(site, second=AGENT | {"active": False})
    assert deliver(site) == [{"to": "lead-1", "text": "From first\n\n---\n\nFrom first"}]


def test_a_message_that_a_rule_asks_about_waits_and_then_goes_at_once(site):
    with_contact(
        site, rules=[{"name": "links", "tools": ["post"], "when": "size(links(args.text)) > 0", "then": "ask"}]
    )
    agent = site.caller("first")
    approval = agent.call("post", to="lead-1", gives="A draft.", asks="See https://example.com").approval
    site.vote(approval, site.user("approver-1", "approvers"))
    assert agent.wait(approval).decision["state"] == "done"
    assert Charge.objects.get().subject == "lead-1"


def test_a_rule_that_asks_by_the_time_of_delivery_puts_the_message_to_a_person(site):
    one = [{"name": "one", "tools": ["post"], "limit": 1}]
    with_contact(site, budgets=one)
    agent = site.caller("first")
    agent.call("post", to="lead-1", gives="A draft.")
    with_contact(site, rules=[{"name": "review", "tools": ["post"], "then": "ask"}], budgets=one)
    assert deliver(site) == []
    site.vote(approval := Approval.objects.get(state="waiting").id, site.user("approver-1", "approvers"))
    assert agent.wait(approval).decision["state"] == "done"


def test_a_queued_message_marks_the_run_of_each_sender_at_once(site):
    with_contact(site, labels=["contacted"])
    for agent in ("first", "second"):
        assert site.caller(agent).call("post", to="lead-1", gives="A draft.").reason == "queued"
    assert [run.labels for run in Run.objects.all()] == [["contacted"]] * 2


def test_a_ceiling_that_was_lowered_holds_for_the_bundles_that_wait(site):
    with_contact(site)
    agent = site.caller("first")
    assert [agent.call("post", to="lead-1", thread=thread, gives="a").reason for thread in "12"] == ["queued"] * 2
    with_contact(site, limit=1)
    assert len(deliver(site)) == 1
    assert [entry["reason"] for entry in site.entries(verdict="deny")] == ["interruption_ceiling"]
