"""A gateway for a process that is not a server. It has its own thread, so blocking code cannot starve its lease."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from anyio.from_thread import BlockingPortal, start_blocking_portal

from gateway.runtime.gateway import Gateway, open_gateway


@contextmanager
def background_gateway(runs: Collection[str]) -> Iterator[tuple[Gateway, BlockingPortal]]:
    """Call the gateway only through the portal. It sends only for `runs`, which the caller may add to."""
    with start_blocking_portal() as portal:
        opened = portal.wrap_async_context_manager(open_gateway(runs))
        gateway = opened.__enter__()
        try:
            yield gateway, portal
        finally:
            # The caller's exception stays in its thread. A KeyboardInterrupt would stop the loop before it has drained.
            opened.__exit__(None, None, None)
