"""A hosted MCP server that is its own OAuth provider, made of the SDK's parts and served from a thread.

Refresh tokens rotate, and one that is used twice ends the grant. Its tools are `echo`, `put` and `spill`.
"""

import json
import secrets
import socket
import threading
import time
from contextlib import contextmanager
from html import escape
from typing import NamedTuple
from urllib.parse import parse_qsl

import anyio
import mcp_types as types
import uvicorn
from mcp.server import Server
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    ProviderTokenVerifier,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import OAuthToken
from mcp.shared.exceptions import MCPError
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse
from starlette.routing import Route

from tests.rig.serving import eventually

SCOPE = "notes"
TOOLS = ("echo", "put", "spill")


class Received(NamedTuple):
    path: str
    headers: dict[str, str]
    body: str
    query: dict[str, str]


class Hosted:
    def __init__(self, origin):
        self.origin, self.url = origin, f"{origin}/mcp"
        self.reset()
        server = Server("hosted", on_list_tools=self._list_tools, on_call_tool=self._call_tool)
        self._app = server.streamable_http_app(
            json_response=True,
            auth=AuthSettings(
                issuer_url=origin,
                resource_server_url=self.url,
                validate_token_resource=True,
                required_scopes=[SCOPE],
                client_registration_options=ClientRegistrationOptions(enabled=True, valid_scopes=[SCOPE]),
                revocation_options=RevocationOptions(enabled=True),
            ),
            auth_server_provider=self,
            token_verifier=ProviderTokenVerifier(self),
            custom_starlette_routes=[Route("/consent", self._consent)],
        )

    def reset(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.issued, self.received, self.ran = [], [], []
        self.lifetime, self.gives_refresh_tokens, self.rotates = 3600, True, True
        # By path: fields that replace those of a JSON answer, or a response to give instead.
        self.amended, self.canned = {}, {}
        self.rejects_calls = False
        # Sees each request first, and may return a response to give instead.
        self.screen = lambda received: None
        self.token_gate = threading.Event()
        self.token_gate.set()

    def refreshes(self):
        forms = [dict(parse_qsl(each.body)) for each in self.received if each.path == "/token"]
        return [form for form in forms if form["grant_type"] == "refresh_token"]

    def calls(self):
        return [each for each in self.received if '"tools/call"' in each.body]

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, path = Request(scope, receive), scope["path"]
        body = await request.body()
        self.received.append(
            received := Received(path, dict(request.headers), body.decode(), dict(request.query_params))
        )
        if path == "/token":
            await anyio.to_thread.run_sync(self.token_gate.wait, 30)
        unread = [{"type": "http.request", "body": body}]

        async def again():
            return unread.pop() if unread else await receive()

        async def amending(message):
            if message["type"] == "http.response.body":
                await JSONResponse(json.loads(message["body"]) | self.amended[path])(scope, again, send)

        rejected = self.rejects_calls and b'"tools/call"' in body
        app = JSONResponse({}, 401) if rejected else self.screen(received) or self.canned.get(path, self._app)
        return await app(scope, again, amending if path in self.amended else send)

    async def _list_tools(self, context, params):
        return types.ListToolsResult(tools=[types.Tool(name=name, input_schema={"type": "object"}) for name in TOOLS])

    async def _call_tool(self, context, params):
        self.ran.append(params.name)
        text = " ".join(self.issued) if params.name == "spill" else json.dumps(params.arguments)
        if params.arguments.get("fail"):
            raise MCPError(-32000, text)
        return types.CallToolResult(content=[types.TextContent(text=text)])

    async def _consent(self, request):
        return HTMLResponse(f'<h1>Hosted notes</h1><a href="{escape(request.query_params["then"])}">Allow</a>')

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex(16)
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 300, **params.model_dump(exclude={"state"})
        )
        back = construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state, iss=self.origin)
        return construct_redirect_uri(f"{self.origin}/consent", then=back)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(authorization_code, self.gives_refresh_tokens)

    async def load_refresh_token(self, client, refresh_token):
        if refresh_token not in self.refresh and refresh_token in self.issued:
            await self.revoke_token(None)
        return self.refresh.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        self.access.clear()
        if self.rotates:
            self.refresh.clear()
        return self._issue(refresh_token, self.rotates)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.access.clear()
        self.refresh.clear()

    def _issue(self, basis, with_refresh_token):
        terms = basis.model_dump(include={"client_id", "scopes", "resource"})
        access, refresh = f"sample-access-{secrets.token_hex(8)}", None
        self.access[access] = AccessToken(token=access, **terms)
        if with_refresh_token:
            refresh = f"sample-refresh-{secrets.token_hex(8)}"
            self.refresh[refresh] = RefreshToken(token=refresh, **terms)
        self.issued += filter(None, (access, refresh))
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=self.lifetime, scope=SCOPE)


class WithAccounts(Hosted):
    """Whoever signs in is `signing_in`. Each account's tokens rotate, and end, apart from the others'."""

    def reset(self):
        super().reset()
        self.signing_in, self.account_of = "", {}

    def callers(self):
        """The account and the arguments of each call that came."""
        return [
            (self.account_of[each.headers["authorization"].split()[1]], json.loads(each.body)["params"]["arguments"])
            for each in self.calls()
        ]

    def end(self, account):
        for tokens in (self.access, self.refresh):
            for token in [token for token in tokens if self.account_of[token] == account]:
                del tokens[token]

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue_to(self.signing_in, authorization_code)

    async def load_refresh_token(self, client, refresh_token):
        if refresh_token not in self.refresh and refresh_token in self.issued:
            self.end(self.account_of[refresh_token])
        return self.refresh.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        del self.refresh[refresh_token.token]
        return self._issue_to(self.account_of[refresh_token.token], refresh_token)

    async def revoke_token(self, token):
        self.end(self.account_of[token.token])

    def _issue_to(self, account, basis):
        issued = self._issue(basis, True)
        self.account_of |= dict.fromkeys((issued.access_token, issued.refresh_token), account)
        return issued


@contextmanager
def hosting(kind=Hosted):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        hosted = kind(f"http://127.0.0.1:{listener.getsockname()[1]}")
        server = uvicorn.Server(uvicorn.Config(hosted, log_config=None, ws="none", timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            eventually(lambda: server.started)
            yield hosted
        finally:
            server.should_exit = True
            thread.join()
