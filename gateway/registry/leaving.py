"""What ends when a person leaves. It is ended and not merely suspended, so switching them on again revives nothing."""

from collections.abc import Callable

from django.contrib.auth.models import User
from django.db.models import QuerySet

from gateway.audit.log import Log
from gateway.models import Consent, Key
from gateway.models.consents import keys_ended
from gateway.registry import allowances
from gateway.registry.in_force import version_at
from gateway.registry.servers.personal import end_connections


def active_names() -> set[str]:
    return set(User.objects.filter(is_active=True).values_list("username", flat=True))


def end_for_absent(log: Log, active: set[str]) -> set[str]:
    """For all who are switched off or deleted, however that came about. Returns the keys to take out of the policy."""
    return _end(log, Consent.objects.exclude(user__is_active=True), lambda name: name not in active)


def end_for(log: Log, user: User) -> set[str]:
    """The same for one person, whose account stays."""
    return _end(log, Consent.objects.filter(user=user), lambda name: name == user.username)


def _end(log: Log, consents: QuerySet[Consent], has_left: Callable[[str], bool]) -> set[str]:
    for row in allowances.live(log.now):
        if name := next((name for name in (row.person, row.giver) if name and has_left(name)), None):
            allowances.end(log, row, f"{name} has left, or no longer has that name.")
    end_connections(log, has_left)
    keys = consents.values_list("key", flat=True)
    if not keys:
        return set()
    Key.objects.filter(id__in=keys, revoked_at=None).update(revoked_at=log.now)
    keys_ended.send(Key, log=log, keys=keys)
    return version_at(log.head).keys.keys() & set(keys)
