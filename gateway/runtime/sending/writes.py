"""The one path of every action: an unattended write, an approved call, a bundle of messages, or an undo.

    begin ──► read the preview and the target, if its tool says how ──► resume ──► last check ──► send ──► finish

`begin`, `resume` and `finish` each run in a transaction of their own, and the server is asked between them.
"""

from operator import attrgetter

from gateway.audit.log import Kind, Log
from gateway.models import Action
from gateway.models.prepared import Select
from gateway.models.sealing import seal
from gateway.policy.compiled import binding_of
from gateway.policy.decisions import Allow, Deny
from gateway.registry import allowances
from gateway.registry.in_force import policy_at
from gateway.runtime.sending import bundles, previews, targets, undo_plans
from gateway.runtime.sending.last_check import AskAgain, Conflict, decide_again, last_check
from gateway.runtime.sending.pending import Caller, Next, PendingSend, Purpose, reply_to
from gateway.runtime.sending.stopping import stop
from gateway.runtime.state import action_states
from gateway.runtime.state.actions import claim, collect, is_unattended, move_undo, record_outcome
from gateway.runtime.state.effects import before_sending
from gateway.runtime.state.entries import links, log_decision
from gateway.runtime.state.outcomes import Outcome, Status
from gateway.runtime.state.replies import never_sent
from gateway.runtime.state.run_states import reconsider
from gateway.runtime.state.runs import locked_run

State, Undo = Action.State, Action.Undo

_ACTION = Select(Action, "id = %s")
_UNDO_ENDS = {Status.DONE: Undo.UNDONE, Status.UNKNOWN: Undo.UNKNOWN}


def begin(log: Log, action: Action, worker: str, caller: Caller | None = None) -> Next:
    """The action is queued, or is the first of a bundle that is due, or its undo is queued."""
    if action.approval and action.state == State.QUEUED and not _may_begin(log, action):
        return None
    if not previews.was_voted_on(policy_at(log.head), action):
        return _read_target(log, action, worker, caller)
    claim(action, worker)
    read = targets.read(log, action, Purpose.RECHECK, caller)
    return read if isinstance(read, PendingSend) else _weigh_preview(log, action, read)


def resume(log: Log, read: PendingSend, outcome: Outcome) -> Next:
    """The target has been read. Meanwhile the action may have been cancelled, asked again or given up for lost."""
    action = targets.record_own_outcome(log, read, outcome)
    queued = _is_undo(action) if read.purpose is Purpose.COMPARE else action.state == State.QUEUED
    if not queued or action.worker != read.worker or targets.round_of(action) != read.round:
        return reply_to(read.caller, action)
    if read.purpose is Purpose.RECHECK:
        return _weigh_preview(log, action, outcome)
    return _weigh_target(log, action, outcome, read.caller)


def finish(log: Log, write: PendingSend, outcome: Outcome) -> Next:
    actions = sorted((action for claimed in write.claims for action in _ACTION(claimed)), key=attrgetter("seq"))
    outcome = bundles.fit_to_share(actions, outcome)
    for action in actions:
        record_outcome(log, write.policy, locked_run(log, action.run_id), action, write.allowed, outcome)
    previews.follow(log, policy_at(log.head), actions[0])
    read = targets.begin_after(log, actions[0], outcome, write.worker, write.caller)
    for action in actions:
        reconsider(log, action.run_id)
    if write.caller and outcome.status is Status.NOT_SENT:
        # Nothing ran, so a repeat may be a new request whether or not this reply is heard.
        collect(actions[0])
        return never_sent(outcome.result, write.seq)
    return read or reply_to(write.caller, actions[0])


def finish_undo(log: Log, undo: PendingSend, outcome: Outcome) -> None:
    action = targets.record_own_outcome(log, undo, outcome)
    if action.undo_state in (Undo.SENDING, Undo.UNKNOWN):
        state = _UNDO_ENDS.get(outcome.status, Undo.FAILED)
        move_undo(log, action, state, "" if state == Undo.UNDONE else undo_plans.cause_of(outcome))


def _may_begin(log: Log, action: Action) -> bool:
    """An early look. It spares the read of a target, and a plan that is bound to stop halfway is better not begun."""
    assert action.approval is not None
    policy, run, steps = policy_at(log.head), locked_run(log, action.run_id), action.approval.actions
    begun = steps.exclude(state=State.QUEUED).exists()
    for step in [action] if begun else [action, *steps.exclude(id=action.id)]:
        if not isinstance(decision := decide_again(log, policy, run, step), Allow):
            stop(log, step, decision)
            return False
    return True


