from datetime import timedelta

from django.contrib.auth.models import Permission
from django.db.models import F

from gateway.models import Charge
from gateway.runtime.state import usage
from tests.runtime.sending.test_contact import with_contact
from tests.web.registry.test_registry import words

ECHO = {"name": "echo", "inputSchema": {"type": "object", "properties": {"amount": {}, "party": {}}}}


def test_use_is_summed_exactly_within_the_window_for_each_subject(site, auditor, monkeypatch):
    spend = {"name": "spend", "tools": ["echo"], "cost": "args.amount", "limit": "0.3", "window": "1h"}
    parties = {"name": "parties", "tools": ["echo"], "per": "args.party", "limit": 9}
    site.apply(servers={"store": site.recorder(tools=[ECHO])}, budgets=[spend, parties])
    reader, pages = site.caller("reader"), site.pages(auditor)
    reader.call("echo", amount=0.25, party="acme")
    Charge.objects.update(at=F("at") - timedelta(hours=2))
    reader.call("echo", amount=0.1, party="acme")
    reader.call("echo", amount=0.2, party="<i>")
    site.caller("writer").call("echo", amount=0.1, party="acme")
    text = words(pages.get("/budgets/"))
    assert "reader used up 0.3 of 0.3 writer 0.1 of 0.3" in text
    assert "acme 3 of 9 &lt;i&gt; 1 of 9" in text

    monkeypatch.setattr(usage, "MOST_CHARGES", 1)
    text = words(pages.get("/budgets/"))
    assert "acme 3 of 9 There may be more" in text
    assert "reader used up 0.3 of 0.3" in text


def test_a_waiting_bundle_counts_against_its_person_whom_only_auditors_see(site, auditor):
    with_contact(site)
    caller = site.caller("first")
    for text in ("One.", "Two."):
        caller.call("post", to="lead@example.com", gives=text)
    text = words(site.pages(auditor).get("/budgets/"))
    assert "lead@example.com with 1 bundle waiting 1 of 2" in text
    assert "2 messages to lead@example.com by post Due in 59" in text

    clerk = site.user("clerk")
    clerk.is_staff = True
    clerk.save()
    clerk.user_permissions.add(Permission.objects.get(codename="view_budget"))
    text = words(site.pages(clerk).get("/budgets/"))
    assert "1 of 2" in text
    assert "lead@" not in text


def test_a_budget_that_is_switched_off_is_not_shown_as_in_force(site, auditor):
    budget = {"name": "few", "tools": ["get"], "limit": 1}
    site.apply(budgets=[budget])
    site.caller("reader").call("get", key="a")
    site.apply(budgets=[budget | {"active": False}], tools={"put": {"active": False}})
    pages = site.pages(auditor)
    text = words(pages.get("/budgets/"))
    assert "few switched off 1 calls per agent for good It limits and counts nothing" in text
    assert "then deny" not in text and "used up" not in text
    assert "put switched off On store" in words(pages.get("/tools/put/"))
