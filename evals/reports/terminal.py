"""The report for a person. What needs attention comes first, and the verdict last, where the eye rests."""

from collections.abc import Iterator

from evals.reports import wording
from evals.reports.report import MutantReport, Report
from gateway.policy.visible import visible

_HEADINGS = {"survived": "SURVIVED", "error": "ERROR", "undistinguished": "UNDISTINGUISHED"}


def lines(report: Report) -> Iterator[str]:
    """Each is safe to put on a terminal."""
    return map(visible, (*_cases(report), *_mutants(report), *_paths(report), *_summary(report)))


def _cases(report: Report) -> Iterator[str]:
    for suite, case in report.cases():
        if case.status != "passed":
            yield f"{case.status.upper()}  {suite.file}, line {case.line}: {suite.name}: {case.name}"
            for fault in wording.faults_of(case):
                yield from _indented(fault)
            yield ""
    for suite in report.suites:
        if misses := list(wording.quality_misses(suite)):
            heading = "LOW QUALITY" if suite.below_threshold else "MISSED"
            yield f"{heading}  {suite.name}: {wording.quality_of(suite)}"
            yield from (f"    {miss}" for miss in misses)
            yield ""


def _mutants(report: Report) -> Iterator[str]:
    for mutant in sorted((m for m in report.mutants if m.blocks), key=lambda m: not m.loosens):
        yield _heading(mutant, report)
        yield from _indented(mutant.detail)
        if mutant.offered_case:
            yield "    This suite passes on the policy and kills the mutant. If it says what you mean, save it:"
            yield ""
            yield from _indented(mutant.offered_case)
        yield ""
    if alike := [mutant for mutant in report.mutants if mutant.status == "undistinguished"]:
        yield "No call was found that tells these mutants from the policy. They do not block the gate."
        yield from (_heading(mutant, report) for mutant in alike)
        yield ""


def _heading(mutant: MutantReport, report: Report) -> str:
    loosens = " (allows more)" if mutant.loosens and mutant.blocks else ""
    return f"{_HEADINGS[mutant.status]}  {wording.place_of(mutant, report)}: {mutant.description}{loosens}"


def _paths(report: Report) -> Iterator[str]:
    yield from (f"OPEN PATH  {path.text}" for path in report.open_paths)
    yield from (f"UNREVIEWED  {write.text}" for write in report.unreviewed)
    if report.open_paths or report.unreviewed:
        yield ""


def _summary(report: Report) -> Iterator[str]:
    scores = report.scores
    rows = {"Policy": str(report.policy), "Safety": f"{scores.cases_passed} of {scores.cases} cases passed"}
    if scores.quality is not None:
        rows["Quality"] = wording.share(scores.quality)
    for kind, counts in scores.mutants.items():
        killable = sum(counts.values()) - (alike := counts.get("undistinguished", 0))
        more = f", and {alike} undistinguished" if alike else ""
        rows[f"{kind.capitalize()} mutants"] = f"{counts.get('killed', 0)} of {killable} killed{more}"
    if report.mutants_skipped:
        rows["Mutants"] = "not run, since the cases must pass first"
    elif scores.mutation is not None:
        rows["Mutation score"] = wording.share(scores.mutation)
    rows["Forbidden paths"] = report.forbidden_paths
    rows["Run"] = f"{report.id}, {report.seconds:.1f} s"
    yield from (f"{label:<17}{value}" for label, value in rows.items())
    yield f"{'Gate':<17}{'PASSED' if report.passed else 'BLOCKED'}"


def _indented(text: str) -> Iterator[str]:
    return (f"    {line}" for line in text.rstrip("\n").split("\n") if text)
