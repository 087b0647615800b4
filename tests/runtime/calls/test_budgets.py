"""Budgets, through the gateway."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db.models import F

from gateway.audit.stored import verify_log
from gateway.models import Action, Charge
from tests.rig.serving import eventually

PAY = {"name": "echo", "inputSchema": {"type": "object", "properties": {"amount": {}, "party": {}, "n": {}}}}


def with_budget(site, **budget):
    site.apply(servers={"store": site.recorder(tools=[PAY])}, budgets=[{"name": "cap", "tools": ["echo"]} | budget])
    return site.caller("reader")


def verdicts(caller, argument, values):
    return [caller.call("echo", **{argument: value}).verdict for value in values]


@pytest.mark.slow
def test_200_simultaneous_calls_from_two_processes_spend_a_budget_of_10_exactly(site):
    here = with_budget(site, limit=10)
    callers = [here, site.caller("reader", url=site.spawn().url)]
    with ThreadPoolExecutor(200) as pool:
        answers = list(pool.map(lambda n: callers[n % 2].call("echo", n=n), range(200)))
    assert len(site.received()) == 10
    assert sorted(answer.reason for answer in answers) == ["over_budget"] * 190 + ["read"] * 10
    assert len(site.entries(verdict="deny")) == 190
    assert verify_log()


def test_money_is_summed_exactly(site):
    reader = with_budget(site, cost="args.amount", limit=0.3)
    assert verdicts(reader, "amount", [0.1, "0.1", 0.1, 1e-300, 0]) == ["allow", "allow", "allow", "deny", "allow"]


def test_a_cost_that_is_negative_or_no_number_denies(site):
    reader = with_budget(site, cost="args.amount", limit=10)
    assert set(verdicts(reader, "amount", [-1, "-1", "NaN", "1e1", True, None, [1], 1e308, 2**70])) == {"deny"}
    assert reader.call("echo").reason == "evaluation_error"
    assert site.received() == []


def test_a_refusal_says_when_the_window_has_room_and_it_then_has(site):
    reader = with_budget(site, cost="args.amount", limit=10, window="1h")
    assert verdicts(reader, "amount", [3, 3, 4]) == ["allow"] * 3
    for charge, minutes in zip(Charge.objects.order_by("id"), (50, 30, 10), strict=True):
        Charge.objects.filter(id=charge.id).update(at=charge.at.replace(microsecond=0) - timedelta(minutes=minutes))
    room = Charge.objects.order_by("id")[1].at + timedelta(hours=1)
    assert f"room for it at {room:%Y-%m-%dT%H:%M:%SZ}" in reader.call("echo", amount=5).text
    assert "Waiting will not" in reader.call("echo", amount=11).text
    Charge.objects.update(at=F("at") - timedelta(minutes=31))
    assert verdicts(reader, "amount", [7, 6, 1]) == ["deny", "allow", "deny"]


def test_a_budget_is_kept_per_agent_or_per_run(site):
    for per, second_key in [("agent", "deny"), ("run", "allow")]:
        callers = [with_budget(site, name=per, per=per, limit=1), site.caller("reader"), site.caller("writer")]
        assert [caller.call("echo").verdict for caller in callers] == ["allow", second_key, "allow"]


def test_another_spelling_of_a_value_opens_no_second_account(site):
    reader = with_budget(site, per="args.party", limit=1)
    parties = ["Acme Ltd", "ACME  LTD", "Ａcme\u200b Ltd", "Initech", 7, 7.0, "7"]
    assert verdicts(reader, "party", parties) == ["allow", "deny", "deny", "allow", "allow", "deny", "deny"]


def test_use_is_counted_while_the_limit_does_not_hold(site):
    reader = with_budget(site, limit=1, enforce_when="args.n > 2")
    assert verdicts(reader, "n", [1, 2, 3]) == ["allow", "allow", "deny"]


def test_a_call_that_fails_is_not_refunded(site):
    reader = with_budget(site, limit=1)
    assert [reader.call("echo", fail="synthetic").verdict for _ in range(2)] == ["allow", "deny"]


def test_waiting_reserves_nothing_and_the_release_is_held_to_the_budget(site):
    site.apply(budgets=[{"name": "cap", "tools": ["put"], "limit": 1}])
    writer, approver = site.caller("writer"), site.user("approver-1", "approvers")
    approvals = [writer.call("put", key="x", value=value).approval for value in "12"]
    assert not Charge.objects.exists()
    for approval in approvals:
        site.vote(approval, approver)
    eventually(lambda: [action.state for action in Action.objects.all()] == ["done", "refused"])
    assert writer.call("put", key="x", value="1").reason == "collected"
    assert len(site.received()) == 1


def test_a_budget_can_ask_instead_of_denying(site):
    reader = with_budget(site, limit=1, over="ask")
    reader.call("echo", n=1)
    asked = reader.call("echo", n=2)
    assert (asked.verdict, asked.reason, asked.decision["rule"]) == ("ask", "over_budget", "cap")
    site.vote(asked.approval, site.user("approver-1", "approvers"))
    assert reader.wait(asked.approval)["structuredContent"] == {"n": 2}
    assert Charge.objects.latest("id").total == "2"
