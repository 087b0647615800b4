"""A connected client is told when its own lists change."""

import json
import queue
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from datetime import timedelta

import anyio
import httpx2
import pytest
from django.db import connection
from django.utils import timezone
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from oauth2_provider.models import AccessToken

from gateway.identity.keys import create_key, revoke_key
from gateway.mcp.notices import changes
from tests.e2e.clients import typescript_sdk
from tests.oauth.apps import App
from tests.rig.serving import eventually, free_port

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
MODERN = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
WANTED = {"toolsListChanged": True, "promptsListChanged": True}
LISTEN = {"jsonrpc": "2.0", "id": 9, "method": "subscriptions/listen"}
LISTEN |= {"params": {"notifications": WANTED, "_meta": MODERN}}
TOOLS_CHANGED = "notifications/tools/list_changed"
NO_GET, NO_PUT = {"get": {"active": False}}, {"put": {"active": False}}
ERAS = ["legacy", "modern"]


def opening(caller, era, **headers):
    if era == "legacy":
        return caller.http.stream("GET", caller.url, headers={"Accept": "text/event-stream"} | headers)
    headers |= {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "subscriptions/listen"}
    return caller.http.stream("POST", caller.url, json=LISTEN, headers=headers)


@contextmanager
def listening(caller, era, **headers):
    """The methods of the notices, until the stream ends."""
    with opening(caller, era, **headers) as response:
        assert response.status_code == 200
        messages = (json.loads(event.data) for event in httpx2.EventSource(response) if event.data)
        if era == "modern":
            assert next(messages)["params"]["notifications"] == WANTED
        yield (message["method"] for message in messages if "method" in message)


def status(caller, era, **headers):
    with opening(caller, era, **headers) as response:
        return response.status_code


@pytest.mark.parametrize("era", ERAS)
def test_only_a_client_whose_own_list_changed_is_told_and_its_stream_ends_with_its_key(site, era):
    site.apply()
    key, secret = create_key("reader", actor="test")
    reader = site.caller(key=secret)
    with listening(reader, era) as readers, listening(site.caller("writer"), era) as writers:
        site.apply(tools=NO_PUT)
        assert next(writers) == TOOLS_CHANGED
        site.apply(tools=NO_PUT, servers={"store": site.recorder() | {"prompts": {"scopes": ["read:store"]}}})
        assert next(writers) == next(readers) == "notifications/prompts/list_changed"
        revoke_key(key.id, actor="test")
        site.apply(tools=NO_GET)
        assert list(readers) == []


def test_a_stream_ends_when_its_key_expires_or_its_run_ends(site):
    site.apply()
    run = json.loads(site.command("runs", "start", "reader", "--json"))
    with listening(site.caller(key=run["key"]), "legacy") as notices:
        site.command("runs", "finish", run["id"])
        assert list(notices) == []
    brief = site.key("reader", expires_at=timezone.now() + timedelta(seconds=2))
    with listening(site.caller(key=brief), "legacy") as notices:
        assert list(notices) == []


def test_a_token_hears_of_changes_only_while_it_holds(site):
    shared = {"reader": {"used_by": ["staff"]}}
    site.apply(agents=shared)
    app = App(site)
    with listening(app.caller(app.connect(site.user("ada", "staff"), "reader")), "legacy") as notices:
        site.apply(agents=shared, tools=NO_GET)
        assert next(notices) == TOOLS_CHANGED
        AccessToken.objects.update(expires=timezone.now())
        site.apply(agents=shared)
        assert list(notices) == []


def test_a_change_between_connections_is_told_also_with_no_version_header(site, monkeypatch):
    monkeypatch.setattr(changes, "TICK_SECONDS", 0.01)
    site.apply()
    reader = site.caller("reader")
    del reader.http.headers["MCP-Protocol-Version"]
    greeting = reader.post("initialize", HELLO)
    assert greeting.json()["result"]["capabilities"]["tools"] == {"listChanged": True}
    reader.http.headers["Mcp-Session-Id"] = greeting.headers["Mcp-Session-Id"]
    site.apply(tools=NO_GET)
    with opening(reader, "legacy") as response:
        event = next(iter(httpx2.EventSource(response)))
    assert json.loads(event.data)["method"] == TOOLS_CHANGED and list(reader.tools()) == ["echo"]

    with opening(reader, "legacy", **{"Last-Event-ID": event.id}) as response:
        lines = response.iter_lines()
        assert [next(lines), next(lines)] == ["retry: 5000", ": ping"]
    site.apply()
    with listening(reader, "legacy", **{"Last-Event-ID": event.id}) as notices:
        assert next(notices) == TOOLS_CHANGED
    assert status(reader, "legacy", **{"Last-Event-ID": "junk-", "Mcp-Session-Id": "junk"}) == 200


