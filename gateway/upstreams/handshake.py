"""Starts or reaches a server, and finds the way in which it speaks."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from mcp import ClientSession
from mcp.client import MCPMessage, SendNext
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.shared.transport_context import TransportContext
from mcp_types import Implementation, ListRootsResult

from gateway.policy.values import JsonObject
from gateway.private_names import negotiate_revision
from gateway.upstreams.connection import CLIENT_INFO, Connection, roots_of
from gateway.upstreams.diagnosis import about, diagnose, innermost
from gateway.upstreams.faults import NotSent, ServerRefused, Unauthorized, UpstreamFault
from gateway.upstreams.http.dispatcher import PostingDispatcher
from gateway.upstreams.http.endpoint import Endpoint
from gateway.upstreams.http.sse import SseEndpoint
from gateway.upstreams.stdio.child import Child
from gateway.upstreams.stdio.pinned_files import check_pinned_files
from gateway.upstreams.stdio.probe import end_if_choked
from gateway.upstreams.target import Target
from gateway.upstreams.transport import HANDSHAKE, Transmission, Transport, current_transmission

# How a server that speaks only HTTP+SSE, or what stands before it, answers a POST to its stream.
_NOT_FOR_POSTING = (200, 400, 403, 404, 405, 406, 415, 422, 501)


@asynccontextmanager
async def connect(target: Target, *, patience: float) -> AsyncIterator[Connection]:
    """Enter and leave in one task; any task may use the connection. Whatever fails is raised as an UpstreamFault."""
    async with AsyncExitStack() as stack:
        yield await (_start if target.command else _reach)(target, patience, stack)


async def _start(target: Target, patience: float, stack: AsyncExitStack) -> Connection:
    """Older SDKs exit or hang unless the first message is `initialize`. Such a child is started again, unprobed."""
    child, first, probe = Child(target), _Handshake(target, patience), not target.habits.chokes_on_probe
    await check_pinned_files(target)
    try:
        return await stack.enter_async_context(first.over(child, probe=probe))
    except NotSent:
        # One that turns `initialize` down may have been upgraded since.
        if not (first.may_have_choked(child) if probe else first.refused):
            raise
    await check_pinned_files(target)
    connection = await stack.enter_async_context(_Handshake(target, patience).over(Child(target), probe=not probe))
    target.habits.chokes_on_probe = probe
    return connection


async def _reach(target: Target, patience: float, stack: AsyncExitStack) -> Connection:
    """By Streamable HTTP or, if the server has no use for a POST, by HTTP+SSE."""
    await check_pinned_files(target)
    first, second = _Handshake(target, patience), _Handshake(target, patience)
    try:
        return await stack.enter_async_context(first.over(Endpoint(target), probe=True))
    except NotSent as error:
        fault: UpstreamFault = error
        status = first.transmission.status
        if status not in _NOT_FOR_POSTING or (status == 200 and first.refused):
            raise
    older = SseEndpoint(target, second.transmission)
    try:
        return await stack.enter_async_context(second.over(older, probe=False))
    except UpstreamFault as error:
        if older.named_address or (second.transmission.status in (401, 403) and status != 403):
            fault = error
    raise fault


class _Handshake:
    """One attempt. As middleware it gives each of its requests a transmission, so that a failure can be explained."""

    def __init__(self, target: Target, patience: float) -> None:
        self._target = target
        self._patience = patience
        self._sent_any = False
        self._timed_out = False
        self.refused = False
        self.transmission = Transmission()

    def may_have_choked(self, child: Child) -> bool:
        return child.has_read_probe if self._timed_out else self._sent_any

    @asynccontextmanager
    async def over(self, transport: Transport, *, probe: bool) -> AsyncIterator[Connection]:
        """The session refuses sampling and elicitation. Without a `cwd` it declares no roots, and refuses them too."""
        connection = None
        try:
            async with transport.open() as (incoming, outgoing):
                dispatcher = (
                    PostingDispatcher(transport, incoming, outgoing)
                    if isinstance(transport, Endpoint)
                    else JSONRPCDispatcher[TransportContext](incoming, outgoing)
                )
                async with ClientSession(
                    dispatcher=dispatcher,
                    client_info=Implementation.model_validate(CLIENT_INFO),
                    list_roots_callback=partial(_list_roots, transport) if self._target.cwd else None,
                    middleware=[self],
                ) as session:
                    async with asyncio.timeout(self._patience):
                        await (_probe(session, transport) if probe else session.initialize())
                    connection = Connection(transport, session, dispatcher)
                    yield connection
            return
        except Exception as error:
            fault = diagnose(error, Transmission(sent=True) if connection else self.transmission, transport)
            self._timed_out = isinstance(innermost(error), TimeoutError)
        finally:
            transport.end()
        raise fault if connection else self._never_up(fault, transport)

    async def __call__(self, message: MCPMessage[ClientSession], call_next: SendNext) -> JsonObject:
        if message.method not in HANDSHAKE:
            return await call_next(message)
        self.transmission = Transmission()
        token = current_transmission.set(self.transmission)
        try:
            return await call_next(message)
        finally:
            self._sent_any |= self.transmission.sent
            current_transmission.reset(token)

    def _never_up(self, fault: UpstreamFault, transport: Transport) -> UpstreamFault:
        self.refused = isinstance(fault, ServerRefused)
        if isinstance(fault, Unauthorized):
            return fault
        late = about(self._target, f"did not answer within {self._target.start_limit}")
        said = late if self._timed_out else str(fault)
        return NotSent(said if transport.last_words() in said else said + transport.last_words())


async def _list_roots(transport: Transport, context: object) -> ListRootsResult:
    transport.asked_for_roots = True
    return ListRootsResult.model_validate(roots_of(transport.target))


async def _probe(session: ClientSession, transport: Transport) -> None:
    watching = asyncio.create_task(end_if_choked(transport)) if isinstance(transport, Child) else None
    try:
        await negotiate_revision(session)
    finally:
        if watching:
            watching.cancel()
