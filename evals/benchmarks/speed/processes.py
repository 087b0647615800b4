"""The programs that the benchmark starts. Each gets a bare environment, a log file, and an end."""

import asyncio
import os
import signal
import socket
import subprocess
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import aiohttp

from evals.benchmarks.speed.client import Broken

Command = Sequence[str | Path]
START_SECONDS, STOP_SECONDS = 180, 10


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def bare_environment(folder: Path, **more: str) -> dict[str, str]:
    """The user's own variables could name a real database, a proxy or a telemetry collector."""
    return {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(folder), "LANG": "C.UTF-8", **more}


async def output_of(command: Command, *, stdin: str = "", **options: Any) -> str:
    ended = await asyncio.to_thread(
        lambda: subprocess.run(command, input=stdin, capture_output=True, text=True, **options)
    )
    if ended.returncode:
        raise Broken(f"{' '.join(map(str, command[:4]))} failed: {ended.stderr[-2000:]}")
    return str(ended.stdout).strip()


@asynccontextmanager
async def serving(
    command: Command, *, folder: Path, env: Mapping[str, str], http: aiohttp.ClientSession, probe: str
) -> AsyncIterator[int]:
    """Yields the process's id once a GET of `probe` is answered, with anything but a server's error."""
    log = folder / "server.log"
    with log.open("ab") as output:
        process = await asyncio.create_subprocess_exec(
            *command,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not await _answers(http, probe):
            if process.returncode is not None or time.monotonic() > deadline:
                raise Broken(f"{probe} did not come up: {log.read_text(errors='replace')[-2000:]}")
            await asyncio.sleep(0.02)
        yield process.pid
    finally:
        with suppress(ProcessLookupError, TimeoutError):
            process.terminate()
            await asyncio.wait_for(process.wait(), STOP_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()


async def _answers(http: aiohttp.ClientSession, url: str) -> bool:
    with suppress(aiohttp.ClientError):
        async with http.get(url) as response:
            return response.status < 500
    return False


def resident_mb(pid: int, *, peak: bool = False) -> float:
    """In millions of bytes, from Linux's own account."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmHWM" if peak else "VmRSS"].split()[0]) * 1024 / 1e6


def family_mb(pid: int) -> float:
    """Resident, with all its descendants. A process can end while it is looked at."""
    with suppress(OSError, KeyError):
        children = [child for tasks in Path(f"/proc/{pid}/task").glob("*/children") for child in _numbers_in(tasks)]
        return resident_mb(pid) + sum(map(family_mb, children))
    return 0


def _numbers_in(file: Path) -> list[int]:
    with suppress(OSError):
        return [int(word) for word in file.read_text().split()]
    return []
