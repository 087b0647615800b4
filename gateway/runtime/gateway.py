"""One process's gateway: the parts of the runtime, put together, started and stopped."""

import asyncio
import contextvars
import logging
from collections.abc import AsyncIterator, Collection, Coroutine
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from django.utils import timezone

from gateway.audit.log import Kind
from gateway.audit.tail import Event, Tail
from gateway.audit.writer import LogUnavailable, Store, Writer
from gateway.identity.keys import RUN_KEY_PREFIX, key_digest
from gateway.identity.principals import Principal, principal_of, run_principal, token_principal
from gateway.identity.tokens import ACCESS_PREFIX, Token, key_named_by, stored_token
from gateway.models import Run
from gateway.policy.compiled import Policy, compile_policy
from gateway.policy.controls.tool_list import tool_list
from gateway.policy.values import JsonObject
from gateway.policy.written.specs import Snapshot
from gateway.registry.in_force import current_policy
from gateway.runtime.calls.holding import Holding
from gateway.runtime.calls.listeners import Listeners
from gateway.runtime.calls.pipeline import Pipeline
from gateway.runtime.hooks import Hooks
from gateway.runtime.jobs import indexing, open_files, recovery
from gateway.runtime.jobs.worker import Worker
from gateway.runtime.sending.sender import Sender
from gateway.runtime.sending.servers import Connections, Servers

logger = logging.getLogger(__name__)

DRAIN_SECONDS = 25
COUNT_STRANGERS_SECONDS = 60
REMEMBERED_TOKENS = 10_000


class Gateway:
    def __init__(self, store: Store, servers: Servers, runs: Collection[str] | None = None) -> None:
        self.store = store
        self.servers = servers
        self.tail = Tail(store)
        self.sender = Sender(store, servers, serving=runs is None)
        self.pipeline = Pipeline(store, self.tail, self.sender)
        self.holding = Holding(store, self.pipeline.waiters)
        self.hooks = Hooks(store, self.pipeline)
        self.listeners = Listeners()
        self.worker = Worker(store, self.sender, runs)
        # The latest version seen. Decisions never use it: they read the version under the log's lock.
        self.policy: Policy = compile_policy(Snapshot())
        self._policy_changed = asyncio.Event()
        self._strangers = 0
        self._tokens: dict[str, Token] = {}

    async def refresh(self) -> Policy:
        policy = await self.store.read(current_policy)
        if policy.version > self.policy.version:
            self.listeners.wake()
        if policy.version >= self.policy.version:
            self.policy = policy
            self.servers.follow(policy)
        return policy

    async def authenticate(self, secret: str, *, for_call: bool = False, audience: str = "") -> Principal | None:
        """A call's key is checked again as it is decided, so for a call one that is known in memory will do."""
        digest = key_digest(secret)
        if for_call and (principal := principal_of(self.policy, digest, timezone.now())):
            return principal
        if secret.startswith(RUN_KEY_PREFIX):
            policy = self.policy if for_call else await self.refresh()
            run = await self.store.read(Run.objects.filter(key_digest=digest).first)
            principal = run_principal(policy, run, timezone.now())
            if run and not principal and for_call:
                # Its launcher's key may be newer than the policy in memory.
                return await self.authenticate(secret)
        elif secret.startswith(ACCESS_PREFIX):
            principal = await self._bearer_of(digest, key_named_by(secret), audience, for_call=for_call)
        else:
            principal = principal_of(await self.refresh(), digest, timezone.now()) if secret else None
        self._strangers += principal is None
        return principal

    async def _bearer_of(self, digest: str, key_id: str, audience: str, *, for_call: bool) -> Principal | None:
        known = self._tokens.get(digest) if for_call else None
        if principal := token_principal(self.policy, known, key_id, audience, timezone.now()):
            return principal
        self._tokens.pop(digest, None)
        if (token := await self.store.read(partial(stored_token, digest))) is None:
            return None
        if len(self._tokens) >= REMEMBERED_TOKENS:
            self._tokens.clear()
        self._tokens[digest] = token
        return token_principal(await self.refresh(), token, key_id, audience, timezone.now())

    def tools(self, principal: Principal) -> list[JsonObject]:
        """As of the last `authenticate` or `refresh`."""
        return tool_list(self.policy, principal.agent, principal.tools)

    def stop_waiting(self) -> None:
        """End every request that is only waiting or listening, and would keep the server from stopping."""
        self.pipeline.stop_waiting()
        self.listeners.stop()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self.tail.start()
        await self.worker.take_lease()
        await self.refresh()
        work = _start(self.worker.work())
        loops = [self.tail.follow(), self.worker.keep_lease(), self._follow_policy(), self._count_strangers()]
        background = [_start(loop) for loop in loops]
        try:
            with self.tail.listening(self.worker.notice), self.tail.listening(self._notice):
                yield
        finally:
            await _stop([work])
            await self.sender.drain(DRAIN_SECONDS)
            await _stop(background)
            await self.servers.close()
            with suppress(LogUnavailable):
                await self._log_strangers()
                await self.store.write(partial(recovery.retire, worker=self.sender.worker))

    def _notice(self, events: list[Event]) -> None:
        kinds = {event.kind for event in events}
        if Kind.POLICY in kinds or Kind.SERVER in kinds:
            self._policy_changed.set()
        if Kind.RUN in kinds:
            self.listeners.wake({event.run for event in events if event.kind == Kind.RUN})

    async def _follow_policy(self) -> None:
        while await self._policy_changed.wait():
            self._policy_changed.clear()
            try:
                await self.refresh()
                await self.servers.drop_disconnected()
            except Exception as error:
                logger.error("The new policy cannot be read: %s", error)

    async def _count_strangers(self) -> None:
        while True:
            await asyncio.sleep(COUNT_STRANGERS_SECONDS)
            with suppress(LogUnavailable):
                await self._log_strangers()

    async def _log_strangers(self) -> None:
        if count := self._strangers:
            await self.store.write(lambda log: log.append(Kind.UNAUTHENTICATED, count=count))
            self._strangers -= count


@asynccontextmanager
async def open_gateway(runs: Collection[str] | None = None) -> AsyncIterator[Gateway]:
    """The gateway of this installation, on its real database and servers."""
    # Duties use the tables of libraries that the evals' sandbox does without.
    from gateway.runtime.jobs import periodic

    store = Writer()
    try:
        gateway = Gateway(store, Connections(store), runs)
        async with gateway.running():
            jobs = (periodic.keep, indexing.keep, open_files.watch) if runs is None else ()
            keeping = [_start(job()) for job in jobs]
            try:
                yield gateway
            finally:
                await _stop(keeping)
    finally:
        await store.close()


def _start(loop: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    return asyncio.create_task(loop, context=contextvars.Context())


async def _stop(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
