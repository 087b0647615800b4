"""A server that runs as a child process.

The SDK's own stdio transport has no size limit, does not report a child's death, and leaves a wrapper's children
running when the wrapper exits first.
"""

import asyncio
import os
import shutil
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Self, cast

import anyio
from anyio.streams.memory import MemoryObjectSendStream
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCMessage, JSONRPCRequest

from gateway.upstreams.stdio.stderr import StderrTail
from gateway.upstreams.target import Target
from gateway.upstreams.transport import (
    EDGE_BYTES,
    NOT_JSON_RPC,
    Transport,
    current_transmission,
    error_in_place_of,
    parse_message,
)

EXIT_GRACE_SECONDS = 1.0
LAST_OUTPUT_SECONDS = 0.25
MAX_UNREAD_BYTES = 64 * 1024 * 1024


class Child(Transport):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._stderr = StderrTail(target.secrets)
        self._exit_status: int | None = None
        self._parsing = False
        self.hung_up = asyncio.Event()
        self.has_read_probe = False

    @asynccontextmanager
    async def open(self) -> AsyncIterator[tuple[Any, Any]]:
        process, pipes = await self._spawn()
        inbox, incoming = anyio.create_memory_object_stream[SessionMessage](16)
        self.stdin = stdin = cast(asyncio.WriteTransport, process.get_pipe_transport(0))
        try:
            with inbox, incoming:
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._read, pipes, inbox)
                    tasks.start_soon(self._hang_up_when_ended, process, pipes, inbox)
                    yield incoming, _Stdin(stdin, self)
                    tasks.cancel_scope.cancel()
        finally:
            # The end of a child's output and its exit are noticed in either order, and can be far apart.
            left_first = pipes.drained.is_set() or pipes.exited.is_set()
            status = await _stop(process, pipes, stdin)
            if left_first:
                self._exit_status = status

    def reason(self) -> str:
        return super().reason() if self._exit_status is None else f"exited with status {self._exit_status}"

    def last_words(self) -> str:
        text = self._stderr.text()
        return f"\nIts stderr ends:\n{text}" if text else ""

    async def _spawn(self) -> tuple[asyncio.SubprocessTransport, "_Pipes"]:
        environment = {**get_default_environment(), **self.target.env}
        executable = _find_program(self.target, environment.get("PATH", os.defpath))
        # A cancelled spawn would kill the process, but not its group.
        with anyio.CancelScope(shield=True):
            process, pipes = await asyncio.get_running_loop().subprocess_exec(
                lambda: _Pipes(self, self._stderr, self._max_message_bytes),
                executable,
                *self.target.command[1:],
                cwd=self.target.cwd or None,
                env=environment,
                start_new_session=True,
            )
        return process, pipes

    async def _read(self, pipes: "_Pipes", inbox: MemoryObjectSendStream[SessionMessage]) -> None:
        assert pipes.stdout is not None
        with suppress(asyncio.IncompleteReadError, OSError, anyio.BrokenResourceError, anyio.ClosedResourceError):
            while True:
                if message := await self._next_message(pipes.stdout):
                    await inbox.send(SessionMessage(message))
        pipes.drained.set()
        self.end()

    async def _next_message(self, stdout: asyncio.StreamReader) -> JSONRPCMessage | None:
        try:
            line = await stdout.readuntil()
        except asyncio.LimitOverrunError:
            failure = error_in_place_of(await _skip_line(stdout), self.too_large)
            if failure is None:
                self.end(self.too_large)
            return failure
        self._parsing = True
        try:
            return await parse_message(line) or error_in_place_of(line, NOT_JSON_RPC)
        finally:
            self._parsing = False

    async def _hang_up_when_ended(
        self, process: asyncio.SubprocessTransport, pipes: "_Pipes", inbox: MemoryObjectSendStream[SessionMessage]
    ) -> None:
        """Fail the calls in flight, once the last replies, the exit status and the end of stderr are in."""
        await self.ended.wait()
        with anyio.move_on_after(LAST_OUTPUT_SECONDS):
            await pipes.exited.wait()
            await pipes.closed.wait()
            await pipes.drained.wait()
        # A large last reply can take longer than that to parse.
        while self._parsing:
            with anyio.move_on_after(LAST_OUTPUT_SECONDS):
                await pipes.drained.wait()
        self._exit_status = process.get_returncode()
        self.hung_up.set()
        inbox.close()


