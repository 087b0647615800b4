"""Getting a checkpoint off the host. The newest covers all before it, so only the newest is tried again."""

from pathlib import Path

import httpx2
from django.conf import settings

from gateway.audit.checkpoints.keyring import write_whole
from gateway.audit.checkpoints.notes import claim_of
from gateway.models import Checkpoint

WEBHOOK_SECONDS = 10


class Undelivered(Exception):
    """The message never quotes the webhook's address, which can hold a secret."""


def is_due(checkpoint: Checkpoint) -> bool:
    folder, url = settings.GOVSITE_CHECKPOINT_FOLDER, settings.GOVSITE_CHECKPOINT_URL
    return bool((folder and not checkpoint.filed) or (url and not checkpoint.posted))


def deliver(checkpoint: Checkpoint) -> None:
    """To each place that it has not yet reached. One that fails does not hold up the other."""
    faults = []
    places = (("filed", settings.GOVSITE_CHECKPOINT_FOLDER, _file), ("posted", settings.GOVSITE_CHECKPOINT_URL, _post))
    for flag, place, send in places:
        if not place or getattr(checkpoint, flag):
            continue
        if fault := send(checkpoint.note, place):
            faults.append(fault)
        else:
            setattr(checkpoint, flag, True)
            checkpoint.save(update_fields=[flag])
    if faults:
        raise Undelivered(" ".join(faults))


def _file(note: str, folder: str) -> str:
    # With the root in its name, no checkpoint can replace one that says something else.
    head = claim_of(note)
    try:
        write_whole(Path(folder, f"{head.size:012}-{head.root[:8].hex()}.checkpoint"), note, mode=0o644)
    except OSError as error:
        return f"The checkpoint cannot be written to GOVSITE_CHECKPOINT_FOLDER, {folder}: {error.strerror}."
    return ""


def _post(note: str, url: str) -> str:
    headers = {"Content-Type": "text/plain; charset=utf-8"}
    try:
        with httpx2.stream("POST", url, content=note.encode(), headers=headers, timeout=WEBHOOK_SECONDS) as answer:
            return "" if answer.is_success else f"GOVSITE_CHECKPOINT_URL answered HTTP {answer.status_code}."
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        return f"The checkpoint cannot be sent to GOVSITE_CHECKPOINT_URL: {type(error).__name__}."
