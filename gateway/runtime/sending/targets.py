"""Reading what a write changes, by its tool's `preview` and by the `before` call of its `undo`.

These reads, like the undo itself, are the gateway's own calls: logged, stored encrypted, and never shown to the agent.
A preview is masked. The others are not, as an undo writes back what they read.
"""

from gateway.audit.log import Kind, Log
from gateway.models import Action, Approval
from gateway.models.sealing import seal
from gateway.policy.cel.expressions import EvaluationError, ExpressionError
from gateway.policy.controls.undo import arguments_from, decide_own
from gateway.policy.decisions import Allow, Deny
from gateway.policy.effects import is_usable
from gateway.policy.values import JsonObject, digest, digest_any_size, value_of
from gateway.policy.written.specs import CallSpec
from gateway.registry.in_force import policy_at
from gateway.runtime.sending import previews
from gateway.runtime.sending.pending import Caller, Next, PendingSend, Purpose, reply_to
from gateway.runtime.sending.undo_plans import (
    TargetState,
    bindings_of,
    cause_of,
    reads_target,
    stored,
    why_irreversible,
    work_out_undo,
)
from gateway.runtime.state.actions import claim
from gateway.runtime.state.entries import links, log_decision, log_outcome
from gateway.runtime.state.outcomes import Outcome, Status, not_sent
from gateway.runtime.state.replies import Reply, text_of
from gateway.runtime.state.runs import facts_of, locked_run

# These values are stored in audit entries, so they never change.
_LOGGED_AS = {
    Purpose.SHOW: "before",
    Purpose.BEFORE: "before",
    Purpose.AFTER: "after",
    Purpose.COMPARE: "compare",
    Purpose.UNDO: "undo",
    Purpose.PREVIEW: "preview",
    Purpose.RECHECK: "preview",
}
_PREVIEWS = (Purpose.PREVIEW, Purpose.RECHECK)


def read(log: Log, action: Action, purpose: Purpose, caller: Caller | None) -> PendingSend | Outcome:
    """The outcome, if the read cannot be made. The action must be claimed by this process."""
    policy = policy_at(log.head)
    call = previews.spec_of(policy, action) if purpose in _PREVIEWS else CallSpec(**action.inverse["before"])
    if call is None:
        return not_sent("The policy no longer names this preview.")
    try:
        arguments = arguments_from(call.args, bindings_of(log, action))
    except (EvaluationError, ExpressionError) as error:
        return not_sent(f"Its arguments cannot be worked out: {error}.")
    run = locked_run(log, action.run_id)
    decision = decide_own(policy, call.tool, arguments, reading=True, facts=facts_of(log, policy, run))
    seq = log_own_call(log, action, purpose, call.tool, arguments, decision)
    if isinstance(decision, Deny):
        return not_sent(decision.message)
    return PendingSend(
        purpose=purpose,
        allowed=decision,
        seq=seq,
        policy=policy,
        run=run,
        claims=(action.id,),
        worker=action.worker,
        caller=caller,
        arguments_digest=digest_any_size(action.arguments),
        round=round_of(action),
    )


def begin_showing(log: Log, action: Action, worker: str, caller: Caller | None = None) -> Next:
    """Approvers must see the preview, and then what the write would replace, before they vote."""
    claim(action, worker)
    if not action.preview and (spec := previews.spec_of(policy_at(log.head), action)):
        if isinstance(shown := read(log, action, Purpose.PREVIEW, caller), PendingSend):
            return shown
        previews.keep(action, previews.Preview(tool=spec.tool, compare=spec.compare, error=cause_of(shown)))
    if not reads_target(action):
        action.preparing = False
        action.save(update_fields=["preparing"])
    elif isinstance(shown := read(log, action, Purpose.SHOW, caller), PendingSend):
        return shown
    else:
        note_before(log, action, shown)
    claim(action, "")
    return reply_to(caller, action)


def finish_showing(log: Log, shown: PendingSend, outcome: Outcome) -> Next:
    action = record_own_outcome(log, shown, outcome)
    # An edit may have overtaken the read.
    if (
        action.preparing
        and action.worker == shown.worker
        and digest_any_size(action.arguments) == shown.arguments_digest
    ):
        if shown.purpose is Purpose.PREVIEW:
            previews.keep(action, previews.first_read(action, shown, outcome))
            return begin_showing(log, action, shown.worker, shown.caller)
        claim(action, "")
        note_before(log, action, outcome)
    return reply_to(shown.caller, action)


