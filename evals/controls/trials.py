"""Playing, under each control mutant, every case that it can affect."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from functools import partial

from evals.cases.files import SuiteFile
from evals.cases.format import Case
from evals.controls.catalog import MUTANTS
from evals.controls.edits import DidNotTake, Mutant, applied
from evals.controls.probes import probe
from evals.harness import memory
from evals.harness.playing import play
from evals.results import MutantResult
from gateway.policy.written.specs import Snapshot


def run_control_mutants(
    pool: Executor,
    snapshot: Snapshot,
    suites: Sequence[SuiteFile],
    progress: Callable[[int, int], None],
    mutants: Sequence[Mutant] = MUTANTS,
) -> list[MutantResult]:
    cases = {f"{file.suite.suite}: {case.name}": case for file in suites for case in file.suite.cases}
    edits = {edit for mutant in mutants for edit in mutant.edits}
    halves = [list(cases.items())[start::2] for start in (0, 1)]
    affected = {name: found for half in pool.map(partial(probe, snapshot, edits), halves) for name, found in half}
    trials = []
    for mutant in mutants:
        reaching = {name: case for name, case in cases.items() if affected[name].intersection(mutant.edits)}
        trials.append(pool.submit(_try, mutant, snapshot, reaching))
    for done, _ in enumerate(as_completed(trials), 1):
        progress(done, len(trials))
    return [trial.result() for trial in trials]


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
