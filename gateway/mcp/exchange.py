"""One HTTP request to `/mcp`, read and parsed once."""

import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeVar

from django.conf import settings
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp_types import DEFAULT_NEGOTIATED_VERSION, INTERNAL_ERROR, INVALID_REQUEST, PARSE_ERROR, CallToolRequestParams
from pydantic import ValidationError
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from gateway.costs.aside import aside
from gateway.mcp.large_bodies import LARGE_BYTES, Share
from gateway.mcp.responses import JSON
from gateway.policy.values import Json, JsonObject, flaw, parse
from gateway.telemetry.trace_context import TRACEPARENT, TRACESTATE, TraceContext, parse_trace

T = TypeVar("T")

CALL = "tools/call"
DEADLINE_KEY = "govsite/deadline_s"


class Refusal(Exception):
    """An answer at the level of HTTP, with a JSON-RPC error as its body."""

    request_id: Json = None

    def __init__(self, status: int, message: str, *, code: int = INVALID_REQUEST, **headers: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()}

    def response(self, request_id: Json = None) -> Response:
        body = {"jsonrpc": "2.0", "id": request_id, "error": {"code": self.code, "message": str(self)}}
        return JSONResponse(body, self.status, self.headers)


@dataclass(slots=True)
class Exchange:
    # For the SDK, which is given every message but a call.
    body: bytes
    id: Json = None
    # Not if its JSON-RPC envelope is malformed. The SDK refuses such a message, and could not run it.
    is_call: bool = False
    is_handshake: bool = False
    progress_token: int | str | None = None
    # The id of the request that it cancels.
    cancels: int | str | None = None
    # The one value that is decided on, shown, digested and forwarded.
    arguments: JsonObject = field(default_factory=dict)
    flaw: str = ""
    trace: TraceContext | None = None
    revision: str = DEFAULT_NEGOTIATED_VERSION
    # The message's parameters, less a call's arguments.
    params: JsonObject = field(default_factory=dict)
    # The seconds that the caller gives the decision.
    patience: float | None = None

    @property
    def tool(self) -> str:
        name: str = self.params["name"]
        return name

    @property
    def wants_progress(self) -> bool:
        return self.progress_token is not None


async def read_exchange(request: Request, share: Share | None = None) -> Exchange:
    return await read_with(request, share, lambda body, message: _exchange(body, message, request.headers))


def _exchange(body: bytes, message: Json, headers: Headers) -> Exchange:
    if not isinstance(message, dict):
        raise Refusal(400, "The request must be one JSON-RPC message, not a batch or a bare value.")

    method, depth = message.get("method"), settings.GOVSITE_MAX_JSON_DEPTH
    params = message["params"] if isinstance(message.get("params"), dict) else {}
    exchange = Exchange(body, _id(message.get("id")), params=params, is_handshake=method == "initialize")
    exchange.revision = headers.get(MCP_PROTOCOL_VERSION_HEADER, exchange.revision)
    exchange.is_call = method == CALL and exchange.id is not None and message.get("jsonrpc") == "2.0"
    arguments = params.pop("arguments", None) if exchange.is_call else None
    if fault := flaw(message, depth=depth, may_round=True):
        raise Refusal(400, f"The request cannot be used: {fault}.")
    meta = params["_meta"] if isinstance(params.get("_meta"), dict) else {}
    exchange.progress_token = _id(meta.get("progressToken"))
    exchange.patience = _patience(meta.get(DEADLINE_KEY))
    exchange.trace = _trace_of(meta, headers)
    if method == "notifications/cancelled":
        exchange.cancels = _id(params.get("requestId"))
    if exchange.is_call:
        # A call may be held for long, and by then its size no longer counts against its agent.
        exchange.body = b""
        if not headers.get("content-type", "").lower().startswith(JSON):
            raise Refusal(400, f"The Content-Type header must be {JSON}.")
        arguments = {} if arguments is None else arguments
        arguments_flaw = flaw(arguments, depth=depth) if isinstance(arguments, dict) else "they must be an object"
        exchange.flaw = _mend(params) or arguments_flaw or ""
        if not exchange.flaw:
            exchange.arguments = arguments
    return exchange


def _id(value: Json) -> int | str | None:
    """As JSON-RPC names a request, and MCP a stream of progress."""
    return value if type(value) in (int, str) else None


def _patience(seconds: Json) -> float | None:
    """A deadline that cannot be read leaves no time, which denies the call."""
    if seconds is None:
        return None
    is_number = isinstance(seconds, int | float) and not isinstance(seconds, bool)
    return float(max(0, min(seconds, sys.maxsize))) if is_number else 0


def _trace_of(meta: JsonObject, headers: Headers) -> TraceContext | None:
    """The message's own comes first. The headers' may be a proxy's."""
    if trace := parse_trace(meta.get(TRACEPARENT), meta.get(TRACESTATE)):
        return trace
    parents = headers.getlist(TRACEPARENT)
    return parse_trace(parents[0], ",".join(headers.getlist(TRACESTATE))) if len(parents) == 1 else None


def _mend(params: JsonObject) -> str:
    """Drop what is malformed, and say what it was, so that the call is still logged as it is denied."""
    try:
        CallToolRequestParams.model_validate(params, by_name=False)
    except ValidationError as error:
        malformed = sorted({str(item["loc"][0]) for item in error.errors()})
        for name in malformed:
            params.pop(name, None)
        params.setdefault("name", "")
        return f"the request has a malformed {' and '.join(malformed)}"
    return ""


async def read_with(request: Request, share: Share | None, use: Callable[[bytes, Json], T]) -> T:
    """`use` is given the body and its JSON value. For a large one, both that and the parsing are done in a thread."""
    body = await read_body(request, share)
    if len(body) <= LARGE_BYTES:
        return use(body, _parsed(body))
    if share:
        await _wait_for(share.take_to_parse(len(body)))
    return await aside(lambda: use(body, _parsed(body)))


def _parsed(body: bytes) -> Json:
    try:
        return parse(body)
    except RecursionError:
        raise Refusal(400, "The request is nested deeper than GOVSITE_MAX_JSON_DEPTH allows.") from None
    except ValueError as error:
        raise Refusal(400, f"The request is not JSON: {error}", code=PARSE_ERROR) from None


async def read_body(request: Request, share: Share | None = None) -> bytes:
    limit = settings.GOVSITE_MAX_REQUEST_BYTES
    body = bytearray()
    if (announced := int(request.headers.get("content-length", 0))) <= limit:
        # `request.stream()` would take longer than parsing a small body does.
        while (message := await request.receive())["type"] == "http.request":
            body += message.get("body", b"")
            if len(body) > limit:
                break
            if share and max(announced, len(body)) > LARGE_BYTES:
                await _wait_for(share.take(announced or limit))
            if not message.get("more_body"):
                return bytes(body)
        else:
            raise ClientDisconnect
    raise Refusal(413, f"The request is larger than {limit} bytes (GOVSITE_MAX_REQUEST_BYTES).")


async def _wait_for(room: Awaitable[None]) -> None:
    try:
        await room
    except TimeoutError:
        message = "Other large requests are still under way (GOVSITE_MAX_REQUEST_BYTES). Try again."
        raise Refusal(503, message, code=INTERNAL_ERROR, Retry_After="1") from None
