"""Tells a child that has choked on the probe for a modern revision from one that is only slow to start.

Both are silent, but a slow one, such as a download, has yet to read its input.
"""

import asyncio
import sys
from contextlib import suppress

from gateway.upstreams.stdio.child import Child

POLL_SECONDS = 0.05
NUDGE_SECONDS = 1.0
# The SDK gives the probe 10 s, and then sends `initialize`, which gets the rest.
SILENCE_SECONDS = 12.0
_PING = b'{"jsonrpc":"2.0","id":"govsite-ping","method":"ping"}\n'


async def end_if_choked(child: Child) -> None:
    """Cancel it once the handshake is over."""
    await asyncio.sleep(POLL_SECONDS)
    while _has_unread_input(child.stdin):  # noqa: ASYNC110 (a pipe has no event for this)
        await asyncio.sleep(POLL_SECONDS)
    child.has_read_probe = True
    await asyncio.sleep(NUDGE_SECONDS)
    # One on an old Python SDK has crashed by now, but cannot exit until it has read another line.
    if not child.stdin.is_closing():
        child.stdin.write(_PING)
    await asyncio.sleep(SILENCE_SECONDS)
    child.end("fell silent during the handshake")


def _has_unread_input(stdin: asyncio.WriteTransport) -> bool:
    """False where the system cannot say. asyncio gives a child a pipe, and uvloop a socket."""
    if sys.platform != "win32" and not stdin.is_closing():
        import fcntl
        import termios

        socket = stdin.get_extra_info("socket")
        handle, count = (socket, termios.TIOCOUTQ) if socket else (stdin.get_extra_info("pipe"), termios.FIONREAD)
        with suppress(OSError, ValueError):
            return any(fcntl.ioctl(handle.fileno(), count, bytes(4)))
    return False
