"""The queue. Each recipient has one message under way at a time, and what comes meanwhile goes into the next."""

from collections.abc import Iterable
from datetime import timedelta

from django.db import transaction
from django.db.models import Count, Exists, Max, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from gateway.models import Notification
from gateway.notifications.channels.channel import Undelivered
from gateway.policy.history import CLOCK_SKEW

State = Notification.State

# A message leaves once nothing has joined it for QUIET, and the last one left SPACING ago. None gathers for longer.
QUIET = timedelta(seconds=2)
SPACING = timedelta(seconds=30)
# Longer than any try takes. After that its process is taken for dead.
LEASE = timedelta(minutes=3)
FIRST_PAUSE = timedelta(seconds=5)
LONGEST_PAUSE = timedelta(minutes=5)
# About a day.
MOST_TRIES = 300
KEPT_FOR = timedelta(days=7)


def waiting() -> QuerySet[Notification]:
    return Notification.objects.filter(state=State.WAITING)


def due(*, at_once: bool = False) -> dict[str, list[str]]:
    """For each channel, the recipients whose turn it is. `at_once` waits for no burst to end."""
    now, turns = timezone.now(), dict[str, list[str]]()
    # Dated by a clock that has since been set back.
    if (ahead := waiting().filter(Q(due_at__gt=now + 2 * LONGEST_PAUSE) | Q(created_at__gt=now + CLOCK_SKEW))).exists():
        ahead.update(due_at=now, created_at=now - SPACING)
    lines = waiting().values("channel", "recipient")
    spans = lines.annotate(free=Max("due_at"), tried=Max("tries"), oldest=Min("created_at"), newest=Max("created_at"))
    for line in spans.filter(free__lte=now).order_by("oldest", "recipient"):
        channel, recipient = line["channel"], line["recipient"]
        lately = Notification.objects.filter(channel=channel, recipient=recipient, tried_at__gt=now - SPACING)
        told = lately.filter(state=State.SENT).exclude(matters=[])
        overdue = at_once or line["tried"] or now - line["oldest"] >= SPACING
        if overdue or (now - line["newest"] >= QUIET and not told.exists()):
            turns.setdefault(channel, []).append(recipient)
    return turns


def claim(channel: str, recipient: str) -> Notification | None:
    """The recipient's next message, unless another process has it. Once tried, it takes in nothing more."""
    now, line = timezone.now(), list(waiting().filter(channel=channel, recipient=recipient).order_by("id"))
    if not line or (first := line[0]).due_at > now:
        return None
    joining = [] if first.tries else line[1:]
    first.matters = list(dict.fromkeys(key for each in (first, *joining) for key in each.matters))
    with transaction.atomic():
        if not _unmoved(first).update(tries=first.tries + 1, due_at=now + LEASE, matters=first.matters):
            return None
        if joining:
            waiting().filter(id__in=[each.id for each in joining]).delete()
    first.tries += 1
    return first


def drop(notification: Notification) -> None:
    _unmoved(notification).update(state=State.DROPPED)


def settle(notification: Notification, fault: Undelivered | None) -> None:
    now, state = timezone.now(), State.SENT
    if fault:
        state = State.FAILED if fault.final or notification.tries >= MOST_TRIES else State.WAITING
    pause = min(FIRST_PAUSE * 2 ** min(notification.tries - 1, 16), LONGEST_PAUSE)
    _unmoved(notification).update(state=state, fault=str(fault or ""), tried_at=now, due_at=now + pause)


def failing(channels: Iterable[str]) -> list[dict[str, object]]:
    """Each fault that a recipient's latest try met, with the number of recipients and the name of one."""
    later = Notification.objects.filter(
        channel=OuterRef("channel"), recipient=OuterRef("recipient"), tried_at__gt=OuterRef("tried_at")
    )
    latest = Notification.objects.filter(~Exists(later), channel__in=channels).exclude(fault="")
    faults = latest.values("channel", "fault").annotate(at=Max("tried_at"), count=Count("id"), who=Min("recipient"))
    return [dict(fault) for fault in faults.order_by("channel", "fault")]


def forget_old() -> None:
    if (old := Notification.objects.filter(created_at__lt=timezone.now() - KEPT_FOR)).exists():
        old.delete()


def _unmoved(notification: Notification) -> QuerySet[Notification]:
    return waiting().filter(id=notification.id, tries=notification.tries)
