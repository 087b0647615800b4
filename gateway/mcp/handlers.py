"""The SDK's server, which takes every method but `tools/call`, and what all methods know of their request."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp.server.context import CallNext, HandlerResult
from mcp_types import INTERNAL_ERROR, PaginatedRequestParams
from starlette.responses import Response

from gateway.identity.principals import Principal
from gateway.mcp import revisions
from gateway.mcp.exchange import Exchange, Refusal
from gateway.mcp.responses import ReplyChannel
from gateway.policy.instructions import instructions_for
from gateway.policy.values import Json, JsonObject
from gateway.runtime.calls.pipeline import Overloaded
from gateway.runtime.calls.requests import Request
from gateway.runtime.gateway import Gateway
from gateway.runtime.state.replies import KEY_REFUSED, Reply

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
    # A handler sets one of these to have the endpoint answer in the SDK's place.
    refusal: Refusal | None = None
    response: Response | None = None

    def request(self, tool: str, arguments: JsonObject, method: str = "") -> Request:
        return Request(
            principal=self.principal,
            tool=tool,
            arguments=arguments,
            method=method,
            flaw=self.exchange.flaw,
            patience=self.exchange.patience,
            progress=self.channel.progress if self.exchange.wants_progress else None,
            gone=self.gone,
            cancelled=self.cancelled,
            id=self.exchange.id,
            trace=self.exchange.trace,
        )


VISIT = "govsite.visit"

Context = ServerRequestContext[Any, Any]


def build_server() -> Server[Any]:
    server: Server[Any] = Server("govsite", version=version("govsite"))
    server.add_request_handler("tools/list", PaginatedRequestParams, _list_tools)
    # In place of the default, which would trace each message a second time.
    server.middleware[:] = [_introduce]
    return server


async def _introduce(ctx: Context, call_next: CallNext) -> HandlerResult:
    """No handler can have the SDK say what differs by credential."""
    result = await call_next(ctx)
    if ctx.method not in _INTRODUCTIONS or not isinstance(result, dict):
        return result
    visit = visit_of(ctx)
    instructions = instructions_for(visit.gateway.policy, visit.principal.agent, visit.principal.tools)
    return result | {"capabilities": result["capabilities"] | _NOTICES, "instructions": instructions}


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


def request_of(context: Context, tool: str, arguments: JsonObject, method: str = "") -> Request:
    return visit_of(context).request(tool, arguments, method)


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


def visit_of(context: Context) -> Visit:
    assert context.request is not None
    visit: Visit = context.request.scope[VISIT]
    return visit
