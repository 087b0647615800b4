import json
from datetime import timedelta

import pytest
from django.core.management.base import CommandError
from django.utils import timezone
from ruamel.yaml import YAML

from evals.harness.patches import patched
from evals.web import suggestions as page
from gateway.audit.log import read_head
from gateway.models import Approval, Payload
from gateway.policy.controls.allowances import Terms
from gateway.runtime.approvals import allowances, edits
from gateway.runtime.runs.task_runs import finish_run, start_run
from gateway.runtime.state.ballots import ballot
from tests.evals.suggesting.tools import DEFINITIONS, TOOLS

SCOPES = ["read:store", "write:store"]


class Desk:
    def __init__(self, site, tools=None, **sections):
        self.site = site
        tools = patched(TOOLS, tools or {})
        servers = {"store": site.recorder(tools=DEFINITIONS)}
        site.apply(servers=servers, tools=tools, agents={"writer": {"scopes": SCOPES}}, **sections)
        self.approver, self.writer = site.user("approver-1", "approvers"), site.caller("writer")

    def ask(self, tool, approve=True, **arguments):
        request = self.writer.call(tool, **arguments).approval
        if approve is not None:
            self.site.vote(request, self.approver, approve=approve)
        if approve:
            self.writer.wait(request)
        return request

    def pay(self, *amounts, approve=True):
        return [self.ask("pay", approve, party="Acme", amount=amount) for amount in amounts]

    def suggest(self, *options):
        return json.loads(self.site.command("policy", "suggest", "--json", *options))

    def sentences(self, *options):
        return [each["sentence"].partition(", where ")[2] for each in self.suggest(*options)["suggestions"]]


def test_replay_counts_only_the_questions_that_an_allow_rule_answers_and_nothing_is_changed(site):
    asking = {"name": "thirty", "tools": ["pay"], "when": "args.amount == 30", "then": "ask"}
    desk = Desk(site, {"close_ticket": {"quorum": 2}}, rules=[asking])
    desk.pay(10, 30, 40)
    desk.pay(20, 50, approve=None)
    second = site.user("approver-2", "approvers")
    for _ in range(2):
        site.vote(request := desk.writer.call("close_ticket", ticket_id=1).approval, second)
        site.vote(request, desk.approver)
        desk.writer.wait(request)
    head, found = read_head(), desk.suggest()
    [only] = found["suggestions"]
    assert (found["questions"], only["saved"], only["needs_act"]) == (7, 3, True)
    assert found["left_out"] == {
        "close_ticket needs several approvers": 2,
        "thirty asks, whatever an allow rule says": 1,
    }
    assert "would have saved 3 of 7 questions" in site.command("policy", "suggest")
    assert read_head().policy_version == head.policy_version


def test_what_was_edited_or_rejected_counts_outside_the_window_and_once_erased(site, monkeypatch):
    desk, now = Desk(site), timezone.now
    [edited] = desk.pay(35, approve=None)
    approval, arguments = Approval.objects.get(id=edited), {"party": "Acme", "amount": 5}
    edits.edit(edited, approval.actions.get().id, desk.approver, arguments, digest=ballot(approval), via="web")
    monkeypatch.setattr(timezone, "now", lambda: now() + timedelta(hours=2))
    desk.pay(10, 20, 30, 40)
    assert desk.sentences("--since", "1h") == ['amount is from 10 to 30; party is "Acme".']

    run, key = start_run("writer", launcher="test", review="together")
    site.caller(key=key).call("pay", party="Acme", amount=25)
    finish_run(run.id, actor="test")
    site.vote(Approval.objects.get(run=run).id, desk.approver, approve=False)
    assert desk.sentences("--since", "1h") == ['amount is from 10 to 20; party is "Acme".']

    Payload.objects.filter(seq=site.entries(kind="call")[0]["seq"]).delete()
    found = desk.suggest("--since", "1h")
    assert (found["suggestions"], ["was erased" in why for why in found["left_out"]]) == ([], [True])


@pytest.mark.slow
def test_the_warning_names_all_that_act_would_start_and_act_is_not_suggested_past_a_refusal(site):
    idle = {"name": "tickets", "tools": ["close_ticket"], "when": "args.ticket_id < 10", "then": "allow"}
    desk = Desk(site, {"send_mail": {"mode": "contact", "contact": {"to": "to", "text": "body"}}}, rules=[idle])
    desk.pay(10, 20)
    desk.ask("close_ticket", ticket_id=1)
    [only] = desk.suggest()["suggestions"]
    assert only["saved"] == 2
    assert all(part in only["warnings"][0] for part in ("tickets", "close_ticket", "send_mail", "unasked: 1."))
    desk.ask("close_ticket", False, ticket_id=2)
    assert desk.sentences() == []


