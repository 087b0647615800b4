"""The instances of a server with `separate`: a process or a connection for each agent, person or run.

An instance has one owner for life. While nobody has one, a spare keeps the server's tools and status known, and goes
to whoever calls first. So one user costs one process, and a server that cannot run twice still works for them.

With `credentials: person` the spare goes to nobody, and never ends. It alone speaks for the server, since what one
person's account is offered, or whether it works, says nothing of anyone else's.
"""

import asyncio
import contextvars
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from gateway.policy.decisions import Requester
from gateway.policy.values import JsonObject
from gateway.upstreams.diagnosis import about
from gateway.upstreams.faults import NotSent, PinMismatch
from gateway.upstreams.reports import JointReports, OnCatalog, OnStatus, Reports
from gateway.upstreams.supervisor import Exchange, Supervisor
from gateway.upstreams.target import Target

# How long a call waits for room, while every instance is busy.
ROOM_SECONDS = 10.0


class Owner(NamedTuple):
    """What does not set a server's instances apart is empty."""

    agent: str
    person: str = ""
    run: str = ""
    grant: str = ""


_SPARE = Owner("")


@dataclass(slots=True)
class _Instance:
    supervisor: Supervisor
    reports: Reports
    calls: int = 0
    idle_since: float = 0.0
    ending: asyncio.TimerHandle | None = None


class Instances:
    def __init__(
        self,
        name: str,
        target: Target,
        running: set[Supervisor],
        on_catalog: OnCatalog | None,
        on_status: OnStatus | None,
    ) -> None:
        """Each supervisor is in `running` until its process has ended."""
        self.target = target
        self._running = running
        self._reports = JointReports(name, on_catalog, on_status)
        self._owned: dict[Owner, _Instance] = {}
        # Those that are ending count against the bound too.
        self._alive = 0
        self._waiting: Counter[Owner] = Counter()
        self._changed = asyncio.Event()
        self._retired = False
        self._most = target.max_instances + target.lists_only
        self._start(_SPARE, target)

    async def run(self, requester: Requester | None, exchange: Exchange, own: Target | None = None) -> JsonObject:
        """`own` is the server with the requester's own credential."""
        target = own or self.target
        if target.lists_only:
            raise NotSent(about(target, "takes each person's own credential, and this call has none"))
        owner = self._owner_of(requester)._replace(grant=target.grant)
        instance = self._owned.get(owner) or await self._make_room_for(owner, target)
        instance.calls += 1
        if instance.ending:
            instance.ending.cancel()
        used = True
        try:
            return await instance.supervisor.run(exchange)
        except PinMismatch:
            # Calls that it cannot serve must not keep an outdated instance alive.
            used = False
            raise
        finally:
            instance.calls -= 1
            if used or not instance.idle_since:
                instance.idle_since = asyncio.get_running_loop().time()
            if not instance.calls and self._owned.get(owner) is instance:
                self._end_when_idle(owner, instance)

    def retire(self) -> None:
        self._retired = True
        self.end_those(lambda owner: True)

    def end_those(self, gone: Callable[[Owner], bool]) -> None:
        """Each ends after its calls in flight."""
        for owner in [*filter(gone, self._owned)]:
            self._end(owner)
        self._announce()

    def _owner_of(self, requester: Requester | None) -> Owner:
        if requester is None:
            raise NotSent(about(self.target, "keeps its callers apart, and this call has none"))
        agent, person, run = requester
        owners = {"agent": Owner(agent), "person": Owner(agent, person), "run": Owner(agent, person, run)}
        return owners[self.target.separate]

    async def _make_room_for(self, owner: Owner, target: Target) -> _Instance:
        self._waiting[owner] += 1
        try:
            async with asyncio.timeout(ROOM_SECONDS):
                while (instance := self._claim(owner, target)) is None:
                    await self._changed.wait()
                return instance
        except TimeoutError:
            full = f"is busy in all {self.target.max_instances} instances that GOVSITE_MAX_INSTANCES allows"
            raise NotSent(about(self.target, f"{full}. Try again")) from None
        finally:
            self._waiting -= Counter([owner])

    def _claim(self, owner: Owner, target: Target) -> _Instance | None:
        """None if it must wait. The instance that has been idle for longest is then ended, if there is need."""
        if self._retired:
            raise NotSent(about(self.target, "was changed just now. Try again"))
        if owner in self._owned:
            pass
        elif _SPARE in self._owned and not self.target.lists_only:
            self._owned[owner] = self._owned.pop(_SPARE)
        elif self._alive < self._most:
            self._start(owner, target)
        elif self._alive - len(self._owned) < len(self._waiting.keys() - self._owned.keys()):
            idle = [other for other, each in self._owned.items() if not each.calls and other != _SPARE]
            if idle:
                self._end(min(idle, key=lambda other: self._owned[other].idle_since))
        return self._owned.get(owner)

    def _start(self, owner: Owner, target: Target) -> None:
        reports = Reports(target.name, None, None) if target.grant else self._reports.add()
        supervisor = Supervisor(target, reports)
        self._owned[owner] = _Instance(supervisor, reports)
        self._alive += 1
        self._running.add(supervisor)
        supervisor.task.add_done_callback(lambda _: self._ended(supervisor), context=contextvars.Context())

    def _end_when_idle(self, owner: Owner, instance: _Instance) -> None:
        due = instance.idle_since + self.target.idle_seconds
        instance.ending = asyncio.get_running_loop().call_at(due, self._end, owner, context=contextvars.Context())
        self._announce()

    def _end(self, owner: Owner) -> None:
        instance = self._owned.pop(owner)
        if instance.ending:
            instance.ending.cancel()
        instance.supervisor.retire()
        self._reports.remove(instance.reports)

    def _ended(self, supervisor: Supervisor) -> None:
        self._running.discard(supervisor)
        self._alive -= 1
        if not self._alive and not self._retired:
            self._start(_SPARE, self.target)
        self._announce()

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
