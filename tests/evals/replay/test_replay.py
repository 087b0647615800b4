import time
from datetime import timedelta

import pytest
from django.core.management.base import CommandError
from django.db import connection
from django.test.utils import CaptureQueriesContext

from evals.replay import records
from evals.replay.masked import masked_trails, needs_masked
from evals.replay.report import Doubt
from gateway.models import Payload
from gateway.runtime.runs.task_runs import finish_run, start_run


def changes(report):
    return {
        (each["tool"], each["was"]["verdict"], each["now"]["verdict"], each["now"]["rule"]): each["count"]
        for each in report["differences"]
    }


def erase(site, **columns):
    Payload.objects.filter(seq=site.entries(**columns)[0]["seq"]).delete()


def until_delivered(office):
    # A vote wakes the worker, which then finds the bundle due.
    office.approve(office.clerk.call("remove", key="any").approval)
    deadline = time.monotonic() + 15
    while not office.site.entries(kind="outcome", tool="post"):
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.slow
def test_the_policy_in_force_shows_no_difference_over_a_history_of_every_kind(office, monkeypatch):
    site, clerk = office.site, office.clerk
    office.pay(5)
    office.screen("Shady", "hit")
    office.pay(5, "Shady")
    office.screen()
    office.pay(100)
    office.pay("many")
    large = office.pay(250).approval
    office.pay(250)
    office.edit(large, party="Acme", amount=200)
    office.approve(large)
    office.pay(201)
    # Asked while there is room and nothing untrusted. By their release, that has changed.
    late, surprised = office.pay(190).approval, office.pay(101).approval
    office.pay(20)
    office.approve(late)
    clerk.call("browse")
    site.vote(surprised, office.approver)
    clerk.call("post", to="lead", gives="One")
    clerk.call("post", to="lead", gives="Two")
    clerk.call("post", to="lead", asks="Well?")
    site.vote(office.pay(1).approval, office.approver, approve=False)
    office.pay(1)

    # A run takes the labels of a result that it collects from another.
    other = site.caller("clerk")
    office.screen(caller=other)
    office.approve(clerk.call("put", key="k", value=1).approval, other)
    assert office.pay(2, caller=other).decision["rule"] == "wary"

    run, key = start_run("clerk", launcher="test", tools=["screen", "pay", "browse"], review="together")
    planner = site.caller(key=key)
    planner.call("echo")
    office.screen(caller=planner)
    office.pay(3, caller=planner)
    office.pay(3, caller=planner)
    planner.call("browse")
    assert office.approve(finish_run(run.id, actor="test").approvals.get().id).decision["state"] == "done"

    office.ahead = timedelta(hours=2)
    until_delivered(office)
    clerk.call("post", to="lead", gives="Three")
    office.pay(4)
    office.ahead = timedelta(hours=27)
    office.screen()
    assert office.pay(450).verdict == "ask"
    assert clerk.call("post", to="lead", gives="Four").reason == "queued"

    decided = [entry for entry in site.entries() if entry["kind"] in ("call", "edit", "release")]
    assert {(entry["kind"], entry["verdict"], entry["reason"]) for entry in decided} >= {
        *(("call", "deny", r) for r in ("precondition_missing", "precondition_stale", "clear", "over_budget")),
        *(("call", "deny", r) for r in ("bare_ask", "interruption_ceiling", "outside_run", "rejected")),
        *(("call", "ask", r) for r in ("rule", "joined", "staged", "write_needs_approval")),
        *(("release", "allow", "approved"), ("release", "allow", "contact")),
        *(("release", "deny", "over_budget"), ("release", "ask", "rule")),
    }
    monkeypatch.setattr(records, "_PAGE", 7)
    report = office.replay()
    assert (report["differences"], report["unjudged"]) == ([], {})
    assert set(report["not_compared"]) == {"repeat of an earlier request", "check on a request", "delivery of a bundle"}
    assert report["judged"] == len(decided) - sum(report["not_compared"].values()) > 35


def test_a_draft_is_judged_on_the_past_that_it_would_have_made(office):
    office.screen()
    for amount in (100, 90, 10):
        office.pay(amount)
    office.approve(office.pay(120).approval)

    # The second payment is denied and costs nothing, so the third still fits.
    lower = office.replay(lambda policy: policy["budgets"][0].update(limit=110))
    assert changes(lower) == {("pay", "allow", "deny", "spend"): 1, ("pay", "ask", "deny", "spend"): 1}
    assert [each["examples"][0]["args"]["amount"] for each in lower["differences"]] == [90, 120]
    assert lower["not_compared"]["approval that the draft would not have asked for"] == 1
    labelled = office.replay(lambda policy: policy["tools"]["screen"].update(labels=["untrusted"]))
    assert changes(labelled) == {("pay", "allow", "ask", "wary"): 3, ("pay", "ask", "ask", "wary"): 1}
    assert labelled["changed"] == 3
    forgetful = office.replay(lambda policy: policy["tools"]["screen"].update(remember={"parties": "result.status"}))
    assert changes(forgetful) == {("pay", "allow", "ask", ""): 3}


