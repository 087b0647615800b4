"""The changes to one client's lists, for as long as its key holds and the gateway runs."""

import asyncio
import time
from collections.abc import AsyncGenerator

from django.utils import timezone

from gateway.audit.writer import LogUnavailable
from gateway.identity.principals import Principal
from gateway.mcp.notices.marks import changed_kinds, current_marks
from gateway.runtime.calls.listeners import good_until
from gateway.runtime.gateway import Gateway

TICK_SECONDS = 15.0


async def changes(
    gateway: Gateway, principal: Principal, seen: str, woken: asyncio.Event, cancelled: asyncio.Future[None]
) -> AsyncGenerator[tuple[str, list[str]]]:
    """The new marks, and the kinds of list that differ from those before. Every so often, no kinds."""
    cancelled.add_done_callback(lambda _: woken.set())
    until, tick = timezone.now(), time.monotonic() + TICK_SECONDS
    while not (gateway.listeners.stopping or cancelled.done()):
        kinds = []
        if woken.is_set() or until <= timezone.now():
            woken.clear()
            policy = gateway.policy
            try:
                end = await good_until(gateway.store, policy, principal)
            except LogUnavailable:
                return
            if end is None:
                return
            marks = current_marks(policy, principal)
            kinds, seen, until = changed_kinds(seen, marks), marks, end
        if kinds:
            yield seen, kinds
        try:
            async with asyncio.timeout(min(tick - time.monotonic(), (until - timezone.now()).total_seconds())):
                await woken.wait()
        except TimeoutError:
            # By the clock alone. A write at each waking would show when other agents' policy changes.
            tick = time.monotonic() + TICK_SECONDS
            yield seen, []
