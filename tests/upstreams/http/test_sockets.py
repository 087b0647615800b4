"""No socket outlives a call that its server has stalled, and no call's result lives on with its socket."""

import asyncio
import gc
import select
import socket
import weakref
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest
from aiohttp import web
from yarl import URL

from gateway.upstreams.faults import OutcomeUnknown
from gateway.upstreams.http import endpoint, sockets, sse
from gateway.upstreams.transport import Transmission
from tests.upstreams.http.test_endpoint import EVENTS, HANDSHAKE, JSON
from tests.upstreams.http.test_replies import event
from tests.upstreams.rig import at, tool, until

pytestmark = pytest.mark.anyio

DISCOVERED = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}, "resultType": "complete"}
STALLS = ("pings", "no_headers", "half_a_body", "reads_nothing")
# More than the buffers of both ends hold.
UNREAD = "x" * 8_000_000


class Stalling:
    """It stalls each call as the tool's name says, and never answers a cancel notice."""

    def __init__(self, era):
        self.era, self.calls, self.stream = era, [], None
        self.results = {"tools/list": {"tools": [tool(name) for name in STALLS]}}
        self.results |= {"server/discover": DISCOVERED} if era == "modern" else {"initialize": HANDSHAKE}

    async def handle(self, request):
        if self.era == "sse" and request.method == "GET":
            await (stream := web.StreamResponse(headers=EVENTS)).prepare(request)
            await stream.write(b"event: endpoint\ndata: /messages\n\n")
            self.stream = stream
            await self.ping(stream)
        if request.method != "POST" or (self.era == "sse" and request.path == "/mcp"):
            return web.Response(status=405)
        if request.content_length > len(UNREAD):
            self.calls.append("reads_nothing")
            await asyncio.Future()
        message = await request.json()
        if message["method"] == "tools/call":
            await self.stall(request, message["params"]["name"])
        if message["method"] == "notifications/cancelled":
            await asyncio.Future()
        if "id" not in message:
            return web.Response(status=202)
        result = self.results.get(message["method"])
        reply = {"id": message["id"], **({"result": result} if result else {"error": {"code": -32601, "message": ""}})}
        if self.era != "sse":
            return web.json_response({"jsonrpc": "2.0", **reply})
        await self.stream.write(event(**reply))
        return web.Response(status=202)

    async def stall(self, request, how):
        self.calls.append(how)
        if how != "no_headers":
            await (response := web.StreamResponse(headers=EVENTS if how == "pings" else JSON)).prepare(request)
            await (self.ping(response) if how == "pings" else response.write(b'{"jsonrpc": '))
        await asyncio.Future()

    async def ping(self, stream):
        while True:
            await stream.write(b": ping\n\n")
            await asyncio.sleep(0.02)


@asynccontextmanager
async def serving(server):
    app = web.Application()
    app.router.add_route("*", "/{path}", server.handle)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


def connected_to(port):
    """By this process's own descriptors, since a server that reads nothing cannot see a hang-up."""
    count = 0
    for path in filter(Path.is_socket, Path("/dev/fd").iterdir()):
        with suppress(OSError), socket.fromfd(int(path.name), socket.AF_INET, socket.SOCK_STREAM) as copy:
            count += copy.getpeername() == ("127.0.0.1", port)
    return count


@pytest.mark.filterwarnings("ignore:Sending a large body")
@pytest.mark.parametrize("era", ["modern", "legacy", "sse"])
async def test_the_sockets_of_timed_out_and_abandoned_calls_are_closed(rig, monkeypatch, era):
    for module in (endpoint, sse):
        monkeypatch.setattr(module, "TELL_SECONDS", 0.1)
    monkeypatch.setattr(sockets, "KEEP_ALIVE_SECONDS", 0.1)

    def send_each():
        return [asyncio.create_task(rig.send(name, text=UNREAD * (name == "reads_nothing"))) for name in STALLS]

    async with serving(server := Stalling(era)) as port:
        await rig.start(at(port, timeout=0.6, max_timeout=0.6))
        abandoned = send_each()
        await until(lambda: len(server.calls) == len(STALLS))
        for call in abandoned:
            call.cancel()
        outcomes = await asyncio.gather(*send_each(), return_exceptions=True)
        assert [type(outcome) for outcome in outcomes] == [OutcomeUnknown] * len(STALLS)
        await until(lambda: connected_to(port) == (era == "sse"))
        assert sorted(server.calls) == sorted(STALLS * 2)
        await rig.pool.close()


async def test_a_socket_kept_for_later_calls_does_not_keep_the_call_that_opened_it_in_memory(rig, modern_port):
    await rig.start(at(modern_port))
    calls = [asyncio.create_task(rig.send("large", size=10)) for _ in range(4)]
    await asyncio.gather(*calls)
    calls = weakref.WeakSet(calls)
    await asyncio.sleep(2 * sockets.STREAM_END_SECONDS)
    gc.collect()
    assert connected_to(modern_port) >= 4
    assert not calls


@pytest.mark.skipif(not hasattr(select, "POLLRDHUP"), reason="Only Linux tells a hang-up from a reply.")
@pytest.mark.parametrize("state", ["answering", "hung up", "idle", "paused"])
async def test_only_a_reply_that_is_being_read_on_an_open_socket_is_not_taken_for_a_restart(state):
    reply, loop = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", asyncio.get_running_loop()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        url = URL(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        ours, first = sockets.Sockets(str(url)), Transmission()
        calls = [asyncio.create_task(ours.send("GET", url, {}, b"", first))]
        with (await loop.sock_accept(listener))[0] as theirs:
            await loop.sock_recv(theirs, 4096)
            theirs.send(reply)
            await calls[0]
            if state != "idle":
                calls.append(asyncio.create_task(ours.send("GET", url, {}, b"", Transmission())))
                await loop.sock_recv(theirs, 4096)
            assert ours.any_survives()
            # From here the event loop gets no turn in which to notice.
            theirs.send(reply)
            (arrival := select.poll()).register(first.socket.get_extra_info("socket"), select.POLLIN)
            if state == "paused":
                first.socket.pause_reading()
            if state == "hung up":
                theirs.close()
                arrival.modify(first.socket.get_extra_info("socket"), select.POLLRDHUP)
            assert arrival.poll(10_000)
            assert ours.any_survives() == (state == "answering")
            first.socket.resume_reading()
            await asyncio.gather(*calls)
            await ours.aclose()
