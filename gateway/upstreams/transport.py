"""What a child process and an HTTP endpoint have in common: they carry messages, and testify to what they carried."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import chain
from typing import Any

from mcp.shared.exceptions import MCPError
from mcp_types import INTERNAL_ERROR, PARSE_ERROR, ErrorData, JSONRPCError, JSONRPCMessage, jsonrpc_message_adapter

from gateway.costs.aside import aside
from gateway.costs.weights import LIGHT
from gateway.policy.values import Json, yielding_reader
from gateway.upstreams.progress import Clock
from gateway.upstreams.target import Target

# Room for the JSON-RPC envelope around a result of the largest size.
ENVELOPE_BYTES = 1024
HANDSHAKE = ("server/discover", "initialize")
NOT_JSON_RPC = "sent a reply that is not valid JSON-RPC"

# A reply that cannot be parsed still shows its id at one end, so that only its own call has to fail.
EDGE_BYTES = 80
_LEADING_ID = re.compile(rb'\A\s*\{\s*(?:"jsonrpc"\s*:\s*"2\.0"\s*,\s*)?"id"\s*:\s*(\d+)\s*,')
_TRAILING_ID = re.compile(rb',\s*"id"\s*:\s*(\d+)\s*(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?\}\s*\Z')
# An escaped backslash and a whole pair are matched only to be passed over.
_HALF_A_PAIR = re.compile(r"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE)
_YIELDING_READER = yielding_reader()
# The SDK's parser refuses a value that is inside more arrays and objects than this.
_DEEPEST = 200

Text = str | bytes | bytearray


class UnusableReply(MCPError):
    """Its text follows the server's name. As the SDK's kind of error, it lets the handshake try an older revision."""

    def __init__(self, message: str) -> None:
        super().__init__(INTERNAL_ERROR, message)


@dataclass(slots=True)
class Transmission:
    """What the transport saw of one request. The SDK's errors alone do not say whether a request left."""

    sent: bool = False
    socket: asyncio.Transport | None = None
    status: int | None = None
    # The WWW-Authenticate header of a 403.
    challenge: str = ""
    in_session: bool = False
    # The request's, which the transport stops while it is not ready for the reply.
    clock: Clock | None = None


# A request is written by the task that made it.
current_transmission: ContextVar[Transmission | None] = ContextVar("current_transmission", default=None)


class Transport(ABC):
    """One run of a child, or one session with an endpoint. Once ended, it is replaced and never reopened."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.ended = asyncio.Event()
        self.asked_for_roots = False
        self._reason = "closed the connection"
        self._max_message_bytes = target.max_result_bytes + ENVELOPE_BYTES
        self.too_large = f"sent a reply over the {target.max_result_bytes} bytes that GOVSITE_MAX_RESULT_BYTES allows"

    @abstractmethod
    def open(self) -> AbstractAsyncContextManager[tuple[Any, Any]]:
        """The SDK's pair of message streams: read, then write."""

    def end(self, reason: str | None = None) -> None:
        if reason and not self.ended.is_set():
            self._reason = reason
        self.ended.set()

    def reason(self) -> str:
        """Why it ended, worded to follow the server's name."""
        return self._reason

    def last_words(self) -> str:
        """Whatever else the server has said that may explain a fault."""
        return ""

    def may_have_restarted(self) -> bool:
        """Whether another process may be answering, although the transport has not ended."""
        return False


async def parse_message(text: Text) -> JSONRPCMessage | None:
    return _parsed(text, _read_at_once) if len(text) <= LIGHT else await aside(_parsed, text, _read_yielding)


def _parsed(text: Text, read: Callable[[Text], JSONRPCMessage]) -> JSONRPCMessage | None:
    """Half a surrogate pair, which JavaScript's `slice` leaves, becomes U+FFFD. So does whatever is not UTF-8."""
    try:
        return read(text)
    except ValueError:
        decoded = text if isinstance(text, str) else text.decode(errors="replace")
    mended = _HALF_A_PAIR.sub(lambda found: found[1] or "\N{REPLACEMENT CHARACTER}", decoded)
    with suppress(ValueError):
        return read(mended.removeprefix("\N{BYTE ORDER MARK}"))
    return None


def _read_at_once(text: Text) -> JSONRPCMessage:
    return jsonrpc_message_adapter.validate_json(text, by_name=False)


def _read_yielding(text: Text) -> JSONRPCMessage:
    """The SDK's parser would keep the GIL throughout, and take four times the memory."""
    try:
        value = _YIELDING_READER.decode(text if isinstance(text, str) else text.decode())
    except RecursionError:
        raise ValueError("It is nested too deep") from None
    _refuse_as_the_sdk_does([value], _DEEPEST)
    return jsonrpc_message_adapter.validate_python(value, by_name=False)


def _refuse_as_the_sdk_does(members: Iterable[Json], depth: int) -> None:
    """Python's parser also takes deeper nesting, and half a surrogate pair."""
    for member in members:
        if depth < 0:
            raise ValueError("It is nested too deep")
        if (kind := type(member)) is str:
            if not member.isascii():
                member.encode()
        elif kind is list:
            _refuse_as_the_sdk_does(member, depth - 1)
        elif kind is dict:
            _refuse_as_the_sdk_does(chain(member, member.values()), depth - 1)


def error_in_place_of(reply: bytes, reason: str) -> JSONRPCError | None:
    """For a reply that cannot be used, or its two ends. With no id it is a banner or a log line, as many print."""
    found = _LEADING_ID.search(reply[:EDGE_BYTES]) or _TRAILING_ID.search(reply[-EDGE_BYTES:])
    if found is None:
        return None
    return JSONRPCError(jsonrpc="2.0", id=int(found[1]), error=ErrorData(code=PARSE_ERROR, message=reason))