@pytest.mark.slow
def test_it_warns_of_denials_that_would_begin_or_end(site):
    frozen = {"name": "frozen", "tools": ["bash"], "then": "deny"}
    frozen["when"] = 'tool.mode == "write" && args.command.size() > 20'
    desk = Desk(site, {"bash": {"read_when": 'args.command == "pwd" // Harmless.'}}, rules=[frozen])
    for name in "ab":
        desk.ask("write_file", path=f"/srv/app/{name}", content="")
        desk.ask("bash", command=f"ls /srv/app/{name}")
    desk.ask("write_file", None, path="/srv/app/a\\b", content="")
    desk.writer.call("bash", command="ls /srv/app/a/longer/path")
    reads, writes = desk.suggest()["suggestions"]
    assert "would no longer be denied: 1." in reads["warnings"][-1]
    assert "would now be denied: 1." in writes["warnings"][-1]
    assert "pwd" in reads["yaml"]


def test_calls_under_an_allowance_are_evidence_and_no_saved_questions(site):
    desk = Desk(site, {"pay": {"allowances": "1h"}})
    desk.pay(10)
    allowances.give(Terms(agent="writer", tools=("pay",), seconds=600), desk.approver, shown={}, via="cli")
    assert [desk.writer.call("pay", party="Acme", amount=amount).verdict for amount in (20, 30)] == ["allow"] * 2
    found = desk.suggest()
    [only] = found["suggestions"]
    assert (found["questions"], only["saved"], only["under_allowances"]) == (1, 1, 2)
    assert "from 10 to 30" in only["sentence"]


def test_act_is_not_suggested_where_an_idle_rule_would_then_pass_over_a_quorum(site):
    desk = Desk(site, {"close_ticket": {"quorum": 2}}, rules=[{"name": "all", "tools": ["close_*"], "then": "allow"}])
    desk.pay(10, 20)
    assert desk.sentences() == []


@pytest.mark.slow
def test_the_printed_yaml_passes_the_written_cases(site):
    undo = {"before": {"tool": "echo", "args": {}}, "tool": "remove", "args": {"key": "args.path"}}
    looked = {"name": "looked", "tools": ["pay"], "after": "echo"}
    desk = Desk(site, {"write_file": {"undo": undo}, "get": {"labels": ["untrusted"]}}, preconditions=[looked])
    desk.writer.call("echo")
    desk.pay(10, 20)
    desk.pay(90, approve=False)
    desk.writer.call("get", key="any")
    for name in ("a", "b\u00e9: #"):
        desk.ask("write_file", path=f"/srv/app/{name}", content=f"<b>\x1b{name}")
        desk.ask("bash", command=f"ls '/srv/app/{name}'")
    cases, policy = site.folder / "cases.yaml", site.folder / "policy.yaml"
    printed = site.command("policy", "suggest", "--cases", cases)
    found = desk.suggest()["suggestions"]
    assert [len(each["cases"]) for each in found] == [3, 6, 4]
    assert ['"untrusted"' in each["when"] for each in found] == [False, False, True]
    with pytest.raises(CommandError, match="File exists"):
        site.command("policy", "suggest", "--cases", cases)

    written = json.loads(policy.read_text())
    for each in found:
        assert each["yaml"] in printed
        part = YAML(typ="safe").load(each["yaml"])
        written = patched(written, part | {"rules": [*written.get("rules", ()), *part.get("rules", ())]})
    policy.write_text(json.dumps(written))
    site.command("policy", "apply", policy, "--gate", cases)
    assert desk.sentences() == []


@pytest.mark.slow
def test_the_page_works_in_a_process_of_its_own_one_at_a_time_and_shows_text_as_text(site, monkeypatch):
    desk = Desk(site)
    for amount in (1, 2):
        desk.ask("pay", party="<script>\u202e", amount=amount)
    for name, value in site.env.items():
        monkeypatch.setenv(name, value)
    assert site.pages(desk.approver).post("/policy/suggestions/").status_code == 403
    browser = site.pages(site.user("admin-1", admin=True))
    shown = browser.post("/policy/suggestions/", {"since": "7d"}).text
    assert ("saved 2 of 2 questions" in shown, "&lt;script&gt;" in shown) == (True, True)
    assert ("<script>" in shown, "\u202e" in shown) == (False, False)
    assert browser.post("/policy/suggestions/", {"since": "--help"}).status_code == 400
    with page._working:
        assert "for someone already" in browser.post("/policy/suggestions/").text
    monkeypatch.setattr(page, "SECONDS", 0)
    assert "too long to replay" in browser.post("/policy/suggestions/").text
