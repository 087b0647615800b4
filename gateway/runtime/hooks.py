"""A client's hook asks before it runs one of its own tools, and reports afterwards."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from django.utils import timezone

from gateway.audit.log import Log
from gateway.audit.writer import LogUnavailable, Store
from gateway.costs.aside import aside_if_heavy
from gateway.identity.principals import Principal
from gateway.models import Action, AuditEntry, Server
from gateway.policy.compiled import Policy
from gateway.policy.decisions import Allow, Reason
from gateway.policy.hooks.names import is_gateways, registered_as, server_of
from gateway.registry.catalog import record_client_tool
from gateway.runtime.calls.letting_through import GoAhead
from gateway.runtime.calls.pipeline import Pipeline
from gateway.runtime.calls.requests import Hook, Request
from gateway.runtime.calls.waiters import hold_seconds
from gateway.runtime.sending.reported import record_report
from gateway.runtime.sending.sender import masking
from gateway.runtime.state.outcomes import Outcome
from gateway.runtime.state.replies import Reply, text_part
from gateway.runtime.wording.agents import remarks

_NOTE_HEARD_SECONDS = 30


class Hooks:
    def __init__(self, store: Store, pipeline: Pipeline) -> None:
        self._store = store
        self._pipeline = pipeline
        self._noted: dict[str, float] = {}

    async def answer(self, policy: Policy, request: Request) -> Reply:
        """At once. `policy` only finds the tool's name, which `admit` checks again."""
        hook, agent = request.hook, request.principal.agent
        assert hook is not None
        if is_gateways(policy, agent, hook.client, hook.tool, hook.sent):
            return GoAhead(verdict=Allow.verdict, reason="")
        return await self._pipeline.call(replace(request, tool=registered_as(policy, agent, hook.client, hook.tool)))

    async def ask(
        self, policy: Policy, request: Request, *, longest: float, on_hold: Callable[[], Awaitable[None]]
    ) -> Reply:
        """A call that waits is held for at most `longest`."""
        hook, agent = request.hook, request.principal.agent
        assert hook is not None
        server = server_of(policy, agent, hook.client)
        self._note_heard(server)
        reply = await self.answer(policy, request)
        if server and reply.reason == Reason.UNKNOWN_TOOL:
            with suppress(LogUnavailable):
                await self._store.change(lambda: record_client_tool(server, hook.tool))
        ends = time.monotonic() + min(hold_seconds(agent), longest)
        while reply.state == Action.State.WAITING and self._may_hold(ends):
            await on_hold()
            await self._pipeline.waiters.wait(request, reply.approval, ends - time.monotonic())
            if self._pipeline.draining or (request.gone and await request.gone()):
                break
            # A repeat lets an approved call through, and collects a rejection.
            reply = await self.answer(policy, replace(request, arrived=timezone.now()))
        return await self._with_remarks(reply) if isinstance(reply, GoAhead) else reply

    async def report(self, policy: Policy, principal: Principal, hook: Hook, outcome: Outcome) -> int | None:
        """Returns the outcome's entry, or None if the gateway is owed no such report."""
        tool = policy.tools.get(registered_as(policy, principal.agent, hook.client, hook.tool))
        if tool and tool.mask:
            outcome = await masking(tool.mask, outcome)
        use = await aside_if_heavy(hook.sent, lambda: hook.use(principal, hook.arguments))
        return await self._store.write(lambda log: record_report(log, use, outcome))

    async def remarks_on(self, outcome: int) -> str:
        """What the approvers of the reported call said. Some clients can tell their model only after a tool has run."""
        actions = Action.objects.filter(id__in=AuditEntry.objects.filter(seq=outcome).values("action"))
        return " ".join(await self._store.read(lambda: [said for action in actions for said in remarks(action)]))

    def _may_hold(self, ends: float) -> bool:
        return time.monotonic() < ends and self._pipeline.waiters.has_room

    async def _with_remarks(self, reply: GoAhead) -> GoAhead:
        said: list[str] = []
        if reply.reason == Reason.APPROVED:
            with suppress(LogUnavailable):
                said = await self._store.read(lambda: remarks(Action.objects.get(id=reply.action)))
        return replace(reply, result={"content": [text_part(each) for each in said]})

    def _note_heard(self, server: str) -> None:
        now = time.monotonic()
        if server and now >= self._noted.get(server, -math.inf) + _NOTE_HEARD_SECONDS:
            self._noted[server] = now
            self._store.write(partial(_heard_from, server=server)).add_done_callback(asyncio.Future.exception)


def _heard_from(log: Log, *, server: str) -> None:
    Server.objects.filter(name=server).update(seen_at=log.now)