def begin_after(log: Log, action: Action, outcome: Outcome, worker: str, caller: Caller | None) -> PendingSend | None:
    """Work out the undo of a write that ran, and read the target as the write left it."""
    if action.state != Action.State.DONE or not action.inverse or action.undo_state:
        return None
    work_out_undo(log, action, outcome)
    if not (action.undo_call and reads_target(action)):
        return None
    claim(action, worker)
    if isinstance(after := read(log, action, Purpose.AFTER, caller), PendingSend):
        return after
    _note_after(action, after)
    return None


def finish_after(log: Log, after: PendingSend, outcome: Outcome) -> Reply | None:
    action = record_own_outcome(log, after, outcome)
    if action.worker == after.worker:
        _note_after(action, outcome)
    return reply_to(after.caller, action)


def note_before(log: Log, action: Action, outcome: Outcome) -> None:
    """The target's first state, or a changed one, and whether the write can then be undone."""
    state = state_of(outcome)
    action.before, action.preparing = seal(state), False
    if state and "value" in state:
        action.irreversible = why_irreversible(log, action)
    else:
        action.irreversible = f"The gateway could not read what this replaces. {cause_of(outcome)}"
    action.save(update_fields=["before", "preparing", "irreversible"])


def state_of(outcome: Outcome) -> TargetState:
    if outcome.status is Status.DONE and is_usable(value := value_of(outcome.unmasked)):
        return {"value": value}
    return {"error": text_of(outcome.unmasked)} if outcome.status is Status.FAILED and outcome.unmasked else None


def has_changed(log: Log, approval: Approval, action: Action, reading: TargetState) -> bool:
    """The target must be as its approvers saw it, or as an earlier step of their plan left it."""
    staged = stored(action.before)
    if not any(each and "value" in each for each in (staged, reading)):
        return False
    known = [staged]
    for step in approval.actions.filter(state=Action.State.DONE).exclude(after=""):
        follows = any(same(stored(step.before), each) for each in known)
        if follows and same_target(log, step, action):
            known.append(stored(step.after))
    return reading is None or not any(same(reading, each) for each in known)


def conflict(after: TargetState, now: TargetState) -> str:
    if after is None:
        return "The gateway did not see the target after the write, so it cannot rule out a later edit."
    return "" if same(after, now) else "Someone has changed the target since. Undoing would overwrite that."


def same(one: TargetState, other: TargetState) -> bool:
    """By digest, as Python would take 1 for true."""
    return digest_any_size(one) == digest_any_size(other)


def same_target(log: Log, one: Action, other: Action) -> bool:
    """Whether one and the same call reads both. Two targets can well hold the same thing."""
    reads = [(action.inverse["before"], action) for action in (one, other)]
    try:
        calls = {digest([call["tool"], arguments_from(call["args"], bindings_of(log, each))]) for call, each in reads}
    except (EvaluationError, ExpressionError):
        return False
    return len(calls) == 1


def log_own_call(
    log: Log, action: Action, purpose: Purpose, tool: str, arguments: JsonObject, decision: Allow | Deny
) -> int:
    run, more = locked_run(log, action.run_id), {"purpose": _LOGGED_AS[purpose], **links(action)}
    return log_decision(log, Kind.UNDO, run, tool, decision, arguments, sealed=True, **more)


def record_own_outcome(log: Log, pending: PendingSend, outcome: Outcome) -> Action:
    """Returns the action as this transaction finds it."""
    action = Action.objects.get(id=pending.claims[0])
    whole = outcome if pending.purpose in _PREVIEWS else Outcome(outcome.status, outcome.unmasked or outcome.result)
    more = {"purpose": _LOGGED_AS[pending.purpose], **links(action)}
    log_outcome(log, pending.run, pending.tool.name, pending.seq, whole, sealed=True, **more)
    return action


def round_of(action: Action) -> int:
    return action.approval.round if action.approval else 0


def _note_after(action: Action, outcome: Outcome) -> None:
    action.after, action.worker = seal(state_of(outcome)), ""
    action.save(update_fields=["after", "worker"])
