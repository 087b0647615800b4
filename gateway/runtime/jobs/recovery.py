"""Finding work whose process has died. What was in flight becomes `unknown`, and is never sent again."""

from collections.abc import Collection
from datetime import datetime

from django.db.models import Q, QuerySet

from gateway.audit.log import Log
from gateway.models import Action, Worker
from gateway.runtime.jobs.leases import allow_for_gap
from gateway.runtime.runs.task_runs import interrupt, lost_runs
from gateway.runtime.sending.undo_plans import reads_target
from gateway.runtime.state.actions import claim, collect, end_action, is_unattended, move_undo
from gateway.runtime.state.entries import log_action
from gateway.runtime.state.runs import locked_run

_NO_ANSWER = "The gateway stopped before it had recorded an answer."
_NOT_BEGUN = "The gateway stopped while it was reading the target, and nothing was sent."
_FAULT = "It failed inside the gateway, and nothing was sent. An admin can find the cause in the gateway's output."


def retire(log: Log, worker: str) -> None:
    allow_for_gap(log, worker)
    Worker.objects.filter(id=worker).delete()
    recover(log, worker, ())


def orphans(now: datetime, worker: str, in_hand: Collection[str]) -> QuerySet[Action]:
    """A live process can lose a claim too, when the database took a commit and the answer never came."""
    others = Worker.alive(now).exclude(id=worker).values("id")
    return Action.objects.filter(worker__gt="").exclude(Q(worker__in=others) | Q(worker=worker, id__in=in_hand))


def anything_lost(now: datetime, worker: str, in_hand: Collection[str]) -> bool:
    return orphans(now, worker, in_hand).exists() or lost_runs(now).exists()


def give_up(log: Log, actions: QuerySet[Action]) -> None:
    """After a fault that would come again, and hold up all other work. What was sent is left to `recover`."""
    for action in actions:
        action.refresh_from_db()
        if action.state in (Action.State.QUEUED, Action.State.BUNDLED):
            end_action(log, action, Action.State.FAILED, _FAULT)
        elif action.undo_state == Action.Undo.QUEUED:
            move_undo(log, action, Action.Undo.FAILED, _FAULT)
        elif action.preparing:
            action.before, action.preparing, action.worker = "", False, ""
            if reads_target(action):
                action.irreversible = "The gateway could not read what this replaces."
            action.save(update_fields=["before", "preparing", "worker", "irreversible"])
            log_action(log, action)


def recover(log: Log, worker: str, in_hand: Collection[str]) -> None:
    allow_for_gap(log, worker)
    for action in orphans(log.now, worker, in_hand):
        # Recovering one step of a plan can change the others.
        action.refresh_from_db()
        if action.state == Action.State.SENDING:
            end_action(log, action, Action.State.UNKNOWN, _NO_ANSWER)
            if not (run := locked_run(log, action.run_id)).standing and run.ended_at is None:
                interrupt(log, run, "The gateway stopped while one of its actions was in flight.")
        elif action.undo_state == Action.Undo.SENDING:
            move_undo(log, action, Action.Undo.UNKNOWN, _NO_ANSWER)
        elif is_unattended(action):
            # An unattended write is sent only for the caller who waits for it, who can now send it again.
            end_action(log, action, Action.State.FAILED, _NOT_BEGUN)
            collect(action)
        else:
            # It was only reading the target, which any process can do again.
            claim(action, "")
    for run_id, expires_at in lost_runs(log.now).values_list("id", "key_expires_at"):
        expired = expires_at is not None and expires_at <= log.now
        why = "Its key expired before it was finished." if expired else "The process that launched it has died."
        interrupt(log, locked_run(log, run_id), why)
