"""Handing a reply over, and noting that its caller has collected an outcome. Until then no repeat runs anything."""

import asyncio
from functools import partial

from gateway.audit.log import Log
from gateway.audit.writer import Store
from gateway.models.prepared import execute, insert, stored_time
from gateway.runtime.calls.requests import Request
from gateway.runtime.sending.pending import Next, PendingSend, Purpose
from gateway.runtime.state import holds
from gateway.runtime.state.replies import Reply

_HOLDS = "gateway_hold (id, action_id, caller, worker, until)"
_DROP_HOLD = "DELETE FROM gateway_hold WHERE id = %s"
_COLLECT = "UPDATE gateway_action SET collected = %s WHERE id = %s"


def note_caller(log: Log, step: Next, request: Request) -> None:
    """The caller of an unattended write goes on record, as its notice of cancellation may reach another process."""
    if isinstance(step, PendingSend) and (hold_id := hold_for(step)):
        caller = holds.caller_of(request.principal, request.id)
        insert(_HOLDS, [(hold_id, step.claims[0], caller, step.worker, stored_time(log.now))])


async def hand_over(
    store: Store, answer: Reply, request: Request, reply: asyncio.Future[Reply], hold_id: str = ""
) -> asyncio.Future[None] | None:
    """An outcome is collected only by a caller who is still there, and has been told nothing else.

    That is known only after the commit that gave the answer, so it takes another, which this returns. It is queued
    before the caller can call again. Should it fail, a repeat gets the same outcome once more, and runs nothing.
    """
    heard = answer.collects and not (request.gone and await request.gone()) and not reply.done()
    collecting = None
    if heard or hold_id:
        collecting = store.write(partial(_collect, action_ids=answer.collects if heard else (), hold_id=hold_id))
        collecting.add_done_callback(asyncio.Future.exception)
    answer_once(reply, answer)
    return collecting


def _collect(log: Log, *, action_ids: tuple[str, ...], hold_id: str) -> None:
    if not hold_id or execute(_DROP_HOLD, [hold_id]):
        for action_id in action_ids:
            execute(_COLLECT, [True, action_id])


def hold_for(step: Next) -> str:
    """The id of that record, which is the write's own."""
    if not isinstance(step, PendingSend) or step.tool.client:
        return ""
    return step.claims[0] if step.purpose in (Purpose.BEFORE, Purpose.WRITE) else ""


def answer_once(reply: asyncio.Future[Reply], answer: Reply) -> None:
    if not reply.done():
        reply.set_result(answer)
