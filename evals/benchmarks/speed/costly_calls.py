"""The costliest calls that the limits let an agent send."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from evals.benchmarks.speed.bench import Bench
from evals.benchmarks.speed.client import Broken, Client
from evals.benchmarks.speed.echo import FILTERED, LARGE

# Just under the default of GOVSITE_MAX_REQUEST_BYTES.
_BYTES = 4_000_000
_FLOOD = 200
_RULES = {
    "linking": "links(args).exists(link, host(link) == 'example.org')",
    "counting": "size(args.numbers) == 0",
    "lowering": "args.words.exists(word, args.prose.lowerAscii().contains(word))",
}


async def policy(bench: Bench) -> dict[str, Any]:
    """Their tools have a server of their own, so that reading 4 MB there delays no other agent's reply."""
    tool = {"server": "second", "remote_name": FILTERED, "mode": "read", "scopes": ["read:echo"]}
    # With a secret, each result is searched for it.
    server = {"url": f"{await bench.start_echo()}/mcp/3", "headers": {"X-Api-Key": "sample/key-0123456789"}}
    return {
        "servers": {"second": server | {"resources": {"scopes": ["read:echo"], "tier": 1}}},
        "tools": dict.fromkeys(("filtering", "fetching", *_RULES), tool),
        "rules": [{"name": name, "tools": [name], "when": when, "then": "deny"} for name, when in _RULES.items()],
    }


def disturbances(client: Client) -> dict[str, Callable[[], Awaitable[object]]]:
    prose = "Some plain Words, and more. " * (_BYTES // 28)
    nested: dict[str, Any] = {"field": 1}
    for _ in range(9):
        nested = {"all": [nested]}

    def sending(tool: str, expected: bytes, **arguments: Any) -> Callable[[], Awaitable[None]]:
        # Written once, as the readers' clock is in this process too.
        params = {"name": tool, "arguments": {"text": "served", "amount": 1, **arguments}}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        return partial(_send, client, json.dumps(call, separators=(",", ":")).encode(), expected)

    reading = {"jsonrpc": "2.0", "id": 1, "method": "resources/read", "params": {"uri": "a:b"}}
    return {
        "an invalid filter nested 9 deep": sending("filtering", b"Invalid arguments", filter=nested),
        "`links` on 4 MB": sending("linking", b"served", prose=prose),
        "a 4 MB array": sending("counting", b"served", numbers=[1] * (_BYTES // 2)),
        "4 MB lower-cased 200 times": sending("lowering", b"cannot judge", prose=prose, words=["absent"] * 200),
        **{f"a 16 MiB result of {form}": sending("fetching", b'served"', text=form) for form in LARGE},
        "a 16 MiB resource of 600,000 parts": partial(_send, client, json.dumps(reading).encode(), b'served"'),
        f"{_FLOOD} calls at once": lambda: asyncio.gather(*(client.echo() for _ in range(_FLOOD))),
    }


async def _send(client: Client, call: bytes, expected: bytes) -> None:
    if expected not in (reply := await client.send(call)):
        raise Broken(f"Expected {expected!r} in the reply to a costly call, and got {reply[:300]!r}")
