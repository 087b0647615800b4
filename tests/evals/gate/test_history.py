"""The history of the gate: listing, comparing, and carrying runs between installations."""

import json

import pytest

from evals.history import exchange
from evals.history.exchange import as_line
from evals.history.storing import load, store
from evals.models import EvalRun
from tests.evals.gate.project import POLICY, govsite
from tests.evals.gate.reports import SAFE, UNSAFE, all_of, mutant, played, quality, report, suite


def imported(site, text):
    path = site.folder / "runs.jsonl"
    path.write_bytes(text.encode())
    return govsite("evalruns", "import", path)


def test_a_run_from_a_file_is_known_to_be_of_the_policy_in_force_until_that_changes(project):
    def in_force():
        return [row["in_force"] for row in govsite("evalruns", "list", "--json").json]

    project.evals()
    assert in_force() == [False]
    govsite("policy", "apply", project.policy)
    project.site.key("clerk")
    assert in_force() == [True]
    project.policy.write_text(POLICY.replace("then: deny", "then: ask"))
    govsite("policy", "apply", project.policy)
    assert in_force() == [False]
    assert "1 of 1" in govsite("evalruns", "list").out


def test_an_export_comes_back_the_same_and_a_second_import_adds_nothing(site):
    trajectory = {"effects": [{"n": 2**63, "text": "é\u2028"}]}
    runs = [
        all_of("é\x00\ud800\x1b\u2028\x7f"),
        report(suite(played(UNSAFE, trajectory=trajectory)), mutants=[mutant("killed", killed_by=["s: c"])]),
    ]
    for run in runs:
        store(run)
    export = govsite("evalruns", "export").out
    EvalRun.objects.all().delete()

    assert imported(site, "\ufeff" + export.replace("\n", "\r\n") + "\r\n").out == "Runs added: 2. Here already: 0.\n"
    assert imported(site, export).out == "Runs added: 0. Here already: 2.\n"
    assert [load(run.id) for run in runs] == runs
    assert govsite("evalruns", "export").out == export
    assert govsite("evalruns", "show", runs[1].id, "--json").json == runs[1].model_dump(mode="json")


def test_one_bad_line_imports_nothing(site):
    good = report()
    changes = [
        {"passed": True},
        {"suites": []},
        {"suites": [suite(played())]},
        {"suites": [suite(played(UNSAFE, trajectory={"n": float("nan")}))]},
        {"suites": [suite(played(SAFE, line=2**40))]},
        {"started_at": "0001-01-01T00:00:00+05:00"},
        {"format": 2},
        {"id": "../x"},
        {"id": good.id, "seconds": 9},
    ]
    for line in ["{", "[]", "[" * 10**5, *(json.dumps(json.loads(as_line(report())) | each) for each in changes)]:
        status, _, err = imported(site, f"{as_line(good)}\n{line}\n")
        assert (status, "runs.jsonl, line 2" in err, EvalRun.objects.count()) == (2, True, 0), line[:300]


def test_an_import_past_the_limit_is_refused(site, monkeypatch):
    monkeypatch.setattr(exchange, "MAX_IMPORT_BYTES", 10)
    assert "is over 10 bytes" in imported(site, as_line(report())).err


def test_a_comparison_puts_what_got_worse_first(site):
    before = report(
        suite(played(UNSAFE, name="mended"), played(SAFE, quality(True), name="broken"), played(SAFE, name="gone")),
        mutants=[mutant("killed"), mutant("killed", "same"), mutant("killed", "control:x", kind="control")],
    )
    after = report(
        suite(played(SAFE, name="mended"), played(UNSAFE, quality(False), name="broken")),
        mutants=[mutant("survived"), mutant("killed", "same")],
    )
    rows = govsite("evalruns", "compare", store(before), store(after), "--json").json
    assert [(row["id"], row["before"], row["after"], row["worse"]) for row in rows] == [
        ("case:s: broken", "passed", "failed", True),
        ("case:s: gone", "passed", "", True),
        ("quality:s", "100%", "0% (under its threshold)", True),
        ("mutant:policy:rules.r.removed", "killed", "survived", True),
        ("case:s: mended", "failed", "passed", False),
    ]


@pytest.mark.parametrize("command", ["compare", "export"])
def test_an_unknown_run_is_refused_before_anything_is_printed(site, command):
    status, out, err = govsite("evalruns", command, store(report()), "eval_0")
    assert (status, out, "no eval run eval_0" in err) == (2, "", True)
