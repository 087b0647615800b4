"""A budget counts afresh when its cost or per changes, and at no other time."""

import io
import json

import pytest
from django.core.management import call_command

from gateway.models import Budget, Charge
from gateway.policy.recounts import recounted, with_recounts
from gateway.policy.values import digest
from gateway.policy.written.specs import Snapshot
from tests.admin.conftest import Admin
from tests.runtime.calls.test_budgets import verdicts, with_budget
from tests.web.registry.test_registry import words

FRESH = "starts a fresh count"


def having(**budget):
    return Snapshot(budgets={"cap": {"limit": 5, "cost": "args.amount + 1", "per": "args.party + 'x'"} | budget})


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"cost": "args.amount + 2"}, "cost"),
        ({"per": "agent"}, "per"),
        ({"cost": " (args.amount+1) // with the fee\n", "per": 'args.party + "x"'}, None),
        ({"limit": 9, "window": "1h", "over": "ask", "enforce_when": "false", "tools": ["a"], "active": False}, None),
    ],
)
def test_only_another_cost_or_per_starts_a_fresh_count(changed, cause):
    assert recounted(having(), having(**changed)).get("cap") == cause


def test_a_snapshot_cannot_ask_for_a_fresh_count_or_give_one_up():
    began = having().model_copy(update={"recounts": {"cap": 3}})
    assert with_recounts(having(), began, 7).recounts == {}
    assert with_recounts(began, having(), 7).recounts == {"cap": 3}


def test_the_gateway_the_page_and_replay_all_follow_a_fresh_count(site):
    reader = with_budget(site, cost="args.amount", limit=1000)
    admin, path = Admin(site, site.user("root", admin=True)), site.folder / "policy.yaml"

    def policy(command, *options, **budget):
        written = json.loads(path.read_text())
        written["budgets"][0] |= budget
        path.write_text(json.dumps(written))
        call_command("policy", command, str(path), *options, stdout=(out := io.StringIO()), stderr=out)
        return out.getvalue()

    assert verdicts(reader, "amount", [1000]) == ["allow"]
    # As every earlier release names it, so that an upgrade keeps the count.
    assert Charge.objects.get().account == digest(["cap", "reader"])
    assert FRESH not in admin.save(Budget.objects.get(), cost="args . amount", window="24h").text
    assert verdicts(reader, "amount", [1]) == ["deny"]

    assert FRESH in policy("diff", cost="1", limit=2)
    assert FRESH in policy("apply")
    assert "recounts.cap" in site.entries(kind="policy")[-1]["changed"]
    assert "Nothing is used. Counted since policy version" in words(admin.client.get("/budgets/"))
    assert verdicts(reader, "amount", [5, 5]) == ["allow", "allow"]
    assert FRESH not in policy("apply", window="1h")
    assert verdicts(reader, "amount", [5]) == ["deny"]
    assert "reader used up 2 of 2" in words(admin.client.get("/budgets/"))
    # Only the call that the earlier cost denied.
    assert "Decisions judged: 5. 1 with another verdict" in policy("replay")

    assert FRESH in admin.save(Budget.objects.get(), per="person").text
    assert FRESH in admin.save(Budget.objects.get(), per="agent").text
    assert verdicts(reader, "amount", [5]) == ["allow"]
