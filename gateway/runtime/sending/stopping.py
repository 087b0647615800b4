"""What becomes of a write that may not be sent."""

from gateway.audit.log import Kind, Log
from gateway.models import Action
from gateway.models.sealing import unseal
from gateway.policy.decisions import WITHHELD, Allow, Ask, Deny, Reason
from gateway.registry.in_force import policy_at
from gateway.runtime.sending.last_check import AskAgain, Conflict, Obstacle, Paused
from gateway.runtime.sending.pending import Caller, Purpose
from gateway.runtime.sending.targets import log_own_call
from gateway.runtime.state import action_states
from gateway.runtime.state.actions import claim, collect, end_action, move_undo, questions_of
from gateway.runtime.state.approvals import ask_again, open_approval
from gateway.runtime.state.effects import after_outcome
from gateway.runtime.state.entries import links, log_decision, log_outcome
from gateway.runtime.state.outcomes import not_sent
from gateway.runtime.state.replies import KEY_REFUSED, Reply, denied, reply_about
from gateway.runtime.state.run_states import reconsider
from gateway.runtime.state.runs import held_run


def stop(log: Log, action: Action, obstacle: Obstacle, caller: Caller | None = None) -> Reply | None:
    """Returns what to tell the caller, if there is one."""
    match obstacle:
        case Paused():
            claim(action, "")
        case AskAgain(notice, votes_lapse):
            assert action.approval is not None
            ask_again(log, policy_at(log.head), action.approval, notice, votes_lapse=votes_lapse)
        case Conflict(why):
            move_undo(log, action, Action.Undo.CONFLICT, why)
        case Deny() if action.undo_state == Action.Undo.QUEUED:
            log_own_call(log, action, Purpose.UNDO, action.inverse["tool"], unseal(action.undo_call), obstacle)
            move_undo(log, action, Action.Undo.FAILED, obstacle.message)
        case Deny() | Ask():
            seq = refuse(log, action, obstacle) if isinstance(obstacle, Deny) else _ask(log, action, obstacle)
            return _tell(log, action, obstacle, seq, caller) if caller else None
    return None


def refuse(log: Log, action: Action, denial: Deny) -> int:
    run = held_run(log, action.run_id)
    seq = log_decision(log, Kind.RELEASE, run, action.tool, denial, action.arguments, **links(action))
    withheld = not denial.rule and denial.reason in WITHHELD
    end_action(log, action, Action.State.REFUSED, "The agent no longer has this tool." if withheld else denial.message)
    return seq


def _ask(log: Log, action: Action, asked: Ask) -> int:
    policy, run, earlier = policy_at(log.head), held_run(log, action.run_id), action.approval
    approval = earlier or open_approval(log, policy, run, [action])
    action_states.move(action, Action.State.WAITING, approval=approval, questions=questions_of(asked), worker="")
    seq = log_decision(log, Kind.RELEASE, run, action.tool, asked, action.arguments, **links(action))
    if earlier:
        ask_again(log, policy, earlier, "There is a new reason to ask, which its approvers have not seen.")
    reconsider(log, run.id)
    return seq


def _tell(log: Log, action: Action, decision: Deny | Ask, seq: int, caller: Caller) -> Reply:
    """The log has the call as allowed, so it is owed an outcome."""
    assert isinstance(caller.decision, Allow)
    run, outcome = held_run(log, action.run_id), not_sent("It was stopped by the last check before its send.")
    after_outcome(log, caller.policy, run.id, caller.decision, caller.seq, outcome)
    log_outcome(log, run, action.tool, caller.seq, outcome, **links(action))
    if isinstance(decision, Ask):
        return reply_about(action, decision.verdict, decision.reason, seq, decision.rule)
    # Nothing ran, so a repeat may be a new request whether or not this reply is heard.
    collect(action)
    return KEY_REFUSED if decision.reason == Reason.INVALID_KEY else denied(decision, seq)
