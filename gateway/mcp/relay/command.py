"""`govsite stdio`: the gateway, for clients that speak only stdio.

A client starts it at every launch, so it imports neither Django nor the SDK.
"""

import argparse
import asyncio
import json
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import aclosing, suppress
from io import BufferedReader

from gateway.mcp.relay.connection import DEFAULT_URL, GatewayConnection, RelayError, hide_key
from gateway.mcp.relay.headers import Routing, is_modern
from gateway.policy.values import JsonObject

# Above the gateway's own limit, whose refusal can carry the request's id.
MAX_LINE = 16 * 1024 * 1024
MAX_LIST_PAGES = 100
PARSE_ERROR, INVALID_REQUEST = -32700, -32600


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="govsite stdio",
        description="Relay an MCP client's stdin and stdout to the gateway.",
        epilog=f"GOVSITE_KEY is the agent's key. GOVSITE_URL is the gateway's address (default {DEFAULT_URL}).",
    )
    key = os.environ.get("GOVSITE_KEY", "").strip()
    try:
        # A stray argument may well be a key, so argparse must not quote it.
        if parser.parse_known_args(argv)[1]:
            raise ValueError("It takes no arguments. Set GOVSITE_KEY and GOVSITE_URL in its environment.")
        link = GatewayConnection(os.environ.get("GOVSITE_URL", "").strip() or DEFAULT_URL, key)
    except ValueError as error:
        _warn(str(error))
        return 2
    try:
        asyncio.run(Relay(link).run())
    except KeyboardInterrupt:
        return 0
    except Exception:
        _warn(hide_key(traceback.format_exc(), key))
        return 5
    return 0


class Relay:
    def __init__(self, link: GatewayConnection) -> None:
        self._link = link
        self._routing = Routing()
        self._in_flight: dict[asyncio.Task[None], JsonObject] = {}
        self._handshake: asyncio.Task[None] | None = None

    async def run(self) -> None:
        lines = _input()
        async with aclosing(self._link), asyncio.TaskGroup() as tasks:
            while (line := await lines.get()) is not None:
                if isinstance(line, Exception):
                    raise line
                self._accept(line, tasks)
            # A subscription has no last answer to wait for.
            self._cancel(lambda message: message.get("method") == "subscriptions/listen")

    def _accept(self, line: bytes, tasks: asyncio.TaskGroup) -> None:
        try:
            message = _parse(line)
        except RelayError as error:
            _refuse(None, error)
            return
        if message.get("method") == "notifications/cancelled":
            params = message.get("params")
            if isinstance(params, dict) and "requestId" in params:
                self._cancel(lambda sent: _is_request(sent) and sent["id"] == params["requestId"])
            return
        task = tasks.create_task(self._forward(line, message, self._handshake))
        self._in_flight[task] = message
        task.add_done_callback(self._in_flight.pop)
        if message.get("method") == "initialize":
            self._handshake = task

    def _cancel(self, wanted: Callable[[JsonObject], bool]) -> None:
        """Closing its HTTP request is how a stateless server learns that a call was cancelled."""
        for task, message in self._in_flight.items():
            if wanted(message):
                task.cancel()

    async def _forward(self, line: bytes, message: JsonObject, handshake: asyncio.Task[None] | None) -> None:
        if handshake and not handshake.done():
            await asyncio.wait([handshake])  # Its answer names the revision for the headers.
        if is_modern(message) and self._routing.lacks_schema_for(message):
            await self._learn_schemas(message)
        try:
            replies = self._link.post(line, self._routing.headers_for(message), answered=_is_request(message))
            async with aclosing(replies):
                async for text, reply in replies:
                    self._routing.observe(message, reply)
                    _write(text)
        except RelayError as error:
            if _is_request(message):
                _refuse(message["id"], error)
            else:
                _warn(str(error))

    async def _learn_schemas(self, call: JsonObject) -> None:
        """A stdio client need not list a tool before calling it, but the call's headers depend on its schema."""
        params = {"_meta": call["params"]["_meta"]}
        with suppress(RelayError):  # The call itself will meet the same fault, and report it.
            for _ in range(MAX_LIST_PAGES):
                request = {"jsonrpc": "2.0", "id": 0, "method": "tools/list", "params": params}
                result = None
                body, headers = json.dumps(request).encode(), self._routing.headers_for(request)
                async for _text, reply in self._link.post(body, headers, answered=True):
                    self._routing.observe(request, reply)
                    result = reply.get("result")
                if not isinstance(result, dict) or result.get("nextCursor") is None:
                    return
                params = params | {"cursor": result["nextCursor"]}


def _is_request(message: JsonObject) -> bool:
    return "method" in message and "id" in message


def _parse(line: bytes) -> JsonObject:
    """Only to route the message. The gateway gets the line's own bytes."""
    if len(line) > MAX_LINE:
        raise RelayError(f"A message is over {MAX_LINE >> 20} MiB and was not sent. Send less.", INVALID_REQUEST)
    try:
        message = json.loads(line.decode())
    except (ValueError, RecursionError):
        raise RelayError("A line is not JSON. Send one UTF-8 JSON-RPC message on each line.", PARSE_ERROR) from None
    if not isinstance(message, dict) or not message.keys() & {"method", "id"}:
        raise RelayError("A line is not a JSON-RPC message. Send one object a line, not a batch.", INVALID_REQUEST)
    if _is_request(message) and type(message["id"]) not in (str, int):
        raise RelayError("A request's id must be a string or an integer.", INVALID_REQUEST)
    return message


def _input() -> asyncio.Queue[bytes | Exception | None]:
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


def _refuse(request_id: str | int | None, error: RelayError) -> None:
    _write(json.dumps({"jsonrpc": "2.0", "id": request_id, "error": error.body}))


def _write(text: str) -> None:
    # JSON has raw line breaks only between tokens, where a space means the same.
    unwritten = memoryview(text.replace("\r", " ").replace("\n", " ").encode() + b"\n")
    with suppress(BrokenPipeError):  # The client has gone, and the end of its input follows.
        while unwritten:
            unwritten = unwritten[os.write(1, unwritten) :]


def _warn(text: str) -> None:
    print(f"govsite stdio: {text}", file=sys.stderr)
