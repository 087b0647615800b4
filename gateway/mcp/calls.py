"""`tools/call`, in every revision: protocol in, runtime call out. Nothing is decided here.

The SDK's server has no handler for it. That would parse the message again and build a session around it, which costs
as much as deciding and logging the call. The SDK's own functions still check the message and shape the result.
"""

from functools import partial
from typing import Any

from mcp import MCPError
from mcp.server import Server
from mcp.server.runner import modern_error_data
from mcp.shared import inbound
from mcp_types import HEADER_MISMATCH, INVALID_PARAMS, ErrorData
from mcp_types.methods import validate_client_request
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response

from gateway.mcp import revisions
from gateway.mcp.exchange import CALL, Exchange
from gateway.mcp.handlers import VISIT, Visit, reply_of
from gateway.mcp.responses import JSON
from gateway.mcp.results import respond, shaped
from gateway.policy.controls.tool_list import is_listed, listing_of
from gateway.policy.decisions import Reason
from gateway.policy.tools import View
from gateway.policy.values import JsonObject, encode
from gateway.runtime.state.entries import storable_name
from gateway.runtime.state.replies import Reply

# Revisions up to this one report invalid arguments as a protocol error.
_LAST_WITH_ARGUMENT_ERRORS = "2025-06-18"


async def answer_call(server: Server[Any], request: Request, exchange: Exchange) -> Response | None:
    """None for any other message."""
    if not exchange.is_call:
        return None
    visit: Visit = request.scope[VISIT]
    revision = exchange.revision
    # An unknown revision is refused in the manner of the modern ones.
    modern = revision not in HANDSHAKE_PROTOCOL_VERSIONS
    if modern and (rejection := _header_rejection(visit, request.headers)):
        error = ErrorData(code=rejection.code, message=rejection.message, data=rejection.data)
        return _failure(exchange, error, inbound.ERROR_CODE_HTTP_STATUS[error.code])
    try:
        validate_client_request(CALL, revision, exchange.params)
    except ValidationError as malformed:
        return _failure(exchange, modern_error_data(malformed), 400 if modern else 200)
    try:
        reply = await reply_of(visit, _call_and_hold(visit))
        return await respond(server, exchange, reply, partial(_result, visit, reply))
    except Exception as fault:
        return visit.refusal.response(exchange.id) if visit.refusal else _failure(exchange, modern_error_data(fault))


def _failure(exchange: Exchange, error: ErrorData, status: int = 200) -> Response:
    body = {"jsonrpc": "2.0", "id": exchange.id, "error": error.model_dump(mode="json", exclude_none=True)}
    return Response(encode(body), status, media_type=JSON)


def _header_rejection(visit: Visit, headers: Headers) -> inbound.InboundLadderRejection | None:
    """Proxies may go by the headers that repeat parts of the message, so those must agree with it."""
    exchange, lines = visit.exchange, headers.items()
    if len(dict(lines)) < len(lines) and (twice := inbound.find_duplicated_routing_header(lines)):
        return inbound.InboundLadderRejection(HEADER_MISMATCH, f"{twice} header appears more than once")
    verdict = inbound.classify_inbound_request({"method": CALL, "params": exchange.params}, headers=headers)
    if isinstance(verdict, inbound.InboundLadderRejection):
        return verdict
    if (view := _view(visit)) and view.has_headers:
        return inbound.validate_mcp_param_headers(view.schema, exchange.arguments, headers)
    return None


def _view(visit: Visit) -> View | None:
    """A withheld tool has none, like one that does not exist."""
    policy, name = visit.gateway.policy, visit.exchange.tool
    agent, tool = policy.agents.get(visit.principal.agent), policy.tools.get(name)
    if agent is None or tool is None or visit.exchange.flaw or not is_listed(policy, agent, tool):
        return None
    if visit.principal.tools is not None and name not in visit.principal.tools:
        return None
    return tool.view_for(agent)


async def _call_and_hold(visit: Visit) -> Reply:
    request = visit.request(visit.exchange.tool, visit.exchange.arguments)
    reply = await visit.gateway.pipeline.call(request)
    if not visit.gateway.holding.applies_to(request, reply):
        return reply
    link = reply.link(visit.address)
    await visit.channel.hold_open(
        f"The call runs once a person has approved it: {link}" if link else "The call is running."
    )
    return await visit.gateway.holding.hold(request, reply)


def _result(visit: Visit, reply: Reply) -> JsonObject:
    revision = visit.exchange.revision
    if reply.withheld:
        raise MCPError(INVALID_PARAMS, f"Unknown tool: {storable_name(visit.exchange.tool)}")
    if reply.reason == Reason.INVALID_ARGUMENTS and not reply.rule and revision <= _LAST_WITH_ARGUMENT_ERRORS:
        raise MCPError(INVALID_PARAMS, reply.text)
    schema = _output_schema(visit) if "structuredContent" in reply.result else None
    result = revisions.result_for(revision, reply.tool_result(visit.address), schema)
    fitted = shaped(CALL, revision, result)
    if schema is not None and result["structuredContent"] is None:
        # The SDK takes a null for absent.
        fitted["structuredContent"] = None
    return fitted


def _output_schema(visit: Visit) -> JsonObject | None:
    """As the caller has it listed, but None if it is an object's, which no revision needs to know."""
    policy, agent = visit.gateway.policy, visit.principal.agent
    tool = policy.tools.get(visit.exchange.tool)
    if tool is None or agent not in policy.agents or not revisions.needs_wrapping(tool.definition.get("outputSchema")):
        return None
    return listing_of(policy, agent, tool).get("outputSchema")
