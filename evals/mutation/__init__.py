"""Mutation testing of a policy: which of its parts could change without any case noticing?"""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Executor, as_completed

from django.conf import settings

from evals.cases.files import SuiteFile
from evals.mutation.baseline import record
from evals.mutation.mutant import Mutant
from evals.mutation.operators.whole_policy import mutants_of
from evals.mutation.trial import try_mutants
from evals.results import FAMILIES, MutantResult
from gateway.policy.compiled import compile_policy
from gateway.policy.written.specs import Snapshot
from gateway.refusals import Refused

# Each batch carries the policy and the baselines to a worker, and compiles the policy there.
_BATCH = 8
# These share one case, and cost next to nothing each.
_BATCH_OF_WRITES = 64
_ORDER = ("survived", "undistinguished", "error", "killed")


def families(names: Collection[str]) -> tuple[str, ...]:
    """Each once, in order. A misspelt one would run no mutant, and so pass."""
    if unknown := [name for name in names if name not in FAMILIES]:
        raise Refused(f"There is no kind of mutant named {unknown[0]!r}. Choose among {', '.join(FAMILIES)}.")
    return tuple(family for family in FAMILIES if family in names)


def run_policy_mutants(
    pool: Executor,
    snapshot: Snapshot,
    suites: Sequence[SuiteFile],
    progress: Callable[[int, int], None],
    *,
    only: Collection[str] = (),
    among: Collection[str] | None = None,
) -> list[MutantResult]:
    """Survivors come first, and among them those that loosen the policy. `pool` is an `evals.harness.sandbox`.

    `only` keeps it to some families, and `among` to some ids.
    """
    chosen = families(only) or FAMILIES
    recordings = [
        pool.submit(record, snapshot, f"{file.suite.suite}: {case.name}", case)
        for file in suites
        for case in file.suite.cases
        if case.is_repeatable
    ]
    every = mutants_of(compile_policy(snapshot, also_forbidden=settings.GOVSITE_FORBIDDEN_SCOPES))
    mutants = [mutant for mutant in every if mutant.family in chosen and (among is None or mutant.id in among)]
    progress(0, len(mutants))
    baselines = [baseline for recording in recordings if (baseline := recording.result())]
    batches = [pool.submit(try_mutants, snapshot, baselines, batch) for batch in _batches(mutants)]
    done = 0
    for batch in as_completed(batches):
        done += len(batch.result())
        progress(done, len(mutants))
    results = [result for batch in batches for result in batch.result()]
    return sorted(results, key=lambda result: (_ORDER.index(result.status), not result.loosens))


def _batches(mutants: list[Mutant]) -> Iterator[list[Mutant]]:
    writes = [mutant for mutant in mutants if mutant.family == "writes"]
    others = [mutant for mutant in mutants if mutant.family != "writes"]
    for alike, size in ((others, _BATCH), (writes, _BATCH_OF_WRITES)):
        yield from (alike[start : start + size] for start in range(0, len(alike), size))
