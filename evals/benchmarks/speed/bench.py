"""What every part of the benchmark is given."""

import sys
import tempfile
from collections.abc import AsyncIterator, Hashable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import aiohttp

from evals.benchmarks.speed import echo
from evals.benchmarks.speed.client import Client, Door, open_clients
from evals.benchmarks.speed.echo import OLD
from evals.benchmarks.speed.figures import Effort
from evals.benchmarks.speed.load import Speed, interleave
from evals.benchmarks.speed.processes import Command, bare_environment, free_port, serving

K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True)
class Bench:
    effort: Effort
    http: aiohttp.ClientSession
    # Whatever is put on it ends with the part.
    stack: AsyncExitStack
    echo: str

    def folder(self) -> Path:
        return Path(self.stack.enter_context(tempfile.TemporaryDirectory(prefix="govsite-speed-")))

    async def start(self, command: Command, *, folder: Path, env: Mapping[str, str], probe: str) -> int:
        started = serving(command, folder=folder, env=env, http=self.http, probe=probe)
        return await self.stack.enter_async_context(started)

    async def start_echo(self) -> str:
        """Returns its address."""
        folder, port = self.folder(), free_port()
        command, address = [sys.executable, "-P", echo.__file__, str(port)], f"http://127.0.0.1:{port}"
        await self.start(command, folder=folder, env=bare_environment(folder), probe=address)
        return address

    async def clients(self, doors: Sequence[Door], revision: str = OLD) -> list[Client]:
        return await open_clients(self.http, doors, revision)

    async def compare(self, subjects: Mapping[K, Sequence[Client]]) -> dict[K, Speed]:
        return await interleave(subjects, rounds=self.effort.rounds, seconds=self.effort.seconds)


@asynccontextmanager
async def open_bench(effort: Effort) -> AsyncIterator[Bench]:
    async with AsyncExitStack() as stack:
        # Shorter than the 5 s for which the peers' servers keep an idle connection.
        connections = aiohttp.TCPConnector(limit=0, keepalive_timeout=3)
        timeout = aiohttp.ClientTimeout(total=120)
        http = aiohttp.ClientSession(connector=connections, timeout=timeout, cookie_jar=aiohttp.DummyCookieJar())
        bench = Bench(effort, await stack.enter_async_context(http), stack, "")
        yield replace(bench, echo=await bench.start_echo())
