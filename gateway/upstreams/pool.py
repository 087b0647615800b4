"""The long-lived connections of one gateway process: one for each server, unless it has `separate`."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial

from gateway.policy.decisions import Permit
from gateway.policy.values import JsonObject
from gateway.upstreams.calls import call_tool
from gateway.upstreams.faults import NotSent
from gateway.upstreams.instances import Instances, Owner
from gateway.upstreams.progress import Progress
from gateway.upstreams.reports import OnCatalog, OnStatus, Reports
from gateway.upstreams.resources import fetch
from gateway.upstreams.supervisor import Supervisor
from gateway.upstreams.target import Target

CLOSE_GRACE_SECONDS = 5.0


class Pool:
    """Use it from one event loop.

    `on_catalog` gets a server's complete, redacted definitions after each connect, announced change and periodic
    listing. `on_status` gets the text of a fault, or None once the server is up, whenever that changes.
    """

    def __init__(self, on_catalog: OnCatalog | None = None, on_status: OnStatus | None = None) -> None:
        self._on_catalog = on_catalog
        self._on_status = on_status
        self._current: dict[str, Supervisor | Instances] = {}
        self._running: set[Supervisor] = set()

    def configure(self, targets: Mapping[str, Target]) -> None:
        """Connect to new and changed servers. The connections they replace close after their calls in flight."""
        for name, server in list(self._current.items()):
            if targets.get(name) != server.target:
                self._current.pop(name).retire()
        for name in targets.keys() - self._current.keys():
            self._current[name] = self._start(name, targets[name])

    async def send(self, permit: Permit, *, progress: Progress | None = None, own: Target | None = None) -> JsonObject:
        """Call a tool, at most once, and return its result in wire form and unredacted, or raise an UpstreamFault.

        `own` is the server with the credential that the permit names.
        """
        server = self._current.get(permit.server)
        if server is None:
            raise NotSent(f"Server {permit.server} is not configured, or is switched off")
        exchange = partial(fetch if permit.method else call_tool, permit=permit, progress=progress)
        if isinstance(server, Instances):
            return await server.run(permit.requester, exchange, own)
        return await server.run(exchange)

    def end_instances(self, gone: Callable[[Owner], bool]) -> None:
        for server in self._current.values():
            if isinstance(server, Instances):
                server.end_those(gone)

    async def close(self) -> None:
        """Give calls in flight a few seconds, then end every connection and child process."""
        self.configure({})
        supervisors = list(self._running)
        if not supervisors:
            return
        tasks = [supervisor.task for supervisor in supervisors]
        try:
            await asyncio.wait(tasks, timeout=CLOSE_GRACE_SECONDS)
        finally:
            for supervisor in supervisors:
                supervisor.stop()
        await asyncio.wait(tasks)

    def _start(self, name: str, target: Target) -> Supervisor | Instances:
        if target.separate:
            return Instances(name, target, self._running, self._on_catalog, self._on_status)
        supervisor = Supervisor(target, Reports(name, self._on_catalog, self._on_status))
        self._running.add(supervisor)
        supervisor.task.add_done_callback(lambda _: self._running.discard(supervisor))
        return supervisor
