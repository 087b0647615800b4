"""One process's connections to the servers of the policy in force."""

import asyncio
import time
from collections import defaultdict, deque
from functools import partial
from typing import Protocol

from gateway.audit.log import Kind, Log
from gateway.audit.writer import LogUnavailable, Store
from gateway.costs.aside import aside_if_heavy
from gateway.models import Server, ServerGrant
from gateway.policy.compiled import Policy
from gateway.policy.decisions import Permit
from gateway.policy.values import JsonObject
from gateway.refusals import Refused
from gateway.registry.catalog import GATEWAY, record_catalog
from gateway.registry.servers.targets import OwnCredential, own_credential, own_target, target_of
from gateway.upstreams.faults import NotSent
from gateway.upstreams.instances import Owner
from gateway.upstreams.pool import Pool
from gateway.upstreams.progress import Progress
from gateway.upstreams.secrets.redaction import redact
from gateway.upstreams.target import Target
from gateway.upstreams.tools.catalog import Listing

# In a day, of one server that keeps going down and up.
MOST_STATUS_ENTRIES = 20
_DAY = 86_400


class Servers(Protocol):
    def follow(self, policy: Policy) -> None: ...
    async def send(self, policy: Policy, permit: Permit, progress: Progress | None) -> JsonObject: ...
    async def drop_disconnected(self) -> None: ...
    async def close(self) -> None: ...


class Connections:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._pool = Pool(self._record_catalog, self._record_status)
        self._policy: Policy | None = None
        self._targets: dict[str, Target] = {}
        # By the id of its grant. Each token is held once, however many agents and runs use it.
        self._own: dict[str, OwnCredential] = {}
        self._reading_grants = asyncio.Lock()
        self._closed = False
        # When each server's going down or up was last logged.
        self._logged: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=MOST_STATUS_ENTRIES))

    def follow(self, policy: Policy) -> None:
        if self._closed or (self._policy is not None and policy.version <= self._policy.version):
            return
        before_policy, before = self._policy, self._targets
        self._policy, self._targets = policy, {}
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
        if before_policy:
            self._pool.end_instances(lambda owner: _uses(before_policy, owner) and not _uses(policy, owner))

    async def send(self, policy: Policy, permit: Permit, progress: Progress | None) -> JsonObject:
        own = await self._credential(policy, permit) if permit.grant else None
        self.follow(policy)
        assert self._policy is not None
        name, now, then = permit.server, self._policy.snapshot, policy.snapshot
        # Its secrets say which account the call would be made as.
        if (now.servers.get(name), now.secrets.get(name)) != (then.servers.get(name), then.secrets.get(name)):
            raise NotSent(f"Server {name} was changed just now. Try again")
        if name not in self._targets:
            raise NotSent(f"Server {name} cannot be used as it is set up. Tell an admin")
        personal = own_target(self._targets[name], now.servers[name], own) if own else None
        target = personal or self._targets[name]
        try:
            result = await self._pool.send(permit, progress=progress, own=personal)
            if hidden := target.hidden:
                result = await aside_if_heavy(result, redact, result, hidden)
        finally:
            # It may have been disconnected while the call waited for an instance.
            if own and own.grant not in self._own:
                self._pool.end_instances(lambda owner: owner.grant == own.grant)
        return result

    async def drop_disconnected(self) -> None:
        """Forget the credentials whose grants are gone, and end their instances. No decision names them any more."""
        async with self._reading_grants:
            if self._own:
                stored = ServerGrant.objects.values_list("id", flat=True)
                gone = self._own.keys() - await self._store.read(lambda: set(stored))
                self._own = {grant: own for grant, own in self._own.items() if grant not in gone}
                self._pool.end_instances(lambda owner: owner.grant in gone)

    async def close(self) -> None:
        self._closed = True
        await self._pool.close()

    async def _credential(self, policy: Policy, permit: Permit) -> OwnCredential:
        if held := self._own.get(permit.grant):
            return held
        async with self._reading_grants:
            try:
                own = await self._store.read(partial(own_credential, policy.snapshot, permit.server, permit.grant))
            except LogUnavailable:
                raise NotSent(f"The credential for server {permit.server} cannot be read. Try again") from None
            if own is None:
                raise NotSent(f"Server {permit.server} was disconnected just now. Try again")
            return self._own.setdefault(permit.grant, own)

    async def _record_catalog(self, server: str, definitions: Listing) -> None:
        await self._store.change(lambda: record_catalog(server, definitions, actor=GATEWAY))

    async def _record_status(self, server: str, fault: str | None) -> None:
        logged, now = self._logged[server], time.monotonic()
        quiet = len(logged) == MOST_STATUS_ENTRIES and now - logged[0] < _DAY
        if await self._store.write(partial(_note_status, server=server, fault=fault or "", quiet=quiet)):
            logged.append(now)


def _uses(policy: Policy, owner: Owner) -> bool:
    return policy.may_use(owner.person, owner.agent)


def _note_status(log: Log, *, server: str, fault: str, quiet: bool = False) -> bool:
    """Returns whether it logged an entry."""
    row = Server.objects.filter(name=server)
    was_up = row.filter(fault="").exists()
    row.update(fault=fault.replace("\0", ""), seen_at=log.now)
    if news := was_up == bool(fault) and not quiet:
        log.append(Kind.SERVER, server=server, up=not fault)
    return news
