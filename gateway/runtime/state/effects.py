"""What a send leaves behind for later decisions: charges, labels, observations and remembered values."""

from collections.abc import Iterable

from gateway.audit.log import Log
from gateway.models import Observation, Run
from gateway.models.sealing import seal
from gateway.policy.cel.bindings import bindings_for
from gateway.policy.cel.expressions import EvaluationError
from gateway.policy.compiled import Policy
from gateway.policy.decisions import Allow, Charge
from gateway.policy.values import Json, JsonObject, digest, flaw, value_of
from gateway.runtime.sending.pending import Outcome, Status
from gateway.runtime.state.ledger import ledger_of
from gateway.runtime.state.runs import change_run, facts_of, held_run, seen_in

MOST_REMEMBERED = 10_000


def before_sending(log: Log, policy: Policy, run: Run, allowed: Allow) -> JsonObject:
    """Call it just before the decision's entry is appended. It returns the fields that the entry gains."""
    for key in _watched_as(policy, allowed):
        started = {"seq": log.next_seq, "started_at": log.now, "finished_at": None, "evidence": ""}
        Observation.objects.update_or_create(run=run, key=key, defaults=started)
    return on_accepting(log, run, allowed)


def on_accepting(log: Log, run: Run, allowed: Allow) -> JsonObject:
    """The part that does not wait for a bundle's delivery."""
    charge(log, allowed.charges)
    return {
        "labels": take_labels(run, allowed.tool.spec.labels) or None,
        "budgets": [each.budget for each in allowed.charges if each.budget] or None,
    }


def charge(log: Log, charges: Iterable[Charge]) -> None:
    for each in charges:
        ledger_of(log).add(each, log.now, log.next_seq)


def take_labels(run: Run, labels: Iterable[str]) -> list[str]:
    """Returns those that the run did not have."""
    if new := sorted(set(labels).difference(run.labels)):
        change_run(run, labels=sorted([*run.labels, *new]))
    return new


def after_outcome(log: Log, policy: Policy, run_id: str, allowed: Allow, seq: int, outcome: Outcome) -> JsonObject:
    """`policy` is the one that allowed the call. It returns the fields that the outcome's entry gains."""
    watched = bool(policy.guards[allowed.tool.name].watchers)
    if not (watched or allowed.tool.remember):
        return {}
    run = held_run(log, run_id)
    succeeded = outcome.status is Status.DONE
    result = value_of(outcome.unmasked) if succeeded else None
    succeeded = succeeded and not flaw(result, depth=128)
    if watched:
        evidence = seal({"args": allowed.arguments, "result": result}) if succeeded else ""
        Observation.objects.filter(run=run, seq=seq).update(finished_at=log.now, evidence=evidence)
    failed = _remember(log, policy, run, allowed, result) if succeeded and allowed.tool.remember else []
    return {"remember_failed": failed or None}


def _watched_as(policy: Policy, allowed: Allow) -> set[str]:
    keys = (watcher.key_of_earlier(allowed.arguments) for watcher in policy.guards[allowed.tool.name].watchers)
    return {key for key in keys if key is not None}


def _remember(log: Log, policy: Policy, run: Run, allowed: Allow, result: Json) -> list[str]:
    facts = facts_of(log, policy, run)
    bindings = bindings_for(policy, run.agent, allowed.tool, allowed.arguments, facts).plus(result=result)
    seen, failed = dict(seen_in(run)), []
    for name, expression in allowed.tool.remember.items():
        try:
            value = expression.value(bindings)
        except EvaluationError:
            failed.append(name)
            continue
        values = [*seen.get(name, ()), *(value if isinstance(value, list) else [value])]
        seen[name] = list({digest(each): each for each in values}.values())[-MOST_REMEMBERED:]
    if seen != seen_in(run):
        change_run(run, seen=seal(seen))
    return failed
