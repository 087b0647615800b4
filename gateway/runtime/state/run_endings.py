"""The state of a finished run whose actions were reviewed one by one."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from gateway.audit.log import Kind
from gateway.models import Action, AuditEntry, Run

State = Action.State
_LOST = "The outcome of one of its actions was lost."
# Only a run that its launcher finished, and reported no failure of, passes through these.
_FINISHED = (Run.State.AWAITING_REVIEW, Run.State.APPLYING, Run.State.COMPLETED)
_WRITE = Q(inverse__isnull=False) | ~Q(irreversible="")
# That a client's own tool failed is only the client's word, on which nothing rests.
_FAILED = _WRITE & Q(state__in=(State.FAILED, State.REFUSED)) & ~Action.LEFT_APPLIED


def was_finished(run: Run) -> bool:
    """If it was failed or interrupted instead, nothing that becomes of its actions changes that."""
    if run.state in _FINISHED:
        return True
    moves = AuditEntry.objects.filter(run=run.id, kind=Kind.RUN)
    return any(moves.filter(line__contains=f'"state":"{state}"').exists() for state in _FINISHED)


def ending_of(run: Run) -> tuple[Run.State, str]:
    states = set(run.actions.order_by().values_list("state", flat=True).distinct())
    if State.UNKNOWN in states:
        return Run.State.INTERRUPTED, _LOST
    if State.WAITING in states:
        return Run.State.AWAITING_REVIEW, ""
    if states.intersection(Action.OPEN):
        return Run.State.APPLYING, ""
    if run.standing or states <= set(Action.APPLIED):
        # A standing run is no one job, to succeed or fail.
        return Run.State.COMPLETED, run.detail if run.standing and run.state == Run.State.COMPLETED else ""
    return _of_writes(run.actions.filter(_WRITE))


def misjudged() -> QuerySet[Run]:
    """Task runs whose state an earlier version did not take from how their actions ended."""
    failed, unknown = (Action.objects.filter(kind).values("run") for kind in (_FAILED, Q(state=State.UNKNOWN)))
    completed = Q(state=Run.State.COMPLETED, detail="", id__in=failed)
    resolved = Q(state=Run.State.INTERRUPTED, detail=_LOST) & ~Q(id__in=unknown)
    return Run.objects.filter(completed | resolved, standing=False, rollback_by="")


def _of_writes(writes: QuerySet[Action]) -> tuple[Run.State, str]:
    """It has failed if a write that had waited did not succeed, or if none did.

    An agent hears at once of an unattended write's failure, and may well find another way.
    """
    done_later = writes.filter(identity=OuterRef("identity"), seq__gt=OuterRef("seq"), state__in=Action.APPLIED)
    failures = writes.filter(_FAILED)
    lasting = failures.filter(Q(identity="") | ~Exists(done_later))
    ran, failed = writes.filter(Action.LEFT_APPLIED).count(), failures.count()
    cancelled = writes.filter(state=State.CANCELLED).count()
    counts = {"ran": ran, "did not succeed": failed, "cancelled": cancelled}
    detail = "Its writes: " + ", ".join(f"{count} {fate}" for fate, count in counts.items() if count) + "."
    if failed and (not ran or lasting.exclude(approval=None, due_at=None).exists()):
        return Run.State.FAILED, f"{detail} Nothing was undone." if ran else detail
    return Run.State.COMPLETED, detail if failed or cancelled else ""