def test_a_shorter_bundle_goes_out_at_the_drafts_time(office):
    office.clerk.call("post", to="lead", gives="One")
    office.ahead = timedelta(minutes=30)
    office.clerk.call("post", to="lead", gives="Two")
    report = office.replay(lambda policy: policy["tools"]["post"]["contact"].update(bundle="10m"))
    assert [each["now"]["reason"] for each in report["differences"]] == ["interruption_ceiling"]


def test_since_and_agent_narrow_the_report_and_not_the_past(office):
    office.screen()
    office.pay(100)
    office.ahead = timedelta(minutes=10)
    office.pay(99)
    office.site.caller("reader").call("echo")
    report = office.replay(lambda policy: policy["budgets"][0].update(limit=150), "--since=5m", "--agent=clerk")
    assert (report["judged"], changes(report)) == (1, {("pay", "allow", "deny", "spend"): 1})
    for option, message in (("--agent=clerks", "Did you mean clerk"), ("--since=soon", "such as 7d")):
        with pytest.raises(CommandError, match=message):
            office.replay(lambda policy: None, option)


def test_what_the_log_no_longer_tells_is_counted_and_not_guessed(office):
    office.screen()
    office.pay(10)
    office.pay(20)
    hidden = {"known": 'earlier.result.tax_id.startsWith("0")'}
    report = office.replay(lambda policy: policy["preconditions"][0].update(require=hidden))
    assert (report["differences"], report["unjudged"]) == ([], {Doubt.RESULT_MASKED: 2})
    report = office.replay(lambda policy: policy["tools"]["screen"].update(remember={"parties": "result.tax_id"}))
    assert (report["differences"], report["unjudged"]) == ([], {Doubt.RESULT_MASKED: 2})

    erase(office.site, kind="call", tool="pay")
    assert office.replay()["unjudged"] == {"its arguments were erased": 1, Doubt.EARLIER_ARGUMENTS: 1}
    assert changes(office.replay(lambda policy: policy["tools"].pop("pay") and policy.update(NO_GUARDS))) == {
        ("pay", "allow", "deny", ""): 2
    }
    erase(office.site, kind="outcome", tool="screen")
    assert office.replay()["unjudged"] == {"its arguments were erased": 1, Doubt.RESULT_ERASED: 1}
    erase(office.site, kind="call", tool="screen")
    report = office.replay()
    assert report["unjudged"] == {"its arguments were erased": 2, Doubt.EARLIER_ARGUMENTS: 1}
    assert report["differences"] == []


NO_GUARDS = {"rules": [], "preconditions": [], "budgets": []}


def test_a_result_that_was_never_fetched_and_a_tool_without_a_pin_are_not_judged(office):
    tools = office.written["tools"]
    office.site.apply(**office.written | {"tools": tools | {"screen": tools["screen"] | {"scopes": ["read:other"]}}})
    office.screen()
    office.pay(10)
    office.clerk.call("novel")
    report = office.replay(lambda policy: policy["tools"].update(novel=tools["echo"]))
    assert changes(report) == {("screen", "deny", "allow", ""): 1}
    assert report["unjudged"] == {Doubt.NEVER_RAN: 1, Doubt.NO_PIN: 1}


def test_a_replay_only_reads_and_shows_an_agents_text_as_text(office, settings):
    assert "no calls to replay" in office.site.command("policy", "replay", office.draft())
    office.screen("\x1b[2J\u202e")
    settings.GOVSITE_CALLS_PER_MINUTE = 1
    office.screen()
    sent = office.site.received()
    draft = office.draft(lambda policy: policy["rules"].append({"name": "never", "then": "deny"}))
    with CaptureQueriesContext(connection) as queries:
        shown = office.site.command("policy", "replay", draft)
    assert all(query["sql"].startswith(("SELECT", "DECLARE")) and "FOR UPDATE" not in query["sql"] for query in queries)
    assert office.site.received() == sent
    assert "screen: allow (read) -> deny (never): 1\n" in shown
    assert "Not compared: 1\n  1  rate limit\n" in shown
    assert "\x1b" not in shown
    assert "\u202e" not in shown


@pytest.mark.parametrize(
    ("source", "needs"),
    [
        ("result.payees.map(p, p.name)", False),
        ('earlier.result.status == "clear" && now > timestamp("2020-01-01T00:00:00Z")', False),
        ("result.payees.map(p, p.tax_id)", True),
        ("result.payees.map(p, p)", True),
        ("result.payees", True),
        ("links(earlier.result)", True),
        ('result["pay" + "ees"]', True),
        ("result.owner.name", True),
    ],
)
def test_an_expression_needs_a_masked_value_only_if_it_can_reach_it(source, needs):
    result = {"status": "clear", "owner": "[masked]", "payees": [{"name": "Acme", "tax_id": "[masked]"}]}
    assert needs_masked(source, set(masked_trails(result))) == needs


def test_a_draft_rule_selects_by_glob_and_by_server(office):
    office.screen()
    office.clerk.call("get", key="a")
    for selector, tools in (({"tools": ["scr*"]}, ["screen"]), ({"servers": ["store"]}, ["get", "screen"])):
        rule = {"name": "wide", "then": "deny"} | selector
        report = office.replay(lambda policy, rule=rule: policy["rules"].append(rule))
        assert changes(report) == {(tool, "allow", "deny", "wide"): 1 for tool in tools}
