"""The SDK's own OAuth client, with Chromium as its person's browser."""

import threading
from concurrent.futures import Future
from contextlib import asynccontextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anyio
import httpx2
import pytest
from anyio.from_thread import start_blocking_portal
from django.utils import timezone
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata
from oauth2_provider.models import AccessToken
from playwright.sync_api import expect

from tests.oauth.apps import query_of
from tests.rig.site import PASSWORD

NAME = "Example <b>app</b>\u202e"


class Desktop:
    """What a desktop client has round the SDK: a place for tokens, and a loopback page for the code."""

    def __init__(self):
        self.tokens = self.info = None
        self.opened, self.returned = Future(), Future()

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.info

    async def set_client_info(self, info):
        self.info = info

    async def open_browser(self, url):
        self.opened.set_result(url)

    async def code(self):
        return AuthorizationCodeResult(**await anyio.to_thread.run_sync(self.returned.result, 60))

    @asynccontextmanager
    async def client(self, url):
        metadata = OAuthClientMetadata(client_name=NAME, redirect_uris=[f"{self.address}/callback"])
        auth = OAuthClientProvider(url, metadata, self, self.open_browser, self.code)
        async with (
            httpx2.AsyncClient(auth=auth, timeout=60, verify=False, trust_env=False) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            yield client

    async def echo(self, url):
        async with self.client(url) as client:
            return (await client.call_tool("echo", {"text": "hello"})).meta["govsite/decision"]["verdict"]


@pytest.fixture
def desktop():
    desktop = Desktop()

    class Callback(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path.startswith("/callback"):
                desktop.returned.set_result(query_of(self.path))
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Callback) as server:
        desktop.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield desktop
        server.shutdown()


@pytest.mark.slow
def test_the_sdk_goes_from_a_401_through_consent_to_a_call_a_refresh_and_a_revocation(site, ada, desktop, open_page):
    site.user("bob", "staff")
    url = f"{site.serve()}/mcp"
    with start_blocking_portal() as portal:
        first = portal.start_task_soon(desktop.echo, url)
        page = open_page(None, desktop.opened.result(30))
        page.get_by_label("Username").fill("bob")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Log in", exact=True).click()
        expect(page.locator("#destination")).to_have_text(desktop.address)
        expect(page.locator("#client")).to_have_text("Example <b>app</b>\\u202e")
        page.get_by_label("reader").check()
        page.get_by_role("button", name="Allow").click()
        assert first.result(30) == "allow"

        old = desktop.tokens
        AccessToken.objects.update(expires=timezone.now())
        assert portal.call(desktop.echo, url) == "allow"
    assert desktop.tokens.refresh_token != old.refresh_token
    assert [(entry["agent"], entry["person"]) for entry in site.entries(kind="call")] == [("reader", "bob")] * 2

    caller = site.caller(key=desktop.tokens.access_token)
    assert caller.post("tools/list").status_code == 200
    page.goto("/oauth/consents/")
    expect(page.get_by_role("listitem")).to_contain_text("last call just now")
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("No app acts in your name")).to_be_visible()
    assert caller.post("tools/list").status_code == 401
