"""Held calls: to an agent with `hold`, a call that waits for a person looks like a slow tool.

Holding only delays the reply. The request, its approval and its send are those of any call that waits.
"""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial

from gateway.audit.log import Kind, Log
from gateway.audit.writer import LogUnavailable, Store
from gateway.identity.principals import key_in_force
from gateway.models import Action
from gateway.policy.controls.tool_list import listing_of
from gateway.policy.decide import out_of_reach
from gateway.policy.decisions import Allow, Ask, Reason
from gateway.registry.in_force import policy_at
from gateway.runtime.calls import check_approval, repeats
from gateway.runtime.calls.admission import as_it_stands
from gateway.runtime.calls.collecting import hand_over
from gateway.runtime.calls.requests import Request
from gateway.runtime.calls.waiters import Waiters, hold_seconds
from gateway.runtime.state import holds
from gateway.runtime.state.approvals import expire_if_due
from gateway.runtime.state.entries import links, log_call
from gateway.runtime.state.replies import KEY_REFUSED, Reply, error_result, reply_about
from gateway.runtime.state.runs import locked_run, run_facts
from gateway.runtime.wording.agents import describe, remarks

logger = logging.getLogger(__name__)


class Holding:
    def __init__(self, store: Store, waiters: Waiters) -> None:
        self._store = store
        self._waiters = waiters

    def applies_to(self, request: Request, reply: Reply) -> bool:
        waits = reply.state in check_approval.UNDER_WAY and request.tool != check_approval.NAME
        return waits and bool(hold_seconds(request.principal.agent)) and self._waiters.has_room

    async def hold(self, request: Request, waiting: Reply) -> Reply:
        """`waiting` is what the pipeline answered."""
        shared = waiting.reason == Reason.JOINED and await self._has_a_caller(waiting.action)
        await self._waiters.wait(request, waiting.approval or waiting.action, hold_seconds(request.principal.agent))
        if request.gone and await request.gone():
            return _cannot_tell(waiting, "The call was cancelled, and its request stands.")
        try:
            answer = await self._store.write(partial(_answer, request=request, waiting=waiting))
        except Exception as error:
            logger.error("The held call of entry %s could not be answered: %s", waiting.seq, error)
            return _cannot_tell(waiting, "The gateway cannot tell how the request stands.")
        if shared and answer.state == Action.State.DONE:
            answer = answer.with_note(
                "An identical call was already waiting. The two ran as one, and this is its result."
            )
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        await hand_over(self._store, answer, request, reply)
        return reply.result()

    async def _has_a_caller(self, action_id: str) -> bool:
        with suppress(LogUnavailable):
            return await self._store.read(holds.alive().filter(action=action_id).exists)
        return True


def _answer(log: Log, *, request: Request, waiting: Reply) -> Reply:
    """It is logged as a repeat of the call would be. Unlike a repeat, it can never become a new request."""
    policy, principal = policy_at(log.head), request.principal
    # An OAuth client may well renew its token while it waits, so what counts is its consent.
    if not (
        key_in_force(policy, principal.key, log.now) if principal.audience else as_it_stands(log, policy, principal)
    ):
        return KEY_REFUSED
    action = Action.objects.select_related("approval").get(id=waiting.action)
    if action.approval and expire_if_due(log, action.approval):
        action.refresh_from_db()
    run, (verdict, reason) = locked_run(log, action.run_id), repeats.verdict_on(action)
    asked = action.arguments if action.proposed_arguments is None else action.proposed_arguments
    seq = log_call(log, Kind.CALL, run, action.tool, verdict, reason, asked, held=True, **links(action))
    if action.state in check_approval.UNDER_WAY:
        return reply_about(action, Ask.verdict, waiting.reason, waiting.seq or seq, waiting.rule)
    reply = reply_about(action, verdict, reason, seq)
    if action.approval and action.state == Action.State.CANCELLED:
        return replace(reply, state=action.approval.state)
    if not action.result:
        return reply
    if out_of_reach(policy, run.agent, action.tool, run_facts(run)):
        return replace(reply, result=error_result(f"{describe(action)} {check_approval.RESULT_WITHHELD}"))
    if action.approval:
        reply = replace(reply, verdict=Allow.verdict, reason=Reason.APPROVED, seq=action.sent_seq)
    if said := remarks(action):
        told = " ".join(["A person approved this call.", *said])
        return reply.with_note(told).telling_the_model(told, listing_of(policy, run.agent, policy.tools[action.tool]))
    return reply


def _cannot_tell(waiting: Reply, why: str) -> Reply:
    advice = f'It may have run. To find out, call {check_approval.NAME} with id "{waiting.approval or waiting.action}".'
    return replace(waiting, state="", result=error_result(f"{why} {advice}"), invites=False)
