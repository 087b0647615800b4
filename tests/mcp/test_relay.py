import asyncio
import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest
import uvicorn
from mcp import Client, StdioServerParameters, stdio_client
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types import CallToolResult, ListToolsResult, TextContent, Tool
from starlette.requests import Request
from starlette.responses import Response

from gateway.mcp.relay import command

KEY = "example-key-0123456789"
PROGRAM = (
    "import sys; from gateway.mcp.relay.command import main; status = main([]); "
    "assert not {'django', 'mcp'} & sys.modules.keys(); sys.exit(status)"
)
MODERN = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
SCHEMA = {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}


class Gateway:
    """The SDK's stateless server. The method `script` gets the raw HTTP reply that its params describe."""

    def __init__(self):
        self.received, self.started, self.cancelled = [], threading.Event(), threading.Event()
        self.server = Server("gateway", on_list_tools=self.list_tools, on_call_tool=self.call_tool)

    async def list_tools(self, ctx, params):
        return ListToolsResult(tools=[Tool(name=name, input_schema=SCHEMA) for name in ("echo", "hang")])

    async def call_tool(self, ctx, params):
        if params.name == "hang":
            self.started.set()
            try:
                await asyncio.Event().wait()
            finally:
                self.cancelled.set()
        await ctx.session.report_progress(1)
        text = params.arguments["region"] * params.arguments.get("times", 1)
        return CallToolResult(content=[TextContent(type="text", text=text)])

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        body = await request.body()
        self.received.append((request.headers, body))
        if (scope["path"], request.headers["authorization"]) != ("/mcp", f"Bearer {KEY}"):
            return await Response(status_code=401)(scope, receive, send)
        if (message := json.loads(body)).get("method") == "script":
            if message["params"] == {"break": True}:
                return await send({"type": "http.response.start", "status": 200})
            return await Response(**message["params"])(scope, receive, send)
        unread = [{"type": "http.request", "body": body}]

        async def replay():
            return unread.pop() if unread else await receive()

        sessions = StreamableHTTPSessionManager(self.server, stateless=True)
        async with sessions.run():
            return await sessions.handle_request(scope, replay, send)


