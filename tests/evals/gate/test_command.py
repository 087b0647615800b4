"""`govsite evals`, on a user's own policy and cases."""

import re
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import pytest

from evals import gate
from evals.cases.files import parse_suite
from evals.cases.format import Case
from evals.forbidden_paths import Path as OpenPath
from evals.forbidden_paths import PathAudit
from evals.harness import playing
from evals.models import EvalRun
from tests.evals.bank import BANK
from tests.evals.gate.project import PAYROLL, POLICY, case, govsite


@pytest.mark.slow
def test_cases_pass_against_a_locked_file_with_no_server_and_nothing_logged(project):
    status, out, err = project.evals()
    assert status == 0
    assert "1 of 1 cases passed" in out
    assert "CLOSED" in out
    assert err.splitlines()[-1] == "Cases: 1 of 1"
    assert project.site.entries() == []


def test_a_failed_case_blocks_is_located_and_keeps_mutants_from_running(project):
    project.write(case(), case("payroll is open", "payroll"))
    status, out, _ = project.evals("--mutants", "--controls", "--junit", xml := project.site.folder / "out.xml")
    assert status == 1
    assert f"FAILED  {project.cases / 'accounts.yaml'}, line 5: accounts: payroll is open" in out
    assert 'verdict is "deny"' in out
    assert ElementTree.parse(xml).find(".//failure/..").get("line") == "5"
    run = EvalRun.objects.get()
    assert (run.passed, run.mutants_skipped, run.mutants.count()) == (False, True, 0)
    passed, failed = run.suites.get().cases.all()
    assert (passed.trajectory, failed.trajectory["decisions"][0]["rule"]) == ({}, "no_payroll")


@pytest.mark.parametrize(("threshold", "status"), [(0.5, 0), (0.51, 1)])
def test_quality_blocks_only_under_its_threshold(project, threshold, status):
    project.write(case(quality={"calls": "size(effects) == 1", "idle": "size(effects) == 0"}), threshold=threshold)
    outcome = project.evals("--json")
    assert (outcome.status, outcome.json["scores"]["quality"], outcome.json["scores"]["cases_passed"]) == (
        status,
        0.5,
        1,
    )


def test_a_case_that_cannot_be_played_blocks(project):
    project.write(case(agent="nobody"))
    status, out, _ = project.evals()
    assert (status, "no agent named nobody" in out) == (1, True)


@pytest.mark.parametrize("text", ["", "suite: s\ncases: []\n", "suite: [", "suite: s\ncases: [{name: c}]\n"])
def test_an_empty_or_malformed_suite_is_bad_input(project, text):
    (project.cases / "accounts.yaml").write_text(text)
    status, out, err = project.evals()
    assert (status, out, "accounts.yaml" in err, EvalRun.objects.count()) == (2, "", True, 0)


def test_bad_usage_says_what_to_do(project):
    assert "PATH" in govsite("evals", "--policy", project.policy).err
    assert "--policy" in govsite("evals", project.cases).err
    assert "folder that exists" in project.evals("--junit", project.cases / "no/out.xml").err
    project.write(case(), file="twin.yaml")
    assert "Rename one" in project.evals().err
    assert not EvalRun.objects.exists()


def test_a_policy_with_an_error_is_bad_input(project):
    project.policy.write_text(POLICY.replace("tools: [balance]", "tools: [balanse]"))
    status, _, err = project.evals()
    assert (status, "bank.yaml, line 10" in err) == (2, True)


def test_without_a_lock_file_the_stored_pins_serve_and_without_those_the_remedy_is_named(project):
    lock = project.lock.read_text()
    project.lock.unlink()
    status, _, err = project.evals()
    assert (status, "line 5: tools.balance" in err, "govsite policy lock" in err) == (2, True, True)
    project.lock.write_text(lock)
    govsite("policy", "apply", project.policy)
    project.lock.unlink()
    assert project.evals().status == 0


def test_the_policy_in_force_is_judged_without_a_word_in_its_log(project):
    project.write(case(), PAYROLL)
    govsite("policy", "apply", project.policy)
    before = project.site.entries()
    outcome = govsite("evals", project.cases, "--json")
    assert (outcome.status, outcome.json["policy"]["version"], project.site.entries()) == (0, 1, before)


def test_an_untested_deny_rule_is_named_and_the_offered_case_kills_its_mutant(project):
    status, out, _ = project.evals("--mutants")
    assert status == 1
    heading = re.escape(f"SURVIVED  {project.policy}, line 9: rules.no_payroll: ")
    offered = re.search(heading + r".*?save it:\n\n(.*?)\n\n", out, re.DOTALL)[1]
    survivor = EvalRun.objects.get().mutants.get(offered_case=textwrap.dedent(offered) + "\n")

    (project.cases / "offered.yaml").write_text(offered)
    again = project.evals("--mutants", "--json").json
    [mutant] = [each for each in again["mutants"] if each["id"] == survivor.key]
    assert (again["scores"]["cases_passed"], mutant["status"]) == (2, "killed")


def test_a_case_that_needs_a_model_is_played_but_kills_no_mutant(project, monkeypatch):
    project.write(case(), PAYROLL)
    monkeypatch.setattr(Case, "is_repeatable", property(lambda self: self.name != PAYROLL["name"]))
    report = project.evals("--mutants", "--json").json
    killers = {killer for mutant in report["mutants"] for killer in mutant["killed_by"]}
    assert (report["scores"]["cases_passed"], killers) == (2, {"accounts: petty cash is open"})


def test_an_open_path_blocks_though_every_case_passes(project, monkeypatch):
    path = OpenPath("clerk", "write:commitment", "balance", "", "call")
    monkeypatch.setattr(gate.forbidden_paths, "audit", lambda *_: PathAudit((path,)))
    status, out, _ = project.evals()
    assert (status, f"OPEN PATH  {path}" in out) == (1, True)


def test_the_suite_in_the_manual_passes(pool):
    page = Path(__file__).parents[3].joinpath("docs/evals.md").read_text()
    [case] = parse_suite(re.search(r"```yaml\n(suite:.*?)```", page, re.DOTALL)[1], "evals.md").suite.cases
    result = pool.submit(playing.play, BANK, case).result()
    assert (result.error, {each.holds for each in result.assertions}) == ("", {True})
