"""What travels with a request: credentials, cookies, proxies and certificates."""

import base64
import datetime
import gzip
import ipaddress
import json
import os
import select
import socket
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anyio
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from gateway.upstreams.discovery import discover
from gateway.upstreams.faults import NotSent, OutcomeUnknown
from gateway.upstreams.http import sockets
from gateway.upstreams.target import Target
from tests.rig.serving import free_port
from tests.upstreams.rig import at, tool, until

pytestmark = pytest.mark.anyio


class Legacy(BaseHTTPRequestHandler):
    """A server with sessions. It answers a proxy's requests itself, and tunnels only to `server.behind`."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        method, server = message.get("method"), self.server
        server.received.append((self.path, self.headers, message))
        status, headers = server.answers.get((self.path, method), (200, {}))
        handshake = {"protocolVersion": server.revision, "capabilities": {}, "serverInfo": {"name": "l", "version": ""}}
        results = {"initialize": handshake, "tools/list": {"tools": [tool("echo")]}, "tools/call": {"content": []}}
        if method == "tools/call" and message["params"]["arguments"].get("hang"):
            server.stopping.wait()
            return
        if method == "tools/call" and (size := message["params"]["arguments"].get("gzip")):
            results[method], headers = {"content": [{"type": "text", "text": "x" * size}]}, {"Content-Encoding": "gzip"}
        if method not in results:
            status = 404 if "id" in message else 202
        body = json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": results[method]}) if status == 200 else ""
        body = gzip.compress(body.encode()) if "Content-Encoding" in headers else body.encode()
        usual = {"Mcp-Session-Id": "1", "Content-Type": "application/json", "Content-Length": len(body)}
        if method == "tools/call" and message["params"]["arguments"].get("hints"):
            self.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n")
        self.send_response(status)
        for name, value in (usual | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_CONNECT(self):
        self.server.received.append((self.path, self.headers, {}))
        self.close_connection = True
        self.send_response(200 if self.server.behind else 407)
        self.end_headers()
        if self.server.behind:
            with socket.create_connection(self.server.behind.server_address) as far:
                ends = {far: self.connection, self.connection: far}
                while data := (end := select.select(list(ends), [], [])[0][0]).recv(65536):
                    ends[end].sendall(data)

    def log_message(self, *_):
        """Keeps the test's output clean."""


@contextmanager
def legacy(*, revision="2025-11-25", tls=None, behind=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Legacy) as server:
        server.received, server.answers, server.stopping = [], {}, threading.Event()
        server.revision, server.behind, server.handle_error = revision, behind, lambda *_: None
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.stopping.set()
            server.shutdown()


def sent(server, method="tools/call"):
    return [each for each in server.received if each[2].get("method") == method]


def basic(pair):
    return f"Basic {base64.b64encode(pair.encode()).decode()}"


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)
    sockets._tls_context.cache_clear()
    yield
    sockets._tls_context.cache_clear()


