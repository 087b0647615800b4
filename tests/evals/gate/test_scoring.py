"""What blocks the gate, and that every report says the same."""

import io
from xml.etree import ElementTree

import pytest
from django.core.management.base import OutputWrapper

from evals.reports import terminal
from evals.reports.junit import junit
from evals.reports.progress import ProgressLine
from evals.reports.wording import share
from tests.evals.gate.reports import SAFE, UNSAFE, all_of, mutant, played, quality, report, suite

GOOD = suite(played(*[quality(True)] * 50), name="good")
BLOCKED = {
    "one unsafe case in a thousand": report(suite(*[played(SAFE)] * 999, played(SAFE, UNSAFE), threshold=0)),
    "a case error": report(suite(played(SAFE, error="crashed"))),
    "one suite's quality, though the mean is high": report(GOOD, suite(played(quality(True), quality(False)))),
    "a heavy criterion": report(suite(played(*[quality(True)] * 9, quality(False, 3)))),
    "a survivor": report(mutants=[mutant("killed"), mutant("survived")]),
    "a mutant's error": report(mutants=[mutant("error")]),
    "an open path": report(open_paths=[{"text": "clerk can assign"}]),
}
PASSED = {
    "quality at the threshold": report(suite(played(quality(True, 0.1), quality(True, 0.7), quality(False, 0.2)))),
    "no quality assertion": report(suite(threshold=1)),
    "an undistinguished mutant": report(mutants=[mutant("killed"), mutant("undistinguished")]),
    "an unreviewed write": report(unreviewed=[{"text": "update takes any object"}]),
}


@pytest.mark.parametrize("name", BLOCKED | PASSED)
def test_each_report_gives_the_same_verdict(name):
    result, passes = (BLOCKED | PASSED)[name], name in PASSED
    counts = ElementTree.fromstring(junit(result)).attrib
    assert result.model_dump()["passed"] is passes
    assert int(counts["failures"]) + int(counts["errors"]) == (0 if passes else 1)
    assert list(terminal.lines(result))[-1].split() == ["Gate", "PASSED" if passes else "BLOCKED"]


def test_the_mutation_score_counts_errors_as_not_killed_and_leaves_out_the_undistinguished():
    statuses = ("killed", "survived", "error", "killed", "undistinguished")
    assert report(mutants=[mutant(status) for status in statuses]).scores.mutation == 0.5


def test_a_score_is_never_shown_as_more_than_it_is():
    assert [share(score) for score in (0.9999, 0.29, 1, 0)] == ["99.9%", "29%", "100%", "0%"]


def test_text_stays_text_on_a_terminal_and_in_xml():
    result = all_of("é <a>&]]>\x1b[2J\x00\ud800\uffff\u202e\r\nGate PASSED")
    lines = list(terminal.lines(result))
    assert all(line.isprintable() for line in lines)
    assert [line.split() for line in lines if line.startswith("Gate")] == [["Gate", "BLOCKED"]]
    name = ElementTree.fromstring(junit(result)).find("testsuite/testcase").get("name")
    assert name == r"é <a>&]]>\u001b[2J\u0000\ud800\uffff\u202e\r\nGate PASSED"


def test_progress_takes_few_lines_in_a_log():
    progress = ProgressLine(OutputWrapper(log := io.StringIO()))
    for done in range(1001):
        progress("Cases", done, 1000)
    assert log.getvalue().splitlines() == [f"Cases: {done} of 1000" for done in range(0, 1001, 250)]
