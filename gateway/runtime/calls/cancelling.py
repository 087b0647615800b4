"""A read whose caller has given up is cancelled at its server. Whatever is an action is carried to its end."""

import asyncio
from typing import Any

import anyio

from gateway.policy.controls.credentials import Mode
from gateway.runtime.calls.requests import Request
from gateway.runtime.sending.pending import Outcome, PendingSend, Status, not_sent
from gateway.runtime.sending.sender import Sender
from gateway.runtime.state.replies import Reply, error_result

_CANCELLED = "The caller cancelled the call."


def may_cancel(pending: PendingSend) -> bool:
    return pending.tool.spec.mode is Mode.READ and not pending.claims and not pending.own


async def send_unless_cancelled(
    sender: Sender, pending: PendingSend, request: Request, reply: asyncio.Future[Reply]
) -> Outcome:
    """While a read is out, its reply can only become done by being cancelled."""
    signals: list[asyncio.Future[Any]] = [reply] if request.cancelled is None else [reply, request.cancelled]
    if any(signal.done() for signal in signals):
        return not_sent(_CANCELLED)
    with anyio.CancelScope() as scope:
        for signal in signals:
            signal.add_done_callback(lambda _: scope.cancel())
        return await sender.send(pending, request.progress)
    return Outcome(Status.CANCELLED, error_result(_CANCELLED))
