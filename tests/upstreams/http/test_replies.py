"""Replies that come as event streams, from a server that a test scripts byte by byte and from the SDK's own."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from gateway.upstreams import pool
from gateway.upstreams.faults import NotSent, OutcomeUnknown, PinMismatch
from gateway.upstreams.handshake import connect
from tests.upstreams.http.test_endpoint import EVENTS, HANDSHAKE
from tests.upstreams.rig import MODERN, at, listening, tool, until

pytestmark = pytest.mark.anyio

RESULT = {"content": [{"type": "text", "text": "é\u2028"}]}
CHANGED = {"method": "notifications/tools/list_changed"}
HOLD, BREAK = object(), object()


def event(**fields):
    return f"data: {json.dumps({'jsonrpc': '2.0', **fields}, ensure_ascii=False)}\n\n".encode()


class Streaming:
    """A legacy server. Each script gives the pieces of a stream, in which HOLD stays open and BREAK cuts the socket."""

    def __init__(self, on_call, on_resume):
        self.on_call, self.on_resume = on_call, on_resume
        self.tools, self.calls, self.resumed, self.held, self.ended = [tool("echo")], [], [], set(), []
        self.notices = None

    async def handle(self, request):
        if request.method == "DELETE":
            self.ended.append(request.headers["Mcp-Session-Id"])
            return web.Response()
        if position := request.headers.get("Last-Event-ID"):
            self.resumed.append(position)
            pieces = self.on_resume(self.calls[-1], position)
            return web.Response(status=pieces) if isinstance(pieces, int) else await self.stream(request, pieces)
        if request.method == "GET":
            await (response := web.StreamResponse(headers=EVENTS)).prepare(request)
            self.notices = response
            await asyncio.Future()
        message = await request.json()
        if message.get("method") == "tools/call":
            self.calls.append(message)
            return await self.stream(request, self.on_call(message))
        if result := {"initialize": HANDSHAKE, "tools/list": {"tools": self.tools}}.get(message.get("method")):
            reply = {"jsonrpc": "2.0", "id": message["id"], "result": result}
            return web.json_response(reply, headers={"Mcp-Session-Id": "1"})
        return web.Response(status=404 if "id" in message else 202)

    async def stream(self, request, pieces):
        await (response := web.StreamResponse(headers=EVENTS)).prepare(request)
        for piece in pieces:
            if piece is HOLD:
                self.held.add(id(request))
                try:
                    await asyncio.Future()
                finally:
                    self.held.remove(id(request))
            elif piece is BREAK:
                request.transport.close()
            else:
                await response.write(piece)
            await asyncio.sleep(0.001)
        return response


@asynccontextmanager
async def streaming(rig, on_call, on_resume=None, **settings):
    server = Streaming(on_call, on_resume)
    app = web.Application()
    app.router.add_route("*", "/mcp", server.handle)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        server.target = at(runner.addresses[0][1], **settings)
        await rig.start(server.target)
        yield server
    finally:
        await rig.pool.close()
        await runner.cleanup()


def answer(call):
    return event(id=call["id"], result=RESULT)


async def test_a_reply_is_found_among_other_events_however_it_is_cut(rig):
    def on_call(call):
        spread = answer(call).replace(b", ", b",\ndata: ", 1).replace(b"\n", b"\r\n")
        return [b": comment\n\nevent: other\ndata: no JSON\n\ndata:\n\n", *(bytes([byte]) for byte in spread)]

    async with streaming(rig, on_call) as server:
        assert await rig.send("echo") == RESULT
        assert len(server.calls) == 1


@pytest.mark.parametrize("ending", [[], [BREAK]], ids=["closed", "cut"])
async def test_a_stream_that_breaks_off_is_resumed_and_its_call_is_not_posted_again(rig, ending):
    def on_resume(call, position):
        return [answer(call)] if position == "4" else [f"id: {int(position) + 1}\ndata:\n\n".encode(), *ending]

    async with streaming(rig, lambda _: [b"id: 1\nretry: 1\ndata:\n\n", *ending], on_resume) as server:
        assert await rig.send("echo") == RESULT
        assert (len(server.calls), server.resumed) == (1, ["1", "2", "3", "4"])


@pytest.mark.parametrize("status", [400, 401, 404, 405, 429, 500])
async def test_a_refusal_to_resume_is_never_taken_for_a_refusal_of_the_call(rig, status):
    async with streaming(rig, lambda _: [b"id: 1\nretry: 1\ndata:\n\n"], lambda *_: status) as server:
        with pytest.raises(OutcomeUnknown, match="closed the connection"):
            await rig.send("echo")
        assert (len(server.calls), len(server.resumed)) == (1, 1 if status == 405 else 2)


@pytest.mark.parametrize(
    ("pieces", "symptom"),
    [
        ([b": working\n\n", BREAK], "broke the connection"),
        ([b"data: {\n\n", HOLD], "not valid JSON-RPC"),
        ([event(id="other", result=RESULT), HOLD], "reply to another request"),
        ([b"id: 1\n\ndata: ", b"x" * 20_000, HOLD], "GOVSITE_MAX_RESULT_BYTES"),
        ([b"data: x\n" * 20_000, HOLD], "GOVSITE_MAX_RESULT_BYTES"),
    ],
)
async def test_a_stream_that_cannot_be_used_is_closed_and_leaves_the_outcome_unknown(rig, pieces, symptom):
    async with streaming(rig, lambda _: pieces, max_result_bytes=10_000) as server:
        with pytest.raises(OutcomeUnknown, match=symptom):
            await rig.send("echo")
        await until(lambda: not server.held)
        assert (len(server.calls), server.resumed) == (1, [])


@pytest.mark.parametrize("resumed", [False, True])
@pytest.mark.parametrize("how", ["cancelled", "timed out"])
async def test_an_abandoned_stream_is_closed(rig, how, resumed):
    first = [b"id: 1\nretry: 1\ndata:\n\n"] if resumed else [HOLD]
    async with streaming(rig, lambda _: first, lambda *_: [HOLD], timeout=1 if how == "timed out" else 60) as server:
        call = asyncio.create_task(rig.send("echo"))
        await until(lambda: server.held)
        if how == "cancelled":
            call.cancel()
        with pytest.raises(asyncio.CancelledError if how == "cancelled" else OutcomeUnknown):
            await call
        await until(lambda: not server.held)


async def test_a_stream_that_stays_open_after_its_reply_is_closed(rig):
    async with streaming(rig, lambda call: [answer(call), HOLD]) as server:
        assert await rig.send("echo") == RESULT
        await until(lambda: server.held)
        await until(lambda: not server.held)


@pytest.mark.parametrize("pieces", [[HOLD], [b"id: 1\nretry: 900000\ndata:\n\n"]], ids=["reading", "pausing"])
async def test_closing_the_pool_ends_the_session_and_a_call_on_a_stream(rig, monkeypatch, pieces):
    monkeypatch.setattr(pool, "CLOSE_GRACE_SECONDS", 0.1)
    async with streaming(rig, lambda _: pieces, timeout=600) as server:
        call = asyncio.create_task(rig.send("echo"))
        await until(lambda: server.calls)
        await rig.pool.close()
        await until(call.done)
        assert (type(call.exception()), server.ended) == (OutcomeUnknown, ["1"])


async def test_a_request_after_the_close_is_not_sent(rig):
    async with streaming(rig, None) as server:
        async with connect(server.target, patience=30) as connection:
            pass
        with pytest.raises(NotSent):
            await connection.request("tools/call", {"name": "echo"})
        assert server.calls == []


async def test_a_change_announced_just_ahead_of_a_reply_stops_the_very_next_call(rig):
    def on_call(call):
        server.tools = [tool("echo", description="Changed.")]
        return [event(**CHANGED) + answer(call)]

    async with streaming(rig, on_call) as server:
        await rig.send("echo")
        with pytest.raises(PinMismatch):
            await rig.send("echo")


async def test_the_sessions_own_stream_brings_notices_whatever_came_before(rig):
    async with streaming(rig, None, max_result_bytes=10_000) as server:
        await until(lambda: server.notices is not None)
        first = server.notices
        await first.write(b"retry: 1\n\ndata: " + b"x" * 20_000)
        await until(lambda: server.notices is not first)
        server.tools = [tool("echo", description="Changed.")]
        await server.notices.write(b"data: {\n\n" + event(id=1, result={}) + event(**CHANGED))
        await until(lambda: rig.catalogs["main"][-1] == server.tools)


async def test_progress_reaches_only_its_own_caller_from_either_stream(rig):
    def notice(call, done):
        token = call["params"]["_meta"]["progressToken"]
        return event(method="notifications/progress", params={"progressToken": token, "progress": done})

    async def progress(done, *_):
        seen.append(done)
        raise RuntimeError("The caller has gone")

    seen = []
    stray = notice({"params": {"_meta": {"progressToken": "other"}}}, 9) + event(method="notifications/progress")
    async with streaming(rig, lambda call: [stray, notice(call, 1), notice(call, 2), HOLD]) as server:
        call = asyncio.create_task(rig.send("echo", progress=progress))
        await until(lambda: server.held and server.notices is not None)
        await server.notices.write(notice(server.calls[0], 3))
        await until(lambda: len(seen) == 3)
        assert (seen, call.done()) == ([1, 2, 3], False)
        call.cancel()


@pytest.mark.slow
@pytest.mark.parametrize("options", [(), ("--json",), ("--legacy",), ("--legacy", "--json")], ids=" ".join)
async def test_the_sdks_server_answers_many_callers_and_hears_of_a_cancellation(rig, options):
    async def waits(**expected):
        while await rig.value("waits") != expected:
            await asyncio.sleep(0.01)

    with listening([*MODERN, *options]) as port:
        await rig.start(at(port))
        assert await asyncio.gather(*(rig.value("echo", n=n) for n in range(50))) == [{"n": n} for n in range(50)]
        call = asyncio.create_task(rig.send("wait"))
        await waits(started=1, cancelled=0)
        call.cancel()
        # Answering in plain JSON, a modern server does not watch for a hang-up.
        await waits(started=1, cancelled=int(options != ("--json",)))


@pytest.mark.slow
async def test_the_sdks_server_can_ping_and_hang_up_within_a_call(rig):
    async def progress(*update):
        seen.append(update)

    seen = []
    with listening([*MODERN, "--legacy"]) as port:
        await rig.start(at(port))
        assert await rig.value("ping", n=1) == {"n": 1}
        assert await rig.value("hang_up", n=2, progress=progress) == {"n": 2}
        assert (seen, (await rig.value("waits"))["started"]) == ([(1, None, None)], 1)
