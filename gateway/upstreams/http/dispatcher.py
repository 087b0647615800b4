"""The SDK's dispatcher, for a transport on which each request has a response of its own.

The SDK's way passes a request through three tasks and four streams, which is half of all that a call costs. Here
every request, the handshake's too, is made in its caller's task. What the server begins is still the SDK's to answer.
"""

import asyncio
from collections.abc import Awaitable, Mapping
from itertools import count
from typing import Any

import httpx2
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.shared.transport_context import TransportContext
from mcp_types import CONNECTION_CLOSED, REQUEST_TIMEOUT, JSONRPCError

from gateway.policy.values import JsonObject
from gateway.upstreams.http.bodies import TooLarge
from gateway.upstreams.http.endpoint import Endpoint
from gateway.upstreams.http.replies import Reply
from gateway.upstreams.transport import UnusableReply, current_transmission


class PostingDispatcher(JSONRPCDispatcher[TransportContext]):
    def __init__(self, endpoint: Endpoint, incoming: Any, outgoing: Any) -> None:
        super().__init__(incoming, outgoing)
        self._endpoint = endpoint
        self._request_ids = count(1)

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None, **_: Any
    ) -> JsonObject:
        options, transmission = opts or {}, current_transmission.get()
        request_id = options.get("request_id") or next(self._request_ids)
        if progress := options.get("on_progress"):
            params = {**(params or {}), "_meta": {**(params or {}).get("_meta", {}), "progressToken": request_id}}
            self._endpoint.inbox.relay_to(progress, request_id)
        request: JsonObject = {"jsonrpc": "2.0", "id": request_id, "method": method}
        if params:
            request["params"] = params
        seconds = options.get("timeout")
        posting = self._endpoint.post(request, options.get("headers", {}), transmission)
        try:
            reply = await (posting if seconds is None else _within(seconds, posting))
        except asyncio.CancelledError:
            if transmission and transmission.sent and options.get("cancel_on_abandon", True):
                self._endpoint.cancel(request_id)
            raise
        except TimeoutError:
            raise RequestTimeoutError(REQUEST_TIMEOUT, f"Request {method!r} timed out") from None
        except httpx2.RequestError as error:
            raise ConnectionClosedError(CONNECTION_CLOSED, "HTTP request failed") from error
        except TooLarge:
            raise UnusableReply(self._endpoint.too_large) from None
        finally:
            self._endpoint.inbox.forget(request_id)
        if reply is None:
            raise ConnectionClosedError(CONNECTION_CLOSED, "The stream ended without a reply")
        # An error may have no id, or one that the server made up, if the request was turned away unread.
        if isinstance(reply, JSONRPCError):
            raise MCPError.from_error_data(reply.error)
        if str(reply.id) != str(request_id):
            raise UnusableReply("sent the reply to another request")
        return reply.result


async def _within(seconds: float, posting: Awaitable[Reply | None]) -> Reply | None:
    async with asyncio.timeout(seconds):
        return await posting
