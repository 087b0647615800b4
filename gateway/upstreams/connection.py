"""One negotiated connection to a server, of either era. It carries any request, and returns the result as sent."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from importlib.metadata import version

from mcp import ClientSession
from mcp.client import MCPMessage, SendNext
from mcp.shared.dispatcher import CallOptions
from mcp.shared.inbound import (
    MCP_METHOD_HEADER,
    MCP_NAME_HEADER,
    MCP_PROTOCOL_VERSION_HEADER,
    NAME_BEARING_METHODS,
    encode_header_value,
)
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.shared.transport_context import TransportContext
from mcp_types import CLIENT_CAPABILITIES_META_KEY, CLIENT_INFO_META_KEY, PROTOCOL_VERSION_META_KEY, Implementation
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from gateway.policy.values import JsonObject
from gateway.private_names import negotiate_revision
from gateway.telemetry.trace_context import current_trace
from gateway.upstreams.diagnosis import about, diagnose
from gateway.upstreams.faults import Disconnected, NotSent, Unauthorized
from gateway.upstreams.http.dispatcher import PostingDispatcher
from gateway.upstreams.http.endpoint import Endpoint
from gateway.upstreams.progress import Progress, Relay
from gateway.upstreams.stdio.child import Child
from gateway.upstreams.stdio.pinned_files import check_pinned_files
from gateway.upstreams.target import Target
from gateway.upstreams.transport import HANDSHAKE, Transmission, Transport, current_transmission

_CLIENT_INFO = {"name": "govsite", "version": version("govsite")}


class Connection:
    def __init__(
        self, transport: Transport, session: ClientSession, dispatcher: JSONRPCDispatcher[TransportContext]
    ) -> None:
        self.transport = transport
        self.target = transport.target
        self.session = session
        self.dispatcher = dispatcher
        self.modern = session.protocol_version in MODERN_PROTOCOL_VERSIONS

    async def request(
        self,
        method: str,
        params: JsonObject,
        *,
        headers: Mapping[str, str] | None = None,
        progress: Progress | None = None,
    ) -> JsonObject:
        """Send once. The SDK's typed methods would reject a whole list for one bad tool, and reshape results."""
        if self.transport.ended.is_set():
            raise Disconnected(about(self.target, self.transport.reason()))
        headers, params = {**self._headers(method, params), **(headers or {})}, self._enveloped(params)
        if trace := current_trace.get():
            # MCP carries it in `_meta`. Proxies and web frameworks read only the headers.
            headers |= (fields := trace.fields())
            params = params | {"_meta": params.get("_meta", {}) | fields}
        options: CallOptions = {"headers": headers}
        if relay := progress and Relay(progress):
            options["on_progress"] = relay
        transmission = Transmission()
        token = current_transmission.set(transmission)
        try:
            async with asyncio.timeout(self.target.timeout):
                result = await self.dispatcher.send_raw_request(method, params, options)
            if relay:
                await relay.catch_up()
            return result
        except Exception as error:
            fault = diagnose(error, transmission, self.transport)
        finally:
            current_transmission.reset(token)
        if isinstance(fault, Disconnected):
            self.transport.end(str(fault).removeprefix(about(self.target, "")))
        # Raised out here, so that no traceback carries the unredacted error.
        raise fault

    def _headers(self, method: str, params: JsonObject) -> dict[str, str]:
        headers = {MCP_PROTOCOL_VERSION_HEADER: str(self.session.protocol_version)}
        if self.modern:
            headers[MCP_METHOD_HEADER] = method
            if key := NAME_BEARING_METHODS.get(method):
                headers[MCP_NAME_HEADER] = encode_header_value(params[key])
        return headers

    def _enveloped(self, params: JsonObject) -> JsonObject:
        if not self.modern:
            return params
        meta = {
            PROTOCOL_VERSION_META_KEY: self.session.protocol_version,
            CLIENT_INFO_META_KEY: _CLIENT_INFO,
            CLIENT_CAPABILITIES_META_KEY: {},
        }
        return {**params, "_meta": meta}


class _Handshake:
    """Middleware that gives each request of the handshake a transmission, so that its failure can be explained."""

    def __init__(self) -> None:
        self.transmission = Transmission()

    async def __call__(self, message: MCPMessage[ClientSession], call_next: SendNext) -> JsonObject:
        if message.method not in HANDSHAKE:
            return await call_next(message)
        self.transmission = Transmission()
        token = current_transmission.set(self.transmission)
        try:
            return await call_next(message)
        finally:
            current_transmission.reset(token)


@asynccontextmanager
async def connect(target: Target, *, patience: float) -> AsyncIterator[Connection]:
    """Enter and leave in one task; any task may use the connection. Whatever fails is raised as an UpstreamFault.

    The session is given no callbacks, so it declares no capability and refuses sampling, elicitation and roots.
    """
    await check_pinned_files(target)
    transport = Child(target) if target.command else Endpoint(target)
    handshake = _Handshake()
    connection = None
    try:
        async with transport.open() as (incoming, outgoing):
            dispatcher = (
                PostingDispatcher(transport, incoming, outgoing)
                if isinstance(transport, Endpoint)
                else JSONRPCDispatcher[TransportContext](incoming, outgoing)
            )
            client_info = Implementation.model_validate(_CLIENT_INFO)
            async with ClientSession(dispatcher=dispatcher, client_info=client_info, middleware=[handshake]) as session:
                async with asyncio.timeout(patience):
                    await negotiate_revision(session)
                connection = Connection(transport, session, dispatcher)
                yield connection
        return
    except Exception as error:
        fault = diagnose(error, handshake.transmission if connection is None else Transmission(sent=True), transport)
    finally:
        transport.end()
    if connection is None and not isinstance(fault, Unauthorized):
        last_words = "" if transport.last_words() in str(fault) else transport.last_words()
        raise NotSent(f"{fault}{last_words}")
    raise fault
