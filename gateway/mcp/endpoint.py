"""The ASGI application at `/mcp`. It checks the key and the body, and hands on a call or another message."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from django.conf import settings
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types import INTERNAL_ERROR
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from gateway.audit.writer import LogUnavailable
from gateway.costs.aside import working_for
from gateway.identity.principals import Principal
from gateway.identity.tokens import audience_at, public_address
from gateway.mcp.calls import answer_call
from gateway.mcp.cancellations import Cancellations
from gateway.mcp.exchange import Exchange, Refusal, read_exchange
from gateway.mcp.handlers import VISIT, Visit, build_server, key_refusal, overload_refusal
from gateway.mcp.headers import IndexedRequest
from gateway.mcp.large_bodies import Share
from gateway.mcp.notices.marks import current_marks
from gateway.mcp.notices.streams import asks_for_stream, giving_session_id, serve_subscriptions, stream_notices
from gateway.mcp.resources import serve_resources
from gateway.mcp.responses import EVENTS, JSON, ReplyChannel, accepted_kinds
from gateway.registry.in_force import PolicyTampered
from gateway.runtime.calls.pipeline import Overloaded
from gateway.runtime.gateway import Gateway

_ACCEPT_EITHER = (b"accept", f"{JSON}, {EVENTS}".encode())


class Endpoint:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._cancellations = Cancellations()
        self._server = server = build_server()
        serve_resources(server)
        serve_subscriptions(server)
        self._sdk = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=settings.GOVSITE_MAX_REQUEST_BYTES
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._sdk.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with Share(send) as share:
            await self._answer(scope, receive, share)

    async def _answer(self, scope: Scope, receive: Receive, share: Share) -> None:
        request, send = IndexedRequest(scope, receive), share.send
        try:
            if request.method != "POST":
                return await self._stream(request, send)
            visit = await self._receive(request, share)
        except Refusal as refusal:
            await refusal.response(refusal.request_id)(scope, receive, send)
        except ClientDisconnect:
            await Response(status_code=400)(scope, receive, send)
        else:
            cancels = visit.exchange.cancels
            if cancels is not None and not self._cancellations.cancel(visit.principal, cancels):
                await self._gateway.pipeline.waiters.cancel(visit.principal, cancels)
            # A copy, or the visit and the server's own scope would keep each other in memory.
            request.scope = scope = {**scope, VISIT: visit}
            with (
                self._cancellations.watching(visit.principal, visit.exchange.id, receive, visit.cancelled),
                visit.channel,
            ):
                if response := await answer_call(self._server, request, visit.exchange):
                    await response(scope, receive, visit.channel.send)
                else:
                    await self._hand_to_sdk(visit, scope, receive)

    async def _stream(self, request: Request, send: Send) -> None:
        principal = await principal_for(self._gateway, request)
        if not asks_for_stream(request):
            message = f"This endpoint takes POST. Before revision 2026-07-28, a GET for {EVENTS} brings notices."
            raise Refusal(405, message, Allow="GET, POST")
        hung_up: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        try:
            with self._cancellations.watching(principal, None, request.receive, hung_up):
                await stream_notices(self._gateway, principal, request.headers, send, hung_up)
        except Overloaded as error:
            raise overload_refusal(error, None) from None

    async def _receive(self, request: Request, share: Share) -> Visit:
        # The key comes first, so that a stranger cannot make the gateway read and parse a body.
        principal = await principal_for(self._gateway, request, for_call=True)
        if not (accepted := accepted_kinds(request.headers.get("accept", ""))):
            raise Refusal(406, f"The Accept header must admit {JSON} or {EVENTS}.")
        exchange = await read_exchange(request, share)
        send: Send = share.send
        if exchange.is_call:
            self._check_room(principal, exchange)
            await self._gateway.pipeline.places.wait_turn(principal.agent)
        else:
            principal = await principal_for(self._gateway, request)
        if exchange.is_handshake:
            send = giving_session_id(send, current_marks(self._gateway.policy, principal))
        modern = exchange.revision in MODERN_PROTOCOL_VERSIONS
        cancelled: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        return Visit(
            gateway=self._gateway,
            principal=principal,
            exchange=exchange,
            channel=ReplyChannel(send, accepted, exchange.progress_token, modern=modern),
            address=address_of(request),
            gone=partial(_is_gone, cancelled, request.receive),
            cancelled=cancelled,
        )

    def _check_room(self, principal: Principal, exchange: Exchange) -> None:
        """The pipeline checks again. Here a refusal costs a third as much."""
        try:
            self._gateway.pipeline.check_room(principal.agent)
        except Overloaded as error:
            raise overload_refusal(error, exchange.id) from None

    async def _hand_to_sdk(self, visit: Visit, scope: Scope, receive: Receive) -> None:
        send = visit.channel.send
        unread: list[Message] = [{"type": "http.request", "body": visit.exchange.body}]
        replaced = False

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def send_or_replace(message: Message) -> None:
            nonlocal replaced
            own = visit.refusal.response(visit.exchange.id) if visit.refusal else visit.response
            if own and message["type"] == "http.response.start":
                replaced = True
                await own(scope, receive, send)
            elif not replaced:
                await send(message)

        # The channel frames the reply as the client needs it, so the SDK need not ask what that accepts.
        headers = [*(pair for pair in scope["headers"] if pair[0] != b"accept"), _ACCEPT_EITHER]
        await self._sdk.handle_request({**scope, "headers": headers}, replay, send_or_replace)


async def _is_gone(cancelled: asyncio.Future[None], receive: Receive) -> bool:
    """It is not given the request, or that and the visit would keep each other in memory."""
    return cancelled.done() or await Request({"type": "http"}, receive).is_disconnected()


async def principal_for(gateway: Gateway, request: Request, *, for_call: bool = False) -> Principal:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    secret = secret.strip() if scheme.lower() == "bearer" else ""
    address = address_of(request)
    try:
        principal = await gateway.authenticate(secret, for_call=for_call, audience=audience_at(address))
    except (LogUnavailable, PolicyTampered):
        message = "The gateway cannot read its database, so nothing was sent. Try again later."
        raise Refusal(503, message, code=INTERNAL_ERROR, Retry_After="5") from None
    if principal is None:
        raise key_refusal(presented=bool(secret), address=address)
    working_for.set(principal.agent)
    return principal


def address_of(request: Request) -> str:
    return public_address(request.scope["scheme"], request.headers["host"])
