"""The gate, run in the background for a page, one run at a time for the whole installation.

It has a process of its own, so that it neither slows the gateway's calls nor holds up its shutdown. A thread of the
serving process renews the claim while that process lives, and the process ends when the serving one does.
"""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.models import Q, QuerySet
from django.utils import timezone

from evals.gate import evaluate
from evals.models import EvalRun, GateJob
from gateway.models.columns import new_id
from gateway.policy.problems import PolicyError
from gateway.policy.visible import visible
from gateway.refusals import Refused

RENEW_SECONDS = 5
LEASE = timedelta(seconds=30)
_PROGRESS_SECONDS = 0.5
_PROGRAM = "import django, sys; django.setup(); from evals import jobs; jobs.main(sys.argv[1])"


def cases_folder() -> Path | None:
    """None stands for the built-in suites. A folder that was asked for and is missing is for the gate to refuse."""
    if settings.GOVSITE_EVALS:
        return Path(settings.GOVSITE_EVALS)
    usual: Path = settings.GOVSITE_HOME / "evals"
    return usual if os.path.lexists(usual) else None


def latest() -> GateJob:
    """The job as a page should tell it: a claim that nobody renews is a failure, until a later run has a result."""
    job = GateJob.objects.first() or GateJob()
    if job.claim and job.renewed_at and job.renewed_at < timezone.now() - LEASE:
        job.claim, job.failure = "", "The server that ran it stopped. Run it again."
    run_here = EvalRun.objects.filter(imported=False)
    if job.failure and job.renewed_at and run_here.filter(started_at__gt=job.renewed_at).exists():
        job.failure = ""
    return job


def start(username: str) -> None:
    """Returns at once. Raises `Refused` if the gate is running."""
    threading.Thread(target=_supervise, args=(claim_for(username),), name="gate", daemon=True).start()


def claim_for(username: str) -> str:
    GateJob.objects.get_or_create(id=1)
    claim, now = new_id("job"), timezone.now()
    free = GateJob.objects.filter(Q(claim="") | Q(renewed_at__lt=now - LEASE))
    if not free.update(claim=claim, started_by=username, renewed_at=now, stage="", done=0, total=0, failure=""):
        raise Refused("The gate is running already. Wait for its result.")
    return claim


def work(claim: str) -> None:
    written_at = 0.0

    def progress(stage: str, done: int, total: int) -> None:
        nonlocal written_at
        if done in (0, total) or time.monotonic() - written_at > _PROGRESS_SECONDS:
            written_at = time.monotonic()
            if not _held(claim).update(stage=stage, done=done, total=total):
                raise Refused("Another run has taken its place.")

    try:
        evaluate(cases_folder(), mutants=True, progress=progress)
    except (Refused, PolicyError) as refusal:
        _end(claim, str(refusal))
    else:
        _end(claim)


def main(claim: str) -> None:
    def end_with_server() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    threading.Thread(target=end_with_server, daemon=True).start()
    work(claim)


def _supervise(claim: str) -> None:
    command = [sys.executable, "-P", "-c", _PROGRAM, claim]
    try:
        # In a session of its own, or Ctrl-C at the server's terminal would print its traceback there.
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as process:
            while process.poll() is None:
                try:
                    process.wait(RENEW_SECONDS)
                except subprocess.TimeoutExpired:
                    _renew(claim)
        # A run that came to its own end has let go of the claim, and this changes nothing.
        _end(claim, f"Its process ended with status {process.returncode}. The server's log may say why.")
    except OSError as error:
        _end(claim, f"Its process could not start: {error.strerror}.")
    finally:
        connection.close()


def _renew(claim: str) -> None:
    with suppress(DatabaseError):
        _held(claim).update(renewed_at=timezone.now())
    connection.close()


def _end(claim: str, failure: str = "") -> None:
    _held(claim).update(claim="", failure=visible(failure, keep="\n"))


def _held(claim: str) -> QuerySet[GateJob]:
    return GateJob.objects.filter(claim=claim)
