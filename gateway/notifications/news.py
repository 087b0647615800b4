"""What a stretch of the log, or of time, brings up. No line is parsed, so a damaged one stops nothing."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from pydantic import ValidationError

from gateway.audit.log import Kind
from gateway.models import Action, Approval, AuditEntry, PolicyVersion
from gateway.notifications.matters import Topic, key_of
from gateway.policy.written.specs import Snapshot

# A reminder goes out in the last quarter of a request's life, and no earlier than this before its end.
LONGEST_WARNING = timedelta(hours=1)

_WITHHELD = {"changed": Topic.CHANGED, "missing": Topic.MISSING}


def logged(after: int, through: int) -> list[str]:
    entries = AuditEntry.objects.filter(seq__gt=after, seq__lte=through).order_by()
    return [*_requests(entries), *_doubts(entries), *_tools(entries)]


def expiring(after: datetime, through: datetime) -> Iterator[str]:
    asked_again = AuditEntry.objects.filter(approval=OuterRef("id"), kind=Kind.APPROVAL).values("at")[:1]
    ending = Approval.objects.filter(
        state=Approval.State.WAITING, expires_at__gt=through, expires_at__lte=through + LONGEST_WARNING
    )
    for approval, start, end in ending.values_list("id", Coalesce(Subquery(asked_again), "created_at"), "expires_at"):
        if after < end - min((end - start) / 4, LONGEST_WARNING) <= through:
            yield key_of(Topic.EXPIRING, approval)


def _requests(entries: QuerySet[AuditEntry]) -> list[str]:
    """A wait begins with an approval's first entry, or the last that moved it. Repeats and votes are not news."""
    others = AuditEntry.objects.filter(approval=OuterRef("approval"))
    first = ~Exists(others.filter(seq__lt=OuterRef("seq")))
    last_move = ~Exists(others.filter(seq__gt=OuterRef("seq"), kind=Kind.APPROVAL))
    waiting = Exists(Approval.objects.filter(id=OuterRef("approval"), state=Approval.State.WAITING))
    asking = entries.exclude(approval="").filter(waiting, Q(kind=Kind.APPROVAL) | first, last_move)
    return [key_of(Topic.REQUESTED, approval) for approval in asking.values_list("approval", flat=True)]


def _doubts(entries: QuerySet[AuditEntry]) -> Iterator[str]:
    """The entry that put an action in doubt is the last to have ended or moved it."""
    moves = Q(kind__in=(Kind.OUTCOME, Kind.ACTION))
    later = AuditEntry.objects.filter(moves, action=OuterRef("action"), seq__gt=OuterRef("seq"))
    moved = entries.exclude(action="").filter(moves, ~Exists(later)).values("action")
    unknown = Action.objects.filter(Q(state=Action.State.UNKNOWN) | Q(undo_state=Action.Undo.UNKNOWN), id__in=moved)
    for action, state in unknown.values_list("id", "state"):
        yield key_of(Topic.UNKNOWN if state == Action.State.UNKNOWN else Topic.UNDO_UNKNOWN, action)


def _tools(entries: QuerySet[AuditEntry]) -> Iterator[str]:
    """Of active tools only. The others are withheld anyway, and still have the names that a server proposed."""
    about_pins = entries.filter(Q(line__contains='"pins.') | Q(line__contains='"more_changed"'), kind=Kind.POLICY)
    for version in PolicyVersion.objects.filter(seq__in=about_pins.values("seq")).values_list("version", flat=True):
        old, new = _snapshot(version - 1), _snapshot(version)
        for name, pin in new.pins.items():
            if pin.status in _WITHHELD and pin != old.pins.get(name) and (tool := new.tools.get(name)) and tool.active:
                yield key_of(_WITHHELD[pin.status], name)


def _snapshot(version: int) -> Snapshot:
    document = PolicyVersion.objects.filter(version=version).values_list("document", flat=True).first()
    try:
        return Snapshot.model_validate_json(document or "{}")
    except ValidationError:
        # A damaged version is for `audit verify` to report. It must not hold the cursor back for good.
        return Snapshot()
