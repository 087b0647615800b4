"""What a client sees on the wire."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from tests.rig.serving import eventually

HANDSHAKE_REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]


@pytest.fixture
def writer(site):
    site.apply()
    return site.caller("writer")


def call_with(arguments):
    return '{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"echo","arguments":' + arguments + "}}"


def test_every_handshake_revision_is_served_and_gets_argument_faults_in_its_own_form(site, writer):
    for revision in HANDSHAKE_REVISIONS:
        caller = site.caller("writer", revision=revision)
        hello = {"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        assert caller.request("initialize", hello)["protocolVersion"] == revision
        assert caller.call("echo", n=1).verdict == "allow"
        invalid = caller.call("put", key=5, value="v")
        if revision <= "2025-06-18":
            assert invalid["error"]["code"] == -32602 and "key" in invalid["error"]["message"]
        else:
            assert invalid["isError"] and invalid.reason == "invalid_arguments" and "key" in invalid.text


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_sdk_client_lists_calls_and_waits_on_a_tool_with_an_output_schema(writer, mode):
    import httpx2

    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {writer.key}"}, verify=False, trust_env=False)
    async with http, Client(streamable_http_client(writer.url, http_client=http), mode=mode) as client:
        assert (client.protocol_version == "2026-07-28") == (mode == "auto")
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert list(tools) == ["echo", "get", "put", "remove", "govsite_check_approval"]
        assert tools["put"].output_schema
        read = await client.call_tool("echo", {"none": None, "deep": {"none": None}})
        assert read.structured_content == {"none": None, "deep": {"none": None}}
        waiting = await client.call_tool("put", {"key": "x", "value": "1"})
        assert waiting.is_error and waiting.meta["govsite/decision"]["verdict"] == "ask"
        with pytest.raises(MCPError, match="Unknown tool: nothing"):
            await client.call_tool("nothing", {"n": 1})


def test_a_listed_definition_is_the_pinned_one_with_a_hint_for_a_read(site):
    schema = {"type": "object", "properties": {"n": {"default": None, "const": None}}, "$defs": {"a": {"enum": [None]}}}
    definition = {"name": "echo", "title": "Écho", "inputSchema": schema, "outputSchema": schema}
    site.apply(servers={"store": site.recorder(tools=[definition])})
    assert site.caller("reader").tools()["echo"] == definition | {"annotations": {"readOnlyHint": True}}


def test_both_spellings_of_the_path_are_served_without_a_redirect(writer):
    for url in (writer.url, f"{writer.url}/"):
        assert writer.http.post(url, content=call_with("{}")).status_code == 200
    assert writer.http.get(writer.url).status_code == 405


def test_a_missing_or_wrong_key_gets_a_challenge(writer):
    for header in ("", "Bearer", "Bearer gsk_wrong", f"Basic {writer.key}", "Bearer caf\xe9".encode("latin-1")):
        reply = writer.http.post(writer.url, content=call_with("{}"), headers={"Authorization": header})
        assert reply.status_code == 401
        assert reply.headers["www-authenticate"].startswith("Bearer")


def test_another_host_or_origin_is_refused_until_it_is_the_public_url(site, writer, settings):
    def post(**headers):
        body = call_with('{"key":"x","value":"1"}').replace("echo", "put")
        return writer.http.post(writer.url, content=body, headers=headers)

    proxied = {"Host": "govsite.example.com", "Origin": "https://govsite.example.com"}
    for headers, status in [(proxied, 421), ({"Origin": "http://localhost:1"}, 403), ({"Origin": "null"}, 403)]:
        reply = post(**headers)
        assert (reply.status_code, "GOVSITE_PUBLIC_URL" in reply.text) == (status, True)
    assert writer.http.get(f"{site.url}/login/", headers=proxied).status_code == 421
    assert post(Origin=site.url).status_code == 200

    settings.GOVSITE_PUBLIC_URL = "https://govsite.example.com"
    settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, "govsite.example.com"]
    assert "https://govsite.example.com/approvals/" in post(**proxied).text


def test_a_malformed_request_gets_a_clear_error_and_changes_nothing(site, writer):
    deep = "[" * 100_000 + "]" * 100_000
    cases = {
        b"": "not JSON",
        b"{": "not JSON",
        b"\xff\xfe\xfd": "not JSON",
        b"[]": "one JSON-RPC message",
        b'{"id": 1}': "",
        b'{"jsonrpc":"2.0","id":"\\ud800","method":"ping"}': "lone surrogate",
        call_with(deep).encode(): "GOVSITE_MAX_JSON_DEPTH",
        call_with('{"n":' + "9" * 5000 + "}").encode(): "digits",
    }
    for body, cause in cases.items():
        reply = writer.http.post(writer.url, content=body)
        assert reply.status_code == 400, body[:50]
        assert cause in reply.json()["error"]["message"]
    assert site.entries(kind="call") == site.received() == []


def test_an_oversized_body_is_refused_with_the_name_of_the_limit(site, writer, settings):
    settings.GOVSITE_MAX_REQUEST_BYTES = 1000
    body = call_with(json.dumps({"text": "x" * 1000})).encode()
    for content in (body, iter([body[:600], body[600:]])):
        reply = writer.http.post(writer.url, content=content)
        assert (reply.status_code, "GOVSITE_MAX_REQUEST_BYTES" in reply.text) == (413, True)
    assert site.received() == []


def test_arguments_that_are_not_plain_json_are_denied_and_logged(site, writer):
    cases = {
        '{"n":NaN}': "NaN",
        '{"n":1e999}': "infinite",
        '{"n":"\\ud800"}': "lone surrogate",
        '{"n":' + "[" * 64 + "]" * 64 + "}": "GOVSITE_MAX_JSON_DEPTH",
        "[1]": "must be an object",
    }
    for arguments, cause in cases.items():
        result = writer.http.post(writer.url, content=call_with(arguments)).json()["result"]
        assert result["isError"] and cause in result["content"][0]["text"]
    assert [entry["reason"] for entry in site.entries(kind="call")] == ["invalid_arguments"] * len(cases)
    assert site.received() == []


def test_the_value_that_is_decided_on_is_the_one_that_is_forwarded(site, writer):
    writer.http.post(writer.url, content=call_with('{"n":1,"n":18446744073709551615}'))
    assert site.received() == [{"tool": "echo", "arguments": {"n": 2**64 - 1}}]


def test_a_call_past_the_limit_in_flight_gets_a_quick_503(site, writer, settings):
    settings.GOVSITE_MAX_CALLS_IN_FLIGHT = 1
    with ThreadPoolExecutor() as pool:
        pool.submit(writer.call, "echo", sleep=1)
        eventually(site.received)
        reply = writer.post("tools/call", {"name": "echo"})
    assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
    assert "GOVSITE_MAX_CALLS_IN_FLIGHT" in reply.text


def test_a_call_with_malformed_parameters_is_logged_too(site, writer):
    assert "malformed task" in writer.request("tools/call", {"name": "echo", "task": 5}).text
    assert "malformed _meta" in writer.request("tools/call", {"name": "echo", "_meta": 5}).text
    assert writer.request("tools/call", {})["error"]["code"] == -32602
    assert len(site.entries(verdict="deny")) == 3
    assert site.received() == []
