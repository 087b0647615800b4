"""After a restore. The world went on after the backup, so whatever was unfinished in it may have run since."""

from typing import NamedTuple

from gateway.audit.log import Kind, Log
from gateway.models import Action, Approval, Run, Worker
from gateway.registry import allowances
from gateway.runtime.runs.task_runs import interrupt
from gateway.runtime.state import action_states
from gateway.runtime.state.approvals import close_unapproved
from gateway.runtime.state.entries import log_action
from gateway.runtime.state.run_states import reconsider
from gateway.runtime.state.runs import locked_run

_MAY_HAVE_RUN = "The gateway was restored from a backup in which this was unfinished. It may have run since."
_RESTORED = "The gateway was restored from a backup."


class Doubts(NamedTuple):
    """How many actions and undos became `unknown`, and how many requests were closed."""

    actions: int
    undos: int
    approvals: int


def doubt_the_unfinished(log: Log, actor: str) -> Doubts:
    actions = list(Action.objects.filter(state__in=Action.OPEN).exclude(state=Action.State.UNKNOWN))
    undos = list(Action.objects.filter(undo_state__in=Action.UNDO_OPEN).exclude(undo_state=Action.Undo.UNKNOWN))
    approvals = list(Approval.objects.filter(state=Approval.State.WAITING))
    doubts = Doubts(len(actions), len(undos), len(approvals))
    log.append(Kind.RESTORE, actor=actor, actions=doubts.actions, undos=doubts.undos, approvals=doubts.approvals)

    # All are marked before any run is reconsidered, which would cancel unsent steps as if they were known not to run.
    for action in actions:
        action_states.move(action, Action.State.UNKNOWN, detail=_MAY_HAVE_RUN, finished_at=log.now, preparing=False)
        log_action(log, action)
    for action in undos:
        action_states.move_undo(action, Action.Undo.UNKNOWN, undo_detail=_MAY_HAVE_RUN, undo_forced=False)
        log_action(log, action, undo=action.undo_state)
    Action.objects.filter(worker__gt="").update(worker="")
    Worker.objects.all().delete()

    for approval in approvals:
        close_unapproved(log, approval, Approval.State.WITHDRAWN, by=actor, note=_RESTORED)
    # Each may have been revoked or used up since.
    for allowance in allowances.live(log.now):
        allowances.end(log, allowance, _RESTORED)
    for run_id in Run.objects.filter(standing=False, ended_at=None).values_list("id", flat=True):
        interrupt(log, locked_run(log, run_id), _RESTORED)
    for run_id in sorted({action.run_id for action in (*actions, *undos)}):
        reconsider(log, run_id)
    return doubts
