"""What becomes of a client's own action: on pages, and in a rollback, a restore and an erasure."""

import pytest

from gateway.audit.log import locked_log
from gateway.audit.receipts import receipt_for
from gateway.models import Action, Approval, AwaitedReport, Run, Tool
from gateway.policy.controls.tool_list import tool_list
from gateway.registry.in_force import current_policy
from gateway.runtime.approvals.batches import vote_on_each
from gateway.runtime.approvals.interventions import resolve, roll_back, steer_undo
from gateway.runtime.jobs.erasure import erase_run
from gateway.runtime.jobs.gauges import read_gauges
from gateway.runtime.jobs.restoring import doubt_the_unfinished
from gateway.runtime.runs.task_runs import finish_run
from gateway.runtime.state.ballots import ballot
from gateway.setup.hooking import add_hooks
from tests.rig.hooks import Asker
from tests.rig.serving import eventually
from tests.runtime.test_hooks import TOUCH, apply


@pytest.fixture
def approver(site):
    apply(site)
    return site.user("approver-1", "approvers", "auditors", admin=True)


def approved(site, approver, asker, arguments=TOUCH):
    asked = asker.ask("run", arguments)
    site.vote(asked["approval"], approver)
    return Action.objects.get(id=asked["action"])


def test_pages_and_commands_say_whose_word_each_state_is(site, approver):
    pages, asker = site.pages(approver), Asker(site, "coder")
    assert "never heard from" in pages.get("/").text
    action = approved(site, approver, asker)

    def all_say(words):
        shown = [pages.get(path).text for path in (f"/approvals/{action.approval_id}/", f"/runs/{action.run_id}/")]
        return all(words in text for text in [*shown, site.command("runs", "show", action.run_id)])

    assert all_say("runs only if its client makes the call again")
    assert asker.ask("run", TOUCH)["allow"] and all_say("has not reported back")
    assert asker.report("run", TOUCH)["recorded"] and all_say("its client reported success")
    assert "last heard from" in pages.get("/").text and "as its client reported" in pages.get("/audit/").text
    assert '"reported":true' in receipt_for(action.id).entries[-1].line
    assert "laptop" not in str(read_gauges(current_policy()))
    tried = pages.post("/policy/try/", {"agent": "coder", "tool": "shell", "arguments": '{"command": "ls"}'})
    assert tried.context["decision"].reason == "read"
    admin = pages.get(f"/admin/gateway/tool/{Tool.objects.get(name='shell').pk}/change/").text
    assert "example runs it itself" in admin and "Pinned definition" not in admin


@pytest.mark.parametrize("report", [None, {"failed": True}])
def test_a_run_is_not_rolled_back_while_its_client_may_have_changed_something(site, approver, report):
    asker = Asker(site, "coder")
    action = approved(site, approver, asker)
    assert asker.ask("run", TOUCH)["allow"]
    if report:
        assert asker.report("run", TOUCH, **report)["recorded"]
    finish_run(action.run_id, actor="test")
    roll_back(action.run_id, approver, via="web")
    assert Run.objects.values_list("state", "detail").get() == ("completed", "0 of 1 applied actions undone.")
    steer_undo(action.id, approver, "undone", via="web")
    assert Run.objects.get().state == "rolled_back"


def test_once_its_run_ends_nothing_waits_for_a_client(site, approver):
    asker = Asker(site, "coder")
    action, waiting = approved(site, approver, asker), asker.ask("run", {"command": "touch y"})
    finish_run(action.run_id, actor="test")
    assert Approval.objects.get(id=waiting["approval"]).state == "withdrawn"
    assert Run.objects.get().state == "completed" and not asker.ask("run", TOUCH)["allow"]


def test_an_approval_from_before_a_restore_lets_nothing_through(site, approver):
    asker = Asker(site, "coder")
    action = approved(site, approver, asker)
    with locked_log() as log:
        doubt_the_unfinished(log, "test")
    assert not asker.ask("run", TOUCH)["allow"]
    resolve(action.id, approver, ran=True, via="web")
    answers = [asker.ask("run", TOUCH) for _ in "12"]
    assert not any(answer["allow"] for answer in answers) and answers[1]["approval"] != action.approval_id


def test_a_late_report_puts_nothing_back_after_an_erasure(site, approver):
    asker = Asker(site, "coder")
    action = approved(site, approver, asker)
    assert asker.ask("run", TOUCH)["allow"]
    erase_run(action.run_id, actor="test")
    assert not AwaitedReport.objects.exists() and not asker.report("run", TOUCH, output="Private.")["recorded"]


def test_a_write_does_not_wait_behind_a_hooked_call_that_was_approved_with_it(site, approver):
    key = site.key("coder")
    hooked, sent = Asker(site, key=key).ask("run", TOUCH), site.caller(key=key).call("put", key="k", value=1)
    vote_on_each({each.id: ballot(each) for each in Approval.objects.all()}, approver, approve=True, via="web")
    eventually(lambda: Action.objects.get(approval=sent.approval).state == "done")
    assert Action.objects.get(id=hooked["action"]).state == "queued"


def test_an_agent_with_only_a_clients_tools_lists_none_over_mcp_not_even_the_one_for_waiting(site):
    add_hooks("claude-code", "coder", Asker.CWD, actor="test")
    assert tool_list(current_policy(), "coder") == []