class _Pipes(asyncio.subprocess.SubprocessStreamProtocol):
    """Notices an exit at once. `Process.wait` would also wait for any descendant that holds a pipe."""

    def __init__(self, child: Child, tail: StderrTail, limit: int) -> None:
        super().__init__(limit=limit, loop=asyncio.get_running_loop())
        self._child = child
        self._tail = tail
        self.exited = asyncio.Event()
        self.closed = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        if fd == 2:
            self._tail.add(cast(bytes, data))
        else:
            super().pipe_data_received(fd, data)

    def process_exited(self) -> None:
        super().process_exited()
        self.exited.set()
        self._child.end()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        """`connection_lost` would not do: asyncio calls it as soon as stdin closes."""
        super().pipe_connection_lost(fd, exc)
        if fd == 2:
            self.closed.set()


class _Stdin:
    """The SDK's write stream. It writes in the sender's own task, and so knows whether a request left."""

    def __init__(self, pipe: asyncio.WriteTransport, child: Child) -> None:
        self._pipe = pipe
        self._child = child

    async def send(self, item: SessionMessage) -> None:
        if not self._pipe.is_closing() and not self._child.ended.is_set():
            self._pipe.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
            # A write that finds no reader closes the pipe at once.
            if not self._pipe.is_closing():
                if isinstance(item.message, JSONRPCRequest) and (transmission := current_transmission.get()):
                    transmission.sent = True
                if self._pipe.get_write_buffer_size() > MAX_UNREAD_BYTES:
                    self._child.end("stopped reading its input")
                return
        self._child.end()
        # So that the fault can give the exit status and the end of stderr.
        await _wait(self._child.hung_up)
        raise anyio.BrokenResourceError

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._child.end()


def _find_program(target: Target, path: str) -> str:
    """As a shell in the server's folder would."""
    program = wanted = target.command[0]
    if folder := target.cwd:
        if not Path(folder).is_dir():
            raise NotADirectoryError(f"its cwd, {folder}, is not a folder")
        wanted = str(Path(folder, program)) if "/" in program or os.sep in program else program
        path = os.pathsep.join(str(Path(folder, entry)) for entry in path.split(os.pathsep))
    if (found := shutil.which(wanted, path=path)) is None:
        raise FileNotFoundError(f"no program {program!r} was found; install it or give its full path")
    return found


async def _skip_line(stdout: asyncio.StreamReader) -> bytes:
    """Discard one line, of any length, but for its two ends."""
    head, tail = await stdout.readexactly(EDGE_BYTES), b""
    while True:
        try:
            return head + (tail + await stdout.readuntil())[-EDGE_BYTES:]
        except asyncio.LimitOverrunError as overrun:
            tail = (await stdout.readexactly(overrun.consumed))[-EDGE_BYTES:]


async def _stop(process: asyncio.SubprocessTransport, pipes: _Pipes, stdin: asyncio.WriteTransport) -> int | None:
    """Close stdin, then terminate, then kill, as the specification asks. The whole process group goes.

    Returns the exit status of a child that needed no signal.
    """
    with anyio.CancelScope(shield=True):
        try:
            stdin.close()
            await _wait(pipes.exited)
            status = process.get_returncode()
            _signal_group(process, kill=False)
            await _wait(pipes.closed)
        finally:
            _signal_group(process, kill=True)
        await _wait(pipes.exited)
        process.close()
    return status


async def _wait(event: asyncio.Event) -> None:
    with anyio.move_on_after(EXIT_GRACE_SECONDS):
        await event.wait()


def _signal_group(process: asyncio.SubprocessTransport, *, kill: bool) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.get_pid(), signal.SIGKILL if kill else signal.SIGTERM)
