"""`govsite stdio`: the gateway, for clients that speak only stdio.

A client starts it at every launch, so it imports neither Django nor the SDK.
"""

import argparse
import asyncio
import json
import os
import traceback
from collections.abc import Callable
from contextlib import aclosing, suppress

from gateway.mcp.relay.connection import DEFAULT_URL, GatewayConnection, RelayError, hide_key
from gateway.mcp.relay.headers import Routing, is_modern
from gateway.mcp.relay.notices import notices, offers_notices, subscription
from gateway.mcp.relay.pipes import MAX_LINE, read_lines, refuse, warn, write, write_each
from gateway.policy.values import JsonObject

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
        warn(str(error))
        return 2
    try:
        asyncio.run(Relay(link).run())
    except KeyboardInterrupt:
        return 0
    except Exception:
        warn(hide_key(traceback.format_exc(), key))
        return 5
    return 0


class Relay:
    def __init__(self, link: GatewayConnection) -> None:
        self._link = link
        self._routing = Routing()
        self._in_flight: dict[asyncio.Task[None], JsonObject] = {}
        self._handshake: asyncio.Task[None] | None = None
        self._greeted = asyncio.Event()

    async def run(self) -> None:
        lines = read_lines()
        async with aclosing(self._link), asyncio.TaskGroup() as tasks:
            listening = tasks.create_task(self._pass_on_notices())
            while (line := await lines.get()) is not None:
                if isinstance(line, Exception):
                    raise line
                self._accept(line, tasks)
            # A subscription has no last answer to wait for.
            self._cancel(_is_subscription)
            listening.cancel()

    def _accept(self, line: bytes, tasks: asyncio.TaskGroup) -> None:
        try:
            message = _parse(line)
        except RelayError as error:
            refuse(None, error)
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
        headers = self._routing.headers_for(message)
        try:
            if _is_subscription(message):
                return await write_each(subscription(self._link, line, headers))
            async with aclosing(self._link.post(line, headers, answered=_is_request(message))) as replies:
                async for text, reply in replies:
                    self._routing.observe(message, reply)
                    write(text)
                    if message.get("method") == "initialize" and offers_notices(reply):
                        self._greeted.set()
        except RelayError as error:
            if _is_request(message):
                refuse(message["id"], error)
            else:
                warn(str(error))

    async def _pass_on_notices(self) -> None:
        await self._greeted.wait()
        try:
            await write_each(notices(self._link, self._routing.headers_for({})))
        except RelayError as error:
            warn(f"Changes of tools are no longer passed on. {error}")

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


def _is_subscription(message: JsonObject) -> bool:
    return message.get("method") == "subscriptions/listen" and "id" in message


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
