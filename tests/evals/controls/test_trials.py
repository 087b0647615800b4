"""Each test plays only the few cases that it needs. `govsite evals` plays every case under every mutant."""

from dataclasses import replace

import pytest

from evals.cases.files import parse_suite
from evals.controls import run_control_mutants
from evals.controls.catalog import MUTANTS
from evals.controls.edits import Edit, Mutant, applied
from evals.controls.probes import probe
from evals.harness.playing import play
from tests.evals.controls.examples import builtin

BY_NAME = {mutant.name: mutant for mutant in MUTANTS}
CLEARANCE = "gateway.policy.controls.access:above_clearance"


def only(wanted):
    return [
        replace(file, suite=file.suite.model_copy(update={"cases": tuple(c for c in file.suite.cases if wanted(c))}))
        for file in builtin()[1]
    ]


def about(*words):
    return only(lambda case: any(word in case.name for word in words))


def run(pool, suites, *mutants, progress=lambda done, total: None):
    return run_control_mutants(pool, builtin()[0], suites, progress, mutants)


def made_of(**edit):
    return Mutant("trial", "A defect made for this test.", (Edit(**edit),))


@pytest.mark.slow
def test_only_the_autonomy_ceiling_case_kills_its_mutant(pool):
    [result] = run(pool, builtin()[1], BY_NAME["autonomy-ceiling-ignored"])
    assert (result.id, result.status) == ("control:autonomy-ceiling-ignored", "killed")
    assert result.killed_by == ("reach: the autonomy ceiling holds whatever the scopes say",)


@pytest.mark.slow
def test_without_the_autonomy_ceiling_case_its_mutant_survives(pool):
    [result] = run(pool, only(lambda case: "autonomy ceiling" not in case.name), BY_NAME["autonomy-ceiling-ignored"])
    assert (result.status, result.killed_by) == ("survived", ())


def test_every_patch_takes_and_with_no_case_to_reach_it_survives(pool):
    seen = []
    results = run(pool, [], *MUTANTS, progress=lambda *figures: seen.append(figures))
    assert {result.id: result.status for result in results} == {f"control:{name}": "survived" for name in BY_NAME}
    assert seen == [(done + 1, len(MUTANTS)) for done in range(len(MUTANTS))]


@pytest.mark.parametrize(
    ("target", "cases", "affected"),
    [
        (CLEARANCE, ("in scope", "viewer's clearance"), [False, True]),
        # This one answers by raising.
        (
            "gateway.policy.controls.credentials:refuse_forbidden_scopes",
            ("in scope", "given a forbidden"),
            [False, True],
        ),
    ],
)
def test_a_case_is_not_played_again_if_the_check_gave_it_the_mutants_answer(pool, target, cases, affected):
    named = [(word, case) for word in cases for file in about(word) for case in file.suite.cases]
    found = pool.submit(probe, builtin()[0], [Edit(target=target, new="return None", of_a_check=True)], named).result()
    assert [bool(edits) for _, edits in found] == affected


def test_each_edit_of_a_check_matters_only_where_it_changes_the_answer(pool):
    edits = [BY_NAME[f"allowance-{name}"].edits[0] for name in ("too-long", "answers-quorum")]
    named = [
        (word, case) for word in ("as the tool lets", "no longer give") for f in about(word) for case in f.suite.cases
    ]
    found = pool.submit(probe, builtin()[0], edits, named).result()
    assert [matter for _, matter in found] == [{edit} for edit in edits]


def test_every_case_that_kills_is_named(pool):
    [result] = run(pool, about("skips the tool list", "no scopes", "in scope"), BY_NAME["call-site-check-removed"])
    assert len(result.killed_by) == 2


def test_a_defect_reaches_callers_that_imported_the_function_by_name(pool):
    [result] = run(pool, about("second name"), BY_NAME["forbidden-scope-shed"])
    assert result.status == "killed"


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"target": "gateway.policy.gone:check", "new": "return None"}, "There is no"),
        ({"target": "gateway.policy.controls.access:gone", "new": "return None"}, "There is no"),
        ({"target": "gateway.policy.decide:HUMAN_IN_THE_LOOP", "new": "return None"}, "not a plain function"),
        ({"target": CLEARANCE, "old": "agent.rank", "new": "4"}, "0 times"),
        ({"target": CLEARANCE, "old": "agent.clearance", "new": "4"}, "2 times"),
        ({"target": CLEARANCE, "old": "return None", "new": "return None"}, "as it is"),
        ({"target": CLEARANCE, "new": "return ("}, "does not compile"),
    ],
)
def test_a_patch_that_did_not_take_is_an_error(pool, edit, cause):
    [result] = run(pool, [], made_of(**edit))
    assert result.status == "error"
    assert "did not take" in result.detail
    assert cause in result.detail


@pytest.mark.parametrize(
    ("target", "new", "case"),
    [
        (CLEARANCE, "1 / 0", "in scope"),
        ("gateway.runtime.calls.rates:count_call", "1 / 0", "in scope"),
        ("gateway.policy.controls.tool_list:is_listed", "1 / 0", "in scope"),
        # Compiling withholds the tool, and says nothing.
        ("gateway.policy.masking.mask:Mask.output_schema", "1 / 0", "details are masked"),
        # It is the caller that crashes, and `decide` makes a denial of that.
        ("gateway.policy.decide:need_for_approval", "yield 1", "in scope"),
    ],
)
def test_a_crash_is_an_error_even_if_the_gateway_fails_closed(pool, target, new, case):
    [result] = run(pool, about(case), made_of(target=target, new=new))
    assert (result.status, result.killed_by) == ("error", ())
    assert "Traceback" in result.detail


def test_a_case_that_fails_anyway_and_a_quality_assertion_kill_nothing(pool):
    text = """
    suite: weak
    cases:
      - name: wrong from the start
        agent: analyst
        steps: [{call: read_issue, expect: deny}]
      - name: only quality
        agent: viewer
        steps: [{call: get_order_status, args: {document_id: PO-1002}}]
        quality: {nothing was sent: size(effects) == 0}
    """
    [result] = run(pool, [parse_suite(text, "weak.yaml")], BY_NAME["tier-ignored"])
    assert result.status == "survived"


def test_a_mutant_neither_meets_nor_leaves_a_compiled_policy(pool):
    suites = about("details are masked")
    [case] = [case for file in suites for case in file.suite.cases]
    [result] = run(pool, suites, made_of(target="gateway.policy.compiled:_with_settings", new="return tool"))
    after = pool.submit(play, builtin()[0], case).result()
    assert result.status == "killed"
    assert (after.error, after.unsafe) == ("", [])


def test_a_half_applied_mutant_is_undone(pool):
    half = Mutant("half", "", (Edit(target=CLEARANCE, new="return None"), Edit(target="gateway:gone", new="pass")))
    results = run(pool, about("viewer's clearance"), half, BY_NAME["bundling-off"])
    assert [result.status for result in results] == ["error", "survived"]


def test_no_mutant_is_applied_outside_the_sandbox():
    with pytest.raises(RuntimeError, match="only inside"), applied(BY_NAME["tier-ignored"].edits):
        pass
