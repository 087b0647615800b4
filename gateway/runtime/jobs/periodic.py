"""What serving processes do for the log at intervals. Each turn falls to one of them, on a thread of its own."""

import asyncio
import logging
from collections.abc import Callable
from datetime import timedelta

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from gateway.audit.checkpoints import delivery, signing
from gateway.audit.checkpoints.keyring import CannotSign
from gateway.audit.log import locked_log, read_head
from gateway.identity.provider_accounts import lapse_unconfirmed
from gateway.models import Duty
from gateway.runtime.jobs.erasure import erase_older
from gateway.runtime.state.run_endings import misjudged
from gateway.runtime.state.run_states import reconsider

logger = logging.getLogger(__name__)

LOOK_SECONDS = 30
RETENTION_SECONDS = 3600


async def keep() -> None:
    while True:
        await asyncio.sleep(min(LOOK_SECONDS, settings.GOVSITE_CHECKPOINT_SECONDS))
        try:
            await asyncio.to_thread(_do_and_disconnect)
        except Exception as error:
            logger.error("Checkpoints and retention have to wait: %s", error)


def do_what_is_due() -> None:
    if read_head().seq or signing.latest():
        _take_turn("checkpoint", settings.GOVSITE_CHECKPOINT_SECONDS, signing.make)
    if (newest := signing.latest()) and delivery.is_due(newest):
        seconds = min(LOOK_SECONDS, settings.GOVSITE_CHECKPOINT_SECONDS)
        _take_turn("delivery", seconds, lambda: delivery.deliver(newest))
    else:
        Duty.objects.filter(name="delivery").exclude(fault="").update(fault="")
    _take_turn("expired_tokens", RETENTION_SECONDS, lambda: call_command("cleartokens"))
    _take_turn("old_runs", RETENTION_SECONDS, _correct_old_runs)
    if days := settings.GOVSITE_RETENTION_DAYS:
        cutoff = timezone.now() - timedelta(days=days)
        _take_turn("retention", RETENTION_SECONDS, lambda: erase_older(cutoff, actor="retention"))
    lapse_unconfirmed()


def _correct_old_runs() -> None:
    """A migration could not do it, since every change of a run's state is logged."""
    for run_id in list(misjudged().values_list("id", flat=True)):
        with locked_log() as log:
            reconsider(log, run_id)


def _do_and_disconnect() -> None:
    try:
        do_what_is_due()
    finally:
        connection.close()


def _take_turn(name: str, seconds: int, work: Callable[[], object]) -> None:
    now = timezone.now()
    duty, first = Duty.objects.get_or_create(name=name, defaults={"claimed_at": now})
    # By the distance either way, so that a clock that was once ahead cannot put a duty off.
    due = abs(now - duty.claimed_at) >= timedelta(seconds=seconds)
    if not (first or (due and Duty.objects.filter(name=name, claimed_at=duty.claimed_at).update(claimed_at=now))):
        return
    fault = ""
    try:
        work()
    except (CannotSign, delivery.Undelivered, OSError) as error:
        fault = str(error)
        logger.error("%s", fault)
    if fault != duty.fault:
        Duty.objects.filter(name=name).update(fault=fault)
