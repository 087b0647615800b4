"""The relay's stdin, stdout and stderr."""

import asyncio
import json
import os
import sys
import threading
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, suppress
from io import BufferedReader

from gateway.mcp.relay.connection import RelayError

# Above the gateway's own limit, whose refusal can carry the request's id.
MAX_LINE = 16 * 1024 * 1024


def read_lines() -> asyncio.Queue[bytes | Exception | None]:
    """Lines of stdin, then None. A thread reads them, since an event loop cannot watch every kind of stdin."""
    queue: asyncio.Queue[bytes | Exception | None] = asyncio.Queue()
    loop = asyncio.get_running_loop()

    def read() -> None:
        end = None
        try:
            # Not sys.stdin: Python aborts at exit if a thread still holds that object's lock.
            with open(0, "rb", closefd=False) as stream:
                for line in _lines(stream):
                    loop.call_soon_threadsafe(queue.put_nowait, line)
        except Exception as error:
            end = error
        with suppress(RuntimeError):  # The loop has already closed.
            loop.call_soon_threadsafe(queue.put_nowait, end)

    threading.Thread(target=read, daemon=True).start()
    return queue


def _lines(stream: BufferedReader) -> Iterator[bytes]:
    while line := stream.readline(MAX_LINE + 1):
        if len(line) > MAX_LINE:
            rest = line
            while rest and not rest.endswith(b"\n"):
                rest = stream.readline(MAX_LINE)
            yield line
        elif line := line.removeprefix(b"\xef\xbb\xbf").strip():
            yield line


def refuse(request_id: str | int | None, error: RelayError) -> None:
    write(json.dumps({"jsonrpc": "2.0", "id": request_id, "error": error.body}))


def write(text: str) -> None:
    # JSON has raw line breaks only between tokens, where a space means the same.
    unwritten = memoryview(text.replace("\r", " ").replace("\n", " ").encode() + b"\n")
    with suppress(BrokenPipeError):  # The client has gone, and the end of its input follows.
        while unwritten:
            unwritten = unwritten[os.write(1, unwritten) :]


async def write_each(texts: AsyncGenerator[str]) -> None:
    async with aclosing(texts):
        async for text in texts:
            write(text)


def warn(text: str) -> None:
    print(f"govsite stdio: {text}", file=sys.stderr)
