"""A tool call over HTTP, posted by the caller's own task.

The SDK's client passes each request through three tasks and four streams, which is half of all that a call costs. So
the call is posted here, and a result in plain JSON is read here. The SDK is handed any other response as the answer
to its own request, which is then not sent: streams, resumption, redirects and errors stay its business.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import TypeGuard

import anyio
import httpx2
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.shared.transport_context import TransportContext
from mcp_types import CONNECTION_CLOSED, JSONRPCResponse, jsonrpc_message_adapter

from gateway.policy.values import JsonObject, dump
from gateway.upstreams.http.endpoint import COURTESY_SECONDS, Endpoint
from gateway.upstreams.transport import Transmission, Transport

METHOD = "tools/call"


def fits(link: Transport, method: str) -> TypeGuard[Endpoint]:
    return method == METHOD and isinstance(link, Endpoint) and link.can_post


async def call_directly(
    endpoint: Endpoint,
    dispatcher: JSONRPCDispatcher[TransportContext],
    params: JsonObject,
    headers: Mapping[str, str],
    transmission: Transmission,
) -> JsonObject:
    request_id = dispatcher._allocate_id()
    body = dump({"jsonrpc": "2.0", "id": request_id, "method": METHOD, "params": params}).encode()
    try:
        answer = await endpoint.post(body, headers, transmission)
    except httpx2.RequestError as error:
        raise ConnectionClosedError(code=CONNECTION_CLOSED, message="HTTP request failed") from error
    except anyio.get_cancelled_exc_class():
        if transmission.sent:
            # Or the notice would be taken for the request, which is abandoned.
            transmission.body = body
            await _cancel(dispatcher, request_id)
        raise
    if isinstance(answer, bytes):
        with suppress(ValueError):
            message = jsonrpc_message_adapter.validate_json(answer, by_name=False)
            if isinstance(message, JSONRPCResponse) and message.id == request_id:
                return message.result
        answer = httpx2.Response(200, headers={"content-type": "application/json"}, stream=httpx2.ByteStream(answer))
    transmission.answer = answer
    options: CallOptions = {"request_id": request_id, "headers": dict(headers)}
    try:
        return await dispatcher.send_raw_request(METHOD, params, options)
    finally:
        if transmission.answer:
            await transmission.answer.aclose()


async def _cancel(dispatcher: JSONRPCDispatcher[TransportContext], request_id: int) -> None:
    """The SDK leaves the notice out for a revision in which hanging up says the same."""
    with anyio.move_on_after(COURTESY_SECONDS, shield=True), suppress(Exception):
        await dispatcher.notify("notifications/cancelled", {"requestId": request_id, "reason": "caller cancelled"})
