"""A well-formed `tools/call` of a revision before 2026-07-28, handed straight to the SDK's server.

For these revisions the SDK's HTTP layer builds a transport, four streams and three tasks for each request. Whatever
is unusual about a request still goes that way, so the SDK words every refusal.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import anyio
from mcp.server import Server
from mcp.server.connection import Connection
from mcp.server.runner import modern_error_data, serve_one
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.transport_context import TransportContext
from mcp_types import JSONRPCError, JSONRPCRequest, JSONRPCResponse, RequestId
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import Response

from gateway.mcp.exchange import Exchange

_JSON = "application/json"
_TRANSPORT = TransportContext(kind="streamable-http", can_send_request=False)


@dataclass(slots=True)
class _ReplyOnly:
    """The SDK's `DispatchContext`, which sends nothing. Progress goes out through the request's `ReplyChannel`."""

    request_id: RequestId
    message_metadata: ServerMessageMetadata
    transport: TransportContext = _TRANSPORT
    can_send_request: bool = False
    cancel_requested: anyio.Event = field(default_factory=anyio.Event)

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None
    ) -> dict[str, Any]:
        raise NoBackChannelError(method)

    async def notify(self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None) -> None:
        """Dropped."""

    async def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None:
        """Dropped."""


async def answer_plain_call(server: Server[Any], request: Request, exchange: Exchange) -> Response | None:
    """None for any other request, which has then not been looked at."""
    headers = request.headers
    version = headers.get(MCP_PROTOCOL_VERSION_HEADER)
    if not exchange.is_call or version not in HANDSHAKE_PROTOCOL_VERSIONS:
        return None
    if headers.get("content-type") != _JSON:
        return None
    try:
        call = JSONRPCRequest.model_validate_json(exchange.body, by_name=False)
    except ValidationError:
        return None
    context = _ReplyOnly(call.id, ServerMessageMetadata(request_context=request))
    connection = Connection.from_envelope(version, None, None)
    reply: JSONRPCResponse | JSONRPCError
    try:
        result = await serve_one(server, context, call.method, call.params, connection=connection, lifespan_state=None)
        reply = JSONRPCResponse(jsonrpc="2.0", id=call.id, result=result)
    except Exception as error:
        reply = JSONRPCError(jsonrpc="2.0", id=call.id, error=modern_error_data(error))
    return Response(reply.model_dump_json(by_alias=True, exclude_unset=True), media_type=_JSON)
