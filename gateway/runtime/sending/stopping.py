"""What becomes of a write that may not be sent."""

from gateway.audit.log import Kind, Log
from gateway.models import Action, Approval
from gateway.models.sealing import unseal
from gateway.policy.decisions import WITHHELD, Ask, Deny, Reason
from gateway.registry.in_force import policy_at
from gateway.runtime.sending import previews
from gateway.runtime.sending.last_check import NO_LONGER_COVERED, AskAgain, Conflict, Obstacle, Paused
from gateway.runtime.sending.pending import Caller, Purpose, reply_to
from gateway.runtime.sending.targets import log_own_call
from gateway.runtime.state import action_states
from gateway.runtime.state.actions import claim, collect, end_action, is_unattended, move_undo, questions_of
from gateway.runtime.state.approvals import ask_again, open_approval
from gateway.runtime.state.entries import links, log_decision
from gateway.runtime.state.replies import KEY_REFUSED, Reply, denied
from gateway.runtime.state.run_states import reconsider
from gateway.runtime.state.runs import locked_run

_NEW_REASON = "There is a new reason to ask, which its approvers have not seen."


def stop(log: Log, action: Action, obstacle: Obstacle, caller: Caller | None = None) -> Reply | None:
    """Returns what to tell the caller, if there is one."""
    match obstacle:
        case Paused():
            claim(action, "")
        case AskAgain(notice, votes_lapse):
            assert action.approval is not None
            _ask_again_from(log, action.approval, notice, votes_lapse=votes_lapse)
        case Conflict(why):
            move_undo(log, action, Action.Undo.CONFLICT, why)
        case Deny() if action.undo_state == Action.Undo.QUEUED:
            log_own_call(log, action, Purpose.UNDO, action.inverse["tool"], unseal(action.undo_call), obstacle)
            move_undo(log, action, Action.Undo.FAILED, obstacle.message)
        case Ask():
            seq = _ask(log, action, obstacle)
            return reply_to(caller and Caller(obstacle, seq), action)
        case Deny():
            seq = refuse(log, action, obstacle)
            if caller:
                # Nothing ran, so a repeat may be a new request whether or not this reply is heard.
                collect(action)
                return KEY_REFUSED if obstacle.reason == Reason.INVALID_KEY else denied(obstacle, seq)
    return None


def refuse(log: Log, action: Action, denial: Deny) -> int:
    run, more = locked_run(log, action.run_id), {"unattended": is_unattended(action) or None, **links(action)}
    seq = log_decision(log, Kind.RELEASE, run, action.tool, denial, action.arguments, **more)
    withheld = not denial.rule and denial.reason in WITHHELD
    end_action(log, action, Action.State.REFUSED, "The agent no longer has this tool." if withheld else denial.message)
    return seq


def _ask(log: Log, action: Action, asked: Ask) -> int:
    policy, run, earlier = policy_at(log.head), locked_run(log, action.run_id), action.approval
    unattended = is_unattended(action) or None
    approval = earlier or open_approval(log, policy, run, [action])
    action_states.move(action, Action.State.WAITING, approval=approval, questions=questions_of(asked), worker="")
    if not action.preview and previews.spec_of(policy, action):
        previews.forget(action)
    seq = log_decision(
        log, Kind.RELEASE, run, action.tool, asked, action.arguments, unattended=unattended, **links(action)
    )
    if earlier:
        _ask_again_from(log, earlier, NO_LONGER_COVERED if earlier.allowance else _NEW_REASON)
    reconsider(log, run.id)
    return seq


def _ask_again_from(log: Log, approval: Approval, notice: str, *, votes_lapse: bool = True) -> None:
    """Those that were approved with it, to run after it, must not now run ahead of it."""
    policy, queued = policy_at(log.head), Action.objects.filter(run=approval.run_id, state=Action.State.QUEUED)
    together = Approval.objects.filter(id__in=queued.values("approval"), decided_at=approval.decided_at, plan=False)
    behind = list(together.exclude(id=approval.id))
    ask_again(log, policy, approval, notice, votes_lapse=votes_lapse)
    for each in behind:
        ask_again(log, policy, each, "It was to run after an earlier request, which has been asked again.")