@pytest.fixture
def private_ca(tmp_path):
    """The CA's file, and a server's TLS context with its certificate for 127.0.0.1."""
    ca_key, key, now = *(ec.generate_private_key(ec.SECP256R1()) for _ in range(2)), datetime.datetime.now(datetime.UTC)

    def certificate(name, public_key, *extensions):
        names = [x509.Name.from_rfc4514_string(f"CN={each}") for each in ("Sample CA", name)]
        day = datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(*names, public_key, x509.random_serial_number(), now - day, now + day)
        builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(public_key), False)
        builder = builder.add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()), False)
        for extension in extensions:
            builder = builder.add_extension(extension, name == "Sample CA")
        return builder.sign(ca_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    signs = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    ca, own = tmp_path / "ca.pem", tmp_path / "server.pem"
    ca.write_bytes(certificate("Sample CA", ca_key.public_key(), x509.BasicConstraints(True, None), signs))
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    pem = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    own.write_bytes(certificate("Sample server", key.public_key(), address) + key.private_bytes(*pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(own)
    return str(ca), context


async def test_a_reply_that_is_compressed_unasked_counts_at_its_full_size(rig):
    with legacy() as server:
        await rig.start(at(server.server_port, max_result_bytes=10_000))
        with pytest.raises(OutcomeUnknown, match="GOVSITE_MAX_RESULT_BYTES"):
            await rig.send("echo", gzip=1_000_000)
        assert await rig.send("echo", gzip=3) == {"content": [{"type": "text", "text": "xxx"}]}


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
async def test_a_legacy_server_is_told_which_call_was_cancelled(rig, revision):
    with legacy(revision=revision) as server:
        await rig.start(at(server.server_port))
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(lambda: rig.send("echo", hang=True))
            [(_, _, request)] = await until(lambda: sent(server))
            tasks.cancel_scope.cancel()
        [(_, headers, notice)] = await until(lambda: sent(server, "notifications/cancelled"))
        assert (notice["params"]["requestId"], headers["Mcp-Session-Id"]) == (request["id"], "1")
        assert await rig.send("echo") == {"content": []}
        assert len(sent(server)) == 2


async def test_a_legacy_server_is_told_of_a_call_that_ran_out_of_time(rig):
    with legacy() as server:
        await rig.start(at(server.server_port, timeout=1))
        with pytest.raises(OutcomeUnknown, match="timeout"):
            await rig.send("echo", hang=True)
        [(_, _, notice)] = await until(lambda: sent(server, "notifications/cancelled"))
        assert [request["id"] for _, _, request in sent(server)] == [notice["params"]["requestId"]]


async def test_interim_responses_are_passed_over(rig):
    with legacy() as server:
        await rig.start(at(server.server_port))
        assert [await rig.send("echo", hints=True) for _ in range(2)] == [{"content": []}] * 2


async def test_a_servers_own_headers_can_name_its_host_and_cannot_misstate_a_requests_length(rig):
    with legacy() as server:
        given = {"Host": "tools.example", "Content-Length": "1", "Transfer-Encoding": "chunked"}
        await rig.start(at(server.server_port, headers=given))
        await rig.send("echo")
        [(_, headers, _)] = sent(server)
        assert (headers.get_all("Host"), headers["Transfer-Encoding"]) == (["tools.example"], None)


async def test_a_header_with_a_line_break_is_never_sent():
    with legacy() as server, pytest.raises(NotSent):
        await discover(at(server.server_port, headers={"X-Api-Key": "a\r\nX-Other: b"}))
    assert server.received == []


async def test_arguments_of_a_subclass_are_sent_as_their_values(rig):
    text, number = type("Text", (str,), {}), type("Number", (float,), {})
    with legacy() as server:
        await rig.start(at(server.server_port))
        await rig.send("echo", values={text("a"): [text("b"), number(1e16), 2**70]})
        assert sent(server)[0][2]["params"]["arguments"] == {"values": {"a": ["b", 1e16, 2**70]}}


async def test_only_the_handshakes_cookies_are_kept(rig):
    with legacy() as server:
        server.answers["/mcp", "initialize"] = 200, {"Set-Cookie": "machine=7"}
        server.answers["/mcp", "tools/call"] = 200, {"Set-Cookie": "last_caller=a"}
        await rig.start(at(server.server_port))
        for _ in range(3):
            await rig.send("echo")
        assert [headers["Cookie"] for _, headers, _ in sent(server)] == ["machine=7"] * 3


async def test_a_redirected_call_stays_within_its_origin(rig):
    with legacy() as server, legacy() as elsewhere:
        await rig.start(at(server.server_port, headers={"Authorization": "Bearer sample", "X-Api-Key": "sample"}))
        server.answers["/mcp", "tools/call"] = 307, {"Location": "/moved"}
        await rig.send("echo")
        assert [(where, headers["X-Api-Key"]) for where, headers, _ in sent(server)] == [
            ("/mcp", "sample"),
            ("/moved", "sample"),
        ]
        server.answers["/mcp", "tools/call"] = 307, {"Location": at(elsewhere.server_port).url}
        with pytest.raises(NotSent, match="another origin"):
            await rig.send("echo")
        assert elsewhere.received == []


@pytest.mark.parametrize(("written", "meant"), [("ada:p%40ss%2F", "ada:p@ss/"), (":token", ":token"), ("key", "key:")])
async def test_credentials_in_a_url_travel_only_as_a_header(rig, written, meant):
    with legacy() as server:
        host = f"127.0.0.1:{server.server_port}"
        await rig.start(Target("main", url=f"http://{written}@{host}/mcp?key=a%2Fb"))
        await rig.send("echo")
        seen = {(where, headers["Host"], headers["Authorization"]) for where, headers, _ in server.received}
        assert seen == {("/mcp?key=a%2Fb", host, basic(meant))}


async def test_a_private_ca_is_trusted_through_a_proxys_tunnel(rig, monkeypatch, private_ca):
    with legacy(tls=private_ca[1]) as server, legacy(behind=server) as proxy:
        monkeypatch.setenv("SSL_CERT_FILE", private_ca[0])
        monkeypatch.setenv("HTTPS_PROXY", f"http://ada:sample@127.0.0.1:{proxy.server_port}")
        await rig.start(Target("main", url=f"https://127.0.0.1:{server.server_port}/mcp", headers={"X-Api-Key": "k"}))
        await rig.send("echo")
        seen = {(where, each["Proxy-Authorization"], each["X-Api-Key"]) for where, each, _ in proxy.received}
        assert seen == {(f"127.0.0.1:{server.server_port}", basic("ada:sample"), None)}
        assert [(each["Proxy-Authorization"], each["X-Api-Key"]) for _, each, _ in sent(server)] == [(None, "k")]


async def test_a_certificate_must_be_trusted_and_for_that_host(monkeypatch, private_ca, tmp_path):
    with legacy(tls=private_ca[1]) as server, legacy() as plain:

        async def reach(host):
            sockets._tls_context.cache_clear()
            return await discover(Target("main", url=f"https://{host}:{server.server_port}/mcp"))

        with pytest.raises(NotSent, match="certificate verify failed"):
            await reach("127.0.0.1")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
        with pytest.raises(NotSent, match="SSL_CERT_FILE does not name"):
            await reach("127.0.0.1")
        assert await discover(at(plain.server_port))
        monkeypatch.setenv("SSL_CERT_FILE", private_ca[0])
        with pytest.raises(NotSent, match="not valid for 'localhost'"):
            await reach("localhost")
        assert server.received == []
        assert await reach("127.0.0.1")


@pytest.mark.parametrize(
    ("variables", "proxied"),
    [
        ({"HTTP_PROXY": "http://{}"}, True),
        ({"all_proxy": "{}"}, True),
        ({"HTTPS_PROXY": "http://{}"}, False),
        ({"HTTP_PROXY": "http://{}", "NO_PROXY": "other.invalid, 127.0.0.1"}, False),
    ],
)
async def test_the_proxy_variables_choose_the_route(rig, monkeypatch, variables, proxied):
    with legacy() as server, legacy() as proxy:
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(f"ada:sample@127.0.0.1:{proxy.server_port}"))
        await rig.start(target := at(server.server_port))
        await rig.send("echo")
        used, unused = (proxy, server) if proxied else (server, proxy)
        expected = (target.url, basic("ada:sample")) if proxied else ("/mcp", None)
        assert [(where, headers["Proxy-Authorization"]) for where, headers, _ in sent(used)] == [expected]
        assert unused.received == []


async def test_a_proxy_that_cannot_be_used_is_named_without_its_password(monkeypatch):
    with legacy() as server, legacy() as proxy:
        for value, reason in [
            (f"http://ada:sample@127.0.0.1:{proxy.server_port}", "the proxy answered HTTP 407"),
            (f"http://ada:sample@127.0.0.1:{free_port()}", "the proxy is down"),
            (f"socks5://ada:sample@127.0.0.1:{proxy.server_port}", "not an HTTP proxy"),
        ]:
            monkeypatch.setenv("ALL_PROXY", value)
            with pytest.raises(NotSent, match=reason) as caught:
                await discover(Target("main", url=f"https://127.0.0.1:{server.server_port}/mcp"))
            assert "sample" not in str(caught.value)


def test_no_proxy_takes_an_ipv6_address_without_brackets(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://proxy.invalid")
    monkeypatch.setenv("NO_PROXY", "::1")
    assert sockets._proxies_for(sockets.httpx2.URL("http://[::1]:8000/mcp")) == {}
