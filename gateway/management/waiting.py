"""Waiting at the command line for what only a gateway's worker does."""

import time
from collections.abc import Callable
from contextlib import ExitStack

from django.utils import timezone

from gateway.management.serving import check_integrity
from gateway.models import Worker
from gateway.runtime.launching import background_gateway
from gateway.runtime.sending.sender import SERVING

_POLL_SECONDS = 0.05


def is_served() -> bool:
    return Worker.alive(timezone.now()).filter(id__startswith=SERVING).exists()


def wait_while(busy: Callable[[], bool], seconds: float, *, stand_in: str = "") -> bool:
    """Whether it ended in time. This process does the work of the run `stand_in` if no gateway is serving."""
    deadline = time.monotonic() + seconds
    with ExitStack() as stack:
        while busy():
            if time.monotonic() >= deadline:
                return False
            if stand_in and not is_served():
                check_integrity()
                stack.enter_context(background_gateway([stand_in]))
                stand_in = ""
            time.sleep(_POLL_SECONDS)
    return True
