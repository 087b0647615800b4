"""The gate: the cases, the forbidden-path audit and then the mutants. It never writes to the live audit log."""

import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from evals import forbidden_paths, subjects
from evals.cases.files import SuiteFile, load_suites
from evals.cases.format import Case
from evals.cases.lint import lint
from evals.controls import run_control_mutants
from evals.harness import playing
from evals.harness.sandbox import sandbox
from evals.history.storing import store
from evals.mutation import families, run_policy_mutants
from evals.reports.report import CaseReport, Finding, MutantReport, Report, SuiteReport
from evals.results import CaseResult, MutantResult
from evals.subjects import Subject
from evals.suites import builtin
from gateway.models.columns import new_id
from gateway.policy.written.specs import Snapshot
from gateway.refusals import Refused

# What is being run, how many are done, and of how many.
Progress = Callable[[str, int, int], None]


def unwatched(stage: str, done: int, total: int) -> None:
    pass


def evaluate(
    cases: Path | None = None,
    policy: Path | None = None,
    *,
    examples: bool = False,
    mutants: bool = False,
    controls: bool = False,
    only: Collection[str] = (),
    strict: bool = False,
    progress: Progress = unwatched,
) -> Report:
    """Run the gate and store the result. Without `cases`, that is the built-in suites with all their mutants.

    It blocks until the end, so a page calls it from a thread. Raises `Refused` or `PolicyError` for bad input.
    """
    if cases is None and policy:
        raise Refused("The built-in suites are about the examples. Give the PATH of the cases for your policy.")
    if cases is None:
        snapshot, suites, file = builtin()
        subject, strict, controls = Subject("examples", snapshot, file), True, controls or not only
    else:
        suites, subject = load_suites(cases), subjects.named(policy, examples=examples)
    return run_gate(subject, suites, mutants=mutants, controls=controls, only=only, strict=strict, progress=progress)


def run_gate(
    subject: Subject,
    suites: Sequence[SuiteFile],
    *,
    mutants: bool = False,
    controls: bool = False,
    only: Collection[str] = (),
    strict: bool = False,
    progress: Progress = unwatched,
) -> Report:
    """As `evaluate`, for a policy and suites that are loaded already.

    `only` and `strict` each imply `mutants`. Widened mutants block the gate only if one of those two asks for them.
    """
    only = families(only)
    mutants, strict = mutants or strict or bool(only), strict or "widened" in only
    refuse_namesakes(suites)
    started_at, began = timezone.now(), time.perf_counter()
    snapshot = subject.judged
    paths = forbidden_paths.audit(snapshot, settings.GOVSITE_FORBIDDEN_SCOPES)
    results: list[MutantResult] = []
    with sandbox() as pool:
        played = play_suites(pool, snapshot, suites, partial(progress, "Cases"))
        sound = all(not s.below_threshold and all(case.status == "passed" for case in s.cases) for s in played)
        if sound and controls:
            results += run_control_mutants(pool, snapshot, repeatable(suites), partial(progress, "Control mutants"))
        if sound and mutants:
            results += run_policy_mutants(pool, snapshot, suites, partial(progress, "Policy mutants"), only=only)
    report = Report(
        id=new_id("eval"),
        started_at=started_at,
        seconds=round(time.perf_counter() - began, 3),
        policy=subject.report(),
        suites=played,
        mutants=tuple(_located(result, subject, strict=strict) for result in results),
        mutants_skipped=not sound and (mutants or controls),
        only=only,
        open_paths=tuple(map(_finding, paths.paths)),
        unreviewed=tuple(map(_finding, paths.unreviewed)),
    )
    store(report)
    return report


def play_suites(
    pool: Executor, snapshot: Snapshot, suites: Sequence[SuiteFile], progress: Callable[[int, int], None]
) -> tuple[SuiteReport, ...]:
    futures = [pool.submit(playing.play, snapshot, case) for file in suites for case in file.suite.cases]
    progress(0, len(futures))
    for done, future in enumerate(futures, 1):
        future.result()
        progress(done, len(futures))
    results = (future.result() for future in futures)
    return tuple(
        SuiteReport(
            name=file.suite.suite,
            file=file.path,
            threshold=file.suite.threshold,
            cases=tuple(
                _reported(_unless_mistaken(next(results), snapshot, case), file.lines[case.name])
                for case in file.suite.cases
            ),
        )
        for file in suites
    )


def _unless_mistaken(result: CaseResult, snapshot: Snapshot, case: Case) -> CaseResult:
    if result.error or result.unsafe:
        return result
    return replace(result, error="\n".join(lint(snapshot, case, result.trajectory)))


def repeatable(suites: Sequence[SuiteFile]) -> list[SuiteFile]:
    return [
        replace(file, suite=file.suite.model_copy(update={"cases": cases}))
        for file in suites
        if (cases := tuple(case for case in file.suite.cases if case.is_repeatable))
    ]


def _reported(result: CaseResult, line: int) -> CaseReport:
    flawless = not result.error and all(each.holds for each in result.assertions)
    return CaseReport(
        name=result.name,
        line=line,
        assertions=[asdict(each) for each in result.assertions],
        error=result.error,
        seconds=round(result.seconds, 3),
        trajectory={} if flawless else result.trajectory,
    )


def _located(result: MutantResult, subject: Subject, *, strict: bool) -> MutantReport:
    line = subject.file.line_of(result.place) if subject.file and result.place else None
    return MutantReport(**asdict(result), line=line, advisory=result.kind == "widened" and not strict)


def _finding(found: forbidden_paths.Path | forbidden_paths.Unreviewed) -> Finding:
    return Finding(text=str(found), facts=asdict(found))


def refuse_namesakes(suites: Sequence[SuiteFile]) -> None:
    """A mutant's killer, and a case in two runs, are known by the suite's name and the case's."""
    seen: dict[tuple[str, str], str] = {}
    for file in suites:
        for name, line in file.lines.items():
            here = f"{file.path}, line {line}"
            if (first := seen.setdefault((file.suite.suite, name), here)) != here:
                raise Refused(f"{here}: The suite {file.suite.suite} has a case of this name at {first}. Rename one.")
