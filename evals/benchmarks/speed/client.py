"""A bare MCP client that checks every reply."""

import io
import itertools
import json
import secrets
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Any

import aiohttp

from evals.benchmarks.speed.echo import MEASURED, NEW

_CLIENT = {"name": "speed", "version": "1"}
_ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": NEW,
    "io.modelcontextprotocol/clientInfo": _CLIENT,
    "io.modelcontextprotocol/clientCapabilities": {},
}
_numbers = itertools.count(1)
_SALT = secrets.token_hex(8)


class Broken(Exception):
    """The benchmark cannot go on, so it has no figure to give."""


class TurnedAway(Broken):
    """HTTP 429 or 503."""


@dataclass(frozen=True, kw_only=True)
class Door:
    """One way into a gateway."""

    url: str
    key: str = ""
    tool: str = MEASURED


class Client:
    def __init__(self, http: aiohttp.ClientSession, door: Door, revision: str) -> None:
        self._http, self._door, self._revision = http, door, revision
        self._headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
        if door.key:
            self._headers["Authorization"] = f"Bearer {door.key}"

    async def open(self) -> "Client":
        """The handshake, where the revision has one."""
        if self._revision != NEW:
            hello = {"protocolVersion": self._revision, "capabilities": {}, "clientInfo": _CLIENT}
            agreed = await self._request("initialize", hello, self._headers)
            if agreed["protocolVersion"] != self._revision:
                raise Broken(f"{self._door.url} does not speak {self._revision}.")
        self._headers["MCP-Protocol-Version"] = self._revision
        if self._revision != NEW:
            await self._post({"jsonrpc": "2.0", "method": "notifications/initialized"}, self._headers)
        return self

    async def echo(self) -> None:
        """No text is sent twice, so neither a cache nor another caller's reply can pass."""
        text = f"{_SALT} {next(_numbers)}"
        check_echo(await self.call(self._door.tool, {"text": text, "amount": 1}), text)

    async def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        params, headers = {"name": tool, "arguments": arguments}, self._headers
        if self._revision == NEW:
            params["_meta"] = _ENVELOPE
            headers = headers | {"Mcp-Method": "tools/call", "Mcp-Name": tool}
        return await self._request("tools/call", params, headers)

    async def progress_of(self, tool: str, arguments: dict[str, Any]) -> AsyncIterator[str]:
        """The progress messages of a call that is never to be answered."""
        params = {"name": tool, "arguments": arguments, "_meta": {"progressToken": 1}}
        call = json.dumps({"jsonrpc": "2.0", "id": next(_numbers), "method": "tools/call", "params": params}).encode()
        async with self._http.post(self._door.url, data=call, headers=self._headers) as response:
            async for line in response.content:
                if b'"notifications/progress"' in line:
                    yield json.loads(line.removeprefix(b"data:"))["params"]["message"]
        raise Broken(f"A call that was to be held ended, with HTTP {response.status}.")

    async def _request(self, method: str, params: object, headers: dict[str, str]) -> Any:
        number = next(_numbers)
        body = await self._post({"jsonrpc": "2.0", "id": number, "method": method, "params": params}, headers)
        return result_of(body, number)

    async def send(self, message: bytes) -> bytes:
        """A message that is already written, however large."""
        return await self._post(io.BytesIO(message), self._headers)

    async def _post(self, message: object, headers: dict[str, str]) -> bytes:
        data = message if isinstance(message, io.BytesIO) else json.dumps(message).encode()
        async with self._http.post(self._door.url, data=data, headers=headers) as response:
            body = await response.read()
        if response.status not in (200, 202):
            fault = TurnedAway if response.status in (429, 503) else Broken
            raise fault(f"{self._door.url} answered HTTP {response.status}: {body[:300]!r}")
        if session := response.headers.get("Mcp-Session-Id"):
            self._headers["Mcp-Session-Id"] = session
        return body


def result_of(body: bytes, number: int) -> Any:
    try:
        reply = json.loads(body)
        if reply["id"] == number:
            return reply["result"]
    except (ValueError, KeyError, TypeError):
        pass
    raise Broken(f"Request {number} got no result: {body[:300]!r}")


def check_echo(result: Any, text: str) -> None:
    if result.get("isError") or [part.get("text") for part in result.get("content", ())] != [text]:
        raise Broken(f"Expected the echo of {text!r}, and got {str(result)[:300]}")


async def open_clients(http: aiohttp.ClientSession, doors: Sequence[Door], revision: str) -> list[Client]:
    return [await Client(http, door, revision).open() for door in doors]
