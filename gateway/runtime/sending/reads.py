"""A read that is allowed at once. It leaves two entries in the log, and no action."""

from gateway.audit.log import Kind, Log
from gateway.models import Run
from gateway.policy.compiled import Policy
from gateway.policy.decisions import Allow
from gateway.policy.values import JsonObject
from gateway.runtime.sending.pending import PendingSend, Purpose
from gateway.runtime.state.effects import after_outcome, before_sending
from gateway.runtime.state.entries import log_decision, log_outcome
from gateway.runtime.state.outcomes import Outcome, Status
from gateway.runtime.state.replies import Reply, never_sent


def begin(log: Log, policy: Policy, run: Run, arguments: JsonObject, allowed: Allow) -> PendingSend:
    tool, effects = allowed.tool, before_sending(log, policy, run, allowed)
    seq = log_decision(log, Kind.CALL, run, tool.name, allowed, arguments, method=tool.method, **effects)
    return PendingSend(purpose=Purpose.READ, allowed=allowed, seq=seq, policy=policy, run=run)


def finish(log: Log, read: PendingSend, outcome: Outcome) -> Reply:
    allowed, seq = read.allowed, read.seq
    effects = after_outcome(log, read.policy, read.run.id, allowed, seq, outcome)
    log_outcome(log, read.run, allowed.tool.name, seq, outcome, **effects)
    if outcome.status is Status.NOT_SENT:
        return never_sent(outcome.result, seq)
    return Reply(verdict=allowed.verdict, reason=allowed.reason, rule=allowed.rule, seq=seq, result=outcome.result)
