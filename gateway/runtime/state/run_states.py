"""The state of a run that has ended, which follows from its actions."""

from collections.abc import Sequence

from django.db.models import Q, QuerySet

from gateway.audit.log import Log
from gateway.models import Action, Approval, Run
from gateway.runtime.state import action_states
from gateway.runtime.state.entries import log_action
from gateway.runtime.state.run_endings import ending_of, was_finished
from gateway.runtime.state.runs import locked_run, move_run
from gateway.runtime.wording.requests import of_steps

State, Undo = Action.State, Action.Undo
_UNDER_WAY = (Run.State.AWAITING_REVIEW, Run.State.APPLYING)
_UNKNOWN = "Nobody knows whether one of its actions ran. A person must resolve that."


def reconsider(log: Log, run_id: str) -> None:
    """Call it after any change to a run's actions or approvals."""
    run = locked_run(log, run_id)
    if run.ended_at is None:
        return
    plan = run.approvals.filter(plan=True).first()
    if plan and _has_stopped(plan):
        abandon(log, plan)
    if run.rollback_by or (plan and plan.state != Approval.State.APPROVED and _has_stopped(plan)):
        state, detail = _of_rollback(run)
    elif plan:
        state, detail = _of_plan(plan)
    else:
        state, detail = ending_of(run) if was_finished(run) else (run.state, run.detail)
    if (state, detail) != (run.state, run.detail):
        move_run(log, run, Run.State(state), detail)


def abandon(log: Log, plan: Approval) -> None:
    """A plan applies whole or not at all."""
    unsent, why = plan.actions.filter(state__in=Action.UNSENT), "Another step of its plan did not succeed."
    action_states.move_all(unsent, State.CANCELLED, detail=why, finished_at=log.now, worker="")
    queue_undo(log, list(plan.actions.filter(state=State.DONE, undo_state=Undo.NONE)))


def queue_undo(log: Log, actions: Sequence[Action]) -> None:
    for action in actions:
        if action.undo_call:
            action_states.move_undo(action, Undo.QUEUED, undo_detail="")
        else:
            action_states.move_undo(action, Undo.KEPT, undo_detail=action.irreversible or action.undo_detail)
        log_action(log, action, undo=action.undo_state)


def _has_stopped(plan: Approval) -> bool:
    """Closing a request cancels its steps. Only a restore leaves them unknown, and then they may all have run."""
    return plan.actions.filter(state__in=(State.FAILED, State.REFUSED, State.CANCELLED)).exists()


def _of_plan(plan: Approval) -> tuple[str, str]:
    steps = list(plan.actions.only("state", "undo_state", "approval"))
    states = {step.state for step in steps}
    if State.UNKNOWN in states:
        return Run.State.INTERRUPTED, _UNKNOWN
    if states & {State.FAILED, State.REFUSED, State.CANCELLED}:
        return Run.State.FAILED, f"A step of its plan did not succeed. {_undo_report(plan.run_id)}"
    if plan.state == Approval.State.WAITING:
        return Run.State.AWAITING_REVIEW, of_steps(steps) if State.DONE in states else ""
    return Run.State.COMPLETED if states == {State.DONE} else Run.State.APPLYING, ""


def _of_rollback(run: Run) -> tuple[str, str]:
    """It is `rolled_back` only once nothing is left applied, or in doubt."""
    if run.actions.filter(state=State.UNKNOWN).exists():
        return Run.State.INTERRUPTED, _UNKNOWN
    left = _writes(run.id).filter(Action.LEFT_APPLIED | Q(state=State.SENDING)).exclude(undo_state=Undo.UNDONE)
    if not left.exists():
        return Run.State.ROLLED_BACK, _undo_report(run.id)
    return Run.State.FAILED if run.state in (*_UNDER_WAY, Run.State.ROLLED_BACK) else run.state, _undo_report(run.id)


def _writes(run_id: str) -> QuerySet[Action]:
    return Action.objects.filter(run=run_id).exclude(Action.FINISHED_READ)


def _undo_report(run_id: str) -> str:
    undos = list(_writes(run_id).filter(Action.LEFT_APPLIED).values_list("undo_state", flat=True))
    if not undos:
        return "Nothing was applied."
    report = f"{undos.count(Undo.UNDONE)} of {len(undos)} applied actions undone"
    if any(undo in Action.UNDO_STOPPED for undo in undos):
        return f"{report}. Undoing has stopped, and needs a person."
    return f"{report} so far." if any(undo in Action.UNDO_OPEN for undo in undos) else f"{report}."
