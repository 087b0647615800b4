"""Local accounts' authenticator apps: who has one, the limits on trying codes, and the reset of a lost one."""

import math
from collections.abc import Callable
from datetime import timedelta

from allauth.mfa.models import Authenticator
from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from gateway.audit.log import Kind, locked_log
from gateway.identity.account_log import acting_as
from gateway.models import CodeGuard
from gateway.policy.history import CLOCK_SKEW
from gateway.refusals import Refused

FREE_TRIES = 5
LONGEST_WAIT_MINUTES = 24 * 60
# A code works in its own 30 s and in those on either side. The rest allows for machines whose clocks differ.
_SPENT_SECONDS = 150


def totp_of(user: User) -> int | None:
    """The id of their enrolment. A new enrolment has a new one."""
    found = Authenticator.objects.filter(user=user, type=Authenticator.Type.TOTP).values_list("pk", flat=True)
    return next(iter(found), None)


def removals_of(user: User) -> int:
    return sum(CodeGuard.objects.filter(user=user).values_list("removals", flat=True))


def spend_code(user: User, code: str, is_right: Callable[[], bool]) -> None:
    """Refuses a code that is wrong or used, and every code for a while after too many such, from any address."""
    digits = "".join(filter(str.isdigit, code))
    with transaction.atomic():
        guard, _ = CodeGuard.objects.select_for_update().get_or_create(user=user)
        now = timezone.now()
        # A longer wait was set by a clock that was ahead. The next wrong code sets it again.
        latest = now + timedelta(minutes=LONGEST_WAIT_MINUTES) + CLOCK_SKEW
        if guard.closed_until and now < guard.closed_until <= latest:
            minutes = math.ceil((guard.closed_until - now) / timedelta(minutes=1))
            raise Refused(f"Too many wrong codes. Try again in {minutes} minute{'s' if minutes > 1 else ''}.")
        guard.spent = {used: at for used, at in guard.spent.items() if now.timestamp() - at < _SPENT_SECONDS}
        if accepted := digits not in guard.spent and is_right():
            guard.failures, guard.spent[digits] = 0, now.timestamp()
        else:
            guard.failures += 1
        if guard.failures >= FREE_TRIES:
            guard.closed_until = now + timedelta(minutes=min(2 ** (guard.failures - FREE_TRIES), LONGEST_WAIT_MINUTES))
        guard.save()
    # Outside the transaction, which must keep the count.
    if not accepted:
        raise Refused("That code is wrong, or has been used. Try the next one.")


def log_recovery(user: User) -> None:
    with locked_log() as log:
        log.append(Kind.ACCOUNT, actor=f"web:{user.username}", change="recovery_code_used", user=user.username)


def remove_totp(user: User, *, actor: str) -> bool:
    """Whether they had enrolled. Their recovery codes go too, and so do their sessions."""
    with locked_log(), acting_as(lambda: actor):
        if totp_of(user) is None:
            return False
        afresh = {"failures": 0, "closed_until": None, "removals": removals_of(user) + 1}
        CodeGuard.objects.update_or_create(user=user, defaults=afresh)
        Authenticator.objects.filter(user=user).delete()
    return True
