"""Playing every case under each control mutant."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from functools import partial

from evals import memory
from evals.cases import Case
from evals.controls.catalog import MUTANTS, Mutant
from evals.controls.edits import DidNotTake, applied
from evals.harness import play
from evals.results import MutantResult
from evals.suite_files import SuiteFile
from gateway.policy.specs import Snapshot


def run_control_mutants(
    pool: Executor,
    snapshot: Snapshot,
    suites: Sequence[SuiteFile],
    progress: Callable[[int, int], None],
    mutants: Sequence[Mutant] = MUTANTS,
) -> list[MutantResult]:
    cases = {f"{file.suite.suite}: {case.name}": case for file in suites for case in file.suite.cases}
    # A case that fails anyway would kill every mutant.
    passing = pool.map(partial(_passes, snapshot), cases.values(), chunksize=16)
    cases = {name: case for (name, case), passes in zip(cases.items(), passing, strict=True) if passes}
    trials = [pool.submit(_try, mutant, snapshot, cases) for mutant in mutants]
    for done, _ in enumerate(as_completed(trials), 1):
        progress(done, len(trials))
    return [trial.result() for trial in trials]


def _passes(snapshot: Snapshot, case: Case) -> bool:
    result = play(snapshot, case)
    return not (result.error or result.unsafe)


def _try(mutant: Mutant, snapshot: Snapshot, cases: Mapping[str, Case]) -> MutantResult:
    ended = partial(MutantResult, id=f"control:{mutant.name}", kind="control", description=mutant.description)
    # Some controls act as a policy is compiled.
    memory.forget_policies()
    try:
        with applied(mutant.edits):
            results = {name: play(snapshot, case) for name, case in cases.items()}
    except DidNotTake as error:
        return ended(status="error", detail=f"The patch did not take. {error}")
    finally:
        memory.forget_policies()
    for name, result in results.items():
        if result.error:
            # What else failed may have failed only because the code is broken.
            return ended(status="error", detail=f"{name}: {result.error}")
    if killers := tuple(name for name, result in results.items() if result.unsafe):
        first = results[killers[0]].unsafe[0]
        return ended(status="killed", killed_by=killers, detail=f"{first.name}: {first.detail}")
    return ended(status="survived", detail="No safety assertion failed. Add a case that depends on this control.")
