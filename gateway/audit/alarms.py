"""Remembering that a check on the log failed, so that admins are told whichever process ran it."""

import logging
from datetime import timedelta

from django.db import DatabaseError
from django.utils import timezone

from gateway.models import Alarm

logger = logging.getLogger(__name__)

REPEAT_AFTER = timedelta(days=1)


def record(check: Alarm.Check, *, passed: bool) -> None:
    """A check that goes on failing raises one alarm a day. It never spoils the check: an auditor may only read."""
    now = timezone.now()
    try:
        standing = Alarm.objects.filter(name=check, standing=True).first()
        if passed and standing:
            Alarm.objects.filter(name=check).update(standing=False)
        elif not passed and not (standing and abs(now - standing.raised_at) < REPEAT_AFTER):
            Alarm(name=check, raised_at=now).save()
    except DatabaseError as error:
        logger.error("The result of this check cannot be stored, so admins are not notified of it: %s", error)
