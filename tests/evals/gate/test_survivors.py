"""Which mutants run, which of them block, and how many survivors are told."""

from xml.etree import ElementTree

from evals.history.comparing import compare
from evals.history.storing import load
from evals.reports import terminal
from evals.reports.junit import junit
from tests.evals.gate.project import PAYROLL, POLICY, case
from tests.evals.gate.reports import mutant, report


def at(*place, status="survived", **more):
    return mutant(status, f"policy:{'.'.join(place)}", place=place, **more)


WRITES = [at("tools", f"t{n}", "mode", loosens=True, offered_case="a\n" * 30) for n in range(104)]


def test_like_survivors_share_a_line_and_rules_come_before_tools():
    rules = [at("rules", "r", "then"), at("rules", "r", "when", loosens=True), at("rules", "s", status="killed")]
    lines = list(terminal.lines(report(mutants=[*WRITES, at("agents", "a", "clearance"), *rules])))
    assert [line for line in lines if line.startswith("SURVIVED")] == [
        "SURVIVED  rules.r.when: Removed. (allows more) And 1 more like it.",
        "SURVIVED  agents.a.clearance: Removed.",
        "SURVIVED  104 writes are each made a read: t0, t1, t2 and 101 more. (allows more)",
    ]


def test_any_number_of_survivors_fits_one_screen_and_those_that_block_are_not_crowded_out():
    widened = [at("rules", f"w{n}", "when", kind="widened", advisory=True) for n in range(40)]
    alike = [at("rules", f"u{n}", status="undistinguished") for n in range(40)]
    lines = list(terminal.lines(report(mutants=[*widened, *alike, *WRITES])))
    assert len(lines) <= 24
    assert "And 29 more, in other groups." in lines and any("104 writes" in line for line in lines)


def test_a_widened_survivor_is_reported_and_blocks_only_on_request(project):
    project.policy.write_text(POLICY.replace(' == "payroll"', '.startsWith("payroll")'))
    project.write(case(), PAYROLL)
    status, out, _ = project.evals("--mutants")
    assert (status, "has the prefix `payrol` in place of `payroll`. (does not block)" in out) == (0, True)
    stored = load(out.partition("Run ")[2].split(",")[0].strip())
    assert (stored.passed, stored.scores.mutation, ElementTree.fromstring(junit(stored)).get("failures")) == (
        True,
        1,
        "0",
    )
    assert (project.evals("--strict").status, project.evals("--only", "widened").status) == (1, 1)


def test_a_partial_run_has_no_score_and_is_compared_only_in_what_it_ran():
    whole = report(mutants=[at("rules", "r"), WRITES[0]])
    partial = report(mutants=[at("rules", "r", status="killed")], only=["rules"])
    assert partial.scores.mutation is None
    assert [(each.name, each.after) for each in compare(whole, partial)] == [("policy:rules.r", "killed")]
