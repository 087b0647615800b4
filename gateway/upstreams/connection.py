"""One negotiated connection to a server, of either era. It carries any request, and returns the result as sent."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from mcp import ClientSession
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
from mcp_types import CLIENT_CAPABILITIES_META_KEY, CLIENT_INFO_META_KEY, PROTOCOL_VERSION_META_KEY
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from gateway.policy.values import JsonObject
from gateway.telemetry.trace_context import current_trace
from gateway.upstreams.diagnosis import about, diagnose
from gateway.upstreams.faults import Disconnected, NotSent, OutcomeUnknown, ServerRefused
from gateway.upstreams.progress import Clock, Progress, Relay
from gateway.upstreams.target import Target
from gateway.upstreams.transport import Transmission, Transport, current_transmission

CLIENT_INFO = {"name": "govsite", "version": version("govsite")}
# Those that can take long, and can ask for input.
_WORKING_METHODS = ("tools/call", "resources/read", "prompts/get")
MAX_ROUNDS = 4


class Connection:
    def __init__(
        self, transport: Transport, session: ClientSession, dispatcher: JSONRPCDispatcher[TransportContext]
    ) -> None:
        self.transport = transport
        self.target = transport.target
        self.session = session
        self.dispatcher = dispatcher
        self.modern = session.protocol_version in MODERN_PROTOCOL_VERSIONS
        self._revision = str(session.protocol_version)
        self._envelope: JsonObject = {
            PROTOCOL_VERSION_META_KEY: self._revision,
            CLIENT_INFO_META_KEY: CLIENT_INFO,
            CLIENT_CAPABILITIES_META_KEY: {"roots": {}} if self.target.cwd else {},
        }

    async def request(
        self,
        method: str,
        params: JsonObject,
        *,
        headers: Mapping[str, str] | None = None,
        progress: Progress | None = None,
    ) -> JsonObject:
        """Send once, and again only to a server that has answered that it needs the roots before it can go on."""
        result = await self._send(method, params, headers, progress)
        rounds = 1
        while self.target.cwd and rounds < MAX_ROUNDS and (answers := _roots_asked_for(result, self.target)):
            rounds += 1
            try:
                result = await self._send(method, params | answers, headers, progress)
            except NotSent as fault:
                # The first round did arrive, so the whole must not be tried again on another connection.
                raise ServerRefused(str(fault)) from None
        return result

    async def _send(
        self, method: str, params: JsonObject, headers: Mapping[str, str] | None, progress: Progress | None
    ) -> JsonObject:
        """The SDK's typed methods would reject a whole list for one bad tool, and reshape results."""
        if self.transport.ended.is_set():
            raise Disconnected(about(self.target, self.transport.reason()))
        headers = {**self._headers(method, params), **(headers or {})}
        if self.modern:
            params = params | {"_meta": self._envelope}
        if trace := current_trace.get():
            # MCP carries it in `_meta`. Proxies and web frameworks read only the headers.
            headers |= (fields := trace.fields())
            params = params | {"_meta": params.get("_meta", {}) | fields}
        options: CallOptions = {"headers": headers}
        relay = Relay(progress) if progress else None
        clock = Clock(self.target.timeout, self.target.max_timeout, relay)
        # A server reports progress only when it is asked to.
        if relay or method in _WORKING_METHODS:
            options["on_progress"] = clock.on_progress
        transmission = Transmission(clock=clock)
        token = current_transmission.set(transmission)
        try:
            async with clock.deadline:
                result = await self.dispatcher.send_raw_request(method, params, options)
            if relay:
                await relay.catch_up()
            return result
        except Exception as error:
            fault = diagnose(error, transmission, self.transport)
        finally:
            current_transmission.reset(token)
            # A socket opened meanwhile keeps the transmission. The clock would keep this task, and so its result.
            transmission.clock = None
        if clock.used_up and self.target.max_timeout > self.target.timeout:
            limit = f"its max_timeout of {self.target.max_timeout:g} s"
            fault = OutcomeUnknown(about(self.target, f"was not done within {limit}"))
        if isinstance(fault, Disconnected):
            self.transport.end(str(fault).removeprefix(about(self.target, "")))
        # Raised out here, so that no traceback carries the unredacted error.
        raise fault

    def _headers(self, method: str, params: JsonObject) -> dict[str, str]:
        headers = {MCP_PROTOCOL_VERSION_HEADER: self._revision}
        if self.modern:
            headers[MCP_METHOD_HEADER] = method
            if key := NAME_BEARING_METHODS.get(method):
                headers[MCP_NAME_HEADER] = encode_header_value(params[key])
        return headers


def roots_of(target: Target) -> JsonObject:
    folder = Path(target.cwd)
    return {"roots": [{"uri": folder.as_uri(), "name": folder.name}]}


def _roots_asked_for(result: JsonObject, target: Target) -> JsonObject | None:
    """The parameters that answer a result which asks for the roots, and for nothing else."""
    asked = result.get("inputRequests")
    if result.get("resultType") != "input_required" or not asked or not isinstance(asked, dict):
        return None
    if not all(isinstance(each, dict) and each.get("method") == "roots/list" for each in asked.values()):
        return None
    state = {} if result.get("requestState") is None else {"requestState": result["requestState"]}
    return {"inputResponses": dict.fromkeys(asked, roots_of(target)), **state}
