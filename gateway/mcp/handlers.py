"""The MCP methods: protocol in, runtime call out. Nothing is decided here."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp.server.context import CallNext, HandlerResult
from mcp_types import INTERNAL_ERROR, INVALID_PARAMS, CallToolRequestParams, PaginatedRequestParams

from gateway.identity.principals import Principal
from gateway.mcp import revisions
from gateway.mcp.exchange import Exchange, Refusal
from gateway.mcp.responses import ReplyChannel
from gateway.policy.controls.tool_list import is_listed, listing_of
from gateway.policy.decisions import Reason
from gateway.policy.instructions import instructions_for
from gateway.policy.values import Json, JsonObject
from gateway.runtime.calls.pipeline import Overloaded
from gateway.runtime.calls.requests import Request
from gateway.runtime.gateway import Gateway
from gateway.runtime.state.entries import storable_name
from gateway.runtime.state.replies import KEY_REFUSED, Reply

DEADLINE_KEY = "govsite/deadline_s"
# Revisions up to this one report invalid arguments as a protocol error.
_LAST_WITH_ARGUMENT_ERRORS = "2025-06-18"
# The list differs by credential, and a change holds from the next request.
PRIVATE = {"ttlMs": 0, "cacheScope": "private"}
_NOTICES = {
    "tools": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": False},
    "prompts": {"listChanged": True},
}
_INTRODUCTIONS = ("initialize", "server/discover")


@dataclass(slots=True, kw_only=True)
class Visit:
    """What the endpoint knows of the request that a handler is serving."""

    gateway: Gateway
    principal: Principal
    exchange: Exchange
    channel: ReplyChannel
    # Where people reach the dashboard.
    address: str
    gone: Callable[[], Awaitable[bool]]
    cancelled: asyncio.Future[None]
    # A handler sets this to have the endpoint answer in its place.
    refusal: Refusal | None = None
    # Whether the result's structured content is null, which the SDK takes for absent.
    returns_null: bool = False


VISIT = "govsite.visit"
# Only for the SDK's schema hook, which is given no request.
current_visit: ContextVar[Visit] = ContextVar(VISIT)

Context = ServerRequestContext[Any, Any]


def build_server() -> Server[Any]:
    server: Server[Any] = Server("govsite", version=version("govsite"), get_tool_input_schema=_input_schema)
    server.add_request_handler("tools/list", PaginatedRequestParams, _list_tools)
    server.add_request_handler("tools/call", CallToolRequestParams, _call_tool)
    # The default middleware traces every message, which costs a quarter of the throughput.
    server.middleware[:] = [_amend]
    return server


async def _amend(ctx: Context, call_next: CallNext) -> HandlerResult:
    """For what no handler can have the SDK say."""
    result = await call_next(ctx)
    if isinstance(result, dict):
        visit = visit_of(ctx)
        if visit.returns_null:
            return result | {"structuredContent": None}
        if ctx.method in _INTRODUCTIONS:
            return result | _introduction(visit, result["capabilities"])
    return result


def _introduction(visit: Visit, capabilities: JsonObject) -> JsonObject:
    instructions = instructions_for(visit.gateway.policy, visit.principal.agent, visit.principal.tools)
    return {"capabilities": capabilities | _NOTICES, "instructions": instructions}


def key_refusal(*, presented: bool = True, address: str = "") -> Refusal:
    """With the gateway's `address`, it tells the client where OAuth begins."""
    challenge = 'Bearer realm="govsite"' + (', error="invalid_token"' if presented else "")
    if address:
        challenge += f', resource_metadata="{address}/.well-known/oauth-protected-resource/mcp"'
    message = "The key is wrong, expired or revoked." if presented else "Send a key as 'Authorization: Bearer KEY'."
    return Refusal(401, message, WWW_Authenticate=challenge)


def overload_refusal(error: Overloaded, request_id: Json) -> Refusal:
    refusal = Refusal(503, str(error), code=INTERNAL_ERROR, Retry_After="1")
    refusal.request_id = request_id
    return refusal


