"""Storing a send's effects. `policy.effects` says what they are."""

from collections.abc import Iterable

from gateway.audit.log import Log
from gateway.models import Observation, Run
from gateway.models.sealing import seal
from gateway.policy.compiled import Policy
from gateway.policy.decisions import Allow, Charge
from gateway.policy.effects import Success, effects_of, result_matters
from gateway.policy.values import JsonObject, value_of
from gateway.runtime.state.ledger import ledger_of
from gateway.runtime.state.outcomes import Outcome, Status
from gateway.runtime.state.remembered import remember
from gateway.runtime.state.runs import change_run, facts_of, locked_run


def before_sending(log: Log, policy: Policy, run: Run, allowed: Allow) -> JsonObject:
    """Call it just before the decision's entry is appended. It returns the fields that the entry gains."""
    effects = effects_of(policy, allowed)
    # A message that joins a bundle is charged for now, and observed once the bundle goes out.
    for key in () if allowed.queued else effects.observed:
        started = {"seq": log.next_seq, "started_at": log.now, "finished_at": None, "evidence": ""}
        Observation.objects.update_or_create(run=run, key=key, defaults=started)
    charge(log, effects.charges)
    return {
        "labels": take_labels(run, effects.labels) or None,
        "budgets": [each.budget for each in effects.charges if each.budget] or None,
    }


def after_outcome(log: Log, policy: Policy, run_id: str, allowed: Allow, seq: int, outcome: Outcome) -> JsonObject:
    """`policy` is the one that allowed the call. It returns the fields that the outcome's entry gains."""
    if not result_matters(policy, allowed):
        return {}
    run, success = locked_run(log, run_id), None
    if outcome.status is Status.DONE:
        success = Success(agent=run.agent, facts=facts_of(log, policy, run), result=value_of(outcome.unmasked))
    effects = effects_of(policy, allowed, success)
    if effects.observed:
        evidence = seal(effects.evidence) if effects.evidence else ""
        Observation.objects.filter(run=run, seq=seq).update(finished_at=log.now, evidence=evidence)
    remember(run, effects.remembered, effects.lost)
    return {"remember_failed": list(effects.not_remembered) or None}


def charge(log: Log, charges: Iterable[Charge]) -> None:
    for each in charges:
        ledger_of(log).add(each, log.now, log.next_seq)


def take_labels(run: Run, labels: Iterable[str]) -> list[str]:
    """Returns those that the run did not have."""
    if new := sorted(set(labels).difference(run.labels)):
        change_run(run, labels=sorted([*run.labels, *new]))
    return new
