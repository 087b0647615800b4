"""Mutation testing of a policy: which of its parts could change without any case noticing?"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, as_completed

from django.conf import settings

from evals.cases.files import SuiteFile
from evals.mutation.baseline import record
from evals.mutation.operators.whole_policy import mutants_of
from evals.mutation.trial import try_mutants
from evals.results import MutantResult
from gateway.policy.compiled import compile_policy
from gateway.policy.written.specs import Snapshot

# Each batch carries the policy and the baselines to a worker, and compiles the policy there.
_BATCH = 8
_ORDER = ("survived", "undistinguished", "error", "killed")


def run_policy_mutants(
    pool: Executor, snapshot: Snapshot, suites: Sequence[SuiteFile], progress: Callable[[int, int], None]
) -> list[MutantResult]:
    """Survivors come first, and among them those that loosen the policy. `pool` is an `evals.harness.sandbox`."""
    recordings = [
        pool.submit(record, snapshot, f"{file.suite.suite}: {case.name}", case)
        for file in suites
        for case in file.suite.cases
        if case.is_repeatable
    ]
    mutants = list(mutants_of(compile_policy(snapshot, also_forbidden=settings.GOVSITE_FORBIDDEN_SCOPES)))
    progress(0, len(mutants))
    baselines = [baseline for recording in recordings if (baseline := recording.result())]
    batches = [
        pool.submit(try_mutants, snapshot, baselines, mutants[start : start + _BATCH])
        for start in range(0, len(mutants), _BATCH)
    ]
    done = 0
    for batch in as_completed(batches):
        done += len(batch.result())
        progress(done, len(mutants))
    results = [result for batch in batches for result in batch.result()]
    return sorted(results, key=lambda result: (_ORDER.index(result.status), not result.loosens))
