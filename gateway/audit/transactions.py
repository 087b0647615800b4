"""A transaction in the caller's own thread that leaves the log's lock for costly work, as the writer's jobs do."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from gateway.audit.log import Log, holds_log, locked_log, read_head
from gateway.audit.writer import MOST_TRIES
from gateway.costs.ahead import Ahead, NotYet
from gateway.costs.aside import giving_way

T = TypeVar("T")

# For all of its costly work. Stopping that could fail a plan or lose an undo, so a busy gateway must not.
_SECONDS = 600


def transact(job: Callable[[Log], T], *, rehearsal: Callable[[Log], object] | None = None) -> T:
    """`job` may run again, so it must change only the database. Inside another transaction, it is part of that one.

    A job with many pieces of costly work would begin again for each. Its `rehearsal` comes to the same pieces and
    changes nothing, so they are all worked out in one go, with the log free.
    """
    if holds_log():
        try:
            with locked_log() as log:
                return job(log)
        except NotYet as not_yet:
            not_yet.rehearsal = rehearsal or not_yet.rehearsal
            raise
    ahead, tries = Ahead(time.monotonic() + _SECONDS), 0
    while True:
        try:
            with locked_log() as log:
                return ahead.run(job, log)
        except NotYet as not_yet:
            work, inputs, rehearsal = not_yet.work, not_yet.inputs, rehearsal or not_yet.rehearsal
        with giving_way():
            ahead.work_out(work, inputs)
            if rehearsal and not tries:
                # The job comes to the same fault, if it matters.
                with suppress(Exception):
                    ahead.rehearse(rehearsal, Log(read_head()))
        tries += 1
        ahead.locked = tries < MOST_TRIES