@pytest.fixture(scope="module")
def served():
    gateway = Gateway()
    server = uvicorn.Server(uvicorn.Config(gateway, lifespan="off", ws="none", log_config=None, interface="asgi3"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        gateway.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield gateway
        server.should_exit = True
        thread.join()


@pytest.fixture
def gateway(served):
    served.received.clear()
    served.started.clear()
    served.cancelled.clear()
    return served


@contextmanager
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def request(id, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).encode()


def relayed(url, *lines, **environment):
    environment = os.environ | {"GOVSITE_URL": url, "GOVSITE_KEY": KEY} | environment
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], input=b"\n".join(lines), env=environment, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert KEY.encode() not in done.stdout
    return done.stdout.splitlines()


def by_id(lines):
    return {reply["id"]: reply for reply in map(json.loads, lines)}


@pytest.mark.anyio
@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
async def test_a_stdio_client_calls_tools_while_another_call_hangs_and_can_cancel_it(gateway, mode, version):
    environment = {"GOVSITE_URL": f"{gateway.url}/mcp/", "GOVSITE_KEY": KEY}
    parameters = StdioServerParameters(command=sys.executable, args=["-c", PROGRAM], env=environment)
    progress = asyncio.Event()

    async def on_progress(*_):
        progress.set()

    async with Client(stdio_client(parameters, errlog=sys.__stderr__), mode=mode) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["echo", "hang"]
        hanging = asyncio.create_task(client.call_tool("hang", {}))
        assert await asyncio.to_thread(gateway.started.wait, 30)
        result = await client.call_tool("echo", {"region": "é\r\nX: \u2028"}, progress_callback=on_progress)
        assert result.content[0].text == "é\r\nX: \u2028"
        await asyncio.wait_for(progress.wait(), 30)
        assert not gateway.cancelled.is_set()
        hanging.cancel()
        assert await asyncio.to_thread(gateway.cancelled.wait, 30)
    assert gateway.received[-1][0]["mcp-protocol-version"] == version


def test_each_request_carries_the_revision_that_its_handshake_agreed(gateway):
    for version in ("2024-11-05", "2025-03-26", "2025-06-18"):
        client = {"name": "client", "version": "1"}
        hello = request(1, "initialize", protocolVersion=version, capabilities={}, clientInfo=client)
        assert "result" in by_id(relayed(gateway.url, hello, request(2, "tools/list")))[2]
        assert gateway.received[-1][0]["mcp-protocol-version"] == version


def test_a_tool_that_was_never_listed_gets_its_headers_and_a_16_mib_result_arrives(gateway):
    call = request(1, "tools/call", name="echo", arguments={"region": "eu", "times": 8 << 20}, _meta=MODERN)
    with closed_port() as proxy:
        (line,) = relayed(gateway.url, call, HTTP_PROXY=proxy, http_proxy=proxy, NO_PROXY="", no_proxy="")
    assert len(json.loads(line)["result"]["content"][0]["text"]) == 16 << 20
    headers = gateway.received[-1][0]
    assert [headers[name] for name in ("mcp-method", "mcp-name", "mcp-param-region")] == ["tools/call", "echo", "eu"]


def test_numbers_pass_both_ways_as_written_and_bad_lines_do_not_stop_the_relay(gateway):
    numbers = "[1.10,1e2,18446744073709551617,-0]"
    answer = f'{{"jsonrpc":"2.0",\n"id":1,"result":{numbers}}}'
    good = request(1, "script", content=answer)[:-1] + f', "n":{numbers}}}'.encode()
    bad = [b"{", b"\xff", b"[" * 100_000, b"[]", request(None, "ping"), b"x" * (command.MAX_LINE + 9)]
    *errors, last = relayed(gateway.url, *bad, b"\r", good)
    assert [json.loads(line)["error"]["code"] for line in errors] == [-32700] * 3 + [-32600] * 3
    assert last.decode() == answer.replace("\n", " ")
    assert [body for _, body in gateway.received] == [good]


def test_a_refusal_or_a_broken_reply_says_what_to_do_and_is_never_retried(gateway):
    unread = '{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Too deep"}}'
    cases = [
        ({"status_code": 401, "content": f"Unknown key {KEY}"}, "govsite keys create"),
        ({"status_code": 403}, "nothing ran"),
        ({"status_code": 413}, "Send less"),
        ({"status_code": 421}, "GOVSITE_PUBLIC_URL"),
        ({"status_code": 307, "headers": {"location": "/mcp"}}, "Check that GOVSITE_URL"),
        ({"status_code": 400, "content": unread}, "Too deep"),
        ({"status_code": 502}, "may have run"),
        ({"content": "<html>"}, "may have run"),
        ({"content": ": ping\n\n", "media_type": "text/event-stream"}, "may have run"),
        ({"break": True}, "may have run"),
    ]
    replies = by_id(relayed(gateway.url, *(request(id, "script", **case[0]) for id, case in enumerate(cases))))
    for id, (_, remedy) in enumerate(cases):
        assert remedy in replies[id]["error"]["message"]
    assert len(gateway.received) == len(cases)


def test_an_unreachable_gateway_is_reported_as_nothing_sent():
    with closed_port() as url:
        message = by_id(relayed(url, request("a", "tools/list")))["a"]["error"]["message"]
    assert "nothing was sent" in message and "govsite serve" in message


@pytest.mark.parametrize(
    ("key", "url", "argv", "remedy"),
    [
        ("", "{}", [], "Set GOVSITE_KEY"),
        (f"{KEY}\nX: y", "{}", [], "Set GOVSITE_KEY"),
        (KEY, "no-scheme", [], "Set GOVSITE_URL"),
        (KEY, f"{{}}?key={KEY}", [], "Set GOVSITE_URL"),
        (KEY, "{}", [KEY], "no arguments"),
    ],
)
def test_bad_settings_exit_2_without_showing_the_key(gateway, monkeypatch, capfd, key, url, argv, remedy):
    monkeypatch.setenv("GOVSITE_KEY", key)
    monkeypatch.setenv("GOVSITE_URL", url.format(gateway.url))
    assert command.main(argv) == 2
    out, err = capfd.readouterr()
    assert out == "" and remedy in err and KEY not in err


def test_a_crash_exits_5_without_showing_the_key(gateway, monkeypatch, capfd):
    async def crash(self):
        raise RuntimeError(KEY)

    monkeypatch.setenv("GOVSITE_KEY", KEY)
    monkeypatch.setenv("GOVSITE_URL", gateway.url)
    monkeypatch.setattr(command.Relay, "run", crash)
    assert command.main([]) == 5
    out, err = capfd.readouterr()
    assert out == "" and "RuntimeError: [key]" in err


def test_help_needs_no_key(monkeypatch, capsys):
    monkeypatch.delenv("GOVSITE_KEY", raising=False)
    with pytest.raises(SystemExit, match="0"):
        command.main(["--help"])
    assert "GOVSITE_KEY" in capsys.readouterr().out
