"""Undoing what a run applied, newest first. An undo that fails or meets a later edit stops the rest, for a person."""

from functools import partial

from django.db.models import QuerySet

from gateway.audit.log import Log
from gateway.models import Action
from gateway.models.sealing import unseal
from gateway.registry.in_force import policy_at
from gateway.runtime.sending import undo_plans
from gateway.runtime.sending.pending import Outcome, Status, Step
from gateway.runtime.sending.undo_calls import own_call
from gateway.runtime.state.actions import binding_of
from gateway.runtime.state.entries import log_action
from gateway.runtime.state.run_states import reconsider

Undo = Action.Undo
_ENDS = {Status.DONE: Undo.UNDONE, Status.UNKNOWN: Undo.UNKNOWN}


def next_to_undo(among: QuerySet[Action]) -> str | None:
    for run in among.filter(undo_state=Undo.QUEUED).order_by().values_list("run", flat=True).distinct():
        actions = Action.objects.filter(run=run)
        if actions.filter(state__in=(Action.State.SENDING, Action.State.UNKNOWN)).exists():
            continue
        if actions.filter(worker__gt="").exists():
            continue
        if (newest := _newest_open(run)) and newest[1] == Undo.QUEUED:
            return newest[0]
    return None


def is_undoing(run_id: str) -> bool:
    """Whether its undoing will get further without a person."""
    if Action.objects.filter(run=run_id, state=Action.State.UNKNOWN).exists():
        return False
    newest = _newest_open(run_id)
    return newest is not None and newest[1] in (Undo.QUEUED, Undo.SENDING)


def _newest_open(run_id: str) -> tuple[str, str] | None:
    """An action's id and the state of its undo."""
    actions = Action.objects.filter(run=run_id, undo_state__in=Action.UNDO_OPEN)
    rows = actions.values_list("id", "undo_state", "sent_seq", "seq")
    newest = max(rows, key=lambda row: (row[2] or row[3], row[3]), default=None)
    return newest and newest[:2]


def undo(log: Log, action: Action, worker: str) -> Step:
    action.worker = worker
    action.save(update_fields=["worker"])
    if action.undo_forced or not undo_plans.reads_target(action):
        return _send(log, action, worker)
    return undo_plans.read_target(log, action, "compare", partial(_compare, worker=worker))


def move_undo(log: Log, action: Action, state: Action.Undo, detail: str = "", **more: str) -> None:
    action.undo_state, action.undo_detail, action.worker = state, detail, ""
    action.save()
    log_action(log, action, undo=state, **more)
    reconsider(log, action.run_id)


def _compare(log: Log, action: Action, outcome: Outcome, *, worker: str) -> Step:
    if action.worker != worker or action.undo_state != Undo.QUEUED:
        return None
    if (now := undo_plans.reading_of(outcome)) is None:
        move_undo(log, action, Undo.FAILED, f"The target could not be read. {undo_plans.cause_of(outcome)}")
    elif doubt := conflict(undo_plans.stored(action.after), now):
        move_undo(log, action, Undo.CONFLICT, doubt)
    else:
        return _send(log, action, worker)
    return None


def conflict(after: undo_plans.Reading, now: undo_plans.Reading) -> str:
    if after is None:
        return "The gateway did not see the target after the write, so it cannot rule out a later edit."
    return "" if undo_plans.same(after, now) else "Someone has changed the target since. Undoing would overwrite that."


def _send(log: Log, action: Action, worker: str) -> Step:
    tool = action.inverse["tool"]
    if not action.undo_forced and action.inverse["binding"] != binding_of(policy_at(log.head), tool):
        move_undo(log, action, Undo.CONFLICT, f"The tool {tool} or its server has changed since the write.")
        return None
    action.undo_state, action.undo_forced = Undo.SENDING, False
    action.save(update_fields=["undo_state", "undo_forced"])
    return own_call(log, action, "undo", tool, unseal(action.undo_call), _settle)


def _settle(log: Log, action: Action, outcome: Outcome) -> None:
    if action.undo_state in (Undo.SENDING, Undo.UNKNOWN):
        state = _ENDS.get(outcome.status, Undo.FAILED)
        move_undo(log, action, state, "" if state == Undo.UNDONE else undo_plans.cause_of(outcome))
