"""One HTTP request to `/mcp`, read and parsed once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from django.conf import settings
from mcp_types import INTERNAL_ERROR, INVALID_REQUEST, PARSE_ERROR, CallToolRequestParams
from pydantic import ValidationError
from starlette.datastructures import Headers
from starlette.requests import Request

from gateway.costs.aside import aside
from gateway.mcp.large_bodies import LARGE_BYTES, Share
from gateway.policy.tools import Tool
from gateway.policy.values import Json, JsonObject, dump, flaw, parse
from gateway.telemetry.trace_context import TRACEPARENT, TRACESTATE, TraceContext, parse_trace

T = TypeVar("T")


class Refusal(Exception):
    """An answer at the level of HTTP, with a JSON-RPC error as its body."""

    request_id: Json = None

    def __init__(self, status: int, message: str, *, code: int = INVALID_REQUEST, **headers: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()}


@dataclass(slots=True)
class Exchange:
    # What the SDK is given. It would refuse flawed arguments unlogged, so it gets the call without them.
    body: bytes
    id: Json = None
    is_call: bool = False
    is_handshake: bool = False
    progress_token: int | str | None = None
    # The id of the request that it cancels.
    cancels: int | str | None = None
    # The one value that is decided on, shown, digested and forwarded.
    arguments: JsonObject = field(default_factory=dict)
    flaw: str = ""
    trace: TraceContext | None = None

    @property
    def wants_progress(self) -> bool:
        return self.progress_token is not None


async def read_exchange(
    request: Request, share: Share | None = None, tools: Mapping[str, Tool] | None = None
) -> Exchange:
    return await read_with(request, share, lambda body, message: _exchange(body, message, request.headers, tools or {}))


def _exchange(body: bytes, message: Json, headers: Headers, tools: Mapping[str, Tool]) -> Exchange:
    if not isinstance(message, dict):
        raise Refusal(400, "The request must be one JSON-RPC message, not a batch or a bare value.")

    exchange, depth = Exchange(body), settings.GOVSITE_MAX_JSON_DEPTH
    params = message["params"] if isinstance(message.get("params"), dict) else {}
    exchange.is_call = message.get("method") == "tools/call" and "id" in message
    exchange.is_handshake = message.get("method") == "initialize"
    arguments = params.pop("arguments", None) if exchange.is_call else None
    if fault := flaw(message, depth=depth, may_round=True):
        raise Refusal(400, f"The request cannot be used: {fault}.")
    exchange.id = message.get("id") if isinstance(message.get("id"), int | str) else None
    meta = params["_meta"] if isinstance(params.get("_meta"), dict) else {}
    exchange.progress_token = meta["progressToken"] if type(meta.get("progressToken")) in (int, str) else None
    exchange.trace = _trace_of(meta, headers)
    if message.get("method") == "notifications/cancelled" and type(params.get("requestId")) in (int, str):
        exchange.cancels = params["requestId"]
    if exchange.is_call:
        arguments = {} if arguments is None else arguments
        arguments_flaw = flaw(arguments, depth=depth) if isinstance(arguments, dict) else "they must be an object"
        exchange.flaw = _mend(params) or arguments_flaw or ""
        if exchange.flaw:
            exchange.body = dump(message | {"params": params}).encode()
        else:
            exchange.arguments = arguments
            if len(body) > LARGE_BYTES:
                tool = tools.get(params["name"])
                named = _named_in(tool.offered_schema if tool else {}, arguments)
                exchange.body = dump(message | {"params": params | {"arguments": named}}).encode()
    return exchange


def _named_in(schema: Json, value: Json) -> Json:
    """All that the SDK reads of a call's arguments, to check `Mcp-Param` headers. It would parse the rest again."""
    if not isinstance(value, dict):
        return [] if isinstance(value, list) else value
    properties = schema.get("properties") if isinstance(schema, dict) else None
    named = properties.items() if isinstance(properties, dict) else ()
    return {name: _named_in(each, value[name]) for name, each in named if name in value}


def _trace_of(meta: JsonObject, headers: Headers) -> TraceContext | None:
    """The message's own comes first. The headers' may be a proxy's."""
    if trace := parse_trace(meta.get(TRACEPARENT), meta.get(TRACESTATE)):
        return trace
    parents = headers.getlist(TRACEPARENT)
    return parse_trace(parents[0], ",".join(headers.getlist(TRACESTATE))) if len(parents) == 1 else None


def _mend(params: JsonObject) -> str:
    """Drop what the SDK would refuse, and say what it was."""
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
    return use(body, _parsed(body)) if len(body) <= LARGE_BYTES else await aside(lambda: use(body, _parsed(body)))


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
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                break
            if share and max(announced, len(body)) > LARGE_BYTES:
                await _wait_for(share, announced or limit)
        else:
            return bytes(body)
    raise Refusal(413, f"The request is larger than {limit} bytes (GOVSITE_MAX_REQUEST_BYTES).")


async def _wait_for(share: Share, size: int) -> None:
    try:
        await share.take(size)
    except TimeoutError:
        message = "Other large requests are still under way (GOVSITE_MAX_REQUEST_BYTES). Try again."
        raise Refusal(503, message, code=INTERNAL_ERROR, Retry_After="1") from None
