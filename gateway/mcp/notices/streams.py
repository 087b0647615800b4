"""The two streams that carry notices: a GET up to revision 2025-11-25, and `subscriptions/listen` after it."""

import asyncio
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import Server
from mcp.server.subscriptions import SUBSCRIPTION_ID_META_KEY
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_HANDSHAKE_VERSION
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import Message, Send

from gateway.identity.principals import Principal
from gateway.mcp.exchange import Refusal
from gateway.mcp.handlers import Context, overload_refusal, visit_of
from gateway.mcp.notices.changes import changes
from gateway.mcp.notices.marks import KINDS, current_marks, marks_in, session_id
from gateway.mcp.responses import EVENTS, accepted_kinds, response_start
from gateway.policy.values import JsonObject
from gateway.runtime.calls.pipeline import Overloaded
from gateway.runtime.gateway import Gateway

MARKS_KEY = "govsite/lists"
SESSION_HEADER, RESUME_HEADER = "mcp-session-id", "last-event-id"
# The SDKs try twice and then give up, so two of these must outlast a restart.
RETRY_MILLISECONDS = 5000

_NOTICES: dict[str, Any] = {
    "tools": types.ToolListChangedNotification,
    "resources": types.ResourceListChangedNotification,
    "prompts": types.PromptListChangedNotification,
}


def giving_session_id(send: Send, marks: str) -> Send:
    async def send_with_id(message: Message) -> None:
        if message["type"] == "http.response.start" and message["status"] == 200:
            message["headers"] = [*message["headers"], (SESSION_HEADER.encode(), session_id(marks).encode())]
        await send(message)

    return send_with_id


def asks_for_stream(request: Request) -> bool:
    """A GET that would take anything, and comes from no handshake, is not kept waiting."""
    headers, accepted = request.headers, accepted_kinds(request.headers.get("accept", ""))
    return (
        request.method == "GET"
        and headers.get(MCP_PROTOCOL_VERSION_HEADER, LATEST_HANDSHAKE_VERSION) in HANDSHAKE_PROTOCOL_VERSIONS
        and (EVENTS in accepted if SESSION_HEADER in headers else accepted == {EVENTS})
    )


async def stream_notices(
    gateway: Gateway, principal: Principal, headers: Headers, send: Send, cancelled: asyncio.Future[None]
) -> None:
    """Raises `Overloaded`, with nothing sent."""

    async def write(text: str) -> None:
        await send({"type": "http.response.body", "body": text.encode(), "more_body": True})

    seen = _seen(gateway, principal, headers)
    with gateway.listeners.joined(principal) as woken:
        await send(response_start(EVENTS))
        # Clients of earlier revisions take an event with no data for a fault.
        primes = headers.get(MCP_PROTOCOL_VERSION_HEADER) == LATEST_HANDSHAKE_VERSION
        await write(f"retry: {RETRY_MILLISECONDS}\n" + (f"id: {seen}\ndata: \n\n" if primes else ""))
        async for marks, kinds in changes(gateway, principal, seen, woken, cancelled):
            # Only the last has the id, so a client that is cut off before it hears all again.
            events = [
                (f"id: {marks}\n" if kind == kinds[-1] else "")
                + f'event: message\ndata: {{"jsonrpc":"2.0","method":"notifications/{kind}/list_changed"}}\n\n'
                for kind in kinds
            ]
            await write("".join(events) or ": ping\n")
    await send({"type": "http.response.body"})


def serve_subscriptions(server: Server[Any]) -> None:
    server.add_request_handler("subscriptions/listen", types.SubscriptionsListenRequestParams, _listen)


async def _listen(context: Context, params: types.SubscriptionsListenRequestParams) -> JsonObject:
    visit = visit_of(context)
    try:
        if not visit.channel.takes_events:
            raise Refusal(406, f"To listen, the Accept header must admit {EVENTS}.")
        with visit.gateway.listeners.joined(visit.principal) as woken:
            await _notify(context, [kind for kind in KINDS if getattr(params.notifications, _flag(kind))], woken)
    except (Overloaded, Refusal) as error:
        visit.refusal = overload_refusal(error, visit.exchange.id) if isinstance(error, Overloaded) else error
        raise MCPError(visit.refusal.code, str(visit.refusal)) from None
    return {"_meta": {SUBSCRIPTION_ID_META_KEY: context.request_id}, "resultType": "complete"}


async def _notify(context: Context, wanted: list[str], woken: asyncio.Event) -> None:
    assert context.request is not None
    visit, meta = visit_of(context), {SUBSCRIPTION_ID_META_KEY: context.request_id}
    seen = _seen(visit.gateway, visit.principal, context.request.headers)
    honoured = types.SubscriptionFilter.model_validate(dict.fromkeys(map(_flag, wanted), True))
    acknowledgement = types.SubscriptionsAcknowledgedNotification.model_validate(
        {"params": {"notifications": honoured, "_meta": meta | {MARKS_KEY: seen}}}
    )
    await context.session.send_notification(acknowledgement, related_request_id=context.request_id)
    async for marks, kinds in changes(visit.gateway, visit.principal, seen, woken, visit.cancelled):
        told = [kind for kind in kinds if kind in wanted]
        for kind in told:
            notice = _NOTICES[kind](params={"_meta": meta | {MARKS_KEY: marks} if kind == told[-1] else meta})
            await context.session.send_notification(notice, related_request_id=context.request_id)


def _flag(kind: str) -> str:
    return f"{kind}_list_changed"


def _seen(gateway: Gateway, principal: Principal, headers: Headers) -> str:
    carried = marks_in(headers.get(RESUME_HEADER, ""), headers.get(SESSION_HEADER, ""))
    return carried or current_marks(gateway.policy, principal)
