"""What an approver can do about actions that have been sent: resolve one, roll a run back, and steer an undo."""

from collections.abc import Iterable
from typing import Literal

from django.contrib.auth.models import User
from django.db.models import Q

from gateway.audit.log import Kind, Log, locked_log
from gateway.audit.transactions import transact
from gateway.models import Action, Approval, Run
from gateway.models.approvals import Actions
from gateway.policy.compiled import Policy
from gateway.policy.written.specs import REQUESTER
from gateway.refusals import NotFound, NotPermitted, Refused
from gateway.registry.in_force import policy_at
from gateway.runtime.approvals.votes import check_note
from gateway.runtime.runs.task_runs import find_run
from gateway.runtime.sending.undo_plans import work_out_undo
from gateway.runtime.state import action_states
from gateway.runtime.state.actions import end_action, move_undo
from gateway.runtime.state.approvals import close_unapproved
from gateway.runtime.state.approvers import in_words, is_approver, members_of, quorums_of
from gateway.runtime.state.entries import log_action
from gateway.runtime.state.run_states import queue_undo, reconsider
from gateway.runtime.state.runs import change_run, locked_run

State, Undo = Action.State, Action.Undo
UndoChoice = Literal["retry", "force", "keep", "undone"]

# An undo whose outcome is unknown may be retried too: that is a person's choice, and the target is compared first.
CHOICES: dict[str, tuple[UndoChoice, ...]] = {
    Undo.FAILED: ("retry", "keep", "undone"),
    Undo.CONFLICT: ("retry", "force", "keep", "undone"),
    Undo.UNKNOWN: ("retry", "keep", "undone"),
    Undo.KEPT: ("undone",),
}


def may_intervene(policy: Policy, username: str, actions: Iterable[Action]) -> bool:
    """It takes an approver of every one of the actions."""
    verdicts = [is_approver(policy, username, action) for action in actions]
    return bool(verdicts) and all(verdicts)


def stands_in(policy: Policy, user: User, run: Run) -> bool:
    """A superuser does, for a requester who may no longer use the agent. Nobody else could ever take their place."""
    return user.is_superuser and not members_of(policy, REQUESTER, run)


def may_settle(policy: Policy, user: User, actions: Iterable[Action]) -> bool:
    """To resolve, roll back and steer an undo. Nobody stands in for a vote or an edit."""
    verdicts = [
        is_approver(policy, user.username, action)
        or (quorums_of(policy, [action]).keys() == {REQUESTER} and stands_in(policy, user, action.run))
        for action in actions
    ]
    return user.is_active and bool(verdicts) and all(verdicts)


def resolve(action_id: str, user: User, *, ran: bool, note: str = "", via: str) -> Action:
    """Record what a person has found out about an `unknown` action. Nothing is sent again either way."""
    check_note(note)

    def job(log: Log) -> Action:
        action = _action_for(log, user, action_id)
        if action.state != State.UNKNOWN:
            raise Refused(f"Action {action.id} is {action.state}, so there is nothing to resolve.")
        finding = f"{user.username} found that it {'ran' if ran else 'did not run'}. {note}".strip()
        action_states.move(action, State.DONE if ran else State.FAILED, detail=finding, finished_at=log.now)
        if ran and action.inverse:
            work_out_undo(log, action, None)
        log_action(log, action, actor=user.username, via=via, payload={"note": note} if note else None)
        if ran and locked_run(log, action.run_id).rollback_by:
            queue_undo(log, [action])
        reconsider(log, action.run_id)
        return action

    return transact(job)


def to_roll_back(run: Run) -> Actions:
    actions = Action.objects.filter(Q(state__in=Action.OPEN) | Action.LEFT_APPLIED, run=run)
    return actions.exclude(undo_state=Undo.UNDONE).exclude(Action.FINISHED_READ)


def roll_back(run_id: str, user: User, *, via: str) -> Run:
    """Cancel what has not been sent and queue the undo of the rest. Doing it again retries an undo that failed."""
    with locked_log() as log:
        run = find_run(log, run_id)
        actions = list(to_roll_back(run))
        if not actions and run.state == Run.State.INTERRUPTED:
            # It applied nothing, and rolling it back only records that a person has seen to it.
            actions = list(run.actions.exclude(Action.FINISHED_READ))
        if not actions:
            raise Refused(f"Run {run.id} has nothing to roll back.")
        _check_permitted(log, user, actions)
        if run.ended_at is None:
            raise Refused(f"Run {run.id} is still running. Finish it first.")
        if unsettled := [action for action in actions if action.state in (State.SENDING, State.UNKNOWN)]:
            advice = "Wait for it" if unsettled[0].state == State.SENDING else "Resolve it first"
            raise Refused(f"Action {unsettled[0].id} is {unsettled[0].state}. {advice}.")

        change_run(run, rollback_by=user.username)
        log.append(Kind.RUN, agent=run.agent, run=run.id, state=run.state, rollback=True, actor=user.username, via=via)
        queue_undo(log, list(to_roll_back(run).filter(Action.LEFT_APPLIED, undo_state__in=(Undo.NONE, Undo.FAILED))))
        for approval in run.approvals.filter(state=Approval.State.WAITING):
            close_unapproved(log, approval, Approval.State.REJECTED, by=user.username, why="Its run was rolled back.")
        while unsent := run.actions.filter(state__in=Action.UNSENT).first():
            end_action(log, unsent, State.CANCELLED, "Its run was rolled back.")
        reconsider(log, run.id)
    return run


def steer_undo(action_id: str, user: User, choice: str, *, via: str) -> Action:
    """`force` overwrites a later edit, `keep` leaves the action applied, and `undone` says it was undone by hand."""
    with locked_log() as log:
        action = _action_for(log, user, action_id)
        if choice not in CHOICES.get(action.undo_state, ()):
            raise Refused(
                f"The undo of action {action.id} is {action.undo_state or 'not begun'}: {choice} is no choice."
            )
        state, detail = {
            "keep": (Undo.KEPT, f"{user.username} chose to leave it applied."),
            "undone": (Undo.UNDONE, f"{user.username} found it undone."),
        }.get(choice, (Undo.QUEUED, ""))
        move_undo(log, action, state, detail, forced=choice == "force", choice=choice, actor=user.username, via=via)
    return action


def _action_for(log: Log, user: User, action_id: str) -> Action:
    action = Action.objects.filter(id=action_id).first() if action_id.isprintable() else None
    if action is None:
        raise NotFound(f"There is no action with the id {action_id}.")
    _check_permitted(log, user, [action])
    return action


def _check_permitted(log: Log, user: User, actions: list[Action]) -> None:
    policy = policy_at(log.head)
    if not may_settle(policy, user, actions):
        approvers = in_words(quorums_of(policy, actions), "and" if actions[1:] else "or")
        raise NotPermitted(f"Only {approvers} can do this, and {user.username} is not one.")
