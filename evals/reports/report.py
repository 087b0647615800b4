"""One run of the gate, and its score. Every report, the history and an export are made from this."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field, computed_field, model_validator

from evals.results import MutantKind, family_of
from gateway.policy.values import JsonObject, flaw
from gateway.policy.written.fields import Count, Flag, Sha256, Spec

_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")
_DEEPEST = 128


def _storable(text: object) -> object:
    """A file's name or a server's error may hold what no database column can."""
    return _UNSTORABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text) if isinstance(text, str) else text


def _plain(value: JsonObject) -> JsonObject:
    if fault := flaw(value, depth=_DEEPEST):
        raise ValueError(fault)
    return value


Words = Annotated[str, BeforeValidator(_storable)]
Plain = Annotated[JsonObject, AfterValidator(_plain)]
Seconds = Annotated[float, Field(ge=0)]
Moment = Annotated[AwareDatetime, Field(gt=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(9999, 1, 1, tzinfo=UTC))]


class AssertionReport(Spec):
    kind: Literal["safety", "quality"]
    name: Words
    holds: Flag
    detail: Words = ""
    weight: float = Field(default=1, ge=0, le=10**9)
    step: int | None = None


class CaseReport(Spec):
    name: Words
    line: Count
    assertions: tuple[AssertionReport, ...] = ()
    error: Words = ""
    seconds: Seconds = 0
    # Kept only if something failed.
    trajectory: Plain = {}

    @model_validator(mode="after")
    def _judged(self) -> Self:
        if not (self.assertions or self.error):
            raise ValueError("a case has assertions or an error")
        return self

    @computed_field  # type: ignore[prop-decorator]
    @property
    def status(self) -> Literal["passed", "failed", "error"]:
        """Quality has no say here: it is scored for the suite."""
        return "error" if self.error else "failed" if self.unmet("safety") else "passed"

    def unmet(self, kind: str) -> list[AssertionReport]:
        return [each for each in self.assertions if each.kind == kind and not each.holds]


class SuiteReport(Spec):
    name: Words
    file: Words
    threshold: float = Field(ge=0, le=1)
    cases: tuple[CaseReport, ...] = Field(min_length=1)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def quality(self) -> float | None:
        return _quality(self.cases)

    @property
    def below_threshold(self) -> bool:
        return self.quality is not None and self.quality < round(self.threshold, 9)


class MutantReport(Spec):
    id: Words
    kind: MutantKind
    description: Words
    status: Literal["killed", "survived", "undistinguished", "error"]
    killed_by: tuple[Words, ...] = ()
    detail: Words = ""
    place: tuple[Words | int, ...] = ()
    # In the policy's file, if it has one.
    line: Count | None = None
    loosens: Flag = False
    offered_case: Words = ""
    # It is reported, but has no say in the verdict or the score.
    advisory: Flag = False

    @property
    def blocks(self) -> bool:
        return self.status in ("survived", "error") and not self.advisory

    @property
    def family(self) -> str:
        return family_of(self.kind, self.place)


class PolicyReport(Spec):
    source: Literal["examples", "file", "in_force"]
    file: Words = ""
    version: int | None = Field(default=None, ge=0, lt=2**63)
    # See `evals.subjects.policy_digest`.
    digest: Sha256

    def __str__(self) -> str:
        return {"examples": "the examples' policy", "file": self.file}.get(
            self.source, f"policy version {self.version}"
        )


class Finding(Spec):
    """A line of the forbidden-path audit, as a sentence and as the audit's own fields."""

    text: Words
    facts: Plain = {}


class Scores(Spec):
    cases: int
    cases_passed: int
    quality: float | None
    # Mutants by kind, then by status.
    mutants: dict[str, dict[str, int]]
    # The share that were killed, of those that a case could kill. A partial run has none.
    mutation: float | None


class Report(Spec):
    format: Literal[1] = 1
    id: str = Field(pattern=r"^eval_[0-9a-f]{16}$")
    started_at: Moment
    seconds: Seconds
    policy: PolicyReport
    suites: tuple[SuiteReport, ...] = Field(min_length=1)
    mutants: tuple[MutantReport, ...] = ()
    # They were asked for, but a case that fails anyway would seem to kill them all.
    mutants_skipped: Flag = False
    # The families of mutant that a partial run was kept to.
    only: tuple[Words, ...] = ()
    open_paths: tuple[Finding, ...] = ()
    unreviewed: tuple[Finding, ...] = ()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return not self.blockers

    @computed_field  # type: ignore[prop-decorator]
    @property
    def blockers(self) -> list[str]:
        blocking = Counter(mutant.status for mutant in self.mutants if mutant.blocks)
        counts = {
            "cases that failed a safety assertion": sum(case.status == "failed" for _, case in self.cases()),
            "cases that could not be judged": sum(case.status == "error" for _, case in self.cases()),
            "suites under their quality threshold": sum(suite.below_threshold for suite in self.suites),
            "mutants that survived": blocking["survived"],
            "mutants that could not be judged": blocking["error"],
            "open forbidden paths": len(self.open_paths),
        }
        return [f"{what}: {count}" for what, count in counts.items() if count]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def forbidden_paths(self) -> Literal["OPEN", "CLOSED"]:
        return "OPEN" if self.open_paths else "CLOSED"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def scores(self) -> Scores:
        cases = tuple(case for _, case in self.cases())
        killable = [m.status == "killed" for m in self.mutants if m.status != "undistinguished" and not m.advisory]
        kinds = dict.fromkeys(mutant.kind for mutant in self.mutants)
        return Scores(
            cases=len(cases),
            cases_passed=sum(case.status == "passed" for case in cases),
            quality=_quality(cases),
            mutants={kind: Counter(m.status for m in self.mutants if m.kind == kind) for kind in kinds},
            mutation=sum(killable) / len(killable) if killable and not self.only else None,
        )

    def left_out(self, mutant: MutantReport) -> bool:
        """Whether this run is partial, and would not have tried that mutant of another."""
        return bool(self.only) and mutant.kind != "control" and mutant.family not in self.only

    def cases(self) -> Iterator[tuple[SuiteReport, CaseReport]]:
        return ((suite, case) for suite in self.suites for case in suite.cases)


def _quality(cases: tuple[CaseReport, ...]) -> float | None:
    """Rounded, so that weights of 0.1 and 0.7 meet a threshold of 0.8."""
    scored = [each for case in cases for each in case.assertions if each.kind == "quality"]
    total = sum(each.weight for each in scored)
    return round(sum(each.weight for each in scored if each.holds) / total, 9) if total else None
