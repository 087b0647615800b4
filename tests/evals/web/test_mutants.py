from evals.history.storing import load, store
from evals.reports.junit import junit
from tests.evals.gate.project import govsite
from tests.evals.gate.reports import report
from tests.evals.gate.test_survivors import WRITES


def test_a_partial_run_says_so_wherever_it_is_told(project, admin):
    whole = load(project.evals("--mutants", "--json").json["id"])
    outcome = project.evals("--only", "writes,budgets", "--json")
    assert (whole.passed, outcome.status, outcome.json["only"]) == (False, 0, ["budgets", "writes"])
    run = load(outcome.json["id"])
    assert govsite("evalruns", "show", run.id).out.splitlines()[-1].split() == ["Gate", "PASSED", "(partial)"]
    assert "partial" in govsite("evalruns", "list").out
    for text in (
        junit(run).decode(),
        *(admin.get(f"/evals/{path}").text for path in ("", "panel/", f"runs/{run.id}/")),
    ):
        assert "only the mutants of budgets, writes" in text
    assert project.evals("--only", "").status == 2


def test_the_page_has_every_mutant_of_a_group_and_their_shared_case_once(admin):
    store(report(mutants=[each | {"offered_case": "suite: shared"} for each in WRITES], only=["writes"]))
    text = admin.get("/evals/mutants/").text
    assert (text.count("suite: shared"), text.count("<tbody>"), "tools.t103.mode" in text) == (1, 1, True)
    assert "only the mutants of writes" in text
