"""Noticing what is new and queueing it, once, however many processes look."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing

from django.db import connection, transaction
from django.utils import timezone

from gateway.models.columns import new_id
from gateway.models.notifications import Alarm, Lookout, Notification
from gateway.notifications.audience import Audience
from gateway.notifications.channel import Channel
from gateway.notifications.configured import channels
from gateway.notifications.matters import ALARMS, open_matters, trusted_policy


def begin() -> Lookout:
    """What was open before notifications were first switched on is not news, but for a check that still fails."""
    if lookout := Lookout.objects.first():
        return lookout
    failing = {ALARMS[alarm.name] for alarm in Alarm.objects.filter(standing=True)}
    known = [key for key, matter in open_matters(trusted_policy()).items() if matter.topic not in failing]
    return Lookout.objects.get_or_create(id=1, defaults={"known": known})[0]


def remember_address(address: str) -> None:
    """Called in a passing thread. Only the parent of several workers knows where they listen."""
    if channels():
        with closing(connection):
            Lookout.objects.filter(id=begin().id).update(address=address)


def look(among: Sequence[Channel]) -> None:
    # The row is read before the state, so whoever moves it on has seen a later state than the last who did.
    lookout, policy = begin(), trusted_policy()
    known, found = set(lookout.known), open_matters(policy)
    if policy is None:
        # Nobody can say who approves what, so all but the alarms stays as it was until the policy is restored.
        found = {key: matter for key, matter in found.items() if matter.topic in ALARMS.values()}
    if (now_known := set(found) if policy else known.union(found)) == known:
        return

    audience, post = Audience(policy), defaultdict(list)
    for key in found.keys() - known:
        for channel in among:
            for recipient in channel.recipients(found[key], audience):
                post[channel.name, recipient].append(key)
    now = timezone.now()
    queued = [
        Notification(label=new_id("msg"), channel=name, recipient=recipient, matters=keys, created_at=now, due_at=now)
        for (name, recipient), keys in post.items()
    ]
    # On SQLite calls wait for any transaction, so this one holds two statements and none of the thinking.
    with transaction.atomic():
        unchanged = Lookout.objects.filter(id=lookout.id, version=lookout.version)
        if unchanged.update(version=lookout.version + 1, known=sorted(now_known)):
            Notification.objects.bulk_create(queued)
