"""Callers who wait for an action's outcome. Each costs a connection, and no place among the calls in flight."""

import asyncio
from contextlib import suppress
from functools import partial

from django.conf import settings

from gateway.audit.tail import Tail
from gateway.audit.writer import LogUnavailable, Store
from gateway.identity.principals import Principal
from gateway.models import Action, Hold
from gateway.models.columns import new_id
from gateway.policy.values import Json
from gateway.registry.in_force import last_policy
from gateway.runtime.calls.check_approval import awaited_action
from gateway.runtime.calls.requests import Request
from gateway.runtime.state import holds

WAITERS_PER_CALL = 10


def hold_seconds(agent: str) -> float:
    """How long this agent's calls are held, by the policy that decided the last call."""
    policy = last_policy()
    return policy.snapshot.agents[agent].hold if policy and agent in policy.agents else 0


class Waiters:
    def __init__(self, store: Store, tail: Tail, worker: str) -> None:
        self._store = store
        self._tail = tail
        self._worker = worker
        self._count = 0
        self.draining = False

    @property
    def has_room(self) -> bool:
        return not self.draining and self._count < WAITERS_PER_CALL * settings.GOVSITE_MAX_CALLS_IN_FLIGHT

    def stop(self) -> None:
        self.draining = True
        self._tail.wake_everyone()

    async def wait(self, request: Request, subject: str, seconds: float) -> None:
        """Until `subject`, an approval or action, is settled, time is up, the gateway stops, or a held caller goes."""
        if not self.has_room:
            return
        self._count += 1
        try:
            with self._tail.watching(subject) as changed, suppress(LogUnavailable):
                if hold_seconds(request.principal.agent):
                    await self._wait_on_record(request, subject, seconds, changed)
                else:
                    await self._watch(request, subject, seconds, changed)
        finally:
            self._count -= 1

    async def cancel(self, principal: Principal, request_id: Json) -> None:
        """For a notice that may have reached another process than its call did."""
        named = Hold.objects.filter(caller=holds.caller_of(principal, request_id)).values_list("id", flat=True)
        with suppress(LogUnavailable):
            # Clients that share a key can use one id at once. Then neither's wait is ended.
            if len(found := await self._store.read(lambda: list(named.all()[:2]))) == 1:
                await self._store.write(partial(holds.end, hold_id=found[0]))

    async def _wait_on_record(self, request: Request, subject: str, seconds: float, changed: asyncio.Event) -> None:
        if (action := await self._store.read(partial(awaited_action, request.principal.agent, subject))) is None:
            return
        if not await self._store.read(partial(_is_own, action, request.principal)):
            await self._watch(request, subject, seconds, changed)
            return
        if request.cancelled:
            request.cancelled.add_done_callback(lambda _: changed.set())
        hold_id, caller = new_id("hld"), holds.caller_of(request.principal, request.id)
        try:
            await self._store.write(
                lambda log: holds.begin(log, hold_id, action, caller=caller, worker=self._worker, seconds=seconds)
            )
            await self._watch(request, subject, seconds, changed, hold_id)
        finally:
            ending = self._store.write(partial(holds.end, hold_id=hold_id))
            ending.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
        if not await ending and request.cancelled and not request.cancelled.done():
            request.cancelled.set_result(None)

    async def _watch(
        self, request: Request, subject: str, seconds: float, changed: asyncio.Event, hold_id: str = ""
    ) -> None:
        def goes_on() -> bool:
            ended_elsewhere = hold_id and not Hold.objects.filter(id=hold_id).exists()
            return not ended_elsewhere and awaited_action(request.principal.agent, subject) is not None

        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (self.draining or (hold_id and request.cancelled and request.cancelled.done())):
                    changed.clear()
                    try:
                        if not await self._store.read(goes_on):
                            return
                    except LogUnavailable:
                        # A held call sits out an outage. The tail wakes it when the log moves again.
                        if not hold_id:
                            raise
                    await changed.wait()


def _is_own(action: Action, principal: Principal) -> bool:
    """Another of the agent's keys may ask after it too, and is then not the caller whom its approvers keep waiting."""
    return action.run_id == principal.run if principal.run else action.run.key == principal.key
