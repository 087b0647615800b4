"""A well-formed `tools/call` of a revision before 2026-07-28, handed straight to the SDK's server.

For these revisions the SDK's HTTP layer builds a transport, four streams and three tasks for each request. Whatever
is unusual about a request still goes that way, so the SDK words every refusal.
"""

from typing import Any

from mcp.server import Server
from mcp.server._streamable_http_modern import _SingleExchangeDispatchContext, _to_jsonrpc_response
from mcp.server.connection import Connection
from mcp.server.runner import serve_one
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.transport_context import TransportContext
from mcp_types import JSONRPCRequest
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import Response

from gateway.mcp.exchange import Exchange

_JSON = "application/json"
_TRANSPORT = TransportContext(kind="streamable-http", can_send_request=False)


async def answer_plain_call(server: Server[Any], request: Request, exchange: Exchange) -> Response | None:
    """None for any other request, which has then not been looked at."""
    headers = request.headers
    version = headers.get(MCP_PROTOCOL_VERSION_HEADER)
    if not exchange.is_call or exchange.wants_progress or version not in HANDSHAKE_PROTOCOL_VERSIONS:
        return None
    accepted = [kind.strip() for kind in headers.get("accept", "").split(",")]
    if headers.get("content-type") != _JSON or _JSON not in accepted:
        return None
    try:
        call = JSONRPCRequest.model_validate_json(exchange.body, by_name=False)
    except ValidationError:
        return None
    context = _SingleExchangeDispatchContext(_TRANSPORT, call.id, ServerMessageMetadata(request_context=request))
    connection = Connection.from_envelope(version, None, None)
    serving = serve_one(server, context, call.method, call.params, connection=connection, lifespan_state=None)
    reply = await _to_jsonrpc_response(call.id, serving)
    return Response(reply.model_dump_json(by_alias=True, exclude_unset=True), media_type=_JSON)
