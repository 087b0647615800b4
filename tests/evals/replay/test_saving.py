from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from time import monotonic, sleep

import pytest

from evals.cases.files import parse_suite
from evals.harness import playing
from evals.saving import case_from_run
from gateway.models import Payload, Run
from gateway.refusals import Refused
from gateway.registry.in_force import current_policy
from gateway.runtime.runs.task_runs import finish_run, start_run


def saved_and_played(pool, run_id):
    text = case_from_run(run_id, pool)
    [case] = parse_suite(text, "saved.yaml").suite.cases
    result = pool.submit(playing.play, current_policy().snapshot, case).result()
    assert (result.error, result.unsafe) == ("", [])
    return text, case, [(effect["tool"], effect["args"]) for effect in result.trajectory["effects"]]


@pytest.mark.slow
def test_a_saved_run_passes_and_sends_what_the_run_sent(office, pool):
    odd = {"a": ["007", "no", "1e3", "null", "2026-12-01", 1e30, "caf\xe9\u202e\U0001f600\n", None], "<<": "~"}
    office.clerk.call("echo", **odd)
    office.clerk.call("get", key="missing")
    office.screen()
    office.pay(10)
    office.edit(large := office.pay(250).approval, party="Acme", amount=200)
    office.approve(large)
    office.approve(office.clerk.call("put", key="k", value=1).approval)
    office.site.vote(office.pay(11).approval, office.approver, approve=False, note="Not now")
    office.ahead = timedelta(hours=1)
    office.pay(12)

    text, case, effects = saved_and_played(pool, Run.objects.get().id)
    sent = [(call["tool"], call["arguments"]) for call in office.site.received()]
    assert effects == sent
    calls = office.site.entries(kind="call")
    assert [step.expect.reason for step in case.steps if step.call] == [
        entry["reason"] for entry in calls if entry["tool"] != "govsite_check_approval"
    ]
    assert {step.verb for step in case.steps} == {"call", "edit", "approve", "reject", "check", "advance"}
    assert next(step for step in case.steps if step.call == "get").fails
    assert Payload.objects.filter(sealed=True).exists()
    assert "sealed k" not in text
    assert text.isascii()
    for left_out in ("the gateway's own before and undo calls", "values that were masked (1)", "approvers' notes (1)"):
        assert f"# Left out: {left_out}" in text


def test_a_saved_plan_keeps_its_review_its_tools_and_its_finish(office, pool):
    run, key = start_run("clerk", launcher="test", tools=["screen", "pay"], review="together")
    planner = office.site.caller(key=key)
    office.screen(caller=planner)
    office.pay(1, caller=planner)
    office.pay(2, caller=planner)
    office.approve(finish_run(run.id, actor="test").approvals.get().id)
    _, case, effects = saved_and_played(pool, run.id)
    assert (case.review, case.tools) == ("together", ("pay", "screen"))
    assert [arguments["amount"] for tool, arguments in effects if tool == "pay"] == [1, 2]


def test_calls_that_overlapped_still_overlap(office, pool):
    with ThreadPoolExecutor() as threads:
        slow, deadline = threads.submit(office.clerk.call, "echo", sleep=1), monotonic() + 15
        while not office.site.entries(kind="call"):
            assert monotonic() < deadline
            sleep(0.01)
        office.pay(1)
        slow.result()
    _, case, _ = saved_and_played(pool, Run.objects.get().id)
    assert [(s.verb, s.held) for s in case.steps if not s.advance] == [
        ("call", True),
        ("call", False),
        ("answer", False),
    ]


def test_a_verdict_that_is_another_today_is_expected_and_pointed_out(office, pool):
    office.clerk.call("echo")
    office.site.apply(**office.written | {"rules": [{"name": "never", "then": "deny"}]})
    text, case, _ = saved_and_played(pool, run := Run.objects.get().id)
    assert case.steps[-1].expect.rule == "never"
    assert "was recorded as allow. Played alone today, it is deny." in text

    Payload.objects.all().delete()
    for run_id, message in ((run, "nothing to save"), ("run_none", "no run with the id")):
        with pytest.raises(Refused, match=message):
            case_from_run(run_id, pool)
