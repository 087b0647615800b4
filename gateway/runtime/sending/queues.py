"""Which action's turn it is. Each function looks among the given actions, and returns an id."""

from django.db.models import Q, QuerySet
from django.utils import timezone

from gateway.models import Action

State, Undo = Action.State, Action.Undo

_COLUMNS = ("id", "approval_id", "approval__decided_at", "run_id", "binding", "state", "worker")


def next_to_show(among: QuerySet[Action]) -> str | None:
    """One whose target is still to be read for its approvers: after an edit, or the death of the process reading it."""
    # Asked for those with no worker, SQLite would go by that index, and so through every action that there has been.
    unread = among.filter(preparing=True, state__in=(State.STAGED, State.WAITING)).values_list("id", "worker")
    return next((action_id for action_id, worker in unread if not worker), None)


def next_in_queue(among: QuerySet[Action]) -> str | None:
    """An approval's actions go in order, and so do a run's actions that are on one server or were approved together."""
    if not among.filter(state=State.QUEUED, worker="").exists():
        return None
    relevant = Q(state__in=(State.QUEUED, State.UNKNOWN)) | Q(worker__gt="")
    rows = among.filter(relevant, approval__isnull=False)
    actions = list(rows.order_by("approval__decided_at", "seq").values_list(*_COLUMNS, named=True))
    halted = {action.approval_id for action in actions if action.worker or action.state != State.QUEUED}
    busy = {(action.run_id, action.binding["server"]) for action in actions if action.worker}
    for action in actions:
        together = (action.run_id, action.approval__decided_at)
        if action.approval_id not in halted and not {together, (action.run_id, action.binding["server"])} & busy:
            return str(action.id)
        halted.add(action.approval_id)
        if action.state != State.UNKNOWN:
            busy.add(together)
    return None


def next_message(among: QuerySet[Action]) -> str | None:
    """One of the bundle that has been due for longest."""
    due = among.filter(state=State.BUNDLED, due_at__lte=timezone.now())
    return due.order_by("due_at").values_list("id", flat=True).first()


def next_to_undo(among: QuerySet[Action]) -> str | None:
    """A run is undone newest first. An undo that has stopped holds up the rest, for a person."""
    for run in among.filter(undo_state=Undo.QUEUED).order_by().values_list("run", flat=True).distinct():
        actions = Action.objects.filter(run=run)
        if actions.filter(state__in=(State.SENDING, State.UNKNOWN)).exists():
            continue
        if actions.filter(worker__gt="").exists():
            continue
        if (newest := _newest_open(run)) and newest[1] == Undo.QUEUED:
            return newest[0]
    return None


def is_undoing(run_id: str) -> bool:
    """Whether its undoing will get further without a person."""
    if Action.objects.filter(run=run_id, state=State.UNKNOWN).exists():
        return False
    newest = _newest_open(run_id)
    return newest is not None and newest[1] in (Undo.QUEUED, Undo.SENDING)


def _newest_open(run_id: str) -> tuple[str, str] | None:
    """An action's id and the state of its undo."""
    actions = Action.objects.filter(run=run_id, undo_state__in=Action.UNDO_OPEN)
    rows = actions.values_list("id", "undo_state", "sent_seq", "seq")
    newest = max(rows, key=lambda row: (row[2] or row[3], row[3]), default=None)
    return newest and newest[:2]
