"""Any event stream gives a result or a fault, however it is cut."""

import asyncio
import json
from codecs import BOM_UTF8
from types import SimpleNamespace

import httpx2
import pytest
from aiohttp import web

from gateway.policy.values import flaw
from gateway.upstreams.faults import UpstreamFault
from gateway.upstreams.http import replies
from gateway.upstreams.http.bodies import TooLarge
from gateway.upstreams.http.events import read_events
from tests.rig.fuzzing import TIMES, Fuzzer
from tests.upstreams.http import test_replies
from tests.upstreams.http.test_endpoint import EVENTS, HANDSHAKE
from tests.upstreams.http.test_replies import RESULT, Streaming, answer, event, streaming

pytestmark = pytest.mark.anyio

ANY_REQUEST = httpx2.Request("GET", "/")
PIECES = ["\n\n", "\r\r", "data:", "\ndata: ", "\nid: ", "\nretry: ", "\nevent: ", "\n:", "\\ud83d", "\\u0000", "1e999"]
PIECES += ["[", '{"a":', "null", "\ufeff"]


def stream_for(fuzzer, request_id):
    """What a server may say before and as its reply, with one message damaged, or else the text."""
    result = RESULT | {"structuredContent": {"n": 1}, "isError": False, "_meta": {"a": 1}}
    progress = {"progressToken": request_id, "progress": 1, "total": 2, "message": "é"}
    others = [
        {"method": "notifications/progress", "params": progress},
        {"method": "notifications/message", "params": {"level": "info", "data": "a"}},
        {"method": "notifications/cancelled", "params": {"requestId": "s", "reason": "a"}},
        {"id": "s", "method": fuzzer.choice(["ping", "roots/list", "elicitation/create"]), "params": {"_meta": {}}},
    ]
    error = {"code": -32602, "message": "No.", "data": {"a": 1}}
    reply = {"id": request_id} | fuzzer.choice([{"result": result}, {"result": result}, {"error": error}])
    messages = [{"jsonrpc": "2.0"} | each for each in (fuzzer.choice(others), reply)]
    if in_a_message := fuzzer.random() < 0.5:
        at = fuzzer.randrange(2)
        messages[at] = fuzzer.value(messages[at])
    events = [f"event: message\nid: {at}\ndata: {json.dumps(each)}\n\n" for at, each in enumerate(messages)]
    text = "".join([": é\n\nid: a\nretry: 10\ndata:\n\n", *events]).replace("\n", fuzzer.choice(["\n", "\r\n", "\r"]))
    return fuzzer.bytes(text if in_a_message else fuzzer.text(text))


async def events_in(pieces, limit=10**9):
    left = iter(pieces)

    async def read_some():
        return next(left, b"")

    return [each async for each in read_events(SimpleNamespace(read_some=read_some), limit)]


def messages(events):
    return [(each.event, each.data) for each in events if each.data]


async def test_a_stream_has_the_messages_that_httpx_finds_in_it():
    fuzzer = Fuzzer(PIECES)
    for _ in range(300 * TIMES):
        with fuzzer.trying(stream := stream_for(fuzzer, 1)):
            # httpx does not pass over the mark that the standard lets a stream begin with.
            response = httpx2.Response(200, headers=EVENTS, content=stream.removeprefix(BOM_UTF8), request=ANY_REQUEST)
            found = messages(await events_in([stream]))
            assert found == messages(httpx2.EventSource(response))
            fuzzer.ends[min(len(found), 2)] += 1
    fuzzer.check(1, 2)


async def test_the_limit_is_on_each_event_and_on_a_line_that_never_ends():
    assert len(await events_in([b": ping\n" * 10, b"data:12345\n\n" * 10], limit=10)) == 10
    for pieces in ([b"data:123456\n\n"], [b"data:1\n", b"data:2\n"], [b":123456", b"7890"]):
        with pytest.raises(TooLarge):
            await events_in(pieces, limit=10)


async def test_a_stream_has_the_same_events_wherever_it_is_cut():
    fuzzer = Fuzzer(PIECES)
    for _ in range(300 * TIMES):
        with fuzzer.trying(pieces := fuzzer.cut(stream_for(fuzzer, 1))):
            whole = await events_in([b"".join(pieces)])
            assert await events_in(pieces) == whole
            fuzzer.ends[min(len(whole), 4)] += 1
    fuzzer.check(2, 3, 4)


class OneStream(Streaming):
    """A server of HTTP+SSE. A sound reply follows each script, as the stream has no end to show that none will."""

    async def handle(self, request):
        if request.method == "GET":
            await (response := web.StreamResponse(headers=EVENTS)).prepare(request)
            self.notices = response
            await response.write(b"event: endpoint\ndata: /mcp?session=1\n\n")
            await asyncio.Future()
        if not request.query:
            return web.Response(status=405)
        message = await request.json()
        if message.get("method") == "tools/call":
            self.calls.append(message)
            for piece in [*self.on_call(message), b"\n\n", answer(message)]:
                await self.notices.write(piece)
        elif result := {"initialize": HANDSHAKE, "tools/list": {"tools": self.tools}}.get(message.get("method")):
            await self.notices.write(event(id=message["id"], result=result))
        return web.Response(status=202)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Streaming, OneStream])
async def test_a_call_gets_a_result_or_a_fault_and_is_sent_once_whatever_is_streamed(rig, monkeypatch, caplog, kind):
    monkeypatch.setattr(test_replies, "Streaming", kind)
    # A server may ask for a pause, which is no hang.
    monkeypatch.setattr(replies, "_USUAL_PAUSE_MS", 1)
    monkeypatch.setattr(replies, "_LONGEST_PAUSE_MS", 1)
    fuzzer, sent, count = Fuzzer(PIECES), [], 100 * TIMES

    def on_call(call):
        data = stream_for(fuzzer, call["id"])
        sent.append(data)
        at = fuzzer.randint(0, len(data))
        return [data[:at], data[at:]]

    async def progress(done, total, message):
        fuzzer.ends["progress"] += 1

    async with streaming(rig, on_call, lambda call, _: [answer(call)], timeout=10) as server:
        for _ in range(count):
            with fuzzer.trying(sent := []):
                caplog.clear()
                try:
                    assert not flaw(await rig.send("echo", progress=progress), depth=256)
                    fuzzer.ends["result"] += 1
                except UpstreamFault as fault:
                    assert "10 s" not in str(fault) and not flaw(str(fault), depth=0)
                    fuzzer.ends[type(fault).__name__] += 1
                assert not [record.getMessage() for record in caplog.records if record.levelname == "ERROR"]
        assert len(server.calls) == count
    fuzzer.check("result", "progress", "ServerRefused", "OutcomeUnknown")
