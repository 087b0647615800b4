"""The sentences that the reports share."""

import math
import shlex
from collections.abc import Iterator

from evals.reports.report import AssertionReport, CaseReport, MutantReport, Report, SuiteReport


def share(score: float | None) -> str:
    """Rounded down, so that only a full score reads as 100%."""
    return "" if score is None else f"{math.floor(round(score * 1000, 6)) / 10:g}%"


def shortened(text: str, most: int = 160) -> str:
    """For a line that quotes a condition or arguments, which can be of any length."""
    return text if len(text) <= most else f"{text[: most - 3]}..."


def indented(text: str) -> list[str]:
    return [f"    {line}" for line in text.rstrip("\n").split("\n") if text]


def partial(report: Report) -> str:
    return f"only the mutants of {', '.join(report.only)}"


def adding_command(report: Report) -> str:
    options = {"examples": " --examples", "file": f" --policy {shlex.quote(report.policy.file)}"}
    return f"govsite cases add FOLDER{options.get(report.policy.source, '')}"


def unmet(assertion: AssertionReport) -> str:
    return f"{assertion.name}: {assertion.detail}" if assertion.detail else assertion.name


def faults_of(case: CaseReport) -> list[str]:
    return [*map(unmet, case.unmet("safety")), *filter(None, [case.error])]


def quality_of(suite: SuiteReport) -> str:
    return f"quality {share(suite.quality)}, threshold {share(suite.threshold)}"


def quality_misses(suite: SuiteReport) -> Iterator[str]:
    for case in suite.cases:
        yield from (f"{suite.file}, line {case.line}: {case.name}: {unmet(each)}" for each in case.unmet("quality"))


def place_of(mutant: MutantReport, report: Report) -> str:
    line = f"{report.policy.file}, line {mutant.line}" if mutant.line else ""
    return ": ".join(filter(None, (line, ".".join(map(str, mutant.place))))) or mutant.id
