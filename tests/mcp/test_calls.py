"""The gateway answers `tools/call` itself. The SDK's own server is the measure of what it must take and refuse."""

import json
from itertools import product

import httpx2
import pytest
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types import CallToolRequestParams
from starlette.requests import Request

from gateway.mcp.exchange import read_exchange

NEW = "2026-07-28"
SCHEMA = {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}
VERSION, CAPABILITIES, INFO = (
    f"io.modelcontextprotocol/{name}" for name in ("protocolVersion", "clientCapabilities", "clientInfo")
)
ABSENT = object()
# Each is one change to a good call: in its headers, its envelope, its parameters or their `_meta`.
CHANGES = [
    ("headers", "x-unknown", "1"),
    *(("headers", "content-type", kind) for kind in ("application/json; charset=utf-8", "text/plain", ABSENT)),
    *(("headers", "mcp-method", method) for method in ("tools/list", ABSENT, ["tools/call", "tools/call"])),
    *(
        ("headers", "mcp-name", name)
        for name in ("put", "=?base64?ZWNobw==?=", "=?base64?!?=", ABSENT, ["echo", "put"])
    ),
    *(("headers", "mcp-param-region", region) for region in ("us", "=?base64?ZXU=?=", ABSENT, ["eu", "us"])),
    *(("message", "jsonrpc", version) for version in ("1.0", 2, ABSENT)),
    *(("message", "id", number) for number in (0, "", "é", 2**70, 1.5, True, None, [1], ABSENT)),
    ("message", "extra", 1),
    *(("params", "arguments", arguments) for arguments in ({}, None, ABSENT)),
    ("params", "extra", 1),
    ("params", "_meta", ABSENT),
    *(("meta", VERSION, version) for version in ("2025-11-25", 5, ABSENT)),
    *(("meta", CAPABILITIES, capabilities) for capabilities in (5, {"roots": 5}, ABSENT)),
    *(("meta", INFO, info) for info in (5, {"name": "test"}, ABSENT)),
]


def request(revision, change):
    headers = {"accept": "application/json, text/event-stream", "content-type": "application/json"}
    headers |= {"mcp-protocol-version": revision, "mcp-method": "tools/call", "mcp-name": "echo"}
    headers["mcp-param-region"] = "eu"
    meta = {VERSION: NEW if revision is ABSENT else revision, CAPABILITIES: {}, INFO: {"name": "test", "version": "1"}}
    params = {"name": "echo", "arguments": {"region": "eu"}, "_meta": meta}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    place, name, value = change
    part = {"headers": headers, "message": message, "params": params, "meta": meta}[place]
    part[name] = value
    if value is ABSENT:
        del part[name]
    pairs = [(name, each) for name, given in headers.items() for each in (given if type(given) is list else [given])]
    return {"headers": [pair for pair in pairs if pair[1] is not ABSENT], "content": json.dumps(message)}


def gist(response):
    """The SDK's refusal of a Content-Type is plain text, and the gateway's is JSON-RPC's invalid request."""
    if response.status_code == 202:
        return "accepted"
    body = response.json() if response.text.startswith("{") else {"id": None, "error": {"code": -32600}}
    if "error" in body:
        return response.status_code, body["id"], body["error"]["code"], body["error"].get("data")
    stamped = "io.modelcontextprotocol/serverInfo" in body["result"].get("_meta", {})
    return response.status_code, body["id"], body["result"].get("resultType"), stamped


@pytest.fixture
def caller(site):
    site.apply(servers={"store": site.recorder(tools=[{"name": "echo", "inputSchema": SCHEMA}])})
    return site.caller("writer")


@pytest.mark.anyio
@pytest.mark.parametrize("revision", [ABSENT, "2025-06-18", NEW, "2099-01-01"], ids=["none", "old", "new", "unknown"])
async def test_a_call_runs_or_is_refused_exactly_as_the_sdks_server_would_have_it(site, caller, revision):
    ran = []

    async def answer(context, params):
        ran.append(params.arguments or {})
        return {"content": [], "resultType": "complete"}

    server = Server("reference", get_tool_input_schema={"echo": SCHEMA}.get)
    server.add_request_handler("tools/call", CallToolRequestParams, answer)
    sdk = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
    expected, got = {}, {}
    async with (
        sdk.run(),
        httpx2.AsyncClient(transport=httpx2.ASGITransport(sdk.handle_request)) as reference,
        httpx2.AsyncClient(headers=caller.entry["headers"], verify=False, trust_env=False) as gateway,
    ):
        for change in CHANGES:
            expected[repr(change)] = gist(await reference.post(caller.url, **request(revision, change)))
            got[repr(change)] = gist(await gateway.post(caller.url, **request(revision, change)))
    assert got == expected
    assert [call["arguments"] for call in site.received()] == ran
    assert bool(ran) == (revision != "2099-01-01")


def test_the_headers_of_a_withheld_tool_are_not_checked_so_that_it_looks_like_no_tool(site):
    site.apply(servers={"store": site.recorder(tools=[{"name": "put", "inputSchema": SCHEMA}])})
    answers = {}
    for agent, tool in product(("reader", "writer"), ("put", "nothing")):
        sent = request(NEW, ("params", "name", tool))
        headers = dict(sent["headers"]) | {"mcp-name": tool, "mcp-param-region": "us"}
        caller = site.caller(agent)
        answers[agent, tool] = gist(caller.http.post(caller.url, content=sent["content"], headers=headers))
    unknown = (200, 1, -32602, None)
    assert answers.pop(("writer", "put")) == (400, 1, -32020, None)
    assert list(answers.values()) == [unknown] * 3


@pytest.mark.anyio
@pytest.mark.parametrize(("method", "kept"), [("tools/call", False), ("prompts/get", True)])
async def test_a_body_stays_in_memory_only_if_the_sdk_must_read_it(method, kept):
    body = request(NEW, ("message", "method", method))["content"].encode()

    async def receive():
        return {"type": "http.request", "body": body}

    scope = {"type": "http", "headers": [(b"content-type", b"application/json")]}
    assert (await read_exchange(Request(scope, receive))).body == (body if kept else b"")