@pytest.mark.parametrize("era", ERAS)
def test_streams_are_bounded_for_each_key_and_take_no_room_from_calls(site, settings, era):
    site.apply()
    settings.GOVSITE_MAX_CALLS_IN_FLIGHT = 1
    first, *others, last = (site.caller("reader") for _ in range(5))
    with listening(first, era):
        assert status(first, era) == 503
        with listening(others[0], era), listening(others[1], era), listening(others[2], era):
            assert status(last, era) == 503
            assert last.call("echo").verdict == "allow"
    eventually(lambda: status(first, era) == 200)
    assert status(site.caller(key="gsk_wrong"), era) == 401
    assert status(last, era, Accept="application/json") == (405 if era == "legacy" else 406)


@pytest.fixture
def reader(site):
    site.apply()
    return site.caller("reader")


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_python_sdk_hears_of_a_change(site, reader, mode):
    heard = anyio.Event()

    def change():
        with closing(connection):
            site.apply(tools=NO_GET)

    async def hear(message):
        if getattr(message, "method", "") == TOOLS_CHANGED:
            heard.set()

    http = httpx2.AsyncClient(headers=reader.entry["headers"], verify=False, trust_env=False, timeout=60)
    transport = streamable_http_client(reader.url, http_client=http)
    with anyio.fail_after(30):
        async with http, Client(transport, mode=mode, message_handler=hear) as client:
            if mode == "legacy":
                await anyio.to_thread.run_sync(change)
                await heard.wait()
            else:
                async with client.listen(tools_list_changed=True) as events:
                    await anyio.to_thread.run_sync(change)
                    await anext(events)
            assert [tool.name for tool in (await client.list_tools()).tools] == ["echo"]


@pytest.mark.slow
@pytest.mark.parametrize("flavour", ["v1", "v2-legacy", "v2-modern"])
def test_the_typescript_sdks_hear_of_a_change(site, flavour):
    site.apply()
    with typescript_sdk(site.caller("reader").entry, flavour) as client:
        site.apply(tools=NO_GET)
        assert client.changed_tools() == ["echo"]


@contextmanager
def relayed(url, key, first):
    """What the relay writes after its answer to `first`."""
    command, lines = [sys.executable, "-m", "govsite", "stdio"], queue.Queue()
    env = {"GOVSITE_URL": url, "GOVSITE_KEY": key}
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as relay:
        reading = threading.Thread(target=lambda: [lines.put(json.loads(line)) for line in relay.stdout])
        reading.start()
        try:
            print(json.dumps(first), file=relay.stdin, flush=True)
            assert "error" not in lines.get(timeout=60)
            yield lambda: lines.get(timeout=60)
        finally:
            relay.stdin.close()
            reading.join()
    assert relay.returncode == 0 and lines.empty()


@pytest.mark.slow
def test_streams_do_not_delay_a_stop_and_the_relay_tells_what_changed_meanwhile(site):
    site.apply()
    (key, secret), port = create_key("reader", actor="test"), free_port()
    gateway = site.spawn(port=port)
    handshake = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}
    with relayed(gateway.url, secret, handshake) as legacy, relayed(gateway.url, secret, LISTEN) as modern:
        site.apply(tools=NO_GET)
        assert legacy()["method"] == modern()["method"] == TOOLS_CHANGED
        direct = site.caller(key=secret, url=gateway.url)
        with listening(direct, "legacy") as one, listening(direct, "modern") as other:
            gateway.terminate()
            # A stream that the server had to cut off would raise.
            assert list(one) == list(other) == []
        gateway.wait()
        site.apply()
        site.spawn(port=port)
        notice = modern()
        assert legacy()["method"] == notice["method"] == TOOLS_CHANGED
        assert notice["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"] == LISTEN["id"]
        revoke_key(key.id, actor="test")
        assert "revoked" in modern()["error"]["message"]
