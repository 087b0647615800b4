"""The transaction that logs what became of a call whose caller is waiting."""

from gateway.audit.log import Log
from gateway.models import Action
from gateway.policy.compiled import Policy
from gateway.policy.decisions import Allow, Deny, Reason
from gateway.runtime.actions import record_outcome
from gateway.runtime.effects import after_outcome
from gateway.runtime.entries import log_outcome
from gateway.runtime.errands import Outcome, Status
from gateway.runtime.repeats import collect, reply_about
from gateway.runtime.replies import Reply, denied, text_of
from gateway.runtime.runs import held_run


def settle_read(log: Log, outcome: Outcome, *, policy: Policy, run_id: str, allowed: Allow, seq: int) -> Reply:
    run = held_run(log, run_id)
    log_outcome(log, run, allowed.tool.name, seq, outcome, **after_outcome(log, policy, run, allowed, seq, outcome))
    if outcome.status is Status.NOT_SENT:
        return _never_sent(outcome, seq)
    return Reply(verdict=allowed.verdict, reason=allowed.reason, rule=allowed.rule, seq=seq, result=outcome.result)


def settle_write(log: Log, outcome: Outcome, *, policy: Policy, action_id: str, allowed: Allow) -> Reply:
    action = Action.objects.get(id=action_id)
    record_outcome(log, policy, held_run(log, action.run_id), action, allowed, outcome)
    if outcome.status is Status.NOT_SENT:
        collect(action)
        return _never_sent(outcome, action.seq)
    if outcome.heard and action.state != Action.State.UNKNOWN:
        collect(action)
    return reply_about(action, allowed.verdict, allowed.reason, action.seq, allowed.rule)


def _never_sent(outcome: Outcome, seq: int) -> Reply:
    return denied(Deny(Reason.NOT_SENT, f"Nothing was sent. {text_of(outcome.result)}"), seq)
