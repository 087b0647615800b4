"""What `serve` does about clients that stall, and about its limit on open files."""

import json
import resource
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from django.conf import settings
from websockets.sync.client import connect

from gateway.models import Hold, Tool
from gateway.registry.changes import governed_change
from gateway.runtime.jobs import open_files
from tests.rig.serving import eventually

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="They need prlimit and /proc")]

LARGE = {"name": "echo", "inputSchema": {"type": "object"}}
LARGE["x-result"] = {"content": [{"type": "text", "text": "x" * 8_000_000}]}
CALL = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo"}}).encode()
PROBE = b"GET /livez HTTP/1.1\r\nHost: localhost\r\n\r\n"


def post(path, key, body=b"{", length=100):
    headers = f"Host: localhost\r\nAuthorization: Bearer {key}\r\nContent-Type: application/json\r\nAccept: */*"
    return f"POST {path} HTTP/1.1\r\n{headers}\r\nContent-Length: {length}\r\n\r\n".encode() + body


def opened(site, url, sent=b""):
    client = site.enter_context(socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=15))
    client.sendall(sent)
    return client


def stalled(site, url):
    key = site.key("reader")
    halves = [post(path, key) for path in ("/mcp", "/login/")]
    return [
        opened(site, url, sent) for sent in (b"", b"\r\n", PROBE[:30], PROBE + PROBE[:30], *halves, post("/mcp", ""))
    ]


def read_to_the_end(client):
    received = b""
    with suppress(ConnectionResetError):
        while chunk := client.recv(1 << 20):
            received += chunk
    return received


def test_a_client_may_wait_to_be_asked_for_its_body_and_may_send_requests_ahead(site):
    site.apply()
    url, key = site.spawn().url, site.key("reader")
    head = post("/mcp", key, b"", len(CALL))
    client = opened(site, url, head[:-2] + b"Expect: 100-continue\r\n\r\n")
    assert client.recv(1000) == b"HTTP/1.1 100 Continue\r\n\r\n"
    client.sendall(CALL + head + CALL + head[:-2] + b"Connection: close\r\n\r\n" + CALL)
    answers = read_to_the_end(client).split(b"HTTP/1.1 200 OK\r\n")[1:]
    assert [json.loads(answer.partition(b"\r\n\r\n")[2])["id"] for answer in answers] == [1, 1, 1]


def test_a_client_that_stalls_is_dropped_and_held_calls_streams_and_websockets_live_on(site, capfd):
    site.apply(servers={"store": site.recorder(tools=[LARGE])}, agents={"writer": {"hold": "1m"}})
    approver, url = site.user("approver-1", "approvers"), site.spawn(env={"GOVSITE_CLIENT_SECONDS": "1"}).url
    writer, reader = (site.caller(agent, url=url) for agent in ("writer", "reader"))
    cookie = {"Cookie": f"{settings.SESSION_COOKIE_NAME}={site.pages(approver).session.session_key}"}
    with (
        ThreadPoolExecutor() as threads,
        connect(f"ws{url[4:]}/ws/changes/", origin=url, additional_headers=cookie, proxy=None) as page,
        reader.http.stream("GET", reader.url, headers={"Accept": "text/event-stream"}) as notices,
    ):
        held = threads.submit(writer.call, "put", key="a", value=1)
        approval = eventually(Hold.objects.first).action.approval_id
        idle, trickling = opened(site, url, PROBE), opened(site, url, PROBE[:-2] + b"X-Slow: ")
        assert b"200 OK" in idle.recv(1000)
        clients, unread = stalled(site, url), opened(site, url, post("/mcp", reader.key, CALL, len(CALL)))
        assert b"200 OK" in unread.recv(20)
        gateways_end = f":{urlsplit(url).port:04X} 0100007F:{unread.getsockname()[1]:04X} "

        def is_dropped():
            with suppress(OSError):
                return not trickling.send(b"x")
            return True

        try:
            eventually(is_dropped)
            eventually(lambda: gateways_end not in Path("/proc/net/tcp").read_text())
            assert [read_to_the_end(client)[9:12] for client in clients] == [b""] * 3 + [b"200"] + [b""] * 2 + [b"401"]
        finally:
            site.vote(approval, approver)
        assert held.result()["structuredContent"] == {"key": "a", "value": 1}
        idle.sendall(PROBE)
        eventually(lambda: b"200 OK" in idle.recv(1000))
        assert page.ping().wait(15)
        with governed_change("test"):
            Tool.objects.filter(name="get").update(active=False)
        assert any("list_changed" in line for line in notices.iter_lines())
    assert "Traceback" not in capfd.readouterr().err


def test_running_out_of_files_is_logged_and_sigterm_waits_for_no_stalled_client(site, capfd):
    site.apply()
    usual = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, usual[1]))
    try:
        gateway = site.spawn()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, usual)
    raised = resource.prlimit(gateway.pid, resource.RLIMIT_NOFILE)
    assert raised[0] >= min(open_files.needed(), usual[1])

    resource.prlimit(gateway.pid, resource.RLIMIT_NOFILE, (100, usual[1]))
    for _ in range(100):
        opened(site, gateway.url)
    eventually(lambda: "No more files can be opened" in capfd.readouterr().err)
    resource.prlimit(gateway.pid, resource.RLIMIT_NOFILE, raised)

    stalled(site, gateway.url)
    assert site.caller("reader", url=gateway.url).call("echo").verdict == "allow"
    gateway.terminate()
    assert gateway.wait(60) == 0
    assert "graceful shutdown exceeded" not in capfd.readouterr().err


def test_a_new_connection_does_not_wait_a_turn_of_the_loop_for_each_one_ahead_of_it(site):
    """The other client's requests are answered one to a turn, so they count the turns."""
    site.apply()
    gateway, keys = site.spawn(), {agent: site.key(agent) for agent in ("reader", "writer")}
    for key in keys.values():
        assert site.caller(key=key, url=gateway.url).call("echo").verdict == "allow"
    old = opened(site, gateway.url, PROBE)
    assert b"200 OK" in old.recv(1000)
    gateway.send_signal(signal.SIGSTOP)
    try:
        for _ in range(120):
            opened(site, gateway.url)
        opened(site, gateway.url, post("/mcp", keys["reader"], CALL, len(CALL)))
        old.sendall(PROBE * 60 + post("/mcp", keys["writer"], CALL, len(CALL)))
    finally:
        gateway.send_signal(signal.SIGCONT)
    eventually(lambda: len(site.entries(kind="call")) == 4)
    assert [entry["agent"] for entry in site.entries(kind="call")[2:]] == ["reader", "writer"]
