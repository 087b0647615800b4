"""Trying mutants against the cases. It runs in the sandbox."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from traceback import format_exc

from django.conf import settings

from evals.cases import writes
from evals.cases.format import Case
from evals.harness import playing
from evals.mutation.baseline import Baseline, Difference, changes_policy
from evals.mutation.mutant import Mutant
from evals.mutation.offers import examples_in, with_offer
from evals.results import MutantResult
from gateway.policy.check.whole_policy import check
from gateway.policy.compiled import Policy, compile_policy
from gateway.policy.written.specs import Snapshot

_CRASHES = ("The case crashed.", "The gateway failed.")


def try_mutants(snapshot: Snapshot, baselines: Sequence[Baseline], mutants: Sequence[Mutant]) -> list[MutantResult]:
    original, results = compile_policy(snapshot, also_forbidden=settings.GOVSITE_FORBIDDEN_SCOPES), []
    examples = examples_in([baseline.case for baseline in baselines])
    for mutant in mutants:
        difference = Difference(original, mutant.compiled_from(original))
        result = _killed_unplayed(mutant, difference.mutated, baselines) or first_kill(
            mutant, difference.mutated.snapshot, difference.noticing(baselines)
        )
        if result.status == "survived":
            try:
                result = with_offer(result, mutant, original, difference.mutated, examples)
            except Exception:
                # One odd schema must not cost the results of all the other mutants.
                result = replace(result, status="error", detail=f"It survived, and the search crashed.\n{format_exc()}")
        results.append(result)
    return results


def first_kill(mutant: Mutant, mutated: Snapshot, baselines: Iterable[Baseline]) -> MutantResult:
    result = _surviving(mutant)
    for baseline in baselines:
        played = playing.play(mutated, baseline.case)
        if played.error.startswith(_CRASHES):
            result = replace(result, status="error", detail=f"{baseline.title}: {played.error}")
        elif played.error and not result.detail:
            result = replace(result, detail=f"{baseline.title} cannot be judged under it. {played.error}")
        elif played.unsafe and not played.error and not _refuses_any_change(mutated, baseline.case):
            return replace(
                result, status="killed", killed_by=(baseline.title,), detail=f"This fails: {played.unsafe[0].name}."
            )
    return result


def _killed_unplayed(mutant: Mutant, mutated: Policy, baselines: Sequence[Baseline]) -> MutantResult | None:
    """A `writes` step depends on the policy alone, and may have hundreds of mutants to kill."""
    for baseline in (baseline for baseline in baselines if not changes_policy(baseline.case)):
        if any(writes.unattended(mutated, step) for step in baseline.case.steps if step.writes):
            detail = f"This fails: {writes.NAME}."
            return replace(_surviving(mutant), status="killed", killed_by=(baseline.title,), detail=detail)
    return None


def _surviving(mutant: Mutant) -> MutantResult:
    return MutantResult(
        id=mutant.id,
        kind=mutant.kind,
        description=mutant.description,
        status="survived",
        place=mutant.place,
        loosens=mutant.loosens,
    )


def _refuses_any_change(mutated: Snapshot, case: Case) -> bool:
    """A rule may name a label that the mutant no longer sets. A `change` step then fails for that alone."""
    return changes_policy(case) and any(
        not each.warning for each in check(mutated, settings.GOVSITE_FORBIDDEN_SCOPES, mutated)
    )
