"""Asking servers that are not registered yet for their tools."""

import asyncio
from collections.abc import Generator, Mapping
from concurrent.futures import wait

from anyio.from_thread import start_blocking_portal

from gateway.policy.written.specs import ServerSpec
from gateway.refusals import Refused
from gateway.registry.in_force import current_policy
from gateway.registry.servers.targets import DISCOVERIES_AT_ONCE, NotSignedIn, target_of
from gateway.setup.importing import sealed_servers
from gateway.upstreams.discovery import discover
from gateway.upstreams.faults import Unauthorized, UpstreamFault
from gateway.upstreams.tools.catalog import Listing

# It may have to download the server.
FIRST_START_SECONDS = 300.0

_TO_CONNECT = """\
To get to that page, run `govsite servers import` on this file, `govsite users add admin --admin` and `govsite serve`.
Once the server is connected, run init again. If it does not use OAuth:
"""


class FirstStart:
    """Nothing is stored. Unlike `discover_each`, it can be watched, and Ctrl-C ends it at once."""

    def __init__(self, servers: Mapping[str, ServerSpec]) -> None:
        self._sealed = sealed_servers(servers, current_policy().snapshot)
        self._places = asyncio.Semaphore(DISCOVERIES_AT_ONCE)
        self.listed: dict[str, Listing] = {}
        self.failures: dict[str, Refused] = {}

    def run(self, *, every: float | None = None) -> Generator[list[str], None, None]:
        """Every so many seconds, the servers that have not answered yet."""
        with start_blocking_portal() as portal:
            answers = {name: portal.start_task_soon(self._ask, name) for name in sorted(self._sealed)}
            while waiting := wait(answers.values(), every).not_done:
                yield [name for name, answer in answers.items() if answer in waiting]
        for name, answer in answers.items():
            if isinstance(found := answer.result(), Refused):
                self.failures[name] = found
            else:
                self.listed[name] = found

    def advice(self, name: str) -> str:
        connecting = _TO_CONNECT if isinstance(self.failures[name], NotSignedIn) else ""
        return f"{self.failures[name]}\n{connecting}Correct its entry, or leave it out with --skip {name}."

    def refusal(self) -> Refused:
        return Refused("\n\n".join([*map(self.advice, self.failures), "Nothing has changed."]))

    async def _ask(self, name: str) -> Listing | Refused:
        spec, secrets = self._sealed[name]
        if spec.command:
            spec = spec.model_copy(update={"start_timeout": max(spec.longest_start, FIRST_START_SECONDS)})
        try:
            async with self._places:
                # Shielded from anyio, which would cancel the ending of the process too. The loop cancels it once.
                return await asyncio.shield(discover(target_of(name, spec, secrets)))
        except Unauthorized as fault:
            return NotSignedIn(str(fault))
        except (Refused, UpstreamFault) as fault:
            return Refused(str(fault))
