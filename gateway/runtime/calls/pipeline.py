"""The path of a call, from every entrance: decide and log, forward, log the outcome, reply."""

import asyncio
import logging
import time
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial
from typing import Any

from gateway.audit.log import Kind, Log
from gateway.audit.tail import Tail
from gateway.audit.writer import LogUnavailable, Store, working_until
from gateway.costs.aside import working_for
from gateway.models import Action
from gateway.policy.decisions import Allow, Deny, Reason
from gateway.policy.values import JsonObject
from gateway.registry.in_force import last_policy
from gateway.runtime.calls import check_approval, letting_through
from gateway.runtime.calls.admission import admit
from gateway.runtime.calls.collecting import answer_once, hand_over, hold_for, note_caller
from gateway.runtime.calls.places import Overloaded, Places
from gateway.runtime.calls.requests import Request, deadline_of
from gateway.runtime.calls.waiters import Waiters
from gateway.runtime.calls.waiting import take_back
from gateway.runtime.sending.pending import Next, PendingSend, Purpose
from gateway.runtime.sending.sender import Claims, Sender
from gateway.runtime.state.entries import storable_name
from gateway.runtime.state.outcomes import not_sent
from gateway.runtime.state.replies import LOG_UNAVAILABLE, TOO_LATE, Reply, denied, error_result
from gateway.telemetry.events import TOOL_CALL, UNKNOWN_TOOL, Call, Observation, observers

__all__ = ["Overloaded", "Pipeline"]

logger = logging.getLogger(__name__)

# The writer logs a late decision as denied. This is how long a caller waits for that entry past the deadline.
_GRACE_SECONDS = 0.1
_OVERDUE = denied(TOO_LATE)
_FAULT = Deny(Reason.EVALUATION_ERROR, "The call could not be decided, so nothing was sent. Tell an admin.")


class Pipeline:
    def __init__(self, store: Store, tail: Tail, sender: Sender) -> None:
        self._store = store
        self._tail = tail
        self._sender = sender
        self.places = Places(store)
        self.waiters = Waiters(store, tail, sender.worker)

    async def call(self, request: Request) -> Reply:
        """Cancelling this cancels a read, and leaves a write running. Either's outcome is still logged."""
        if seconds := check_approval.seconds_to_wait(request):
            await self.waiters.wait(request, request.arguments["id"], seconds)
        self.check_room(agent := request.principal.agent)
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        work = self._conduct(request, deadline_of(request), reply)
        task = self._sender.spawn(_observed(request, work) if observers else work, request.trace)
        self.places.held[agent] += 1
        task.add_done_callback(partial(self.places.leave, agent))
        return await reply

    def check_room(self, agent: str = "") -> None:
        self.places.check(agent, self._sender.load)

    @property
    def draining(self) -> bool:
        return self.waiters.draining

    def stop_waiting(self) -> None:
        self.waiters.stop()

    async def _conduct(self, request: Request, deadline: float, reply: asyncio.Future[Reply]) -> Reply:
        """Returns what the caller was told, or would have been."""
        working_for.set(request.principal.agent)
        with self._sender.claiming() as claims:
            timer = asyncio.get_running_loop().call_later(
                max(deadline - time.monotonic(), 0) + _GRACE_SECONDS, answer_once, reply, _OVERDUE
            )
            step = await self._decide(claims, request, deadline)
            timer.cancel()
            hold_id = hold_for(step)
            if time.monotonic() >= deadline or (reply.done() and not reply.cancelled()):
                step = await self._take_back(claims, step, reply)
            while isinstance(step, PendingSend):
                step = await self._carry(claims, step, request, reply)
        assert step is not None
        if step.action:
            self._tail.nudge()
        if collecting := await hand_over(self._store, step, request, reply, hold_id):
            await asyncio.wait([collecting])
        return step if reply.cancelled() else reply.result()

    async def _decide(self, claims: Claims, request: Request, deadline: float) -> Next:
        working_until.set(deadline)
        try:
            return await self._sender.commit(claims, lambda log: self._admit(log, request, deadline))
        except LogUnavailable:
            return LOG_UNAVAILABLE
        except Exception:
            logger.exception("A call of agent %s could not be decided", request.principal.agent)
        finally:
            working_until.set(None)
        try:
            return denied(_FAULT, await self._store.write(partial(_log_fault, request=request)))
        except LogUnavailable:
            return LOG_UNAVAILABLE

    def _admit(self, log: Log, request: Request, deadline: float) -> Next:
        step = admit(log, request, deadline=deadline, worker=self._sender.worker)
        note_caller(log, step, request)
        letting_through.leave_to_client(log, step, request)
        return step

    async def _take_back(self, claims: Claims, step: Next, reply: asyncio.Future[Reply]) -> Next:
        """The decision was made in time and committed late, which is a denial too."""
        if isinstance(step, PendingSend):
            answer_once(reply, denied(TOO_LATE, step.seq))
        while isinstance(step, PendingSend):
            step = await self._sender.settle(claims, step, not_sent(TOO_LATE.message))
        if step and step.state in Action.UNSENT and step.reason not in (Reason.JOINED, Reason.READ):
            with suppress(LogUnavailable):
                await self._store.write(partial(take_back, action_id=step.action))
            return denied(TOO_LATE, step.seq)
        return step

    async def _carry(
        self, claims: Claims, pending: PendingSend, request: Request, reply: asyncio.Future[Reply]
    ) -> Next:
        if request.hook and pending.tool.client:
            return letting_through.go_ahead(pending, request, request.hook)
        if pending.purpose is Purpose.READ:
            # While a read is out, its reply can only become done by being cancelled.
            signals: list[asyncio.Future[Any]] = [reply] if request.cancelled is None else [reply, request.cancelled]
            outcome = await self._sender.send_unless(signals, pending, request.progress)
        else:
            outcome = await self._sender.send(pending, None if pending.own else request.progress)
        try:
            try:
                return await self._sender.settle_once(claims, pending, outcome)
            except LogUnavailable:
                answer_once(reply, _unrecorded(pending))
            return await self._sender.settle(claims, pending, outcome)
        except Exception:
            logger.exception("The outcome of entry %s could not be recorded", pending.seq)
            return _unrecorded(pending)


def _unrecorded(pending: PendingSend) -> Reply:
    text = "The call was sent, but the gateway cannot record its outcome, so the result is withheld."
    action = pending.claims[0] if pending.claims else ""
    if action:
        text += f" It may have run; do not repeat it. Its action is {action}."
    return Reply(
        verdict=Allow.verdict,
        reason=Reason.LOG_UNAVAILABLE,
        seq=pending.seq,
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


async def _observed(request: Request, conducting: Awaitable[Reply]) -> Reply:
    """As an event for metrics and traces."""
    call = Call(agent=request.principal.agent, method=request.method or TOOL_CALL)
    with Observation(call):
        reply = await conducting
        # An agent can write anything as a tool's name. A request for resources is named by the gateway.
        policy = last_policy()
        known = request.method or request.tool == check_approval.NAME or (policy and request.tool in policy.tools)
        call.tool = request.tool if known else UNKNOWN_TOOL
        call.verdict, call.reason, call.rule = str(reply.verdict), str(reply.reason), reply.rule
        call.seq, call.action = reply.seq, reply.action
    return reply
