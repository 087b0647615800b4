"""What differs between two runs of the gate."""

from dataclasses import dataclass
from typing import Literal

from evals.reports.report import Report
from evals.reports.wording import share

Kind = Literal["case", "quality", "mutant", "path"]


@dataclass(frozen=True, slots=True)
class Difference:
    kind: Kind
    name: str
    # Empty in the run that does not have it.
    before: str
    after: str
    # It blocks the gate and did not before, or it is a case that has gone, or a quality score that fell.
    worse: bool
    # What a mutant is, in words. Its name is its id.
    description: str = ""

    @property
    def title(self) -> str:
        return self.description or self.name


@dataclass(frozen=True, slots=True)
class _Standing:
    text: str = ""
    blocks: bool = False
    score: float | None = None


def compare(before: Report, after: Report) -> list[Difference]:
    """Those for the worse come first. Mutants are compared only if both runs have some of that kind."""
    old, new = _standings(before, after), _standings(after, before)
    described = {("mutant", mutant.id): mutant.description for mutant in (*before.mutants, *after.mutants)}
    differences = []
    for kind, name in old | new:
        was, now = old.get((kind, name), _Standing()), new.get((kind, name), _Standing())
        if was != now:
            fell = was.score is not None and now.score is not None and now.score < was.score
            worse = (now.blocks and not was.blocks) or fell or (kind == "case" and not now.text)
            differences.append(Difference(kind, name, was.text, now.text, worse, described.get((kind, name), "")))
    return sorted(differences, key=lambda difference: not difference.worse)


def _standings(report: Report, other: Report) -> dict[tuple[Kind, str], _Standing]:
    kinds = other.scores.mutants
    found: dict[tuple[Kind, str], _Standing] = {}
    for suite, case in report.cases():
        found["case", f"{suite.name}: {case.name}"] = _Standing(case.status, case.status != "passed")
    # Of several files with one suite's name, the lowest score stands.
    for suite in sorted(report.suites, key=lambda suite: -(suite.quality or 0)):
        if suite.quality is not None:
            text = share(suite.quality) + " (under its threshold)" * suite.below_threshold
            found["quality", suite.name] = _Standing(text, suite.below_threshold, suite.quality)
    for mutant in report.mutants:
        if mutant.kind in kinds and not other.left_out(mutant):
            found["mutant", mutant.id] = _Standing(mutant.status, mutant.blocks)
    for path in report.open_paths:
        found["path", path.text] = _Standing("open", blocks=True)
    return found