async def _list_tools(context: Context, params: PaginatedRequestParams) -> JsonObject:
    visit = visit_of(context)
    tools = [revisions.listing_for(context.protocol_version, tool) for tool in visit.gateway.tools(visit.principal)]
    return {"tools": tools, "resultType": "complete", **PRIVATE}


async def _call_tool(context: Context, params: CallToolRequestParams) -> JsonObject:
    visit = visit_of(context)
    request = request_of(context, params.name, visit.exchange.arguments)
    reply = await reply_of(visit, _call_and_hold(visit, request))
    if reply.withheld:
        raise MCPError(INVALID_PARAMS, f"Unknown tool: {storable_name(params.name)}")
    invalid = reply.reason == Reason.INVALID_ARGUMENTS and not reply.rule
    if invalid and context.protocol_version <= _LAST_WITH_ARGUMENT_ERRORS:
        raise MCPError(INVALID_PARAMS, reply.text)
    schema = _output_schema(visit, params.name) if "structuredContent" in reply.result else None
    result = revisions.result_for(context.protocol_version, reply.tool_result(visit.address), schema)
    visit.returns_null = schema is not None and result["structuredContent"] is None
    return result | {"resultType": "complete"}


def _output_schema(visit: Visit, name: str) -> JsonObject | None:
    """As the caller has it listed, but None if it is an object's, which no revision needs to know."""
    policy, agent = visit.gateway.policy, visit.principal.agent
    tool = policy.tools.get(name)
    if tool is None or agent not in policy.agents or not revisions.needs_wrapping(tool.definition.get("outputSchema")):
        return None
    return listing_of(policy, agent, tool).get("outputSchema")


async def _call_and_hold(visit: Visit, request: Request) -> Reply:
    reply = await visit.gateway.pipeline.call(request)
    if not visit.gateway.holding.applies_to(request, reply):
        return reply
    link = reply.link(visit.address)
    await visit.channel.hold_open(
        f"The call runs once a person has approved it: {link}" if link else "The call is running."
    )
    return await visit.gateway.holding.hold(request, reply)


def request_of(context: Context, tool: str, arguments: JsonObject, method: str = "") -> Request:
    visit = visit_of(context)
    return Request(
        principal=visit.principal,
        tool=tool,
        arguments=arguments,
        method=method,
        flaw=visit.exchange.flaw,
        patience=_patience(context),
        progress=visit.channel.progress if visit.exchange.wants_progress else None,
        gone=visit.gone,
        cancelled=visit.cancelled,
        id=visit.exchange.id,
        trace=visit.exchange.trace,
    )


async def reply_of(visit: Visit, call: Awaitable[Reply]) -> Reply:
    try:
        reply = await call
    except Overloaded as error:
        visit.refusal = overload_refusal(error, visit.exchange.id)
    else:
        if reply is not KEY_REFUSED:
            return reply
        visit.refusal = key_refusal(address=visit.address)
    raise MCPError(visit.refusal.code, str(visit.refusal))


def _patience(context: Context) -> float | None:
    """A deadline that cannot be read leaves no time, which denies the call."""
    seconds = ((context.params or {}).get("_meta") or {}).get(DEADLINE_KEY)
    if seconds is None:
        return None
    is_number = isinstance(seconds, int | float) and not isinstance(seconds, bool)
    return float(max(0, min(seconds, sys.maxsize))) if is_number else 0


def _input_schema(name: str) -> JsonObject | None:
    """For the SDK's check of `Mcp-Param` headers. A withheld tool has no schema, like one that does not exist."""
    visit = current_visit.get()
    policy = visit.gateway.policy
    agent, tool = policy.agents.get(visit.principal.agent), policy.tools.get(name)
    if agent is None or tool is None or visit.exchange.flaw or not is_listed(policy, agent, tool):
        return None
    if visit.principal.tools is not None and name not in visit.principal.tools:
        return None
    schema: JsonObject = tool.view_for(agent).listing["inputSchema"]
    return schema


def visit_of(context: Context) -> Visit:
    assert context.request is not None
    visit: Visit = context.request.scope[VISIT]
    return visit