def _weigh_preview(log: Log, action: Action, outcome: Outcome) -> Next:
    if previews.still_holds(action, outcome):
        return _read_target(log, action, action.worker, None)
    previews.forget(action)
    return stop(log, action, AskAgain(f"The preview of {action.tool} has changed since it was shown."))


def _read_target(log: Log, action: Action, worker: str, caller: Caller | None) -> Next:
    if action.undo_forced or not undo_plans.reads_target(action):
        return _send(log, action, worker, caller)
    claim(action, worker)
    read = targets.read(log, action, Purpose.COMPARE if _is_undo(action) else Purpose.BEFORE, caller)
    return read if isinstance(read, PendingSend) else _weigh_target(log, action, read, caller)


def _weigh_target(log: Log, action: Action, outcome: Outcome, caller: Caller | None) -> Next:
    now = targets.state_of(outcome)
    if _is_undo(action):
        if now is None:
            move_undo(log, action, Undo.FAILED, f"The target could not be read. {undo_plans.cause_of(outcome)}")
            return None
        if doubt := targets.conflict(undo_plans.stored(action.after), now):
            return stop(log, action, Conflict(doubt))
    elif action.approval is None or action.approval.allowance:
        # Nobody's decision rests on what the target held.
        targets.note_before(log, action, outcome)
    elif targets.has_changed(log, action.approval, action, now):
        targets.note_before(log, action, outcome)
        return stop(log, action, AskAgain(f"What {action.tool} would replace has changed since the request."))
    else:
        # It is stored only with the send, so that a later try compares with what approvers saw.
        action.before = seal(now)
    return _send(log, action, action.worker, caller)


def _send(log: Log, action: Action, worker: str, caller: Caller | None) -> Next:
    """The only place where an action or its undo becomes `sending`."""
    undo, bundled = _is_undo(action), action.state == State.BUNDLED
    checked = [(each, last_check(log, each, caller)) for each in (bundles.messages_of(action) if bundled else [action])]
    replies = [stop(log, each, verdict, caller) for each, verdict in checked if not isinstance(verdict, Allow)]
    going = {each: verdict for each, verdict in checked if isinstance(verdict, Allow)}
    if not going:
        return replies[0]
    first, policy = next(iter(going)), policy_at(log.head)
    allowed = bundles.as_one_call(policy, going) if bundled else going[first]
    if isinstance(allowed, Deny):
        for each in going:
            stop(log, each, allowed)
        return None
    run, ids = locked_run(log, first.run_id), tuple(each.id for each in going)
    if undo:
        seq = targets.log_own_call(log, first, Purpose.UNDO, allowed.tool.name, allowed.arguments, allowed)
        action_states.move_undo(first, Undo.SENDING, undo_forced=False, worker=worker)
    else:
        seq = _log_send(log, first, allowed, ids if bundled else ())
        if allowed.allowance:
            allowances.use(log, allowed.allowance.id, first)
        caller = caller and Caller(allowed, seq)
        for each in going:
            as_sent = {"binding": binding_of(policy, each.tool), "labels": list(allowed.tool.spec.labels)}
            undo_plan = undo_plans.plan_as_sent(log, each, allowed.tool)
            action_states.move(each, State.SENDING, sent_seq=seq, worker=worker, **as_sent, **undo_plan)
    purpose = Purpose.UNDO if undo else Purpose.WRITE
    return PendingSend(
        purpose=purpose, allowed=allowed, seq=seq, policy=policy, run=run, claims=ids, worker=worker, caller=caller
    )


def _log_send(log: Log, action: Action, allowed: Allow, messages: tuple[str, ...]) -> int:
    """Its effects are taken here. A write that is sent as it arrives needs no entry but that of its call."""
    run, kind = locked_run(log, action.run_id), Kind.CALL if log.next_seq == action.seq else Kind.RELEASE
    more = before_sending(log, policy_at(log.head), run, allowed) | links(action)
    if messages:
        more |= {"bundle": action.bundle, "messages": list(messages)}
    elif kind is Kind.RELEASE and is_unattended(action):
        more["unattended"] = True
    return log_decision(
        log, kind, run, action.tool, allowed, allowed.arguments if messages else action.arguments, **more
    )


def _is_undo(action: Action) -> bool:
    return action.undo_state == Undo.QUEUED
