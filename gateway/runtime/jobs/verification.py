"""Verifying the log for the audit page. One process does it, and the database tells the others how far it is."""

import logging
import threading
from datetime import timedelta

from django.db import connection
from django.utils import timezone

from gateway.audit.checkpoints.signing import verify_installation
from gateway.audit.log import locked_log
from gateway.models import Inspection

logger = logging.getLogger(__name__)

REPORT_EVERY = timedelta(seconds=0.5)
GIVEN_UP_AFTER = timedelta(seconds=60)


def is_running(inspection: Inspection | None) -> bool:
    """One whose process has died is neither running nor finished."""
    return bool(inspection and not inspection.finished and abs(timezone.now() - inspection.updated_at) < GIVEN_UP_AFTER)


def begin(username: str) -> threading.Thread | None:
    """Unless one is under way already."""
    with locked_log() as log:
        if is_running(Inspection.objects.first()):
            return None
        Inspection.objects.all().delete()
        inspection = Inspection.objects.create(asked_by=username, total=log.head.seq, updated_at=log.now)
    thread = threading.Thread(target=_inspect, args=[inspection], name="govsite-verifier", daemon=True)
    thread.start()
    return thread


def _inspect(inspection: Inspection) -> None:
    row = Inspection.objects.filter(id=inspection.id)

    def progress(done: int) -> None:
        if (now := timezone.now()) - inspection.updated_at >= REPORT_EVERY:
            inspection.updated_at = now
            row.update(done=done, updated_at=now)

    try:
        result, _ = verify_installation(progress=progress)
        row.update(
            done=result.entries, finished=True, fault=result.fault, suspect=result.suspect, updated_at=timezone.now()
        )
    except Exception:
        logger.exception("The log could not be verified")
        row.update(updated_at=timezone.now() - GIVEN_UP_AFTER)
    finally:
        connection.close()
