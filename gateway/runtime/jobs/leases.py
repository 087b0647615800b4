"""Which processes count as alive. Silence is a sign of death only while a live process could have been heard."""

from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet

from gateway.audit.log import Log
from gateway.models import Worker
from gateway.runtime.jobs import clock
from gateway.runtime.state import holds

# As parts of a lease: the pause between renewals, and after one that failed.
RENEW_AFTER, RETRY_AFTER = 1 / 4, 1 / 30
# How long a process that is starting leaves for those that have come through an outage.
SURVIVORS_FIRST = 3 * RETRY_AFTER


def renew_lease(log: Log, worker: str) -> None:
    allow_for_gap(log, worker)
    Worker(id=worker, alive_until=log.now + _lease()).save()
    Worker.objects.exclude(id__in=Worker.alive(log.now).values("id")).delete()
    holds.drop_abandoned(log)


def allow_for_gap(log: Log, worker: str) -> None:
    """Call it before judging any lease.

    If this process has missed a renewal, the database was out of reach or the clock has jumped. The others have met
    the same, so every lease begins again.
    """
    if set_back := Worker.objects.filter(alive_until__gt=Worker.furthest_lease(log.now)).exists():
        clock.stepped_back(log)
    if set_back or Worker.objects.filter(id=worker).exclude(id__in=_on_time(log).values("id")).exists():
        Worker.objects.update(alive_until=log.now + _lease())


def all_silent(log: Log) -> bool:
    """A process that is starting cannot tell whether they have died, or an outage has just ended."""
    return Worker.objects.exists() and not _on_time(log).exists()


def _on_time(log: Log) -> QuerySet[Worker]:
    return Worker.alive(log.now).filter(alive_until__gt=log.now + _lease() / 2)


def _lease() -> timedelta:
    return timedelta(seconds=settings.GOVSITE_LEASE_SECONDS)
