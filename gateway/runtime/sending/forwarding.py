"""An allowed call whose caller is waiting: its send, and the transaction that logs what became of it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from gateway.audit.log import Kind, Log
from gateway.models import Action, Run
from gateway.policy.compiled import Policy
from gateway.policy.controls.credentials import Mode
from gateway.policy.decisions import Allow, Deny, Reason
from gateway.policy.values import JsonObject
from gateway.runtime.calls.repeats import collect, reply_about
from gateway.runtime.sending import undo_plans
from gateway.runtime.sending.pending import Outcome, PendingSend, Status, Step
from gateway.runtime.state.actions import draft_action, record_outcome
from gateway.runtime.state.effects import after_outcome, before_sending
from gateway.runtime.state.entries import links, log_decision, log_outcome
from gateway.runtime.state.replies import Reply, denied, text_of
from gateway.runtime.state.run_states import reconsider
from gateway.runtime.state.runs import held_run


def forward(log: Log, policy: Policy, run: Run, arguments: JsonObject, allowed: Allow, worker: str) -> Step:
    more, tool = before_sending(log, policy, run, allowed), allowed.tool
    if tool.spec.mode is Mode.READ:
        seq = log_decision(log, Kind.CALL, run, tool.name, allowed, arguments, method=tool.method, **more)
        read = partial(_settle_read, policy=policy, run=run, allowed=allowed, seq=seq)
        return PendingSend(permit=allowed.permit(seq), policy=policy, tool=tool, run=run.id, settle=read)

    action = draft_action(log, policy, run, tool, arguments, Action.State.SENDING)
    action.sent_seq, action.worker = action.seq, worker
    undo_plans.stage_inverse(log, policy, action)
    action.save(force_insert=True)
    seq = log_decision(log, Kind.CALL, run, tool.name, allowed, arguments, **more, **links(action))
    settle = partial(_settle_write, policy=policy, action_id=action.id, allowed=allowed, worker=worker)
    write = PendingSend(
        permit=allowed.permit(seq), policy=policy, tool=tool, run=run.id, claims=(action.id,), settle=settle
    )
    if not action.preparing:
        return write
    return undo_plans.read_target(log, action, "before", partial(_write_after_reading, allowed=allowed, write=write))


def _write_after_reading(log: Log, action: Action, outcome: Outcome, *, allowed: Allow, write: PendingSend) -> Step:
    if action.state != Action.State.SENDING:
        # Another process has given this one up for dead.
        return reply_about(action, allowed.verdict, allowed.reason, action.seq, allowed.rule)
    undo_plans.note_before(log, action, outcome)
    return write


def _settle_read(log: Log, outcome: Outcome, *, policy: Policy, run: Run, allowed: Allow, seq: int) -> Reply:
    """`run` is as it was at the decision, which is enough to name it."""
    log_outcome(log, run, allowed.tool.name, seq, outcome, **after_outcome(log, policy, run.id, allowed, seq, outcome))
    if outcome.status is Status.NOT_SENT:
        return _never_sent(outcome, seq)
    return Reply(verdict=allowed.verdict, reason=allowed.reason, rule=allowed.rule, seq=seq, result=outcome.result)


def _settle_write(log: Log, outcome: Outcome, *, policy: Policy, action_id: str, allowed: Allow, worker: str) -> Step:
    action = Action.objects.get(id=action_id)
    record_outcome(log, policy, held_run(log, action.run_id), action, allowed, outcome)
    if outcome.status is Status.NOT_SENT:
        reply = _never_sent(outcome, action.seq)
    else:
        reply = reply_about(action, allowed.verdict, allowed.reason, action.seq, allowed.rule)
    step = undo_plans.after_write(log, action, outcome, worker, reply)
    if isinstance(step, PendingSend):
        step = replace(step, settle=partial(_collect_after, settle=step.settle, action=action))
    elif outcome.status is Status.NOT_SENT or (outcome.heard and action.state != Action.State.UNKNOWN):
        collect(action)
    reconsider(log, action.run_id)
    return step


def _collect_after(log: Log, outcome: Outcome, *, settle: Callable[[Log, Outcome], Step], action: Action) -> Step:
    """The reply waits for the reading. If the caller or this process goes meanwhile, a repeat must run nothing."""
    if outcome.heard:
        collect(action)
    return settle(log, outcome)


def _never_sent(outcome: Outcome, seq: int) -> Reply:
    return denied(Deny(Reason.NOT_SENT, f"Nothing was sent. {text_of(outcome.result)}"), seq)
