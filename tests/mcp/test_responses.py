"""A reply is framed as its client accepts it."""

import json

import httpx2
import pytest

from gateway.mcp import responses

CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo", "arguments": {"a": "x\ny"}}}
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


@pytest.fixture
def reader(site):
    site.apply()
    return site.caller("reader")


def test_each_accept_header_gets_a_reply_that_it_admits(reader):
    for message in (CALL, LIST):
        plain = reader.http.post(reader.url, json=message).json()["result"].keys()
        for accept in ("text/event-stream", "Text/*;q=0.9"):
            with reader.http.stream("POST", reader.url, json=message, headers={"accept": accept}) as response:
                [event] = httpx2.EventSource(response)
            assert json.loads(event.data)["result"].keys() == plain
        for accept in ("application/json", "*/*", ""):
            assert (
                reader.http.post(reader.url, json=message, headers={"accept": accept}).json()["result"].keys() == plain
            )
    assert reader.http.post(reader.url, json=CALL, headers={"accept": "text/html"}).status_code == 406


def test_a_slow_call_that_takes_progress_gets_its_headers_ahead_of_its_reply(reader, monkeypatch):
    monkeypatch.setattr(responses, "HEADERS_WITHIN_SECONDS", 0.01)
    slow = CALL | {"params": {"name": "echo", "arguments": {"sleep": 0.3}, "_meta": {"progressToken": 0}}}
    response = reader.http.post(reader.url, json=slow)
    assert response.headers["content-type"] == "text/event-stream"
    assert response.text.startswith(": ping")
    assert json.loads(response.text.partition("data: ")[2])["result"]["structuredContent"] == {"sleep": 0.3}
