"""The gate: the cases, the forbidden-path audit and then the mutants. It never writes to the live audit log."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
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
from evals.mutation import run_policy_mutants
from evals.reports.report import CaseReport, Finding, MutantReport, Report, SuiteReport
from evals.results import CaseResult, MutantResult
from evals.subjects import Subject
from evals.suites import builtin
from gateway.models.columns import new_id
from gateway.policy.written.specs import Snapshot
from gateway.refusals import Refused

# What is being run, how many are done, and of how many.
Progress = Callable[[str, int, int], None]


def _unwatched(stage: str, done: int, total: int) -> None:
    pass


def evaluate(
    cases: Path | None = None,
    policy: Path | None = None,
    *,
    examples: bool = False,
    mutants: bool = False,
    controls: bool = False,
    progress: Progress = _unwatched,
) -> Report:
    """Run the gate and store the result. Without `cases`, that is the built-in suites with all their mutants.

    It blocks until the end, so a page calls it from a thread. Raises `Refused` or `PolicyError` for bad input.
    """
    if cases is None and policy:
        raise Refused("The built-in suites are about the examples. Give the PATH of the cases for your policy.")
    if cases is None or examples:
        snapshot, suites, file = builtin()
        subject = Subject("examples", snapshot, file)
    if cases is not None:
        suites = load_suites(cases)
        if not examples:
            subject = subjects.from_file(policy) if policy else subjects.in_force()
    whole = cases is None
    return run_gate(subject, suites, mutants=mutants or whole, controls=controls or whole, progress=progress)


def run_gate(
    subject: Subject,
    suites: Sequence[SuiteFile],
    *,
    mutants: bool = False,
    controls: bool = False,
    progress: Progress = _unwatched,
) -> Report:
    """As `evaluate`, for a policy and suites that are loaded already."""
    _refuse_namesakes(suites)
    started_at, began = timezone.now(), time.perf_counter()
    snapshot = subject.snapshot.model_copy(update={"secrets": {}, "keys": {}, "groups": {}})
    paths = forbidden_paths.audit(snapshot, settings.GOVSITE_FORBIDDEN_SCOPES)
    results: list[MutantResult] = []
    with sandbox() as pool:
        played = _play(pool, snapshot, suites, partial(progress, "Cases"))
        sound = all(not s.below_threshold and all(case.status == "passed" for case in s.cases) for s in played)
        if sound and controls:
            results += run_control_mutants(pool, snapshot, _repeatable(suites), partial(progress, "Control mutants"))
        if sound and mutants:
            results += run_policy_mutants(pool, snapshot, _repeatable(suites), partial(progress, "Policy mutants"))
    report = Report(
        id=new_id("eval"),
        started_at=started_at,
        seconds=round(time.perf_counter() - began, 3),
        policy=subject.report(),
        suites=played,
        mutants=tuple(_located(result, subject) for result in results),
        mutants_skipped=not sound and (mutants or controls),
        open_paths=tuple(map(_finding, paths.paths)),
        unreviewed=tuple(map(_finding, paths.unreviewed)),
    )
    store(report)
    return report


def _play(
    pool: ProcessPoolExecutor, snapshot: Snapshot, suites: Sequence[SuiteFile], progress: Callable[[int, int], None]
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


def _repeatable(suites: Sequence[SuiteFile]) -> list[SuiteFile]:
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


def _located(result: MutantResult, subject: Subject) -> MutantReport:
    line = subject.file.line_of(result.place) if subject.file and result.place else None
    return MutantReport(**asdict(result), line=line)


def _finding(found: forbidden_paths.Path | forbidden_paths.Unreviewed) -> Finding:
    return Finding(text=str(found), facts=asdict(found))


def _refuse_namesakes(suites: Sequence[SuiteFile]) -> None:
    """A mutant's killer, and a case in two runs, are known by the suite's name and the case's."""
    seen: dict[tuple[str, str], str] = {}
    for file in suites:
        for name, line in file.lines.items():
            here = f"{file.path}, line {line}"
            if (first := seen.setdefault((file.suite.suite, name), here)) != here:
                raise Refused(f"{here}: The suite {file.suite.suite} has a case of this name at {first}. Rename one.")
