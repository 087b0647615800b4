"""Finding work whose process has died. What was in flight becomes `unknown`, and is never sent again."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Q, QuerySet

from gateway.audit.log import Log
from gateway.models import Action, Worker
from gateway.runtime.actions import end_action


def renew_lease(log: Log, worker: str) -> None:
    Worker(id=worker, alive_until=log.now + timedelta(seconds=settings.GOVSITE_LEASE_SECONDS)).save()
    Worker.objects.filter(alive_until__lte=log.now).delete()


def retire(log: Log, worker: str) -> None:
    Worker.objects.filter(id=worker).delete()
    recover(log, worker, ())


def orphans(now: datetime, worker: str, in_hand: Collection[str]) -> QuerySet[Action]:
    """A live process can lose a claim too, when the database took a commit and the answer never came."""
    others = Worker.objects.filter(alive_until__gt=now).exclude(id=worker).values("id")
    return Action.objects.filter(worker__gt="").exclude(Q(worker__in=others) | Q(worker=worker, id__in=in_hand))


def recover(log: Log, worker: str, in_hand: Collection[str]) -> None:
    for action in orphans(log.now, worker, in_hand):
        if action.state == Action.State.SENDING:
            end_action(log, action, Action.State.UNKNOWN, "The gateway stopped before it had recorded an answer.")
        else:
            action.worker = ""
            action.save(update_fields=["worker"])
