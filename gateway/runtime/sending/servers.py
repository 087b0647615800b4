"""One process's connections to the servers of the policy in force."""

import asyncio
from functools import partial
from typing import Protocol

from gateway.audit.log import Kind, Log
from gateway.audit.writer import Store
from gateway.models import Server
from gateway.policy.compiled import Policy
from gateway.policy.decisions import Permit
from gateway.policy.values import JsonObject
from gateway.refusals import Refused
from gateway.registry.catalog import record_catalog
from gateway.registry.servers.targets import target_of
from gateway.upstreams.faults import NotSent
from gateway.upstreams.pool import Pool
from gateway.upstreams.progress import Progress
from gateway.upstreams.secrets.redaction import redact
from gateway.upstreams.target import Target
from gateway.upstreams.tools.catalog import Listing


class Servers(Protocol):
    def follow(self, policy: Policy) -> None: ...
    async def send(self, policy: Policy, permit: Permit, progress: Progress | None) -> JsonObject: ...
    async def close(self) -> None: ...


class Connections:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._pool = Pool(self._record_catalog, self._record_status)
        self._policy: Policy | None = None
        self._targets: dict[str, Target] = {}
        self._closed = False

    def follow(self, policy: Policy) -> None:
        if self._closed or (self._policy is not None and policy.version <= self._policy.version):
            return
        self._policy, before, self._targets = policy, self._targets, {}
        for name, spec in policy.snapshot.servers.items():
            if not spec.is_upstream:
                continue
            try:
                target = target_of(name, spec, policy.snapshot.secrets.get(name, ""))
                # The pool keeps a target that has not changed, and only that one knows the tokens in use.
                self._targets[name] = before[name] if before.get(name) == target else target
            except Refused as refusal:
                noted = self._store.write(partial(_note_status, server=name, fault=str(refusal)))
                noted.add_done_callback(asyncio.Future.exception)
        self._pool.configure(self._targets)

    async def send(self, policy: Policy, permit: Permit, progress: Progress | None) -> JsonObject:
        self.follow(policy)
        assert self._policy is not None
        name, now, then = permit.server, self._policy.snapshot, policy.snapshot
        # Its secrets say which account the call would be made as.
        if (now.servers.get(name), now.secrets.get(name)) != (then.servers.get(name), then.secrets.get(name)):
            raise NotSent(f"Server {name} was changed just now. Try again")
        if name not in self._targets:
            raise NotSent(f"Server {name} cannot be used as it is set up. Tell an admin")
        target = self._targets[name]
        result: JsonObject = redact(await self._pool.send(permit, progress=progress), target.hidden)
        return result

    async def close(self) -> None:
        self._closed = True
        await self._pool.close()

    async def _record_catalog(self, server: str, definitions: Listing) -> None:
        await self._store.write(lambda log: record_catalog(server, definitions, actor="gateway"))

    async def _record_status(self, server: str, fault: str | None) -> None:
        await self._store.write(partial(_note_status, server=server, fault=fault or ""))


def _note_status(log: Log, *, server: str, fault: str) -> None:
    row = Server.objects.filter(name=server)
    was_up = row.filter(fault="").exists()
    row.update(fault=fault.replace("\0", ""), seen_at=log.now)
    if was_up == bool(fault):
        log.append(Kind.SERVER, server=server, up=not fault)
