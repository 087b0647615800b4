"""The report for a person. What needs attention comes first, and the verdict last, where the eye rests."""

from collections.abc import Iterator

from evals.reports import survivors, wording
from evals.reports.report import Report
from gateway.policy.visible import visible

_MOST_UNREVIEWED = 2


def lines(report: Report) -> Iterator[str]:
    """Each is safe to put on a terminal."""
    return map(visible, (*_cases(report), *survivors.lines(report), *_paths(report), *_summary(report)))


def _cases(report: Report) -> Iterator[str]:
    for suite, case in report.cases():
        if case.status != "passed":
            yield f"{case.status.upper()}  {suite.file}, line {case.line}: {suite.name}: {case.name}"
            for fault in wording.faults_of(case):
                yield from wording.indented(fault)
            yield ""
    for suite in report.suites:
        if misses := list(wording.quality_misses(suite)):
            heading = "LOW QUALITY" if suite.below_threshold else "MISSED"
            yield f"{heading}  {suite.name}: {wording.quality_of(suite)}"
            yield from (f"    {miss}" for miss in misses)
            yield ""


def _paths(report: Report) -> Iterator[str]:
    yield from (f"OPEN PATH  {path.text}" for path in report.open_paths)
    yield from (f"UNREVIEWED  {write.text}" for write in report.unreviewed[:_MOST_UNREVIEWED])
    if more := report.unreviewed[_MOST_UNREVIEWED:]:
        yield f"UNREVIEWED  And {len(more):,} more, which --json and the Evals page list."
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
        if any(m.advisory and m.status in ("survived", "error") for m in report.mutants if m.kind == kind):
            more += ". With --strict, the rest block the gate."
        rows[f"{kind.capitalize()} mutants"] = f"{counts.get('killed', 0)} of {killable} killed{more}"
    if report.mutants_skipped:
        rows["Mutants"] = "not run, since the cases must pass first"
    elif scores.mutation is not None:
        rows["Mutation score"] = wording.share(scores.mutation)
    if report.only:
        rows["Partial"] = wording.partial(report)
    rows["Forbidden paths"] = report.forbidden_paths
    rows["Run"] = f"{report.id}, {report.seconds:.1f} s"
    yield from (f"{label:<17}{value}" for label, value in rows.items())
    yield f"{'Gate':<17}{'PASSED' if report.passed else 'BLOCKED'}{' (partial)' if report.only else ''}"
