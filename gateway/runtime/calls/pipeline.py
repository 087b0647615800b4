"""The path of a call, from every entrance: decide and log, forward, log the outcome, reply."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from django.conf import settings

from gateway.audit.log import Kind, Log
from gateway.audit.tail import Tail
from gateway.audit.writer import LogUnavailable, Store
from gateway.models import Action
from gateway.policy.decisions import Allow, Deny, Reason
from gateway.policy.values import JsonObject
from gateway.runtime.calls import check_approval
from gateway.runtime.calls.admission import admit
from gateway.runtime.calls.cancelling import may_cancel, send_unless_cancelled
from gateway.runtime.calls.observed import observed_call
from gateway.runtime.calls.requests import Request, deadline_of
from gateway.runtime.calls.waiting import take_back
from gateway.runtime.sending.pending import PendingSend, Step, not_sent
from gateway.runtime.sending.sender import Claims, Sender
from gateway.runtime.state.entries import storable_name
from gateway.runtime.state.replies import LOG_UNAVAILABLE, TOO_LATE, Reply, denied, error_result
from gateway.telemetry.events import observers

logger = logging.getLogger(__name__)

# Waiting costs a connection and no work, so far more callers may wait than may be in flight.
WAITERS_PER_CALL = 10
# The writer logs a late decision as denied. This is how long a caller waits for that entry past the deadline.
_GRACE_SECONDS = 0.1
_FAULT = Deny(Reason.EVALUATION_ERROR, "The call could not be decided, so nothing was sent. Tell an admin.")


class Overloaded(Exception):
    """The call was not looked at."""


class Pipeline:
    def __init__(self, store: Store, tail: Tail, sender: Sender) -> None:
        self._store = store
        self._tail = tail
        self._sender = sender
        self._waiters = 0
        self.draining = False

    async def call(self, request: Request) -> Reply:
        """Cancelling this cancels a read, and leaves a write running. Either's outcome is still logged."""
        if seconds := check_approval.seconds_to_wait(request):
            await self._wait_for_outcome(request, seconds)
            if request.gone and await request.gone():
                # Nobody will hear the answer, so the outcome must be left for a later call to collect.
                request = replace(request, unheard=True)
        self.check_room()
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        work = self._conduct(request, deadline_of(request), reply)
        self._sender.spawn(observed_call(request, work) if observers else work, request.trace)
        return await reply

    def check_room(self) -> None:
        if self._sender.load >= settings.GOVSITE_MAX_CALLS_IN_FLIGHT:
            raise Overloaded("The gateway has too many calls in flight (GOVSITE_MAX_CALLS_IN_FLIGHT). Try again.")

    def stop_waiting(self) -> None:
        self.draining = True
        self._tail.wake_everyone()

    async def _wait_for_outcome(self, request: Request, seconds: float) -> None:
        if self._waiters >= WAITERS_PER_CALL * settings.GOVSITE_MAX_CALLS_IN_FLIGHT:
            return
        pending = partial(check_approval.worth_waiting_for, request.principal.agent, request.arguments["id"])
        self._waiters += 1
        try:
            with self._tail.watching(request.arguments["id"]) as changed, suppress(TimeoutError, LogUnavailable):
                async with asyncio.timeout(seconds):
                    while not self.draining and await self._store.read(pending):
                        await changed.wait()
                        changed.clear()
        finally:
            self._waiters -= 1

    async def _conduct(self, request: Request, deadline: float, reply: asyncio.Future[Reply]) -> Reply:
        """Returns what the caller was told, or would have been."""
        with self._sender.hand() as hand:
            timer = asyncio.get_running_loop().call_later(
                max(deadline - time.monotonic(), 0) + _GRACE_SECONDS, _answer, reply, denied(TOO_LATE)
            )
            step = await self._decide(hand, request, deadline)
            timer.cancel()
            if time.monotonic() >= deadline or (reply.done() and not reply.cancelled()):
                step = await self._take_back(hand, step, reply)
            while isinstance(step, PendingSend):
                step = await self._carry(hand, step, request, reply)
            assert step is not None
            _answer(reply, step)
            if step.action:
                self._tail.nudge()
            return step if reply.cancelled() else reply.result()

    async def _decide(self, hand: Claims, request: Request, deadline: float) -> Step:
        try:
            job = partial(admit, request=request, deadline=deadline, worker=self._sender.worker)
            return await self._sender.commit(hand, job)
        except LogUnavailable:
            return LOG_UNAVAILABLE
        except Exception:
            logger.exception("A call of agent %s could not be decided", request.principal.agent)
        try:
            return denied(_FAULT, await self._store.write(partial(_log_fault, request=request)))
        except LogUnavailable:
            return LOG_UNAVAILABLE

    async def _take_back(self, hand: Claims, step: Step, reply: asyncio.Future[Reply]) -> Step:
        """The decision was made in time and committed late, which is a denial too."""
        if isinstance(step, PendingSend):
            _answer(reply, denied(TOO_LATE, step.permit.seq))
        while isinstance(step, PendingSend):
            step = await self._sender.settle(hand, step, not_sent(TOO_LATE.message))
        if step and step.state in Action.UNSENT and step.reason not in (Reason.JOINED, Reason.READ):
            with suppress(LogUnavailable):
                await self._store.write(partial(take_back, action_id=step.action))
            return denied(TOO_LATE, step.seq)
        return step

    async def _carry(self, hand: Claims, pending: PendingSend, request: Request, reply: asyncio.Future[Reply]) -> Step:
        if may_cancel(pending):
            outcome = await send_unless_cancelled(self._sender, pending, request, reply)
        else:
            outcome = await self._sender.send(pending, None if pending.own else request.progress)
        if pending.claims and not reply.done() and not (request.gone and await request.gone()):
            outcome = replace(outcome, heard=True)
        try:
            return await self._sender.settle(hand, pending, outcome, lambda: _answer(reply, _unrecorded(pending)))
        except Exception:
            logger.exception("The outcome of entry %s could not be recorded", pending.permit.seq)
            return _unrecorded(pending)


def _answer(reply: asyncio.Future[Reply], answer: Reply) -> None:
    if not reply.done():
        reply.set_result(answer)


def _unrecorded(pending: PendingSend) -> Reply:
    text = "The call was sent, but the gateway cannot record its outcome, so the result is withheld."
    action = pending.claims[0] if pending.claims else ""
    if action:
        text += f" It may have run; do not repeat it. Its action is {action}."
    return Reply(
        verdict=Allow.verdict,
        reason=Reason.LOG_UNAVAILABLE,
        seq=pending.permit.seq,
        action=action,
        result=error_result(text),
    )


def _log_fault(log: Log, request: Request) -> int:
    who: JsonObject = {
        "agent": request.principal.agent,
        "key": request.principal.key,
        "tool": storable_name(request.tool),
    }
    return log.append(Kind.CALL, verdict=_FAULT.verdict, reason=_FAULT.reason, policy=log.head.policy_version, **who)
