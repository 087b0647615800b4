"""The limit on a process's open files, of which each connection is one."""

import asyncio
import errno
import logging
import os
import resource
from contextlib import suppress

from django.conf import settings

logger = logging.getLogger(__name__)

LOOK_SECONDS = 1
QUIET_SECONDS = 60
# A call in flight has its agent's socket and its server's. For each, ten may wait and four may listen.
_FOR_EACH_CALL = 2 + 10 + 4
# The database, stdio servers and pages.
_BESIDES = 1024
# Idle connections count too. Far more would slow the stdio servers that close every possible file as they start.
_ROOMY = 65_536
# All that older macOS gives, although it states no hard limit.
_MODEST = 10_240


def needed() -> int:
    return int(_FOR_EACH_CALL * settings.GOVSITE_MAX_CALLS_IN_FLIGHT + _BESIDES)


def raise_limit() -> int:
    """As far as is useful and allowed. Returns the limit that then holds."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return needed()
    for wanted in (max(needed(), _ROOMY), needed(), _MODEST):
        limit = max(soft, wanted if hard == resource.RLIM_INFINITY else min(wanted, hard))
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
            return limit
    return soft


async def watch() -> None:
    """With no file to spare, the event loop resets each new connection and tells nobody."""
    while True:
        await asyncio.sleep(LOOK_SECONDS)
        if _have_run_out():
            logger.error(
                "No more files can be opened, so new connections fail. This process may have %d. "
                "Raise its limit with `ulimit -n`, or LimitNOFILE in a systemd unit.",
                resource.getrlimit(resource.RLIMIT_NOFILE)[0],
            )
            await asyncio.sleep(QUIET_SECONDS)


def _have_run_out() -> bool:
    try:
        os.close(os.open(os.devnull, os.O_RDONLY))
    except OSError as error:
        return error.errno in (errno.EMFILE, errno.ENFILE)
    return False
