"""Feeding the outbox from a cursor on the log. Both move in one transaction, so nothing is missed or queued twice."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from datetime import datetime, timedelta

from django.db import connection, transaction
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone
from pydantic import ValidationError

from gateway.audit.alarms import REPEAT_AFTER
from gateway.audit.log import Kind, read_head
from gateway.audit.policy_versions import PolicyTampered, sections_in
from gateway.models import Action, Alarm, Approval, AuditEntry, Lookout, Notification, PolicyVersion
from gateway.models.columns import new_id
from gateway.notifications import scanner
from gateway.notifications.audience import Audience
from gateway.notifications.channels.channel import Channel
from gateway.notifications.channels.configured import channels
from gateway.notifications.matters import Topic, key_of, still_open, trusted_policy
from gateway.policy.compiled import Policy
from gateway.policy.history import CLOCK_SKEW
from gateway.policy.written.specs import Snapshot
from gateway.registry.address import record_address

# Entries are read this many at a time. With no news among them, the cursor is stored only this often.
PAGE = 2000

_ALARMS: dict[str, Topic] = {Alarm.Check.VERIFY: Topic.UNVERIFIED, Alarm.Check.CHECKPOINT: Topic.UNSIGNED}


def begin() -> Lookout:
    """What was logged before a channel was first set is not news."""
    if lookout := Lookout.objects.first():
        return lookout
    return Lookout.objects.get_or_create(id=1, defaults={"seq": read_head().seq, "reminded_to": timezone.now()})[0]


def remember_address(address: str) -> None:
    """Called in a passing thread. Only the parent of several workers knows where they listen."""
    record_address(address)
    if channels():
        with closing(connection):
            Lookout.objects.filter(id=begin().id).update(address=address)


def sound_alarms(among: Sequence[Channel]) -> None:
    """Apart from the cursor, since the log may be too damaged to follow."""
    for alarm in Alarm.objects.filter(announced=False, raised_at__gt=timezone.now() - REPEAT_AFTER):
        post = _post([key_of(_ALARMS[alarm.name])], None, among)
        with transaction.atomic():
            if Alarm.objects.filter(name=alarm.name, announced=False).update(announced=True):
                Notification.objects.bulk_create(post)


def follow_log(among: Sequence[Channel]) -> bool:
    """Queue what the next page of entries brings up, and say whether there are more."""
    lookout, head, now = begin(), read_head().seq, timezone.now()
    # Nobody can say who approves what, so the cursor waits for the policy to be restored.
    if (policy := trusted_policy()) is None:
        return False
    through = min(head, lookout.seq + PAGE)
    # Another machine's clock may be a little ahead. One that was far ahead must not put reminders off.
    until = lookout.reminded_to if now < lookout.reminded_to < now + CLOCK_SKEW else now
    keys = [*scanner.logged(lookout.seq, through), *scanner.expiring(lookout.reminded_to, until)]
    if keys or not lookout.seq <= through < lookout.seq + PAGE or until < lookout.reminded_to:
        post = _post(keys, policy, among)
        # On SQLite calls wait for any transaction, so this one holds two statements and none of the thinking.
        with transaction.atomic():
            unmoved = Lookout.objects.filter(id=lookout.id, seq=lookout.seq, reminded_to=lookout.reminded_to)
            if unmoved.update(seq=through, reminded_to=until):
                Notification.objects.bulk_create(post)
    return through < head


def _post(keys: Collection[str], policy: Policy | None, among: Sequence[Channel]) -> list[Notification]:
    audience, post, now = Audience(policy), defaultdict(list), timezone.now()
    for matter in still_open(keys, policy):
        for channel in among:
            for recipient in channel.recipients(matter, audience):
                post[channel.name, recipient].append(matter.key)
    return [
        Notification(label=new_id("msg"), channel=name, recipient=recipient, matters=own, created_at=now, due_at=now)
        for (name, recipient), own in post.items()
    ]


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
    row = PolicyVersion.objects.filter(version=version).first()
    try:
        return Snapshot.model_validate(sections_in(row) if row else {})
    except (PolicyTampered, ValidationError):
        # A damaged version is for `audit verify` to report. It must not hold the cursor back for good.
        return Snapshot()
