from datetime import UTC, datetime

import pytest
from django.db import transaction

from gateway.models import Action, Allowance, Approval, Payload, Run, Vote
from gateway.policy.controls.allowances import Terms
from gateway.runtime.approvals import allowances, edits, interventions
from gateway.runtime.jobs.erasure import ERASED, erase_run
from gateway.runtime.runs.task_runs import finish_run
from gateway.runtime.state.ballots import ballot
from gateway.web.against_log import notice, runs
from tests.rig.rows import differences_from_log
from tests.rig.serving import eventually
from tests.web.plans import words

WARNING = "differs from the audit log"
LONG_AGO = datetime(2001, 1, 1, tzinfo=UTC)


@pytest.fixture
def history(site, auditor):
    """One ended run: a write that was edited, approved and sent, and one that an allowance, since revoked, let by."""
    site.apply(tools={"put": {"allowances": "8h"}})
    ada, writer = site.user("ada", "approvers"), site.caller("writer")
    request = Approval.objects.get(id=writer.call("put", key="a", value="first").approval)
    edits.edit(request.id, request.actions.get().id, ada, {"key": "a", "value": 0.1}, digest=ballot(request), via="web")
    site.vote(request.id, ada, note="Fine.")
    eventually(lambda: request.actions.get().state == "done")
    terms = Terms(agent="writer", tools=("put",), when='args.key == "b"', seconds=3600)
    allowance = allowances.give(terms, ada, shown={}, via="web").allowance
    assert writer.call("put", key="b", value="2").verdict == "allow"
    allowances.revoke(allowance.id, ada, via="web")
    finish_run(request.run_id, actor="test")
    paths = {
        "request": f"/approvals/{request.id}/",
        "requests": "/approvals/?show=history",
        "run": f"/runs/{request.run_id}/",
        "runs": "/runs/",
        "allowance": f"/allowances/{allowance.id}/",
        "allowances": "/allowances/",
    }
    pages = site.pages(auditor)
    return lambda name: words(pages.get(paths[name]))


FORGERIES = [
    (Vote, {"approve": False}, "vote of ada"),
    (Vote, {"username": "bo"}, "vote of bo"),
    (Vote, {"note": "No!"}, "note of ada"),
    (Vote, {"note": ""}, "note of ada"),
    (Vote, {"at": LONG_AGO}, "time of the vote of ada"),
    (Vote, {"digest": "0"}, "subject of the vote of ada"),
    (Vote, {"seq": 1}, "votes"),
    (Approval, {"state": "rejected"}, "state"),
    (Approval, {"decided_by": "bo"}, "decider"),
    (Approval, {"decided_at": LONG_AGO}, "time of its decision"),
    (Approval, {"allowance": "alw_0"}, "allowance"),
    (Approval, {"agent": "reader"}, "agent or run"),
    (Action, {"approval": None}, "steps"),
    (Action, {"arguments": {"key": "other"}}, "arguments"),
    (Action, {"arguments": {}, "edited_by": "", "detail": ERASED}, "arguments"),
    (Action, {"proposed_arguments": {"key": "other"}}, "first arguments"),
    (Action, {"edited_by": ""}, "editor"),
    (Action, {"tool": "get"}, "tool"),
    (Action, {"created_at": LONG_AGO}, "time"),
    (Action, {"state": "cancelled"}, "state"),
    (Action, {"state": "failed"}, "state"),
    (Action, {"undo_state": "undone"}, "undo"),
    (Action, {"result": {"content": []}}, "result"),
    (Run, {"state": "rolled_back"}, "state"),
    (Run, {"rollback_by": "bo"}, "rollback"),
    (Run, {"person": "bo"}, "person"),
    (Run, {"agent": "reader"}, "agent"),
    (Allowance, {"giver": "bo"}, "giver"),
    (Allowance, {"sentence": "Anything."}, "condition"),
    (Allowance, {"tools": {"get": ""}}, "tools"),
    (Allowance, {"expires_at": LONG_AGO}, "expiry"),
    (Allowance, {"used": 0}, "uses"),
    (Allowance, {"ended_by": "bo"}, "revoker"),
    (Allowance, {"ended_at": None}, "end"),
]
SHOWN_ON = [
    (Vote, {"approve": False}, ["request", "requests"], "has ada approved."),
    (Action, {"arguments": {"key": "other"}}, ["request", "requests", "run", "allowance"], "arguments: entry"),
    (Run, {"state": "failed"}, ["run", "runs"], "has completed."),
    (Allowance, {"giver": "bo"}, ["allowance", "allowances"], "has ada."),
]


def test_rows_that_were_changed_are_told_from_the_log_on_each_page_that_shows_them(history):
    assert differences_from_log() == []
    for model, columns, what in FORGERIES:
        with transaction.atomic():
            model.objects.update(**columns)
            assert what in {each.what for each in differences_from_log()}, columns
            transaction.set_rollback(True)
    for model, columns, names, sign in SHOWN_ON:
        with transaction.atomic():
            model.objects.update(**columns)
            for name in names:
                assert WARNING in (text := history(name)) and sign in text, name
            transaction.set_rollback(True)


def test_erasure_raises_no_alarm_and_a_page_says_what_it_can_no_longer_check(history):
    Payload.objects.all().delete()
    text = history("request")
    assert "cannot be checked against it: note of ada, arguments" in text and WARNING not in text
    erase_run(Run.objects.get().id, actor="test")
    for name in ("request", "requests", "run", "runs", "allowance", "allowances"):
        text = history(name)
        assert WARNING not in text and "cannot be checked" not in text, name


def test_the_inbox_warns_of_a_waiting_request_that_is_not_what_the_agent_sent(site, approver, writer):
    writer.call("put", key="a", value="1")
    pages = site.pages(approver)
    assert WARNING not in pages.get("/approvals/").text
    Action.objects.update(arguments={"key": "a", "value": "2"})
    assert all(WARNING in pages.get(path).text for path in ("/approvals/", "/"))


def test_a_long_rollback_and_a_change_between_two_reads_raise_no_alarm(site, store, monkeypatch):
    monkeypatch.setattr(runs, "LATEST", 2)
    store.put(a="old")
    run, plan = store.plan(a="new")
    compare, votes = notice.requests.Evidence, [lambda: site.vote(plan, store.approver)]

    def after_a_vote(*queries):
        while votes:
            votes.pop()()
        return compare(*queries)

    monkeypatch.setattr(notice.requests, "Evidence", after_a_vote)
    assert (notice.differences({"requests": [plan]}, results=True), votes) == ([], [])
    eventually(lambda: Run.objects.get(id=run.id).state == "completed")
    interventions.roll_back(run.id, store.approver, via="web")
    eventually(lambda: Run.objects.get(id=run.id).state == "rolled_back")
    assert differences_from_log() == []
