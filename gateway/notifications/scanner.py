"""Feeding the outbox from a cursor on the log. Both move in one transaction, so nothing is missed or queued twice."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import closing
from datetime import timedelta

from django.db import connection, transaction
from django.utils import timezone

from gateway.audit.alarms import REPEAT_AFTER
from gateway.audit.log import read_head
from gateway.models import Alarm, Lookout, Notification
from gateway.models.columns import new_id
from gateway.notifications import news
from gateway.notifications.audience import Audience
from gateway.notifications.channels.channel import Channel
from gateway.notifications.channels.configured import channels
from gateway.notifications.matters import Topic, key_of, still_open, trusted_policy
from gateway.policy.compiled import Policy

# Entries are read this many at a time. With no news among them, the cursor is stored only this often.
PAGE = 2000
CLOCK_SKEW = timedelta(minutes=1)

_ALARMS: dict[str, Topic] = {Alarm.Check.VERIFY: Topic.UNVERIFIED, Alarm.Check.CHECKPOINT: Topic.UNSIGNED}


def begin() -> Lookout:
    """What was logged before a channel was first set is not news."""
    if lookout := Lookout.objects.first():
        return lookout
    return Lookout.objects.get_or_create(id=1, defaults={"seq": read_head().seq, "reminded_to": timezone.now()})[0]


def remember_address(address: str) -> None:
    """Called in a passing thread. Only the parent of several workers knows where they listen."""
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
    keys = [*news.logged(lookout.seq, through), *news.expiring(lookout.reminded_to, until)]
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
