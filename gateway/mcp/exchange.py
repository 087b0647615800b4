"""One HTTP request to `/mcp`, read and parsed once."""

from dataclasses import dataclass, field

from django.conf import settings
from mcp_types import INVALID_REQUEST, PARSE_ERROR, CallToolRequestParams
from pydantic import ValidationError
from starlette.datastructures import Headers
from starlette.requests import Request

from gateway.policy.values import Json, JsonObject, dump, flaw, parse
from gateway.telemetry.trace_context import TRACEPARENT, TRACESTATE, TraceContext, parse_trace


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


async def read_exchange(request: Request) -> Exchange:
    body, message = await read_json(request)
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
    exchange.trace = _trace_of(meta, request.headers)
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
    return exchange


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


async def read_json(request: Request) -> tuple[bytes, Json]:
    body = await read_body(request)
    try:
        return body, parse(body)
    except RecursionError:
        raise Refusal(400, "The request is nested deeper than GOVSITE_MAX_JSON_DEPTH allows.") from None
    except ValueError as error:
        raise Refusal(400, f"The request is not JSON: {error}", code=PARSE_ERROR) from None


async def read_body(request: Request) -> bytes:
    limit = settings.GOVSITE_MAX_REQUEST_BYTES
    body = bytearray()
    if int(request.headers.get("content-length", 0)) <= limit:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                break
        else:
            return bytes(body)
    raise Refusal(413, f"The request is larger than {limit} bytes (GOVSITE_MAX_REQUEST_BYTES).")
