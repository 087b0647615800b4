"""Remembering that a check on the log failed, so that pages and admins are told whichever process ran it.

Recording never spoils the check: an auditor may only read.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import DatabaseError
from django.utils import timezone

from gateway.audit.chain import Verification
from gateway.audit.checkpoints.notes import TreeHead
from gateway.models import Alarm

logger = logging.getLogger(__name__)

REPEAT_AFTER = timedelta(days=1)


def standing(check: Alarm.Check) -> Alarm | None:
    return Alarm.objects.filter(name=check, standing=True).first()


def record(check: Alarm.Check, *, passed: bool, fault: str = "") -> None:
    with _if_it_can_be_stored():
        if not passed:
            _raise(check, fault=fault)
        elif alarm := standing(check):
            _clear(alarm)


def record_whole_check(result: Verification, *, earlier: Alarm | None) -> None:
    """Only this ends the log's alarm, and only the `earlier` one, which stood when the check began."""
    with _if_it_can_be_stored():
        if not result:
            _raise(Alarm.Check.VERIFY, fault=result.fault, suspect=result.suspect, **_to_remember(result))
        elif earlier:
            _clear(earlier)


def record_part_check(result: Verification) -> None:
    """A failure in a check of part of the log. What a standing alarm names may lie before that part, so it is kept."""
    with _if_it_can_be_stored():
        alarm = standing(Alarm.Check.VERIFY)
        found = {} if alarm and alarm.fault else {"fault": result.fault, "suspect": result.suspect}
        _raise(Alarm.Check.VERIFY, **found, **_to_remember(result))


def contradicted(alarm: Alarm | None) -> TreeHead | None:
    """The checkpoint that the log disagreed with. A check that left it out would pass for no good reason."""
    if alarm is None or not alarm.checkpoint:
        return None
    origin, size, root = alarm.checkpoint
    return TreeHead(origin, size, bytes.fromhex(root))


def _to_remember(result: Verification) -> dict[str, object]:
    head = result.checkpoint
    return {"checkpoint": [head.origin, head.size, head.root.hex()]} if head else {}


def _raise(check: Alarm.Check, **found: object) -> None:
    """A check that goes on failing is announced once a day."""
    now = timezone.now()
    if (alarm := standing(check)) is None:
        Alarm(name=check, raised_at=now, failed_at=now, **found).save()
        return
    if abs(now - alarm.raised_at) >= REPEAT_AFTER:
        found |= {"raised_at": now, "announced": False}
    Alarm.objects.filter(name=check).update(standing=True, failed_at=now, **found)


def _clear(alarm: Alarm) -> None:
    Alarm.objects.filter(name=alarm.name, failed_at=alarm.failed_at).update(standing=False)


@contextmanager
def _if_it_can_be_stored() -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        logger.error("The result of this check cannot be stored, so admins are not notified of it: %s", error)
