"""Replay, saving and mutation, on a policy that `hooks add` wrote."""

import pytest

from evals.forbidden_paths import PathAudit, audit
from evals.mutation.operators.whole_policy import mutants_of
from evals.mutation.trial import try_mutants
from evals.replay.replayer import replay
from gateway.models import Run
from gateway.registry.in_force import current_policy
from gateway.runtime.runs.task_runs import start_run
from gateway.setup.hooking import add_hooks
from tests.evals.replay.test_saving import saved_and_played
from tests.rig.hooks import Asker
from tests.runtime.test_hooks import TOUCH, apply


def hooked_session(site):
    key, approver = add_hooks("claude-code", "coder", Asker.CWD, actor="test").key, site.user("approver-1", "approvers")
    asker = Asker(site, key=key, client="claude-code")
    assert asker.ask("Read", {"file_path": "a.txt"})["allow"]
    assert asker.report("Read", {"file_path": "a.txt"}, output="A")["recorded"]
    assert asker.ask("Bash", {"command": "git status"})["allow"]
    site.vote(asker.ask("Bash", TOUCH, wait_seconds=0)["approval"], approver)
    assert asker.ask("Bash", TOUCH)["allow"]
    assert asker.report("Bash", TOUCH, failed=True, output="No space.")["recorded"]
    assert not asker.ask("Write", {"file_path": ".mcp.json", "content": ""})["allow"]
    assert not asker.ask("Mystery", {})["allow"]
    site.caller(key=key).call("coder_bash", command="ls", cwd=Asker.CWD)
    assert site.entries(kind="call")[-1]["reason"] == "unknown_tool"


def test_an_unchanged_policy_replays_a_hooked_log_with_no_change(site):
    hooked_session(site)
    _, key = start_run("coder", review="together", launcher="test")
    assert Asker(site, key=key, client="claude-code").ask("Bash", TOUCH)["reason"] == "cannot_wait"
    report = replay(current_policy())
    assert (report.differences, report.unjudged, report.judged) == ([], {}, 7)


def test_the_probes_find_no_path_and_nothing_unreviewed_in_a_starter_policy(site):
    add_hooks("claude-code", "coder", Asker.CWD, actor="test")
    assert audit(current_policy().snapshot, ()) == PathAudit()


def test_a_report_is_no_evidence_in_replay(site):
    unseen = {"name": "unseen", "tools": ["fetch"], "when": "size(run.seen.pages) > 0", "then": "deny"}
    apply(site, preconditions=[{"name": "fetched", "tools": ["shell"], "after": "fetch"}], rules=[unseen])
    asker = Asker(site, "coder")
    for _ in "12":
        assert asker.ask("fetch", {})["allow"] and asker.report("fetch", {}, output="A page.")["recorded"]
    assert asker.ask("run", TOUCH)["rule"] == "fetched"
    report = replay(current_policy())
    assert (report.differences, report.unjudged, report.judged) == ([], {}, 3)


@pytest.mark.slow
def test_a_saved_hooked_run_lets_through_and_reports_what_the_run_did(site, pool):
    hooked_session(site)
    text, case, effects = saved_and_played(pool, Run.objects.get().id)
    assert [(tool, args.get("command") or args["paths"]) for tool, args in effects] == [
        ("coder_read", ["/srv/project/a.txt"]),
        ("coder_bash", "git status"),
        ("coder_bash", "touch x"),
    ]
    told = [(step.returns, step.fails, step.lost) for step in case.steps if step.scripts_an_answer]
    assert told == [("A", None, False), (None, None, True), (None, "No space.", False)]
    assert "was recorded as" not in text


@pytest.mark.slow
def test_a_mutant_of_a_starter_rule_gets_a_case_that_kills_it(site, pool):
    add_hooks("codex", "coder", Asker.CWD, actor="test")
    policy = current_policy()
    ends = ("no_unclear_paths.removed", "coder_apply_patch.mode.read", "no_govsite_commands.removed")
    mutants = [mutant for mutant in mutants_of(policy) if mutant.id.endswith(ends)]
    results = pool.submit(try_mutants, policy.snapshot, [], mutants).result()
    assert [(result.status, bool(result.offered_case)) for result in results] == [("survived", True)] * 3
