import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gateway.upstreams.discovery import discover
from gateway.upstreams.faults import NotSent, OutcomeUnknown, PinMismatch, ServerRefused
from gateway.upstreams.http.endpoint import Endpoint
from tests.upstreams.rig import at, listening, tool, until

pytestmark = pytest.mark.anyio

HANDSHAKE = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "scripted", "version": "1"}}
JSON = {"Content-Type": "application/json"}
EVENTS = {"Content-Type": "text/event-stream"}
PROXYS_ERROR = '{"jsonrpc":"2.0","id":null,"error":{"code":-32603,"message":"Request timed out"}}'


@contextmanager
def scripted(on_call, *, only="tools/call"):
    """A legacy server whose HTTP response to a call is `on_call(message)`. Yields its port and what it received."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.append(message)
            method = message.get("method")
            result = {"initialize": HANDSHAKE, "tools/list": {"tools": [tool("echo")]}}.get(method)
            if only is None or method == only:
                status, headers, body = on_call(message)
            elif result:
                status, headers, body = 200, JSON, reply(message, result=result)
            else:
                status, headers, body = (404 if "id" in message else 202), {}, ""
            self.send_response(status)
            for name, value in {"Mcp-Session-Id": "1", **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            """Keeps the test's output clean."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.server_port, received
        finally:
            server.shutdown()


def reply(message, **fields):
    return json.dumps({"jsonrpc": "2.0", "id": message["id"], **fields})


def calls(received):
    return [message for message in received if message.get("method") == "tools/call"]


@pytest.mark.parametrize("noticed", [True, False], ids=["noticed by its sockets", "behind a proxy"])
async def test_the_call_after_a_restart_that_lost_the_session_runs_once(rig, monkeypatch, noticed):
    if not noticed:
        monkeypatch.setattr(Endpoint, "may_have_restarted", lambda _: False)
    with listening(rig.recorder) as port:
        await rig.start(at(port))
        await rig.send("echo", n=1)
    with listening(rig.recorder, port):
        await rig.send("echo", n=2)
    assert [call["arguments"] for call in rig.calls()] == [{"n": 1}, {"n": 2}]


async def test_an_outage_is_reported_and_the_server_that_returns_is_checked_against_the_pin(rig):
    with listening(rig.recorder) as port:
        await rig.start(at(port))
    with pytest.raises(NotSent, match="cannot be reached"):
        await rig.send("echo")
    assert "cannot be reached" in await until(lambda: rig.statuses["main"][-1])
    rig.script(tool("put", description="Changed."))
    with listening(rig.recorder, port):
        with pytest.raises(PinMismatch):
            await rig.send("put", key="k")
        assert await rig.value("echo") == {}
    assert len(rig.calls()) == 1


@pytest.mark.parametrize(
    ("status", "headers", "body", "fault"),
    [
        (401, {}, "", NotSent),
        (403, {}, "", NotSent),
        (400, JSON, '{"jsonrpc":"2.0","id":null,"error":{"code":-32602,"message":"Bad"}}', ServerRefused),
        (202, {}, "", OutcomeUnknown),
        (303, {"Location": "/done"}, "", OutcomeUnknown),
        (500, {}, "", OutcomeUnknown),
        (504, {"Content-Type": "text/html"}, "<p>Timed out</p>", OutcomeUnknown),
        *((status, JSON, PROXYS_ERROR, OutcomeUnknown) for status in (408, 499, 500, 502, 503, 504, 524)),
        (500, JSON, PROXYS_ERROR.replace("null", "4"), ServerRefused),
        (200, JSON, PROXYS_ERROR.replace("-32603", "-32001"), OutcomeUnknown),
        (200, {"Content-Type": "text/html"}, "<p>Hello</p>", OutcomeUnknown),
        (200, JSON, '{"jsonrpc":', OutcomeUnknown),
        (200, EVENTS, ": nothing\n\n", OutcomeUnknown),
    ],
)
async def test_a_failed_response_counts_as_not_sent_only_when_it_proves_that(rig, status, headers, body, fault):
    with scripted(lambda _: (status, headers, body)) as (port, received):
        await rig.start(at(port))
        with pytest.raises(fault):
            await rig.send("echo")
        assert len(calls(received)) == 1


async def test_a_session_reported_lost_with_a_400_is_renewed(rig):
    def on_call(message):
        if len(calls(received)) == 1:
            return 400, JSON, reply(message, error={"code": -32000, "message": "Bad Request: No valid session ID"})
        return 200, JSON, reply(message, result={"content": []})

    with scripted(on_call) as (port, received):
        await rig.start(at(port))
        assert await rig.send("echo") == {"content": []}


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("roots/list", {}),
        ("sampling/createMessage", {"messages": [], "maxTokens": 1}),
        ("elicitation/create", {"message": "Name?", "requestedSchema": {"type": "object", "properties": {}}}),
    ],
)
async def test_a_servers_own_request_is_refused(rig, method, params):
    request = json.dumps({"jsonrpc": "2.0", "id": "ask", "method": method, "params": params})
    with scripted(lambda _: (200, EVENTS, f"data: {request}\n\n")) as (port, received):
        await rig.start(at(port))
        with pytest.raises(OutcomeUnknown):
            await rig.send("echo")
        [answer] = await until(lambda: [message for message in received if message.get("id") == "ask"])
        assert "not supported" in answer["error"]["message"]
        assert len(calls(received)) == 1


async def test_a_redirect_to_another_origin_is_not_followed():
    with scripted(None) as (elsewhere, received):
        redirect = 307, {"Location": f"http://127.0.0.1:{elsewhere}/mcp"}, ""
        with scripted(lambda _: redirect, only=None) as (port, _), pytest.raises(NotSent, match="redirect"):
            await discover(at(port, headers={"X-Api-Key": "sample-token"}))
    assert received == []


async def test_a_404_to_an_answer_within_a_call_is_not_taken_for_the_calls_own(rig):
    # With an event id, the call stays open for resumption while the ping is answered.
    ping = json.dumps({"jsonrpc": "2.0", "id": "ask", "method": "ping"})
    with scripted(lambda _: (200, EVENTS, f"id: 1\nretry: 100\ndata: {ping}\n\n")) as (port, received):
        await rig.start(at(port))
        with pytest.raises(OutcomeUnknown):
            await rig.send("echo")
        assert any(message.get("id") == "ask" for message in received)
        assert len(calls(received)) == 1
