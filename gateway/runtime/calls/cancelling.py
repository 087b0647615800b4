"""A read whose caller has given up is cancelled at its server. Whatever is an action is carried to its end."""

import asyncio
from typing import Any

import anyio

from gateway.policy.controls.credentials import Mode
from gateway.runtime.calls.requests import Request
from gateway.runtime.sending.pending import Errand, Outcome, Status, not_sent
from gateway.runtime.sending.sender import Courier
from gateway.runtime.state.replies import Reply, error_result

_CANCELLED = "The caller cancelled the call."


def may_cancel(errand: Errand) -> bool:
    return errand.tool.spec.mode is Mode.READ and not errand.claims and not errand.own


async def send_unless_cancelled(
    courier: Courier, errand: Errand, request: Request, reply: asyncio.Future[Reply]
) -> Outcome:
    """While a read is out, its reply can only become done by being cancelled."""
    signals: list[asyncio.Future[Any]] = [reply] if request.cancelled is None else [reply, request.cancelled]
    if any(signal.done() for signal in signals):
        return not_sent(_CANCELLED)
    with anyio.CancelScope() as scope:
        for signal in signals:
            signal.add_done_callback(lambda _: scope.cancel())
        return await courier.send(errand, request.progress)
    return Outcome(Status.CANCELLED, error_result(_CANCELLED))
